package panel_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// step is one act of a script, after a pause.
type step struct {
	Pause    time.Duration
	Act      string
	Call     callPlan
	Settings string
}

type callPlan struct {
	Via         string
	Returns     string
	Takes       time.Duration
	Heeds       bool
	LeavesAfter time.Duration
	ByDeadline  bool
}

func (p callPlan) err() error {
	return map[string]error{
		"failure": errDown, "panic": errDown, "whitelisted": errNotFound, "ignored": errSkipped, "stale": panel.CountAsFailure,
	}[p.Returns]
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawSettings(t *rapid.T, limited bool) string {
	settings := "max-reset-timeout = 9s, minimum-calls = 4"
	add := func(key string, values ...string) { settings += fmt.Sprintf(", %s = %s", key, pick(t, key, values...)) }
	add("max-failures", "3", "1", "6", "off")
	add("failure-rate", "off", "50%", "75%")
	add("slow-call-duration", "off", "150ms")
	add("call-timeout", "1s", "300ms", "off")
	add("isolation", "goroutine", "inline")
	add("caller-deadline", "failure", "failure", "ignore")
	add("reset-timeout", "2s", "450ms")
	add("exponential-backoff", "1", "2")
	add("half-open-probes", "1", "2")
	add("success-threshold", "1", "2")
	add("probe-timeout", "off", "off", "130ms")
	add("force", "none", "none", "none", "none", "none", "none", "closed", "open")
	if limited {
		add("max-concurrent-calls", "2", "1", "3")
		add("max-queued-calls", "0", "2")
		add("shed-is-failure", "off", "on")
	}
	return settings
}

// drawScript gives each step its own microsecond, and each duration its own
// nanosecond, so that nothing happens at once and the order is never in doubt.
func drawScript(t *rapid.T) (settings string, script []step) {
	limited := rapid.Bool().Draw(t, "limited")
	settings = drawSettings(t, limited)
	acts := append(slices.Repeat([]string{"call"}, 40),
		"trip", "reset", "fail", "succeed", "open", "closed", "none", "none", "reload", "reload")
	script = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		s := step{Pause: pick(t, "pause", 2*ms, 60*ms, 2*ms, 400*ms, 2500*ms, 9*time.Second), Act: pick(t, "act", acts...)}
		switch s.Act {
		case "reload":
			s.Settings = drawSettings(t, limited)
		case "call":
			s.Call = callPlan{
				Via:     pick(t, "via", "Do", "CallWithFallback", "Acquire"),
				Returns: pick(t, "returns", "nil", "failure", "nil", "failure", "whitelisted", "ignored", "stale", "panic"),
				Takes:   pick(t, "takes", 0, 20*ms, 200*ms, 0, 700*ms, 5*time.Second), Heeds: rapid.Bool().Draw(t, "heeds"),
				LeavesAfter: pick(t, "leaves", 0, 0, 0, 10*ms, 170*ms), ByDeadline: rapid.Bool().Draw(t, "byDeadline"),
			}
		}
		return s
	}), 30, 90).Draw(t, "script")
	for i := range script {
		script[i].Pause += time.Microsecond
		script[i].Call.Takes += time.Duration(i + 1)
	}
	return settings, script
}

// story is what can be seen of a run.
type story struct {
	Steps  []string
	Events []transition
}

func describe(state panel.State, totals panel.Totals, inFlight, queued int) string {
	return fmt.Sprintf("%v %+v in flight %d queued %d", state, totals, inFlight, queued)
}

