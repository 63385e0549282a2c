package panel_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // for the examples
	goleak.VerifyTestMain(m)
}

var (
	errDown     = errors.New("down")
	errNotFound = errors.New("not found")
	errSkipped  = errors.New("skipped")
)

const (
	ms = time.Millisecond
	// usual is what tests start from.
	usual = `max-failures = 3, reset-timeout = 10s, call-timeout = 1s,
		exception-whitelist = [NotFound], ignored-errors = [Skipped]`
	rate = "max-failures = off, failure-rate = 50%, minimum-calls = 10, window = 10s"
)

// rig is a panel with one breaker, its events and its log.
type rig struct {
	*testing.T
	p *panel.Panel
	b *panel.Breaker

	mu     sync.Mutex
	events []panel.Event
	log    bytes.Buffer
}

func config(t testing.TB, settings string) *conf.Config {
	t.Helper()
	return parse(t, "circuit-breaker.default {\n"+usual+"\n}\ncircuit-breaker.default {\n"+settings+"\n}")
}

func parse(t testing.TB, text string) *conf.Config {
	t.Helper()
	cfg, err := conf.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func newRig(t *testing.T, cfg *conf.Config, opts ...panel.Option) *rig {
	t.Helper()
	r := &rig{T: t}
	p, err := panel.New(cfg, append([]panel.Option{
		panel.WithError("NotFound", errNotFound), panel.WithError("Skipped", errSkipped),
		panel.WithLogger(slog.New(slog.NewTextHandler(r, nil))),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	p.Subscribe(func(e panel.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	})
	r.p, r.b = p, p.Breaker("b")
	return r
}

// scenario runs a test in fake time, under usual with the given settings on top.
func scenario(t *testing.T, settings string, test func(r *rig), opts ...panel.Option) {
	t.Helper()
	scenarioWith(t, config(t, settings), test, opts...)
}

func scenarioWith(t *testing.T, cfg *conf.Config, test func(r *rig), opts ...panel.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(24 * time.Hour) // for abandoned work to end
		test(newRig(t, cfg, opts...))
	})
}

// everyRoute runs a test with work on a worker, inline with a timeout, and with none.
func everyRoute(t *testing.T, settings string, test func(r *rig)) {
	t.Helper()
	for _, route := range []string{"isolation = goroutine", "isolation = inline", "call-timeout = off"} {
		t.Run(route, func(t *testing.T) { scenario(t, settings+"\n"+route, test) })
	}
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func returning(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// sleeping ignores its context.
func sleeping(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return err
	}
}

func heeding(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (r *rig) do(fn func(context.Context) error) error { return r.b.Do(r.Context(), fn) }

func (r *rig) times(n int, err error) {
	for range n {
		_ = r.do(returning(err))
	}
}

// start begins a call, and returns once it has blocked. Its error comes on the channel.
func (r *rig) start(ctx context.Context, fn func(context.Context) error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.b.Do(ctx, fn) }()
	synctest.Wait()
	return done
}

func (r *rig) acquire(ctx context.Context) *panel.Permit {
	r.Helper()
	permit, err := r.b.Acquire(ctx)
	r.is(err, nil)
	return permit
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) halfOpen() {
	r.Helper()
	r.b.Trip()
	r.pass(10 * time.Second)
	r.state(panel.HalfOpen)
}

func (r *rig) reload(settings string) {
	r.Helper()
	r.is(r.p.Reload(config(r, settings)), nil)
}

func (r *rig) state(want panel.State) {
	r.Helper()
	if got, status := r.b.State(), r.b.Status().State; got != want || status != want {
		r.Fatalf("State is %v and Status says %v, want %v", got, status, want)
	}
}

func (r *rig) totals(want panel.Totals) {
	r.Helper()
	equal(r, r.b.Status().Totals, want)
}

func (r *rig) is(err error, targets ...error) {
	r.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			r.Fatalf("got error %v, want %v", err, target)
		}
	}
}

func (r *rig) went(want ...panel.State) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []panel.State
	for _, e := range r.events {
		got = append(got, e.To)
	}
	if !slices.Equal(got, want) {
		r.Fatalf("went to %v, want %v", got, want)
	}
}

func (r *rig) lastEvent() panel.Event {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events[len(r.events)-1]
}

func (r *rig) retryAfter() time.Duration {
	r.Helper()
	open, ok := errors.AsType[*panel.OpenError](r.do(returning(nil)))
	if !ok {
		r.Fatal("the call was not rejected")
	}
	return open.RetryAfter()
}

func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), d)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) cancelledAfter(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func took(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func between[T int | int64 | uint64 | float64 | time.Duration](t testing.TB, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("got %v, want %v to %v", got, least, most)
	}
}

// countingBody counts how often it is closed.
type countingBody struct {
	bytes.Reader
	closed atomic.Int32
}

func (b *countingBody) Close() error {
	b.closed.Add(1)
	return nil
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %q", part, text)
		}
	}
}

func hangs(ctx context.Context) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(time.Hour):
		return 0, errDown
	}
}
