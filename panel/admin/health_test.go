package admin_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/fleettest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

type listing struct{ Breakers []object }

func failAQuarter(p *panel.Panel, id string) {
	for range 5 {
		call(p, id, 3, nil)
		call(p, id, 1, errDown)
	}
}

func TestTheMostHarmfulComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "circuit-breaker.d-limited { rate-limit = 1/s, rate-burst = 1 }")
		h := admin.Handler(p)
		p.Breaker("a-idle")
		call(p, "a-well", 1, nil)
		call(p, "b-recovered", 3, errDown)
		p.Breaker("b-recovered").Reset()
		p.Breaker("c-shadow").Force(panel.ForceClosed)
		call(p, "d-limited", 3, nil)
		failAQuarter(p, "e-failing")
		p.Breaker("f-forced").Force(panel.ForceOpen)
		call(p, "f-forced", 500, nil)
		call(p, "g-open", 3, errDown)
		call(p, "h-open", 100, errDown)
		for _, id := range []string{"search", "search/10.0.0.1:80", "search/method"} {
			call(p, id, 1, nil)
		}
		call(p, "search/[::1]:80", 10, errDown)
		time.Sleep(time.Second)

		var ids []string
		for _, b := range parse[listing](get(h, "/overview")).Breakers {
			ids = append(ids, b["id"].(string))
		}
		equal(t, strings.Join(ids, " "), "h-open search search/[::1]:80 search/10.0.0.1:80 g-open f-forced e-failing d-limited "+
			"c-shadow b-recovered a-well search/method a-idle")
		byID := map[any]object{}
		for _, b := range current(h) {
			byID[b["id"]] = b
		}
		for id, want := range map[string]string{
			"h-open":          `{"health": "open", "rank": 1, "healthReason": "3 failures in a row", "healthSince": "2000-01-01T00:00:00Z"}`,
			"search/[::1]:80": `{"health": "open", "rank": 3, "backendOf": "search"}`,
			"f-forced":        `{"health": "open", "healthReason": "forced open by hand", "forcedSince": "2000-01-01T00:00:00Z"}`,
			"e-failing":       `{"health": "failing", "healthReason": "5 of the last 20 calls failed"}`,
			"d-limited":       `{"health": "limited", "healthReason": "shed 2 of the last 3 calls"}`,
			"b-recovered":     `{"health": "healthy"}`,
		} {
			fields(t, byID[id], want)
		}
	})
}

func TestAnOverloadThatHasEndedIsListedAsARecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, h := newFleet(t, 2, "circuit-breaker.default.preset = adaptive")
		call(f.Panels[0], "a-well", 1, nil)
		call(f.Panels[0], "db", 1, nil)
		var callers sync.WaitGroup
		workers := make(chan struct{}, 4) // They serve 80 calls a second.
		for _, perSecond := range []time.Duration{40, 200, 40} {
			for range 30 * perSecond {
				callers.Go(func() {
					_ = f.Panels[1].Breaker("db").Do(t.Context(), func(context.Context) error {
						workers <- struct{}{}
						time.Sleep(50 * time.Millisecond)
						<-workers
						return nil
					})
				})
				time.Sleep(time.Second / perSecond)
			}
		}
		callers.Wait()
		equal(t, f.Panels[1].Breaker("db").Status().Transitions, [3]uint64{})

		time.Sleep(10 * time.Minute)
		first := parse[listing](get(h, "/overview")).Breakers[0]
		fields(t, first, `{"id": "db", "health": "healthy", "recovered": true}`)
		equal(t, time.Duration(first["recoveredMillis"].(float64)*1e6).Truncate(time.Minute), 10*time.Minute)
		time.Sleep(50 * time.Minute)
		contains(t, get(h, "/overview"), `"recovered":true`, false)
	})
}

func TestFailuresThatTrippedNothingEndInARecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "")
		failAQuarter(p, "a-brief")
		for range 120 {
			failAQuarter(p, "db")
			time.Sleep(time.Second)
		}
		for range 600 {
			call(p, "a-brief", 20, nil)
			call(p, "db", 20, nil)
			time.Sleep(time.Second)
		}
		listed := parse[listing](get(admin.Handler(p), "/overview")).Breakers
		fields(t, listed[0], `{"id": "db", "health": "healthy", "recovered": true}`)
		equal(t, time.Duration(listed[0]["recoveredMillis"].(float64)*1e6).Round(time.Minute), 10*time.Minute)
		equal(t, listed[1]["recovered"], nil)
	})
}

