package panel_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// tree is a context and all that has been derived from it.
type tree struct {
	contexts []context.Context
	cancels  []func()
}

func (t *tree) derive(from, kind int, timeout time.Duration) {
	ctx, cancel := t.contexts[from], func() {}
	switch kind {
	case 0:
		ctx, cancel = context.WithCancel(ctx)
	case 1:
		ctx, cancel = context.WithTimeout(ctx, timeout)
	case 2:
		ctx = context.WithValue(ctx, key{}, len(t.contexts))
	case 3:
		ctx = context.WithoutCancel(ctx)
	case 4:
		withCause, cancelWith := context.WithCancelCause(ctx)
		ctx, cancel = withCause, func() { cancelWith(errSkipped) }
	default: // It ends when a function given to AfterFunc has run.
		signal, ran := context.WithCancel(context.Background())
		stop := context.AfterFunc(ctx, ran)
		ctx, cancel = signal, func() { stop() }
	}
	t.contexts, t.cancels = append(t.contexts, ctx), append(t.cancels, cancel)
}

func describeContext(ctx context.Context) string {
	closed := false
	select {
	case <-ctx.Done():
		closed = true
	default:
	}
	deadline, ok := ctx.Deadline()
	return fmt.Sprintln(closed, ctx.Err(), context.Cause(ctx), deadline.UnixNano(), ok, ctx.Value(key{}))
}

// enter returns the context of a call that lasts until end is called.
func (r *rig) enter(parent context.Context, via string) (ctx context.Context, end func()) {
	entered, release := make(chan context.Context), make(chan struct{})
	wait := func(ctx context.Context) error { entered <- ctx; <-release; return nil }
	switch via {
	case "Do":
		go func() { _ = r.b.Do(parent, wait) }()
	case "Call": // Its type of result could hold a context, but the value does not.
		go func() { _, _ = panel.Call(parent, r.b, func(ctx context.Context) (any, error) { return 7, wait(ctx) }) }()
	default:
		permit := r.acquire(parent)
		return permit.Context(), func() { permit.Done(nil) }
	}
	return <-entered, func() { close(release) }
}

func TestTheContextIsLikeAStandardOne(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		withCaller, via := pick(random, true, true, false), pick(random, "Do", "Call", "Acquire")
		settings := fmt.Sprint("cancel-with-caller = ", withCaller, pick(random, "", ", isolation = inline", ", max-concurrent-calls = 1"))
		scenario(t, settings, func(r *rig) {
			parent, cancelParent := context.WithValue(context.Background(), key{}, "caller"), func(error) {}
			if kind := random.IntN(4); kind > 0 {
				parent, cancelParent = context.WithCancelCause(parent)
				if kind > 1 {
					var stop func()
					parent, stop = context.WithTimeoutCause(parent, pick(random, 411*ms, 2*time.Second), pick(random, nil, errNotFound))
					defer stop()
				}
			}
			defer cancelParent(nil)
			followed := parent
			if !withCaller {
				followed = context.WithoutCancel(parent)
			}
			standard, cancel := context.WithTimeout(followed, time.Second)
			own, end := r.enter(parent, via)
			want, got := &tree{[]context.Context{standard}, []func(){cancel}}, &tree{[]context.Context{own}, []func(){end}}
			defer func() {
				for i := range want.cancels {
					want.cancels[i]()
					got.cancels[i]()
				}
			}()
			for step := range 25 {
				i, kind, timeout := random.IntN(len(want.contexts)), random.IntN(6), pick(random, 101*ms, 3001*ms)
				switch random.IntN(12) {
				case 0:
					cancelParent(pick(random, nil, errDown))
				case 1:
					want.cancels[i]()
					got.cancels[i]()
					got.cancels[i] = func() {}
				case 2, 3:
					r.pass(pick(random, 50*ms, 500*ms))
				case 4, 5, 6:
					want.derive(i, kind, timeout)
					got.derive(i, kind, timeout)
				default:
					if got, want := describeContext(got.contexts[i]), describeContext(want.contexts[i]); got != want {
						r.Fatalf("%s under %s, step %d, context %d:\n got %swant %s", via, settings, step, i, got, want)
					}
				}
				r.pass(2*ms + time.Microsecond) // A cancel may take a millisecond to arrive.
			}
		})
	})
}

func TestAContextCanBePrintedAtAnyTime(t *testing.T) {
	r := newRig(t, config(t, "call-timeout = 3ms, max-failures = off, max-concurrent-calls = 10"))
	for range 10 {
		ctx := r.b.WithTimeout(r.p.WithRequestScope(t.Context()), 3*ms)
		printed := make(chan string, 1)
		_, _ = panel.Cached(ctx, r.b, 1, func(ctx context.Context) (int, error) {
			for ctx.Err() == nil { // The race detector objects if this reads any field.
				_ = fmt.Sprintf("%v %+v", ctx, ctx)
			}
			printed <- fmt.Sprint(ctx)
			return 0, nil
		})
		equal(t, <-printed, "breakerpanel.call")
	}
}

func TestUnderAutoTheCallersDeadlineStands(t *testing.T) {
	for _, isolation := range []string{"goroutine", "inline"} {
		scenario(t, "call-timeout = auto, max-failures = off, isolation = "+isolation, func(r *rig) {
			r.is(r.b.Do(r.within(5*time.Minute), sleeping(4*time.Minute, nil)), nil)
			equal(r, took(func() { r.is(r.b.Do(r.within(5*time.Minute), heeding), panel.ErrTimeout) }), 5*time.Minute)
			var err error
			equal(r, took(func() { err = r.do(heeding) }), 10*time.Second)
			contains(r, err.Error(), `"b"`, "call-timeout = auto")
			r.totals(panel.Totals{Successes: 1, Timeouts: 2})

			value, err := panel.Cached(r.p.WithRequestScope(r.within(5*time.Minute)), r.b, 1, counting(time.Minute))
			r.is(err, nil)
			equal(r, value, 1)
		})
	}
	scenario(t, "call-timeout = auto", func(r *rig) {
		equal(r, took(func() { r.is(r.b.Do(r.within(time.Minute), sleeping(time.Hour, nil)), context.DeadlineExceeded) }), 60600*ms)
	})
}

func TestATimeoutNamesItsBreakerAndItsLimit(t *testing.T) {
	scenario(t, "max-failures = off", func(r *rig) {
		contains(r, r.do(sleeping(time.Hour, nil)).Error(), `"b"`, "call-timeout = 1s")
		contains(r, r.b.Do(r.b.WithTimeout(r.Context(), 2*time.Second), heeding).Error(), "WithTimeout of 2s")
		contains(r, r.b.Do(r.within(500*ms), heeding).Error(), "the caller's deadline")
		r.reload("attempt-timeout = 100ms")
		err := r.do(heeding)
		contains(r, err.Error(), `"b"`, "attempt-timeout = 100ms")
		equal(r, errors.Is(err, panel.ErrTimeout), true)
	})
}
