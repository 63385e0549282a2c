package fleet_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const dbKey = "id-ZGI"

func forced(id string, want panel.Force, instances ...*instance) func() bool {
	return func() bool {
		for _, in := range instances {
			if in.panel.Breaker(id).Status().Force != want {
				return false
			}
		}
		return true
	}
}

func stores(t *testing.T, kv jetstream.KeyValue, text string) func() bool {
	return func() bool {
		entry, err := kv.Get(t.Context(), dbKey)
		return err == nil && strings.Contains(string(entry.Value()), text)
	}
}

func TestControlReachesEveryInstance(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "")
	for i, step := range []struct {
		action ops.Action
		state  panel.State
		force  panel.Force
	}{
		{ops.Trip, panel.Open, panel.ForceNone},
		{ops.Reset, panel.Closed, panel.ForceNone},
		{ops.ForceOpen, panel.Open, panel.ForceOpen},
		{ops.Reset, panel.Open, panel.ForceOpen},
		{ops.ForceClosed, panel.Closed, panel.ForceClosed},
		{ops.Release, panel.Closed, panel.ForceNone},
	} {
		order(t, all[i%3], "db", step.action)
		become(t, "db", step.state, all...)
		eventually(t, "the force is "+string(step.force), forced("db", step.force, all...))
	}
	wantError(t, all[0].control("db", "explode"), "unknown action")
	wantError(t, all[0].control(strings.Repeat("x", 1025), ops.Trip), "not shared")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if all[0].Control(ended, "db", ops.Trip) == nil || all[0].state("db") != panel.Open {
		t.Error("under a context that has ended, it should act here and fail")
	}
	for _, in := range all {
		if s := in.Status(); s.Dropped != 0 {
			t.Errorf("%+v", s)
		}
	}
}

func TestStoredForceMeetsTheFirstCall(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	ids := []string{"db", "", "C#m(A, B) host:80 *.>", "\xff", strings.Repeat("\x00", 1024)}
	first := gather(t, url, 1, "")[0]
	for _, id := range ids {
		order(t, first, id, ops.ForceOpen)
	}
	order(t, first, "released", ops.ForceOpen)
	order(t, first, "released", ops.Release)
	first.Close()

	late := caughtUp(t, join(t, url, "late", ""))
	for _, id := range ids {
		if err := late.call(id, nil); !errors.Is(err, panel.ErrOpen) {
			t.Errorf("the first call through %.30q gave %v", id, err)
		}
	}
	if _, made := late.panel.Lookup("released"); made {
		t.Error("a release made a breaker")
	}
}

func TestForceWaitsForRoomInThePanel(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 2, "breaker-panel.max-breakers = 1")
	all[1].panel.Breaker("other").Force(panel.ForceOpen)
	order(t, all[0], "db", ops.ForceOpen)
	all[1].panel.Breaker("other").Force(panel.ForceNone)
	become(t, "db", panel.Open, all[1])
}

func TestInstanceForceStandsUntilTheNextOrder(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	wire := newProxy(t, url)
	a := gather(t, url, 1, "")[0]
	order(t, a, "own", ops.Release)
	order(t, a, "db", ops.ForceOpen)

	wire.freeze(true)
	b := join(t, wire.url, "b", "")
	b.panel.Breaker("own").Force(panel.ForceOpen)
	wire.freeze(false)
	become(t, "db", panel.Open, b)
	b.panel.Breaker("db").Force(panel.ForceClosed)

	wire.leadTo("")
	order(t, a, "missed", ops.ForceOpen)
	wire.leadTo(url)
	become(t, "missed", panel.Open, b)
	met(t, 2, b)
	if !forced("db", panel.ForceClosed, b)() || !forced("own", panel.ForceOpen, b)() {
		t.Fatal("reading the store again ended its own forces")
	}

	order(t, a, "db", ops.ForceOpen)
	order(t, a, "own", ops.Release)
	become(t, "db", panel.Open, b)
	become(t, "own", panel.Closed, b)
}

