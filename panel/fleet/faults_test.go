package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func alone[M member](t *testing.T, members ...M) {
	t.Helper()
	for _, m := range members {
		eventually(t, "it says that it is alone", func() bool {
			s := m.Status()
			return !s.Connected && s.Instances == 1 && strings.Contains(s.Problem, "acting alone")
		})
	}
}

func rolls(t *testing.T, p *process, want string) {
	t.Helper()
	eventually(t, "the view is "+want, func() bool { return p.do("roll", "").Text == want })
}

func spawnInstances(t *testing.T, url string, names ...string) (all []*process) {
	t.Helper()
	for _, name := range names {
		all = append(all, spawn(t, "instance", url, name))
	}
	return all
}

func TestServerComesLateDiesAndLosesItsStore(t *testing.T) {
	t.Parallel()
	wire, dir := newProxy(t, ""), t.TempDir()
	start := func(dir string) *process {
		s := spawn(t, "server", "-1", dir)
		wire.leadTo(s.url)
		return s
	}
	all := spawnInstances(t, wire.url, "a", "b", "c")
	alone(t, all...)
	for _, p := range all[:2] {
		if got := p.do("fail", "early"); got.State != panel.Open || got.Text != errDown.Error() {
			t.Fatalf("alone, a failure gave %+v", got)
		}
	}
	server := start(dir)
	become(t, "early", panel.Open, all[2])
	order(t, all[0], "db", ops.ForceOpen)
	become(t, "db", panel.Open, all...)

	server.kill()
	alone(t, all...)
	wantError(t, all[0].control("refused", ops.ForceOpen), "no other was told")
	become(t, "refused", panel.Open, all[0])
	rolls(t, all[0], "a b? c?")
	is(t, "db", panel.Open, all...)

	// The store outlives every instance.
	all[1].kill()
	all[2].kill()
	all[0].kill()
	server = start(dir)
	d := spawn(t, "instance", wire.url, "d")
	become(t, "db", panel.Open, d)

	// And an instance outlives the store.
	server.kill()
	start(t.TempDir())
	e := spawn(t, "instance", wire.url, "e")
	become(t, "db", panel.Open, e)
	met(t, 2, d, e)
	is(t, "db", panel.Open, d, e)
}

func TestInstancesAreKilledAndRestarted(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := spawnInstances(t, url, "a", "b", "c")
	met(t, 3, all...)
	a, b, c := all[0], all[1], all[2]

	// One sick instance does not second itself by crashing.
	a.do("fail", "db")
	countVotes(t, a, b, c)
	is(t, "db", panel.Closed, b, c)
	a.kill()
	a = spawn(t, "instance", url, "a")
	a.do("fail", "db")
	countVotes(t, a, b, c)
	is(t, "db", panel.Closed, b, c)
	rolls(t, c, "a b c")

	// Its vote expires with it.
	a.kill()
	met(t, 2, b, c)
	rolls(t, c, "a? b c")
	b.do("fail", "db")
	order(t, b, "forced", ops.ForceOpen)
	a = spawn(t, "instance", url, "a")
	become(t, "forced", panel.Open, a)
	countVotes(t, a, b, c)
	is(t, "db", panel.Closed, c)

	a.do("fail", "db")
	become(t, "db", panel.Open, c)
}

func TestOneInstanceIsCutOff(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	wire := newProxy(t, url)
	all := spawnInstances(t, url, "a", "b")
	cut := spawn(t, "instance", wire.url, "cut")
	met(t, 3, all[0], all[1], cut)
	order(t, all[0], "held", ops.ForceOpen)
	become(t, "held", panel.Open, cut)

	wire.freeze(true)
	// On a busy machine it may have been given up already, and is then not waited for.
	if err := all[0].control("tripped", ops.Trip); err != nil || all[0].Status().Instances == 3 {
		wantError(t, err, "no confirmation came from cut")
	}
	wantError(t, cut.control("refused", ops.ForceOpen), "no other was told")
	alone(t, cut)
	order(t, all[0], "held", ops.Release)
	order(t, all[0], "missed", ops.ForceOpen)
	all[0].do("fail", "db")
	all[1].do("fail", "db")
	rolls(t, all[0], "a b cut?")
	if got := cut.do("succeed", "db"); got.Text != "" || cut.state("held") != panel.Open {
		t.Fatalf("cut off, a call gave %+v and the force is %v", got, cut.state("held"))
	}

	wire.freeze(false)
	become(t, "held", panel.Closed, cut)
	become(t, "missed", panel.Open, cut)
	become(t, "db", panel.Open, cut)
	rolls(t, all[0], "a b cut")

	// What was said to have failed has not happened by the time a later order arrives.
	order(t, cut, "later", ops.ForceOpen)
	become(t, "later", panel.Open, all...)
	is(t, "refused", panel.Closed, all...)
}

func TestLostStoreDoesNotUndoARelease(t *testing.T) {
	t.Parallel()
	old, fresh := serve(t).URL(), serve(t).URL()
	wireA, wireB := newProxy(t, old), newProxy(t, old)
	a, b := join(t, wireA.url, "a", ""), join(t, wireB.url, "b", "")
	met(t, 2, a, b)
	order(t, a, "db", ops.ForceOpen)
	become(t, "db", panel.Open, b)
	wireB.leadTo("")
	order(t, a, "db", ops.Release)

	kv := bucket(t, fresh)
	wireB.leadTo(fresh)
	eventually(t, "the stale force is put back", stores(t, kv, "force-open"))
	wireA.leadTo(fresh)
	become(t, "db", panel.Closed, b)
	eventually(t, "the release is put back", stores(t, kv, "release"))
	is(t, "db", panel.Closed, a, b)
}

// Those who are back first wait for the rest, who may well outvote them.
func TestFirstBackDoNotTakeThemselvesForTheFleet(t *testing.T) {
	t.Parallel()
	url, wire := serve(t).URL(), newProxy(t, "")
	all := []*instance{join(t, wire.url, "a", ""), join(t, wire.url, "b", ""), join(t, wire.url, "c", "")}
	callAll("db", errDown, all[:2]...)
	for _, in := range all { // Status says the same before the first attempt to connect.
		eventually(t, "it has found NATS away", func() bool { return strings.Contains(in.log.String(), "acting alone") })
	}
	back := time.Now()
	wire.leadTo(url)
	become(t, "db", panel.Open, all[2])
	if waited := all[2].panel.Breaker("db").Status().Since.Sub(back); waited < 2*time.Second {
		t.Errorf("it borrowed the trip after only %v", waited)
	}
}
