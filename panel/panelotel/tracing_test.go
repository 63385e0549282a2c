package panelotel_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
	"github.com/breakerpanel/breakerpanel/panel/panelotel"
)

const ms = time.Millisecond

var errLeaky = errors.New("GET https://db/?key=s3cret \xff")

// traced is a breaker, and the context of a caller's span.
type traced struct {
	ctx context.Context
	p   *panel.Panel
	b   *panel.Breaker
}

// attempts makes a call whose attempts each take a second. Those past errs succeed.
func (c traced) attempts(errs ...error) {
	var made atomic.Int64
	_ = c.b.Do(c.ctx, func(context.Context) error {
		n := int(made.Add(1))
		if time.Sleep(time.Second); n <= len(errs) {
			return errs[n-1]
		}
		return nil
	})
}

func (c traced) holdSlot(length time.Duration) {
	permit, _ := c.b.Acquire(context.Background())
	time.AfterFunc(length, func() { permit.Done(nil) })
}

func (c traced) fallBack(err error) {
	_, _ = panel.CallWithFallback(c.ctx, c.b, func(context.Context) (int, error) { return 0, panel.HTTPStatus(500) },
		func(context.Context, error) (int, error) {
			time.Sleep(time.Second)
			return 0, err
		})
}

// summary gives a span's length and its attributes but the id, each without the common prefix.
func summary(span sdktrace.ReadOnlySpan) string {
	parts := []string{span.EndTime().Sub(span.StartTime()).Round(time.Second).String()}
	for _, a := range span.Attributes()[1:] {
		parts = append(parts, strings.TrimPrefix(string(a.Key), "breakerpanel.")+"="+a.Value.String())
	}
	return strings.Join(parts, " | ")
}