func TestConcurrentOrdersEndTheSameEverywhere(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 3, "")
	var operators sync.WaitGroup
	for i, action := range []ops.Action{ops.ForceOpen, ops.ForceClosed, ops.Release} {
		operators.Go(func() {
			for range 20 {
				_ = all[i].control("db", action)
			}
		})
	}
	operators.Wait()
	all = append(all, caughtUp(t, join(t, url, "late", "")))
	eventually(t, "all agree", func() bool { return forced("db", all[3].panel.Breaker("db").Status().Force, all...)() })
}

func TestWithoutJetStreamAForceSaysItIsNotStored(t *testing.T) {
	t.Parallel()
	wire := newProxy(t, serve(t, func(o *server.Options) { o.JetStream = false }).URL())
	a, b := join(t, wire.url, "a", ""), join(t, wire.url, "b", "")
	eventually(t, "it says so", func() bool { s := a.Status(); return s.Instances == 2 && strings.Contains(s.Problem, "JetStream") })
	wantError(t, a.control("db", ops.ForceOpen), "not stored")
	become(t, "db", panel.Open, a, b)

	url := serve(t).URL()
	wire.leadTo(url)
	become(t, "db", panel.Open, join(t, url, "late", ""))
}

// Every later release must read testdata/force-v1.json, which must never change.
func TestGoldenRecord(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	golden, kv := must(os.ReadFile("testdata/force-v1.json")), bucket(t, url)
	must(kv.Put(t.Context(), dbKey, golden))
	in := caughtUp(t, join(t, url, "a", ""))
	if in.state("db") != panel.Open {
		t.Fatal("the record is not obeyed")
	}

	// Its serial is from the year 2200, and an order still follows it.
	order(t, in, "db", ops.ForceOpen)
	written := string(must(kv.Get(t.Context(), dbKey)).Value())
	serial := regexp.MustCompile(`"serial":7258118400000\d+`)
	if want := strings.TrimSpace(string(golden)); written == want || serial.ReplaceAllString(written, "") != serial.ReplaceAllString(want, "") {
		t.Errorf("it wrote %s", written)
	}
}

func TestRecordOfALaterVersionIsLeftAlone(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	in, kv := gather(t, url, 1, "")[0], bucket(t, url)
	order(t, in, "db", ops.ForceOpen)
	must(kv.PutString(t.Context(), dbKey, `{"version":2,"id":"db","action":"release","serial":8000000000000000}`))
	eventually(t, "it says so", func() bool { s := in.Status(); return s.Dropped == 1 && strings.Contains(s.Problem, "later format") })
	// The problem is shown only after any writing back.
	if is(t, "db", panel.Open, in); !stores(t, kv, `"version":2`)() {
		t.Fatal("the record was replaced")
	}

	order(t, in, "db", ops.Release) // An operator is never locked out.
	eventually(t, "it is replaced", stores(t, kv, `"version":1`))
	met(t, 1, in)
}

func TestDeletedKeyIsARelease(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 2, "")
	order(t, all[0], "db", ops.ForceOpen)
	check(t, bucket(t, url).Delete(t.Context(), dbKey))
	become(t, "db", panel.Closed, all...)
	order(t, all[1], "db", ops.ForceOpen)
	become(t, "db", panel.Open, join(t, url, "late", ""))
}

func TestDeletedKeyReleasesAForceFromAFastClock(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	kv := bucket(t, url)
	must(kv.Put(t.Context(), dbKey, must(os.ReadFile("testdata/force-v1.json"))))
	in := caughtUp(t, join(t, url, "a", ""))
	is(t, "db", panel.Open, in)
	check(t, kv.Delete(t.Context(), dbKey))
	become(t, "db", panel.Closed, in)
}

func TestALaterOrderBeatsAFastClockWithoutTheStore(t *testing.T) {
	t.Parallel()
	url := serve(t, func(o *server.Options) { o.JetStream = false }).URL()
	a, sender := join(t, url, "a", ""), outsider(t, url)
	eventually(t, "a has obeyed a force from the year 2200", func() bool {
		check(t, sender.Publish("breakerpanel.shop.commands",
			[]byte(`{"version":1,"from":"x","id":"db","action":"force-open","serial":7258118400000000}`)))
		return a.state("db") == panel.Open
	})
	check(t, sender.FlushTimeout(timeout))
	late := join(t, url, "late", "")
	eventually(t, "the release of one who missed it wins", func() bool {
		_ = late.control("db", ops.Release) // It is not stored.
		return a.state("db") == panel.Closed
	})
}

