package fleet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const quickProbe = "circuit-breaker.db.reset-timeout = 50ms"

func causes(in *instance, id string) (all []panel.Cause) {
	for _, e := range in.panel.Breaker(id).Status().History {
		all = append(all, e.Cause)
	}
	return all
}

func TestQuorumOpensEverywhere(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		quorum              string
		size, users, needed int
	}{
		{"50%", 5, 5, 3},
		{"50%", 6, 6, 3},
		{"50%", 7, 4, 2}, // The three that never call do not count.
		{"50%", 3, 2, 2},
		{"10%", 3, 3, 2}, // One is never enough.
		{"100%", 4, 3, 3},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			all := gather(t, serve(t).URL(), c.size, "circuit-breaker.db.fleet-quorum = "+c.quorum)
			order(t, all[0], "db", ops.Reset) // It makes the breaker, but is no use of it.
			callAll("db", nil, all[:c.users]...)
			callAll("db", errDown, all[:c.needed-1]...)
			countVotes(t, all...)
			is(t, "db", panel.Closed, all[c.needed-1:]...)

			callAll("db", errDown, all[c.needed-1])
			become(t, "db", panel.Open, all...)
			if got := causes(all[c.size-1], "db"); got[len(got)-1] != panel.CauseFleet {
				t.Errorf("the causes are %v", got)
			}
		})
	}
}

func TestQuorumSparesTheFirstCallOfNewcomers(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 3, "")
	for _, id := range []string{"C#m(A, B) host:80 *.>", "", "\xff\xfe", `"\xff"`} {
		callAll(id, errDown, all[:2]...)
		late := join(t, url, "late", "")
		become(t, id, panel.Open, all[2], late)
		if err := late.call(id, nil); !errors.Is(err, panel.ErrOpen) {
			t.Errorf("the first call through %q gave %v", id, err)
		}
		late.Close()
	}
}

func TestNewcomerDoesNotTakeTheSickForTheWholeFleet(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 8, "")
	callAll("db", nil, all...)
	callAll("db", errDown, all[:2]...)
	for range 4 {
		all = append(all, join(t, url, "late", ""))
	}
	met(t, 12, all...)
	countVotes(t, all...)
	is(t, "db", panel.Closed, all[2:]...)
}

func TestOnlyOwnEvidenceVotes(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "")
	for _, in := range all[:2] {
		in.panel.Breaker("tripped").Trip()
		call.HandleOf(in.panel.Breaker("borrowed")).Command(gate.Borrow{})
		in.panel.Breaker("forced").Force(panel.ForceOpen)
		in.panel.Breaker("shadow").Force(panel.ForceClosed)
		callAll("shadow", errDown, in)
	}
	become(t, "shadow", panel.Open, all[:2]...)
	countVotes(t, all...)
	for _, id := range []string{"tripped", "borrowed", "forced", "shadow"} {
		is(t, id, panel.Closed, all[2])
	}
}

func TestFailedProbeTurnsABorrowedTripIntoAVote(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "")
	a, b, c := all[0], all[1], all[2]
	callAll("db", errDown, a)
	b.reload(t, quickProbe)
	call.HandleOf(b.panel.Breaker("db")).Command(gate.Borrow{})
	become(t, "db", panel.HalfOpen, b)
	b.reload(t, "")
	countVotes(t, all...)
	is(t, "db", panel.Closed, c)

	callAll("db", errDown, b)
	become(t, "db", panel.Open, c)
}

func TestOldVotesDoNotReopen(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "")
	sick, well := all[:2], all[2]
	well.reload(t, quickProbe)
	callAll("db", errDown, sick...)
	become(t, "db", panel.HalfOpen, well)
	check(t, well.call("db", nil))
	countVotes(t, all...)
	is(t, "db", panel.Closed, well)

	// Their failed probes are the same trouble, even once it fills their history.
	for _, in := range sick {
		for range 10 {
			in.reload(t, "circuit-breaker.db.reset-timeout = 1ms")
			become(t, "db", panel.HalfOpen, in)
			in.reload(t, "")
			callAll("db", errDown, in)
		}
	}
	countVotes(t, all...)
	is(t, "db", panel.Closed, well)

	// Trouble after a recovery is new.
	well.reload(t, "")
	for _, in := range sick {
		in.panel.Breaker("db").Reset()
	}
	callAll("db", errDown, sick...)
	become(t, "db", panel.Open, well)
}

