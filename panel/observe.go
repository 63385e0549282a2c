package panel

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// CallInfo describes a call to a hook.
type CallInfo struct {
	ID      string
	Outcome Outcome
	// Duration runs from the call's start to its outcome, without any fallback.
	Duration time.Duration
	// Err is the call's error before any fallback.
	Err error
}

// observation follows one call for the hooks and the request log. It is nil
// when there are neither, and its methods then do nothing.
type observation struct {
	ctx     context.Context
	breaker *Breaker
	start   time.Duration
	took    time.Duration // with the fallback
	info    CallInfo
	skip    bool // the call is not counted
	log     *requestLog
	line    int // in the log, or 0
	events  events
	flight  *flightLog
}

func (b *Breaker) observe(ctx context.Context) *observation {
	o := observation{ctx: ctx, breaker: b}
	if s := scopeOf(ctx); s != nil {
		o.log = &s.log
	} else if len(b.panel.options.hooks) == 0 {
		return nil
	}
	if f, ok := ctx.(interface{ takeLog() *flightLog }); ok {
		o.flight = f.takeLog()
	}
	o.start = b.panel.clock.Now()
	return new(o)
}

func (o *observation) admitted(t *ticket) {
	if o != nil && t.route != refused {
		o.begin(t)
	}
}

func (o *observation) begin(t *ticket) {
	o.skip = t.route == uncounted || t.nested
	// This stands if the work panics.
	o.info, o.events = CallInfo{Outcome: Failure, Err: errPanicked, Duration: -1}, eventFailure
	o.enter(t)
}

func (o *observation) enter(t *ticket) {
	if o.log != nil && o.line == 0 && !o.skip && t.Gate.Policy.RequestLog {
		o.line = o.log.add(o.breaker.id, 0)
	}
}

func (o *observation) returned(t *ticket, outcome Outcome, err error) {
	if o != nil {
		o.note(t, outcome, err)
	}
}

func (o *observation) note(t *ticket, outcome Outcome, err error) {
	if o.skip = o.skip || outcome == 0; o.skip {
		return
	}
	o.enter(t)
	o.info = CallInfo{Outcome: outcome, Err: err, Duration: o.elapsed()}
	o.took = o.info.Duration
	o.events = eventOf(outcome, o.ctx.Err() != nil, t.Gate.Policy.Isolation)
	if err != nil && wantsFallback(outcome) && t.Gate.Policy.Fallback {
		o.events |= eventFallbackMissing // until one runs
	}
}

func (o *observation) fellBack(result metrics.Counter) {
	if o != nil {
		o.events = o.events&^eventFallbackMissing | fallbackEvent(result)
		o.took = o.elapsed()
	}
}

func (o *observation) elapsed() time.Duration { return o.breaker.panel.clock.Now() - o.start }

func (o *observation) end() {
	if o == nil || o.skip {
		return
	}
	if o.info.ID = o.breaker.id; o.info.Duration < 0 {
		o.info.Duration = o.elapsed()
		o.took = o.info.Duration
	}
	if o.flight != nil {
		o.events |= o.flight.events
		o.flight.events = o.events
	}
	if o.line != 0 {
		o.log.finish(o.line, o.events, o.took)
	}
	for _, hook := range o.breaker.panel.options.hooks {
		o.call(hook)
	}
}

func (o *observation) call(hook func(context.Context, CallInfo)) {
	defer o.breaker.panel.survive("a call hook", o.info.ID)
	hook(o.ctx, o.info)
}