func TestALaterOrderBeatsAStoredOneThatNobodyHasRead(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all, kv := gather(t, url, 2, ""), bucket(t, url)
	must(kv.Put(t.Context(), dbKey, must(os.ReadFile("testdata/force-v1.json"))))
	order(t, all[0], "db", ops.ForceClosed)
	eventually(t, "all obey", forced("db", panel.ForceClosed, append(all, caughtUp(t, join(t, url, "late", "")))...))
}

// The latest revision of such a bucket belongs to no entry.
func TestBucketWhoseLatestEntriesArePurged(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	first, kv := gather(t, url, 1, "")[0], bucket(t, url)
	order(t, first, "kept", ops.ForceOpen)
	order(t, first, "db", ops.ForceOpen)
	first.Close()
	check(t, kv.Delete(t.Context(), dbKey))
	check(t, kv.PurgeDeletes(t.Context(), jetstream.DeleteMarkersOlderThan(-1)))
	second := caughtUp(t, join(t, url, "second", ""))
	is(t, "kept", panel.Open, second)
	is(t, "db", panel.Closed, second)

	second.Close()
	check(t, must(must(jetstream.New(outsider(t, url))).Stream(t.Context(), "KV_breakerpanel-shop")).Purge(t.Context()))
	is(t, "kept", panel.Closed, caughtUp(t, join(t, url, "third", "")))
}

func TestNewcomerCatchesUpWhileOrdersKeepComing(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	first := gather(t, url, 1, "")[0]
	const breakers = 20
	for i := range breakers {
		order(t, first, fmt.Sprint(i), ops.ForceOpen)
	}
	var operator sync.WaitGroup
	defer operator.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	operator.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_ = first.Control(ctx, fmt.Sprint(i%breakers), ops.ForceOpen)
		}
	})
	late := caughtUp(t, join(t, url, "late", ""))
	for i := range breakers {
		is(t, fmt.Sprint(i), panel.Open, late)
	}
}

func TestDeletedBucketIsRestored(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	order(t, gather(t, url, 1, "")[0], "db", ops.ForceOpen)
	check(t, must(jetstream.New(outsider(t, url))).DeleteKeyValue(t.Context(), "breakerpanel-shop"))
	become(t, "db", panel.Open, join(t, url, "late", ""))
}

func TestManyStoredForces(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	bucket(t, url)
	js := must(jetstream.New(outsider(t, url)))
	for i := range 1000 {
		id := fmt.Sprint(i)
		must(js.PublishAsync("$KV.breakerpanel-shop.id-"+base64.RawURLEncoding.EncodeToString([]byte(id)),
			fmt.Appendf(nil, `{"version":1,"id":%q,"action":"force-open","serial":1}`, id)))
	}
	eventually(t, "all are stored", func() bool { return js.PublishAsyncPending() == 0 })
	statuses := caughtUp(t, join(t, url, "late", "")).panel.Statuses()
	if open := slices.DeleteFunc(statuses, func(s panel.Status) bool { return s.Force != panel.ForceOpen }); len(open) != 1000 {
		t.Errorf("%d are forced", len(open))
	}
}

func TestAnInstanceThatMissedAnOrderIsNamed(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	wire := newProxy(t, url)
	a, b := join(t, url, "a", ""), join(t, wire.url, "b", "")
	met(t, 2, a, b)
	named := func() bool { return slices.Equal(a.Status().Silent, []string{"b"}) }
	wire.leadTo("")
	order(t, a, "db", ops.ForceOpen)
	if !named() {
		t.Errorf("right after the order: %+v", a.Status())
	}
	eventually(t, "it is given up, and still named", func() bool { return a.Status().Instances == 1 && named() })
	wire.leadTo(url)
	eventually(t, "it is back", func() bool { return a.Status().Silent == nil })
}

func TestAViewerWhoLeavesMakesNobodySilent(t *testing.T) {
	t.Parallel()
	a := gather(t, serve(t).URL(), 2, "")[0]
	gone, leave := context.WithCancel(t.Context())
	leave()
	must(a.View(gone))
	if silent := a.Status().Silent; silent != nil {
		t.Errorf("silent: %v", silent)
	}
}
