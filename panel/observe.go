package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// CallInfo describes a call to a hook.
type CallInfo struct {
	ID      string
	Outcome Outcome
	// Duration runs from the call's start to its outcome, without any fallback.
	Duration time.Duration
	// Err is the call's error before any fallback.
	Err error
	// Attempts is how many times the work began: 0 if the call was refused, and more
	// than 1 with retries or Hedges. HedgeWon says that a hedge gave the answer.
	Attempts, Hedges int
	HedgeWon         bool
	// Queued is the part of Duration that the call waited for a slot or for the rate limit.
	Queued time.Duration
	// ShedBy is why a call was shed, as in [Status.ShedBy].
	ShedBy string
	// RetriedErr is the error of the last attempt that was retried, if any was.
	RetriedErr error
	// Fallback is NoOpinion unless a fallback was called for. Then it is Success,
	// Failure or, over max-concurrent-fallbacks, Rejected.
	Fallback Outcome
}

// observer follows one call for the hooks and the request log.
type observer struct {
	ctx    context.Context
	panel  *Panel
	handle *call.Handle
	start  time.Duration
	info   CallInfo
	notes  call.Notes
	ends   []func(CallInfo) // from the start hooks

	log    *requestLog
	line   int // in the log, or 0
	events events
	flight *flightLog
}

// observe runs the start hooks, and returns the call's context. The observer is nil
// if no hook or request log wants to hear of the call's end, which then costs nothing more.
func (p *Panel) observe(ctx context.Context, h *call.Handle) (context.Context, *observer) {
	var ends []func(CallInfo)
	for _, hook := range p.options.startHooks {
		derived, end := p.callStartHook(ctx, hook, h.ID)
		if derived != nil {
			ctx = derived
		}
		if end != nil {
			ends = append(ends, end)
		}
	}
	var s *scope
	if p.hasScopes.Load() {
		s = scopeOf(ctx)
	}
	if ends == nil && s == nil && p.options.hooks == nil {
		return ctx, nil
	}
	// This is what the hooks get if the work panics. Otherwise note replaces it.
	o := &observer{ctx: ctx, panel: p, handle: h, ends: ends, info: CallInfo{ID: h.ID, Outcome: Failure, Duration: -1, Err: outcome.ErrPanicked, Attempts: 1}}
	o.events.outcome = outcome.Failure
	if f, ok := ctx.Value(flightLogKey{}).(*flightLog); ok && !f.taken.Swap(true) {
		o.flight = f
	}
	if ref, _ := h.Live(); s != nil && ref != nil && ref.Gate().Policy.RequestLog {
		o.log, o.line = &s.log, s.log.add(h.ID, events{})
	}
	o.start = o.elapsed()
	return ctx, o
}

func (p *Panel) callStartHook(ctx context.Context, hook StartHook, id string) (context.Context, func(CallInfo)) {
	defer p.env.Survive("a call hook", id)
	return hook(ctx, id)
}

func (o *observer) Notes() *call.Notes { return &o.notes }

func (o *observer) End(r call.Result) {
	o.note(r)
	o.report()
}

func (o *observer) note(r call.Result) {
	n := &o.notes
	o.info = CallInfo{
		ID: o.handle.ID, Outcome: Outcome(r.Outcome.CountedAs()), Duration: o.elapsed(), Err: r.Err,
		Hedges: int(n.Hedges.Load()), HedgeWon: n.HedgeWon.Load(), Queued: n.Queued, ShedBy: n.ShedBy,
	}
	if !n.Refused {
		o.info.Attempts = 1 + int(n.Retries.Load()) + o.info.Hedges
	}
	if err := n.RetriedErr.Load(); err != nil {
		o.info.RetriedErr = *err
	}
	if !r.Counted {
		o.info.Outcome = NoOpinion
	}
	o.events = events{
		outcome: r.Outcome, uncounted: !r.Counted, inline: r.Outcome == outcome.Shed && r.Gate.Inline,
		noFallback: wantsFallback(r), // until one runs
	}
}

// noteFallback does nothing on a nil observer.
func (o *observer) noteFallback(result Outcome) {
	if o != nil {
		o.info.Fallback = result
	}
}

func (o *observer) elapsed() time.Duration { return o.panel.clock.Now() - o.start }

func (o *observer) report() {
	if o.info.Duration < 0 {
		o.info.Duration = o.elapsed()
	}
	if o.flight != nil {
		o.events.collapsed = o.flight.events.collapsed
		o.flight.events = o.events
	}
	if took := o.info.Duration; o.line != 0 {
		if o.events.fallback != 0 {
			took = o.elapsed()
		}
		o.log.finish(o.line, o.events, took)
	}
	for _, hook := range o.panel.options.hooks {
		if !o.events.uncounted {
			o.callHook(func() { hook(o.ctx, o.info) })
		}
	}
	for i := range o.ends {
		o.callHook(func() { o.ends[len(o.ends)-1-i](o.info) })
	}
}

func (o *observer) callHook(hook func()) {
	defer o.panel.env.Survive("a call hook", o.handle.ID)
	hook()
}
