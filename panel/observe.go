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

// listeners are those that want to hear of a call's end, besides the panel's call hooks.
type listeners struct {
	end   func(CallInfo) // from the start hooks
	scope *scope
}

// startObserving runs the start hooks, and returns the call's context. It reports false if
// no hook or request log wants to hear of the call's end, which then costs nothing more.
func (p *Panel) startObserving(ctx context.Context, id string) (_ context.Context, l listeners, wanted bool) {
	for _, hook := range p.options.startHooks {
		derived, end := p.callStartHook(ctx, hook, id)
		if derived != nil {
			ctx = derived
		}
		if earlier := l.end; earlier == nil {
			l.end = end
		} else if end != nil {
			l.end = func(info CallInfo) {
				defer earlier(info)
				defer p.env.Survive("a call hook", id)
				end(info)
			}
		}
	}
	if p.hasScopes.Load() {
		l.scope = scopeOf(ctx)
	}
	return ctx, l, l.end != nil || l.scope != nil || p.options.hooks != nil
}

// observer follows one call for the hooks and the request log.
type observer struct {
	ctx    context.Context
	panel  *Panel
	handle *call.Handle
	start  time.Duration
	end    func(CallInfo)
	// info and notes are for the hooks. Without any, notes is nil.
	info  CallInfo
	notes *call.Notes

	log    *requestLog
	line   int // in the log, or 0
	events events
	flight *flightLog
}

// begin readies a zero observer in place, so that it can stay on its caller's stack.
func (o *observer) begin(ctx context.Context, p *Panel, h *call.Handle, l listeners) {
	o.ctx, o.panel, o.handle, o.end = ctx, p, h, l.end
	// This is what the hooks get if the work panics. Otherwise note replaces it.
	o.info = CallInfo{ID: h.ID, Outcome: Failure, Duration: -1, Err: outcome.ErrPanicked, Attempts: 1}
	o.events.outcome = outcome.Failure
	if l.end != nil || p.options.hooks != nil {
		o.notes = new(call.Notes)
	}
	if f, ok := ctx.Value(flightLogKey{}).(*flightLog); ok && !f.taken.Swap(true) {
		o.flight = f
	}
	if ref, _ := h.Live(); l.scope != nil && ref != nil && ref.Gate().Policy.RequestLog {
		o.log, o.line = &l.scope.log, l.scope.log.add(h.ID, events{})
	}
	o.start = o.elapsed()
}

// observe is call.Env.Observe.
func (p *Panel) observe(ctx context.Context, h *call.Handle) (context.Context, call.Observer) {
	ctx, l, wanted := p.startObserving(ctx, h.ID)
	if !wanted {
		return ctx, nil
	}
	o := new(observer)
	o.begin(ctx, p, h, l)
	return ctx, o
}

func (p *Panel) callStartHook(ctx context.Context, hook StartHook, id string) (context.Context, func(CallInfo)) {
	defer p.env.Survive("a call hook", id)
	return hook(ctx, id)
}

func (o *observer) Notes() *call.Notes { return o.notes }

func (o *observer) End(r call.Result) {
	o.note(r)
	o.report()
}

func (o *observer) note(r call.Result) {
	o.info = CallInfo{ID: o.handle.ID, Outcome: Outcome(r.Outcome.CountedAs()), Duration: o.elapsed(), Err: r.Err}
	if o.notes != nil {
		o.info.addNotes(o.notes)
	}
	if !r.Counted {
		o.info.Outcome = NoOpinion
	}
	o.events = events{
		outcome: r.Outcome, uncounted: !r.Counted, inline: r.Outcome == outcome.Shed && r.Gate.Inline,
		noFallback: wantsFallback(r), // until one runs
	}
}

func (c *CallInfo) addNotes(n *call.Notes) {
	c.Hedges, c.HedgeWon, c.Queued, c.ShedBy = int(n.Hedges.Load()), n.HedgeWon.Load(), n.Queued, n.ShedBy
	if !n.Refused {
		c.Attempts = 1 + int(n.Retries.Load()) + c.Hedges
	}
	if err := n.RetriedErr.Load(); err != nil {
		c.RetriedErr = *err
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
	if o.end != nil {
		o.callHook(func() { o.end(o.info) })
	}
}

func (o *observer) callHook(hook func()) {
	defer o.panel.env.Survive("a call hook", o.handle.ID)
	hook()
}