func TestTheTraceShowsWhatABreakerDid(t *testing.T) {
	const open = `0s | outcome=rejected | attempts=0 | reason=circuit breaker "db/eu" is open | `
	for name, c := range map[string]struct {
		settings string
		act      func(traced)
		want     string // empty for no span
	}{
		"a success":                 {"", func(c traced) { c.attempts() }, ""},
		"a plain failure":           {"", func(c traced) { c.attempts(errLeaky) }, ""},
		"another breaker's refusal": {"", func(c traced) { c.attempts(panel.ErrOpen) }, ""},
		"no caller's span":          {"force = open", func(c traced) { _, _ = c.b.Acquire(context.Background()) }, ""},
		"a rejection":               {"", func(c traced) { c.b.Trip(); c.attempts() }, open + "retry_after=10 | error.type=panel.ErrOpen"},
		"a permit":                  {"force = open", func(c traced) { _, _ = c.b.Acquire(c.ctx) }, open + "error.type=panel.ErrOpen"},
		"an adapter": {"force = open", func(c traced) {
			handler := panelhttp.Middleware(c.p, c.b.ID())(http.NotFoundHandler())
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(c.ctx, http.MethodGet, "/", nil))
		}, open + "error.type=panel.ErrOpen"},
		"a closed panel": {"", func(c traced) { c.p.Close(); c.attempts() },
			"0s | outcome=uncounted | attempts=0 | reason=circuit breaker panel is closed | error.type=panel.ErrShutdown"},
		"a timeout": {"call-timeout = 900ms", func(c traced) { c.attempts() },
			`1s | outcome=timeout | attempts=1 | reason=circuit breaker "db/eu" timed out (call-timeout = 900ms) | error.type=panel.ErrTimeout`},
		"a late success": {"call-timeout = 900ms, isolation = inline", func(c traced) { c.attempts() },
			"1s | outcome=timeout | attempts=1 | reason=circuit breaker timed out | error.type=panel.ErrTimeout"},
		"a shed": {"max-concurrent-calls = 1", func(c traced) { c.holdSlot(ms); c.attempts() },
			"0s | outcome=shed | attempts=0 | reason=circuit breaker is at its concurrency limit | shed_by=bulkhead-full | error.type=panel.ErrBulkheadFull"},
		"the rate limit": {"rate-limit = 1/s", func(c traced) { c.holdSlot(ms); c.attempts() },
			"0s | outcome=shed | attempts=0 | reason=circuit breaker is at its rate limit of 1/s | shed_by=rate-limit | retry_after=1 | error.type=panel.ErrRateLimited"},
		"a queue": {"max-concurrent-calls = 1, max-queued-calls = 1", func(c traced) { c.holdSlot(2 * time.Second); c.attempts() },
			"3s | outcome=success | attempts=1 | queue.duration=2"},
		"a retry": {"max-attempts = 3", func(c traced) { c.attempts(errLeaky) },
			"2s | outcome=success | attempts=2 | retry.reason=GET https://db/?REDACTED \uFFFD"},
		"retries in vain": {"max-attempts = 2", func(c traced) { c.attempts(errors.New("first"), panel.HTTPStatus(500)) },
			"2s | outcome=failure | attempts=2 | reason=HTTP 500 Internal Server Error | retry.reason=first | error.type=panel.HTTPStatus"},
		"a hedge": {"hedge-budget = 100%, hedge-delay = 100ms", func(c traced) { c.attempts() },
			"1s | outcome=success | attempts=2 | hedges=1 | hedge.won=false"},
		"a fallback": {"", func(c traced) { c.fallBack(nil) },
			"1s | outcome=failure | attempts=1 | reason=HTTP 500 Internal Server Error | fallback=success"},
		"a fallback that fails": {"", func(c traced) { c.fallBack(errLeaky) },
			"1s | outcome=failure | attempts=1 | reason=HTTP 500 Internal Server Error | fallback=failure | error.type=panel.HTTPStatus"},
	} {
		t.Run(name, func(t *testing.T) {
			recorder := tracetest.NewSpanRecorder()
			provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
			adaptertest.Run(t, "db { call-timeout = 1m }, db {"+c.settings+"}", func(r *adaptertest.Rig) {
				ctx, caller := provider.Tracer("test").Start(r.Context(), "caller")
				c.act(traced{ctx, r.Panel, r.Panel.Breaker("db/eu")})
				synctest.Wait()
				var got []string
				for _, span := range recorder.Ended() {
					got = append(got, summary(span))
					if span.Name() != "breaker db" || span.Attributes()[0].Value.AsString() != "db/eu" || !span.Parent().Equal(caller.SpanContext()) {
						r.Errorf("%q is under %v, with %v", span.Name(), span.Parent(), span.Attributes())
					}
					if failed := span.Status().Code == codes.Error; failed != strings.Contains(c.want, "error.type") {
						r.Errorf("the status is %v", span.Status())
					}
				}
				if strings.Join(got, "\n") != c.want {
					r.Errorf("got  %s\nwant %s", got, c.want)
				}
			}, panelotel.WithTracing(provider))
		})
	}
}

// callUnder returns a call with no timeout, made under a span that the sampler has decided on.
func callUnder(t testing.TB, sampler sdktrace.Sampler, tracing bool) func() {
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler))
	opts := []panel.Option{panel.WithDefaults("b", func(s *conf.Settings) { s.CallTimeout = 0 })}
	if tracing {
		opts = append(opts, panelotel.WithTracing(provider))
	}
	p, err := panel.New(nil, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	ctx, _ := provider.Tracer("test").Start(t.Context(), "caller")
	b := p.Breaker("b")
	return func() { _ = b.Do(ctx, func(context.Context) error { return nil }) }
}

func TestACallThatIsNotSampledAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(1000, callUnder(t, sdktrace.NeverSample(), true)); allocations != 0 {
		t.Error(allocations, "allocations")
	}
}

func BenchmarkTracing(b *testing.B) {
	for _, c := range []struct {
		name    string
		sampler sdktrace.Sampler
		tracing bool
	}{{"off", sdktrace.NeverSample(), false}, {"not sampled", sdktrace.NeverSample(), true}, {"sampled", sdktrace.AlwaysSample(), true}} {
		b.Run(c.name, func(b *testing.B) {
			call := callUnder(b, c.sampler, c.tracing)
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
