package panel_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func maxFailures(n int) func(*conf.Settings) { return func(s *conf.Settings) { s.MaxFailures = n } }

func TestConfigureActsAtOnceAndOutlastsReloads(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.times(1, errDown)
		r.is(r.p.Configure("b", maxFailures(2)), nil)
		r.is(r.p.Configure("b", func(s *conf.Settings) { s.CallTimeout = time.Minute }), nil)
		r.times(1, errDown)
		r.state(panel.Open)

		r.reload("max-failures = 7, reset-timeout = 1h")
		s := r.p.Breaker("b/member").Status().Settings
		equal(r, fmt.Sprint(s.MaxFailures, s.CallTimeout, s.ResetTimeout), "2 1m0s 1h0m0s")

		r.is(r.p.Reload(parse(r, "circuit-breaker.b.max-failures = 9")), nil) // A file that names the id wins.
		r.is(r.p.Configure("b", maxFailures(4)), nil)
		equal(r, r.b.Status().Settings.MaxFailures, 9)
		r.reload("")
		equal(r, r.b.Status().Settings.MaxFailures, 4)
	})
}

func TestABadConfigureChangesNothing(t *testing.T) {
	scenario(t, "", func(r *rig) {
		contains(r, r.p.Configure("b", func(s *conf.Settings) { s.MaxFailures, s.FailureRate = 1, 120 }).Error(), "b.failure-rate")
		contains(r, r.p.Configure("b", func(s *conf.Settings) { s.IgnoredErrors = []string{"Unheard"} }).Error(), "Unheard")
		contains(r, r.p.Configure("b", nil).Error(), "nil")
		func() {
			defer func() { equal[any](r, recover(), "oops") }()
			_ = r.p.Configure("b", func(*conf.Settings) { panic("oops") })
		}()
		r.reload("")
		equal(r, r.b.Status().Settings.MaxFailures, 3)
		r.p.Close()
		r.is(r.p.Configure("b", maxFailures(1)), panel.ErrShutdown)
	})
}

func TestConfigureAndReloadLoseNothingOfEachOther(t *testing.T) {
	r := newRig(t, config(t, ""))
	const ids = 20
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() { r.is(r.p.Configure(fmt.Sprint("id", i), maxFailures(100+i)), nil) })
		all.Go(func() { r.reload("call-timeout = 1h") })
		all.Go(func() { r.is(r.p.Breaker(fmt.Sprint("id", i)).Do(t.Context(), returning(nil)), nil) })
	}
	all.Wait()
	for i := range ids {
		s := r.p.Breaker(fmt.Sprint("id", i)).Status().Settings
		equal(t, s.MaxFailures, 100+i)
		equal(t, s.CallTimeout, time.Hour)
	}
}