func TestFleetWideResetOutdatesTheVotes(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 4, "")
	callAll("db", errDown, all[:3]...)
	become(t, "db", panel.Open, all...)
	order(t, all[3], "db", ops.Reset)
	countVotes(t, all...)
	is(t, "db", panel.Closed, all...)
}

func TestIdleHalfOpenBreakersDoNotVote(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 3, quickProbe)
	callAll("db", errDown, all...)
	become(t, "db", panel.HalfOpen, all...)
	countVotes(t, all...)
	late := join(t, url, "late", "")
	countVotes(t, append(all, late)...)
	is(t, "db", panel.Closed, late)
}

func TestProbesAreSpreadOut(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 12, "")
	callAll("db", errDown, all[:2]...)
	become(t, "db", panel.Open, all...)
	var waits []time.Duration
	for _, in := range all[2:] {
		s := in.panel.Breaker("db").Status()
		waits = append(waits, s.NextProbe.Sub(s.Since).Round(time.Minute))
	}
	if least, most := slices.Min(waits), slices.Max(waits); least < time.Hour || most > 90*time.Minute || most-least < 3*time.Minute {
		t.Errorf("the waits are %v", waits)
	}
}

func TestReloadChangesTheQuorum(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 4, "circuit-breaker.db.fleet-quorum = off")
	all[3].reload(t, "circuit-breaker.db.enabled = off")
	callAll("db", errDown, all[:2]...)
	countVotes(t, all...)
	is(t, "db", panel.Closed, all[2:]...)
	all[2].reload(t, "")
	become(t, "db", panel.Open, all[2])
}

func TestTripFromBeforeJoiningVotes(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	c := join(t, url, "c", "")
	for _, name := range []string{"a", "b"} {
		in := join(t, url, name, "breaker-panel.fleet.name = elsewhere")
		callAll("db", errDown, in)
		in.reload(t, "")
	}
	become(t, "db", panel.Open, c)
}

func TestMoreVotesThanAMessageHolds(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t, smallPayloads).URL(), 3, "")
	for i := range 100 {
		callAll(fmt.Sprintf("%03d%s", i, strings.Repeat("<", 100)), errDown, all[:2]...)
	}
	callAll(strings.Repeat("0", 5000), errDown, all[:2]...)
	become(t, "000"+strings.Repeat("<", 100), panel.Open, all[2])
	callAll("0", errDown, all[:2]...) // Full reports still get through.
	become(t, "0", panel.Open, all[2])
	if s := all[2].Status(); s.Dropped != 0 {
		t.Errorf("%+v", s)
	}
}

// The reports are written out, as instances of other releases and ages send them.
func TestVotesAreDatedByTheirSendersOwnClocks(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	in, sender := gather(t, url, 1, "")[0], outsider(t, url)
	uptimes := map[string]time.Duration{"young": time.Minute, "old": 900 * 24 * time.Hour}
	// send votes on each id, and waits for the first to open.
	send := func(since time.Duration, ids ...string) {
		for from, uptime := range uptimes {
			votes := map[string]time.Duration{}
			for _, id := range ids {
				votes[id] = uptime + since
			}
			check(t, sender.Publish("breakerpanel.shop.reports", fmt.Appendf(nil,
				`{"version":1,"from":%q,"name":"n","clock":%d,"lifetime":%d,"members":3,"votes":%s,"added":"later"}`,
				from, uptime+since, time.Minute*5, must(json.Marshal(votes)))))
		}
		become(t, ids[0], panel.Open, in)
	}
	send(0, "first")

	// These were cast some heartbeats before the reset, and arrive after it.
	heartbeats := overhear(t, url, "breakerpanel.shop.reports")
	for range 3 {
		must(heartbeats.NextMsg(timeout))
	}
	in.panel.Breaker("db").Reset()
	send(time.Millisecond, "second", "db")
	send(time.Millisecond, "third", "db")
	is(t, "db", panel.Closed, in)

	send(time.Hour, "db")
}

func TestABorrowedTripRecoversAtOnceUnderAuto(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "circuit-breaker.db.reset-timeout = auto")
	sick, well := all[:2], all[2]
	callAll("db", errDown, sick...)
	become(t, "db", panel.Open, well)
	s := well.panel.Breaker("db").Status()
	if wait := s.NextProbe.Sub(s.Since); wait > 50*time.Millisecond {
		t.Fatalf("its first probe comes after %v", wait)
	}
	<-time.After(time.Until(s.NextProbe) + time.Millisecond)
	check(t, well.call("db", nil))
	countVotes(t, all...)
	is(t, "db", panel.Closed, well)
}