func predict(t *testing.T, settings string, script []step) (told story, sure bool) {
	settingsOf := func(text string) conf.Settings { return config(t, text).Settings("b") }
	m := &model{s: settingsOf(settings), byHand: panel.ForceNone}
	if m.s.Force == panel.ForceOpen {
		m.shown = panel.Open
	}
	for _, s := range append(script, step{Pause: time.Minute}) {
		m.runUntil(m.now + s.Pause)
		switch s.Act {
		case "call":
			m.call(s.Call)
		case "trip":
			m.move(panel.Open, panel.CauseTrip)
		case "reset":
			m.move(panel.Closed, panel.CauseReset)
			m.streak, m.window = 0, nil
		case "fail":
			m.tell(panel.Failure)
		case "succeed":
			m.tell(panel.Success)
		case "open", "closed", "none":
			m.changeForce(func() { m.byHand = panel.Force(s.Act) }, true)
		case "reload":
			m.changeForce(func() { m.s = settingsOf(s.Settings) }, false)
			// A place that a reload frees is taken while the new settings arrive.
			m.unsure = m.unsure || len(m.queue) > 0 && len(m.running) < m.s.MaxConcurrentCalls
		}
		m.runUntil(m.now)
		told.Steps = append(told.Steps, describe(m.shown, m.totals, len(m.running), len(m.queue)))
	}
	told.Events = m.events
	return told, !m.unsure
}

func (r *rig) play(plan callPlan) {
	ctx := r.Context()
	switch {
	case plan.LeavesAfter > 0 && plan.ByDeadline:
		ctx = r.within(plan.LeavesAfter)
	case plan.LeavesAfter > 0:
		ctx = r.cancelledAfter(plan.LeavesAfter)
	}
	fn := func(ctx context.Context) error {
		if !plan.Heeds {
			ctx = context.Background()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(plan.Takes):
		}
		if plan.Returns == "panic" && plan.Via != "Acquire" {
			panic("planned")
		}
		return plan.err()
	}
	recovered(func() {
		switch plan.Via {
		case "Do":
			_ = r.b.Do(ctx, fn)
		case "CallWithFallback":
			_ = r.withFallback(ctx, fn, func(context.Context, error) error { return nil })
		default:
			if permit, err := r.b.Acquire(ctx); err == nil {
				permit.Done(fn(permit.Context()))
			}
		}
	})
}

func perform(t *testing.T, settings string, script []step) (seen story) {
	scenario(t, settings, func(r *rig) {
		began := time.Now()
		var callers sync.WaitGroup
		for _, s := range append(script, step{Pause: time.Minute}) {
			r.pass(s.Pause)
			switch s.Act {
			case "call":
				callers.Go(func() { r.play(s.Call) })
			case "trip":
				r.b.Trip()
			case "reset":
				r.b.Reset()
			case "fail":
				r.b.Fail()
			case "succeed":
				r.b.Succeed()
			case "open", "closed", "none":
				r.b.Force(panel.Force(s.Act))
			case "reload":
				r.reload(s.Settings)
			}
			synctest.Wait()
			state := r.b.State() // first, since asking for the status makes the actor catch up
			status := r.b.Status()
			seen.Steps = append(seen.Steps, describe(state, status.Totals, status.InFlight, status.Queued))
		}
		callers.Wait()
		for _, e := range r.events {
			seen.Events = append(seen.Events, transition{e.From, e.To, e.Cause, e.Time.Sub(began)})
		}
	})
	return seen
}

// TestAgainstTheModel plays random scripts. It is seeded; try others with
// -rapid.seed=N -rapid.checks=N.
func TestAgainstTheModel(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			equal(t, f.Value.Set(value), nil)
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		settings, script := drawScript(rt)
		want, sure := predict(t, settings, script)
		if !sure {
			rt.Skip("the model has no single answer")
		}
		got := perform(t, settings, script)
		for i := range want.Steps {
			if got.Steps[i] != want.Steps[i] {
				rt.Fatalf("under %s\nafter step %d\n got %s\nwant %s\nevents %v", settings, i, got.Steps[i], want.Steps[i], want.Events)
			}
		}
		if !slices.Equal(got.Events, want.Events) {
			rt.Fatalf("under %s\n got %v\nwant %v", settings, got.Events, want.Events)
		}
	})
}
