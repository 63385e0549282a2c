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
}

// isObserved reports whether a hook or a request log follows a call under ctx.
func (b *Breaker) isObserved(ctx context.Context) bool {
	return b.handle.Env.Observed.Load() && b.panel.observes(ctx)
}

func (p *Panel) observes(ctx context.Context) bool {
	return p.options.hooks != nil || p.options.startHooks != nil || scopeOf(ctx) != nil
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

func (p *Panel) observe(ctx context.Context, h *call.Handle) *observer {
	// All but the duration stands if the work panics.
	o := &observer{ctx: ctx, panel: p, handle: h, info: CallInfo{ID: h.ID, Outcome: Failure, Duration: -1, Err: outcome.ErrPanicked, Attempts: 1}}
	o.events.outcome = outcome.Failure
	if f, ok := ctx.Value(flightLogKey{}).(*flightLog); ok && !f.taken.Swap(true) {
		o.flight = f
	}
	if ref, _ := h.Live(); ref != nil && ref.Gate().Policy.RequestLog {
		if s := scopeOf(ctx); s != nil {
			o.log, o.line = &s.log, s.log.add(h.ID, events{})
		}
	}
	for _, hook := range p.options.startHooks {
		o.callHook(func() {
			ctx, end := hook(o.ctx, h.ID)
			if ctx != nil {
				o.ctx = ctx
			}
			if end != nil {
				o.ends = append(o.ends, end)
			}
		})
	}
	o.start = o.elapsed()
	return o
}

func (o *observer) Context() context.Context { return o.ctx }

// Notes returns nil for a nil observer.
func (o *observer) Notes() *call.Notes {
	if o == nil {
		return nil
	}
	return &o.notes
}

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
	if !r.Counted {
		o.info.Outcome = NoOpinion
	}
	o.events = events{
		outcome: r.Outcome, uncounted: !r.Counted, inline: r.Outcome == outcome.Shed && r.Gate.Inline,
		noFallback: wantsFallback(r), // until one runs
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
