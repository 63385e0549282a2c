package panelotel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/panel"
)

// WithTracing adds a span to the caller's trace for each call that its breaker
// refused, timed out, queued, retried, hedged or answered with a fallback. Other
// calls get none, and nor do those whose context has no sampled span. The work
// always runs under the caller's own span. A nil provider means the global one.
func WithTracing(provider trace.TracerProvider) panel.Option {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer(scope)
	return panel.WithStartHook(func(ctx context.Context, _ string) (context.Context, func(panel.CallInfo)) {
		if !trace.SpanContextFromContext(ctx).IsSampled() {
			return nil, nil
		}
		start := time.Now()
		return nil, func(call panel.CallInfo) {
			if isNotable(&call) {
				addSpan(ctx, tracer, start, call)
			}
		}
	})
}

// isNotable reports whether the breaker did more than count the call.
func isNotable(call *panel.CallInfo) bool {
	return panelsError(call) != "" || call.Queued > 0 || call.Attempts > 1 || call.Fallback != panel.NoOpinion
}

// refusals are named as in the lists of errors. A shed call may match ErrTimeout too.
var refusals = []struct {
	err  error
	name string
}{
	{panel.ErrOpen, "panel.ErrOpen"},
	{panel.ErrBulkheadFull, "panel.ErrBulkheadFull"},
	{panel.ErrRateLimited, "panel.ErrRateLimited"},
	{panel.ErrTooManyBreakers, "panel.ErrTooManyBreakers"},
	{panel.ErrShutdown, "panel.ErrShutdown"},
}

// panelsError names the error with which this breaker ended the call, if it did.
func panelsError(call *panel.CallInfo) string {
	for i := 0; call.Attempts == 0 && i < len(refusals); i++ {
		if errors.Is(call.Err, refusals[i].err) {
			return refusals[i].name
		}
	}
	// A timeout is ignored if this process was to blame, but its caller still gets it.
	if call.Outcome == panel.Timeout || call.Outcome == panel.Ignored && errors.Is(call.Err, panel.ErrTimeout) {
		return "panel.ErrTimeout"
	}
	return ""
}

func addSpan(ctx context.Context, tracer trace.Tracer, start time.Time, call panel.CallInfo) {
	if call.Outcome == panel.Timeout && call.Err == nil { // The work was late, but gave no error.
		call.Err = panel.ErrTimeout
	}
	// A span's name must have few values, and a group may have an id for each host or tenant.
	group, _, _ := strings.Cut(call.ID, "/")
	_, span := tracer.Start(ctx, "breaker "+idtext.Encode(group), trace.WithTimestamp(start), trace.WithAttributes(attributesOf(&call)...))
	defer span.End()

	errorType := panelsError(&call)
	if errorType == "" && call.Outcome == panel.Failure {
		errorType = fmt.Sprintf("%T", call.Err)
	}
	// By OpenTelemetry's conventions, an error that was handled does not make its span fail.
	if errorType != "" && call.Err != nil && call.Fallback != panel.Success {
		span.SetAttributes(attribute.String("error.type", errorType))
		span.SetStatus(codes.Error, errorText(call.Err))
	}
}

func attributesOf(call *panel.CallInfo) []attribute.KeyValue {
	all := []attribute.KeyValue{
		attribute.String("breakerpanel.breaker", idtext.Encode(redact.Text(call.ID))),
		attribute.String("breakerpanel.outcome", call.Outcome.String()),
		attribute.Int("breakerpanel.attempts", call.Attempts),
	}
	addIf := func(applies bool, attributes ...attribute.KeyValue) {
		if applies {
			all = append(all, attributes...)
		}
	}
	retryAfter := panel.RetryAfter(call.Err)
	addIf(call.Err != nil, attribute.String("breakerpanel.reason", errorText(call.Err)))
	addIf(call.ShedBy != "", attribute.String("breakerpanel.shed_by", call.ShedBy))
	addIf(retryAfter > 0, attribute.Float64("breakerpanel.retry_after", retryAfter.Seconds()))
	addIf(call.Queued > 0, attribute.Float64("breakerpanel.queue.duration", call.Queued.Seconds()))
	addIf(call.RetriedErr != nil, attribute.String("breakerpanel.retry.reason", errorText(call.RetriedErr)))
	addIf(call.Hedges > 0, attribute.Int("breakerpanel.hedges", call.Hedges), attribute.Bool("breakerpanel.hedge.won", call.HedgeWon))
	addIf(call.Fallback != panel.NoOpinion, attribute.String("breakerpanel.fallback", call.Fallback.String()))
	return all
}

// errorText is always UTF-8, without which an exporter drops the whole batch of spans.
func errorText(err error) string { return strings.ToValidUTF8(redact.Brief(err), "\uFFFD") }
