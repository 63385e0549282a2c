package admin_test

import (
	"context"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/fleettest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func TestControlReachesTheFleetOrSaysSo(t *testing.T) {
	f, h := newFleet(t, 2)
	here, there := f.Panels[0].Breaker("db"), f.Panels[1].Breaker("db")
	states := func() [2]panel.State { return [2]panel.State{here.State(), there.State()} }
	contains(t, control(h, `{"id": "db", "action": "trip"}`).Body.String(), `"scope":"fleet"`, true)
	equal(t, states(), [2]panel.State{panel.Open, panel.Open})
	control(h, `{"id": "db", "action": "reset", "scope": "instance"}`)
	equal(t, states(), [2]panel.State{panel.Closed, panel.Open})

	onlyThere := f.Panels[1].Breaker("mail")
	equal(t, control(h, `{"id": "mail", "action": "trip", "scope": "instance"}`).Code, http.StatusNotFound)
	equal(t, control(h, `{"id": "mail", "action": "trip"}`).Code, http.StatusOK)
	equal(t, onlyThere.State(), panel.Open)
	equal(t, control(h, `{"id": "nowhere", "action": "trip"}`).Code, http.StatusNotFound)
	equal(t, len(f.Panels[1].Statuses()), 2)

	f.Silent = "b"
	contains(t, control(h, `{"id": "db", "action": "release"}`).Body.String(), `"silent":["b"]`, true)
	contains(t, control(h, `{"id": "db", "action": "release", "scope": "instance"}`).Body.String(), "silent", false)

	f.Away = true
	w := control(h, `{"id": "db", "action": "trip"}`)
	equal(t, w.Code, http.StatusBadGateway)
	contains(t, w.Body.String(), "applied to this instance, but could not be confirmed on the whole fleet", true)
	equal(t, here.State(), panel.Open)
	equal(t, request(h, http.MethodGet, "/fleet", "").Code, http.StatusBadGateway)
	f.Problem = "NATS refuses the credentials"
	contains(t, get(h, "/fleet"), f.Problem, true)
	fields(t, parse[object](open(t, serve(t, h), "/dashboard.stream").data()), `{"scope": "instance", "fleetUnreachable": true}`)
}

// The sum is written field by field, so this fails if it overlooks a new outcome.
func TestTheSumHasEveryOutcome(t *testing.T) {
	var each ops.Counts
	for _, count := range reflect.ValueOf(&each).Elem().Fields() {
		count.SetUint(1)
	}
	breakers := []ops.Summary{{ID: "db", Totals: each}}
	f := fixedView{new(fleettest.Fleet), []ops.Instance{{Name: "a", Breakers: breakers}, {Name: "b", Breakers: breakers}}}
	type sum struct{ Totals panel.Totals }
	view := parse[struct{ Breakers []sum }](get(admin.Handler(newPanel(t, ""), admin.WithFleet(f)), "/fleet"))
	for _, o := range panel.Outcomes() {
		if got := view.Breakers[0].Totals.Of(o); got != 2 {
			t.Errorf("the sum of %v is %d, want 2", o, got)
		}
	}
}

type fixedView struct {
	admin.Fleet
	instances []ops.Instance
}

func (f fixedView) View(context.Context) ([]ops.Instance, error) { return f.instances, nil }

func TestTheSumLeavesOutSilentInstances(t *testing.T) {
	f, h := newFleet(t, 3)
	f.Silent = "c"
	call(f.Panels[0], "db", 5, nil)
	call(f.Panels[1], "db", 4, errDown)
	call(f.Panels[2], "db", 100, nil)
	f.Panels[2].Breaker("db").Force(panel.ForceOpen)
	view := parse[struct{ Instances, Breakers []object }](get(h, "/fleet"))
	equal(t, view.Instances[2], object{"name": "c", "silent": true})
	fields(t, view.Breakers[0], `{"id": "db", "state": "open", "reason": "3 failures in a row",
		"tally": {"open": 1, "halfOpen": 0, "closed": 1, "forcedClosed": 0, "silent": 1},
		"totals": {"successes": 5, "failures": 3, "timeouts": 0, "ignored": 0, "rejected": 1, "shed": 0}}`)
	fields(t, view.Breakers[0]["instances"].([]any)[0].(object), `{"name": "a", "state": "closed", "silent": false}`)
}

func TestViewersShareOneViewAndNobodyElseAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, h := newFleet(t, 2)
		views := func() (n int) {
			f.Change(func() { n, f.Views = f.Views, 0 })
			return n
		}
		current(h)
		time.Sleep(time.Minute)
		equal(t, views(), 0)

		var viewers []events
		for range 10 {
			viewers = append(viewers, watch(t, h, "/dashboard.stream"))
			viewers[len(viewers)-1].next()
			time.Sleep(70 * time.Millisecond)
		}
		views()
		for range 5 {
			for _, v := range viewers {
				v.next()
			}
		}
		equal(t, views(), 5)
	})
}

func TestABreakerThatIsDisabledEverywhereTakesOnlyARelease(t *testing.T) {
	const off = "circuit-breaker.db.enabled = off"
	f := &fleettest.Fleet{Panels: []*panel.Panel{newPanel(t, off), newPanel(t, off), newPanel(t, "")}}
	h := admin.Handler(f.Panels[0], admin.WithFleet(f), admin.WithToken(token))
	f.Panels[0].Breaker("db")
	f.Panels[1].Breaker("db")
	equal(t, control(h, `{"id": "db", "action": "force-open"}`).Code, http.StatusConflict)
	equal(t, control(h, `{"id": "db", "action": "release", "scope": "instance"}`).Code, http.StatusOK)
	enabled := f.Panels[2].Breaker("db")
	equal(t, control(h, `{"id": "db", "action": "force-open"}`).Code, http.StatusOK)
	equal(t, enabled.State(), panel.Open)
}

func TestTheFleetsPageShowsThisInstancesErrorWithTheToken(t *testing.T) {
	f, h := newFleet(t, 2)
	call(f.Panels[0], "db", 3, errDown)
	server := serve(t, h)
	contains(t, open(t, server, "/dashboard.stream", bearer).data(), "db.internal", true)
	contains(t, open(t, server, "/dashboard.stream").data(), "db.internal", false)
}

func TestAQuickCallStillHasALatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "")
		_ = p.Breaker("cache").Do(t.Context(), func(context.Context) error { time.Sleep(300 * time.Nanosecond); return nil })
		equal(t, describe.Summaries(p)[0].P99Micros, 1)
	})
}