func TestAFleetIsJudgedByItsInstances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, h := newFleet(t, 3)
		for _, p := range f.Panels {
			call(p, "failing", 100, nil)
			call(p, "mixed", 3, errDown)
			call(p, "recovered", 1, nil)
		}
		call(f.Panels[2], "recovered", 3, errDown)
		time.Sleep(time.Minute)
		f.Panels[2].Breaker("recovered").Reset()
		f.Panels[0].Breaker("mixed").Force(panel.ForceOpen)
		call(f.Panels[0], "failing", 1000, nil)
		failAQuarter(f.Panels[1], "failing")
		time.Sleep(5 * time.Second)

		sums := parse[listing](get(h, "/fleet")).Breakers
		fields(t, sums[0], `{"health": "failing", "spread": "failing on 1 of 3", "healthMillis": 5000, "rank": 2}`)
		fields(t, sums[0], `{"healthReason": "5 of the last 20 calls failed on b"}`)
		fields(t, sums[1], `{"health": "open", "spread": "forced open on 1, tripped on 2 of 3", "healthReason": "3 failures in a row", "rank": 1}`)
		fields(t, sums[2], `{"health": "healthy", "cause": "reset", "ageMillis": 5000, "rank": 3}`)

		one := parse[listing](get(h, "/overview?instance=a")).Breakers
		fields(t, one[0], `{"id": "mixed", "healthReason": "forced open by hand", "healthMillis": 5000}`)
		fields(t, one[1], `{"id": "failing", "health": "healthy"}`)
		contains(t, get(h, "/overview?instance=z"), "NoInstance", true)
	})
}

func TestInstancesOfTheFirstReleaseAreJudgedToo(t *testing.T) {
	old := parse[[]ops.Summary](`[
		{"id": "a", "state": "closed", "ageMillis": 9, "totals": {}, "rolling": {"successes": 6, "timeouts": 2, "rejected": 50}},
		{"id": "b", "state": "open", "ageMillis": 9, "totals": {}, "reason": "5 failures in a row", "outageMillis": 700}]`)
	f := fixedView{new(fleettest.Fleet), []ops.Instance{{Name: "old", Breakers: old}}}
	sums := parse[listing](get(admin.Handler(newPanel(t, ""), admin.WithFleet(f)), "/fleet")).Breakers
	fields(t, sums[0], `{"health": "failing", "healthReason": "2 of the last 8 calls timed out", "rank": 2}`)
	fields(t, sums[1], `{"health": "open", "healthReason": "5 failures in a row", "healthMillis": 700, "rank": 1}`)
}

func TestTheOverviewOfManyBusyBreakersIsSmall(t *testing.T) {
	const breakers = 2000
	many := make([]ops.Summary, breakers)
	for i := range many {
		odd := func(limit int) uint64 { return uint64((i*i*7919 + i*limit/3) % limit) }
		many[i] = ops.Summary{
			ID: fmt.Sprintf("service-%d/acme.v1.Orders/Method%d", i/20, i), Health: panel.HealthHealthy, HealthMillis: int64(odd(99_999_989)),
			AgeMillis: int64(odd(99_999_989)), Totals: ops.Counts{Successes: odd(9_999_991), Failures: odd(997), Timeouts: odd(89)},
			Rolling: ops.Counts{Successes: odd(9973)}, Recent: ops.Counts{Successes: odd(9973)}, InFlight: int(odd(23)),
			Throughput: float64(odd(99_991)) / 97, MedianMicros: int64(odd(49_999)), P99Micros: int64(odd(499_979)),
		}
	}
	f := fixedView{new(fleettest.Fleet), []ops.Instance{{Name: "a", Breakers: many}}}
	size := len(get(admin.Handler(newPanel(t, ""), admin.WithFleet(f)), "/overview", "Accept-Encoding: gzip, deflate"))
	if t.Log(size, "bytes"); size > 70_000 {
		t.Error("that is too large")
	}
}
