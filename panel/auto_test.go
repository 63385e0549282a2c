package panel_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// byDefault runs a test in fake time, with nothing set but the given text.
func byDefault(t *testing.T, text string, test func(r *rig)) {
	t.Helper()
	scenarioWith(t, parse(t, text), test)
}

func TestByDefaultTenFailuresOpenIt(t *testing.T) {
	for _, successes := range []int{0, 1000} {
		byDefault(t, "", func(r *rig) {
			r.times(successes, nil)
			r.times(9, errDown)
			r.state(panel.Closed)
			r.times(1, errDown)
			r.is(r.do(returning(nil)), panel.ErrOpen)
			r.went(panel.Open)
		})
	}
}

func TestASteadyShareOfFailuresIsNotCutOff(t *testing.T) {
	for _, share := range []float64{.1, .33, .5, .67} {
		byDefault(t, "", func(r *rig) {
			random, rejected := rand.New(rand.NewPCG(1, 2)), 0
			for i := range 10_000 {
				var answer error
				if random.Float64() < share {
					answer = errDown
				}
				// It may open while it does not know the share yet.
				if errors.Is(r.do(sleeping(5*ms, answer)), panel.ErrOpen) && i > 200 {
					rejected++
				}
				time.Sleep(ms)
			}
			equal(r, rejected, 0)
			r.times(100, errDown)
			r.state(panel.Open)
		})
	}
}

func TestProbesComeSoonThenLessOftenAndCauseNoEvents(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		r.times(10, errDown)
		began := time.Now()
		probes := []time.Duration{0}
		for time.Since(began) < 10*time.Minute {
			_ = r.do(func(context.Context) error {
				probes = append(probes, time.Since(began))
				return errDown
			})
			time.Sleep(10 * ms)
		}
		between(r, probes[1], 10*ms, 30*ms)
		for i, at := range probes[1:] {
			between(r, at-probes[i], min(probes[i]/40, 5*time.Second), min(max(probes[i]/25, 30*ms), 5*time.Second)+10*ms)
		}
		r.went(panel.Open)
		equal(r, len(r.b.Status().History), 1)

		r.pass(5 * time.Second)
		r.is(r.do(returning(nil)), nil)
		r.went(panel.Open, panel.Closed)
		equal(r, r.lastEvent().Cause, panel.CauseProbeSucceeded)
	})
}

func TestProbesAfterTimeoutsLeaveABacklogTimeToDrain(t *testing.T) {
	byDefault(t, oneSecondTimeout, func(r *rig) {
		for range 10 {
			r.is(r.do(heeding), panel.ErrTimeout)
		}
		r.pass(200 * ms)
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.pass(60 * ms)
		r.is(r.do(returning(nil)), nil)
	})
}

func TestAProbeDoesNotWaitForOneThatHangs(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		r.times(10, errDown)
		r.pass(time.Second)
		hung := r.start(r.Context(), heeding)
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.pass(100 * ms)
		r.is(r.do(returning(nil)), nil)
		r.is(<-hung, panel.ErrTimeout)
		r.went(panel.Open, panel.Closed)
	})
}

func TestAFailedProbeRestartsTheCountOfSuccesses(t *testing.T) {
	scenario(t, "reset-timeout = auto, success-threshold = 2", func(r *rig) {
		r.times(3, errDown)
		for _, answer := range []error{nil, errDown, nil, nil} {
			r.state(panel.Open)
			r.pass(time.Second)
			r.is(r.do(returning(answer)), answer)
		}
		r.went(panel.Open, panel.Closed)
	})
}

func TestAnOpenBreakerThatNobodyCallsMakesRoom(t *testing.T) {
	byDefault(t, "breaker-panel.max-breakers = 10", func(r *rig) {
		for i := range 100 {
			b := r.p.Breaker(strconv.Itoa(i))
			for range 10 {
				r.is(b.Do(r.Context(), returning(errDown)), errDown)
			}
			r.pass(time.Minute)
		}
	})
}

func TestAWrittenTripRuleKeepsTheStandardRecovery(t *testing.T) {
	byDefault(t, "circuit-breaker.b.max-failures = 3", func(r *rig) {
		r.times(3, errDown)
		r.pass(14 * time.Second)
		r.is(r.do(returning(nil)), panel.ErrOpen)
		r.pass(time.Second)
		r.went(panel.Open, panel.HalfOpen)
	})
}

// Behind a server, callers have no deadline. Their contexts are cancelled when their clients hang up.
func TestAHangOpensItEvenIfEveryCallerCancels(t *testing.T) {
	for settings, want := range map[string]panel.State{
		"":                         panel.Open,
		"caller-deadline = ignore": panel.Closed,
		"preset = standard":        panel.Closed,
	} {
		byDefault(t, "circuit-breaker.b {"+settings+"}", func(r *rig) {
			call := func(latency time.Duration) func() error {
				return func() error {
					ctx, cancel := context.WithCancel(r.Context())
					defer time.AfterFunc(3*time.Second, cancel).Stop()
					return r.b.Do(ctx, takes(latency))
				}
			}
			traffic(10, 10*time.Second, call(10*ms))
			traffic(10, 3*time.Minute, call(time.Hour))
			r.state(want)
			equal(r, r.b.Status().Totals.Timeouts, 0)
			if want == panel.Open {
				between(r, r.b.Status().Totals.Ignored, 10, 300) // of 1,800
				history := r.b.Status().History
				trip := history[slices.IndexFunc(history, func(e panel.Event) bool { return e.To == panel.Open })]
				equal(r, fmt.Sprint(trip.Err), "no call was answered before its caller gave up: context canceled")
			}
			traffic(10, 10*time.Second, call(10*ms))
			r.state(panel.Closed)
		})
	}
}

func TestCancelsAloneNeverOpenIt(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		traffic(10, time.Minute, func() error {
			ctx, cancel := context.WithCancel(r.Context())
			defer time.AfterFunc(3*time.Second, cancel).Stop()
			return r.b.Do(ctx, heeding)
		})
		equal(r, r.b.Status().Transitions[panel.Open], 0)
	})
}

func TestExplainShowsAutoAsAWord(t *testing.T) {
	byDefault(t, "", func(r *rig) {
		for _, e := range r.b.Explain() {
			if strings.HasPrefix(e.Text, "-") {
				r.Errorf("%s is %s", e.Key, e.Text)
			}
		}
	})
}
