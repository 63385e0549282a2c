package panel_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// health checks a breaker's health and how long it has held.
func (r *rig) health(want panel.Health, lasted time.Duration) {
	r.Helper()
	s := r.b.Status()
	equal(r, s.Health, want)
	between(r, s.Time.Sub(s.HealthSince), lasted-time.Second, lasted+time.Second)
}

func TestHealthDatesFromItsOwnStart(t *testing.T) {
	scenario(t, "max-failures = 5, reset-timeout = 1m", func(r *rig) {
		r.b.Reset()
		r.pass(3 * time.Minute)
		r.health(panel.HealthHealthy, 3*time.Minute)
		for range 60 {
			r.times(1, errDown)
			r.times(3, nil)
			r.pass(time.Second)
		}
		r.health(panel.HealthFailing, time.Minute)
		for range 20 { // A little under a tenth does not end it.
			r.times(11, nil)
			r.times(1, errDown)
			r.pass(time.Second)
		}
		r.health(panel.HealthFailing, 80*time.Second)
		r.pass(time.Minute)
		r.health(panel.HealthHealthy, 50*time.Second)

		r.times(5, errDown)
		r.pass(70 * time.Second)
		r.health(panel.HealthHalfOpen, 70*time.Second)
		r.times(1, errDown)
		r.health(panel.HealthOpen, 70*time.Second)
		r.b.Force(panel.ForceOpen)
		r.pass(5 * time.Second)
		r.b.Force(panel.ForceOpen)
		r.health(panel.HealthOpen, 5*time.Second)
	})
}

func TestHealthStartsAfreshWhenRejectionsEnd(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"reset":        func(r *rig) { r.b.Reset() },
		"force closed": func(r *rig) { r.b.Force(panel.ForceClosed) },
		"a probe":      func(r *rig) { r.pass(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, "max-failures = 3, reset-timeout = 1s", func(r *rig) {
				r.times(10, errDown)
				end(r)
				r.times(2, nil)
				r.health(panel.HealthHealthy, 0)
				equal(r, r.b.Status().Recent.Failed(), 0)
				equal(r, r.b.Status().Rolling.Failed(), 10)
			})
		})
	}
}

func TestShedCallsAreLimitedAndNotFailing(t *testing.T) {
	scenario(t, "rate-limit = 1/s, rate-burst = 1", func(r *rig) {
		r.times(5, nil)
		r.health(panel.HealthLimited, 0)
	})
}

func TestATripCountsItsTimeouts(t *testing.T) {
	scenario(t, "max-failures = 3, call-timeout = 1m", func(r *rig) {
		r.times(1, errDown)
		r.times(1, nil)
		for range 3 {
			_ = r.do(heeding)
		}
		equal(r, r.lastEvent().Timeouts, 3)
		contains(r, r.logged(), "3 timeouts in a row")

		r.b.Reset()
		_ = r.do(heeding)
		r.times(2, errDown)
		equal(r, r.lastEvent().Timeouts, 1)
		contains(r, r.logged(), "3 failures in a row (1 timed out)")
	})
}

func TestAForceByHandIsAmongTheSettings(t *testing.T) {
	scenario(t, "force = closed", func(r *rig) {
		force := func() conf.Explanation {
			all := r.b.Explain()
			return all[slices.IndexFunc(all, func(e conf.Explanation) bool { return e.Key == "force" })]
		}
		r.b.Force(panel.ForceOpen)
		equal(r, force().Text+" "+force().Source, "open by hand")
		r.b.Force(panel.ForceNone)
		equal(r, force().Text, "closed")
	})
}

func TestARefusedReloadIsKnownUntilTheNextGoodOne(t *testing.T) {
	scenario(t, "", func(r *rig) {
		file := filepath.Join(t.TempDir(), "app.conf")
		save := func(settings string) *conf.Refusal {
			equal(r, os.WriteFile(file, []byte("circuit-breaker.default."+settings), 0o600), nil)
			r.pass(2 * time.Second)
			return r.p.RefusedReload()
		}
		save("max-failures = 1")
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		go conf.Watch(ctx, r.p.Logger(), r.p.Reload, file)
		equal(r, save("max-failures = 2"), nil)
		contains(r, save("max-failures = many").Err.Error(), "many")
		contains(r, save("ignored-errors = [no.Such]").Err.Error(), "no.Such")
		equal(r, save("max-failures = 3"), nil)
		if r.p.Reload(config(r, "ignored-errors = [no.Such]")) == nil || r.p.RefusedReload() == nil {
			r.Error("a refusal by the panel is not known")
		}
	})
}

func TestAFileThatBreaksBeforeItIsWatchedIsARefusedReload(t *testing.T) {
	scenario(t, "", func(r *rig) {
		file := filepath.Join(t.TempDir(), "app.conf")
		equal(r, os.WriteFile(file, []byte("circuit-breaker.default.max-failures = 1"), 0o600), nil)
		cfg, err := conf.Load(file)
		equal(r, err, nil)
		equal(r, r.p.Reload(cfg), nil)
		equal(r, os.WriteFile(file, []byte("circuit-breaker.default.max-failures = many"), 0o600), nil)
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		go conf.Watch(ctx, r.p.Logger(), r.p.Reload, file)
		r.pass(2 * time.Second)
		contains(r, r.p.RefusedReload().Err.Error(), "many")
	})
}
