package panel_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
	// FailsFirst is how many attempts fail before one gives Returns.
	FailsFirst int
	Priority   panel.Priority
}

// err is the error of the given attempt, counted from 0.
func (p callPlan) err(attempt int) error {
	if attempt < p.FailsFirst {
		return errDown
	}
	return map[string]error{
		"failure": errDown, "panic": errDown, "whitelisted": errNotFound, "ignored": errSkipped, "stale": panel.CountAsFailure,
		"listed": io.EOF,
	}[p.Returns]
}

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

func drawSettings(random *rand.Rand, limited, rated bool) string {
	settings := "max-reset-timeout = 9s, minimum-calls = 4, retry-backoff = off"
	add := func(key string, values ...string) { settings += fmt.Sprintf(", %s = %s", key, pick(random, values...)) }
	add("max-failures", "3", "1", "6", "off")
	add("failure-rate", "off", "50%", "75%")
	add("slow-call-duration", "off", "150ms")
	add("call-timeout", "1s", "300ms", "off")
	add("isolation", "goroutine", "inline")
	add("caller-deadline", "failure", "failure", "ignore")
	add("reset-timeout", "2s", "450ms")
	add("exponential-backoff", "1", "2")
	add("half-open-probes", "1", "2", "5")
	add("half-open-rule", "successes", "rate")
	add("window", "10s", "10s", "3 calls", "6 calls")
	add("counted-errors", "all", "all", "[io.EOF]")
	add("success-threshold", "1", "2")
	add("probe-timeout", "off", "off", "130ms")
	add("force", "none", "none", "none", "none", "none", "none", "closed", "open")
	add("max-attempts", "1", "1", "3")
	add("retry-budget", "10%", "off")
	if rated {
		add("rate-limit", "1/s", "4/s")
		add("rate-burst", "1", "3")
	} else {
		add("max-wait", "auto", "auto", "110ms", "off")
	}
	if limited {
		add("max-concurrent-calls", "2", "1", "3")
		add("max-queued-calls", "0", "2")
		add("shed-is-failure", "off", "on")
	}
	return settings
}

// drawScript gives each step its own microsecond, and each duration its own
// nanosecond, so that nothing happens at once and the order is never in doubt.
func drawScript(random *rand.Rand) (settings string, script []step) {
	limited, rated := pick(random, false, true), pick(random, false, false, true)
	settings = drawSettings(random, limited, rated)
	acts := append(slices.Repeat([]string{"call"}, 40),
		"trip", "reset", "fail", "succeed", "open", "closed", "none", "none", "reload", "reload")
	for range 30 + random.IntN(60) {
		s := step{Pause: pick(random, 2*ms, 60*ms, 2*ms, 400*ms, 2500*ms, 9*time.Second), Act: pick(random, acts...)}
		switch s.Act {
		case "reload":
			s.Settings = drawSettings(random, limited, rated)
		case "call":
			s.Call = callPlan{
				Via:     pick(random, "Do", "CallWithFallback", "Acquire"),
				Returns: pick(random, "nil", "failure", "nil", "failure", "whitelisted", "ignored", "stale", "panic", "listed"),
				Takes:   pick(random, 0, 20*ms, 200*ms, 0, 700*ms, 5*time.Second), Heeds: pick(random, false, true),
				LeavesAfter: pick(random, 0, 0, 0, 10*ms, 170*ms), ByDeadline: pick(random, false, true),
				FailsFirst: pick(random, 0, 0, 1, 2, 5),
			}
			if !rated { // The model's rate limit has no queue, which a priority would need.
				s.Call.Priority = pick(random, panel.Normal, panel.Normal, panel.Critical, panel.Low)
			}
		}
		script = append(script, s)
	}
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

func describe(state panel.State, totals panel.Totals, retries uint64, inFlight, queued int) string {
	return fmt.Sprintf("%v %+v retries %d in flight %d queued %d", state, totals, retries, inFlight, queued)
}

func predict(t *testing.T, settings string, script []step) (told story, sure bool) {
	settingsOf := func(text string) conf.Settings { return config(t, text).Settings("b") }
	m := &model{s: settingsOf(settings), byHand: panel.ForceNone}
	m.tokens = float64(m.s.RateBurst)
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
			m.reload(settingsOf(s.Settings))
			// A slot that a reload frees is taken while the new settings arrive.
			m.unsure = m.unsure || len(m.queue) > 0 && len(m.running) < m.s.MaxConcurrentCalls
		}
		m.runUntil(m.now)
		told.Steps = append(told.Steps, describe(m.shown, m.totals, m.retries, len(m.running), len(m.queue)))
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
	ctx, attempt := panel.WithPriority(ctx, plan.Priority), -1
	fn := func(ctx context.Context) error {
		attempt++
		if !plan.Heeds {
			ctx = context.Background()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(plan.Takes):
		}
		if plan.Returns == "panic" && plan.Via != "Acquire" && attempt >= plan.FailsFirst {
			panic("planned")
		}
		return plan.err(attempt)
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
			seen.Steps = append(seen.Steps, describe(state, status.Totals, status.Activity.Retries, status.InFlight, status.Queued))
		}
		callers.Wait()
		for _, e := range r.events {
			seen.Events = append(seen.Events, transition{e.From, e.To, e.Cause, e.Time.Sub(began)})
		}
	})
	return seen
}

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random script")
	scripts   = flag.Uint64("scripts", 400, "how many random scripts to play")
)

// eachSeed runs a property test. Try other scripts with -seed N -scripts N.
func eachSeed(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*scripts && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestAgainstTheModel(t *testing.T) {
	played := uint64(0)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		settings, script := drawScript(random)
		want, sure := predict(t, settings, script)
		if !sure {
			t.Skip("the model has no single answer")
		}
		played++
		got := perform(t, settings, script)
		for i := range want.Steps {
			if got.Steps[i] != want.Steps[i] {
				t.Fatalf("under %s\nafter %+v\n got %s\nwant %s\nevents %v", settings, script[max(i-5, 0):min(i+1, len(script))], got.Steps[i], want.Steps[i], want.Events)
			}
		}
		if !slices.Equal(got.Events, want.Events) {
			t.Fatalf("under %s\n got %v\nwant %v", settings, got.Events, want.Events)
		}
	})
	between(t, played, *scripts/2, *scripts)
}
