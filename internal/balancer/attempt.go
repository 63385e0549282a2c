package balancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// ErrNoneReady is the error of a pool in which no backend can be used until one has connected.
var ErrNoneReady = errors.New("no backend is ready")

// Route is one call's record of the backends that it has tried. Its attempts may
// run at the same time.
type Route struct {
	// Caller is the context that the call was given.
	Caller context.Context

	mu     sync.Mutex // protects visits, and is held while a backend is chosen
	visits []visit
	first  [1]visit // saves most calls an allocation
}

// Attempt is one try at one backend. It must be ended, by End, Refused or Withdraw.
// Only the first of those counts, and they are safe for concurrent use.
type Attempt struct {
	pool        *Pool
	route       *Route
	backend     *backend
	tally       call.Tally
	start, took time.Duration
	visit       int
	waiting     bool // it is among the backend's calls in flight
	untimed     bool
	ended       atomic.Bool
}

// Begin chooses a backend, if possible one that the route has not tried.
func (a *Attempt) Begin(p *Pool, r *Route) error {
	now := p.clock.Now()
	t := p.current(now)
	if len(t.rows) == 0 {
		return ErrNoneReady
	}
	r.mu.Lock()
	b := t.choose(r.visits)
	if b != nil {
		if r.visits == nil {
			r.visits = r.first[:0]
		}
		a.visit, r.visits = len(r.visits), append(r.visits, visit{backend: b})
	}
	r.mu.Unlock()
	if b == nil {
		return p.allForcedOpen(t)
	}
	if b.inFlight.Load() == 0 {
		b.waitingSince.Store(int64(now))
	}
	b.inFlight.Add(1)
	a.pool, a.route, a.backend, a.start, a.waiting = p, r, b, now, true
	a.tally.Begin(b.breaker)
	return nil
}

func (p *Pool) allForcedOpen(t *table) error {
	if t.connecting {
		return ErrNoneReady
	}
	why := t.rows[0].breaker.Gate().Rejection
	if why == nil { // It has been released this moment.
		why = outcome.ErrOpen
	}
	return fmt.Errorf("every backend of %q is forced open: %w", p.dependency.ID, why)
}

// Address is the backend's.
func (a *Attempt) Address() string { return a.backend.address }

// IsProbe reports whether the backend's circuit is waiting for this attempt.
func (a *Attempt) IsProbe() bool { return a.tally.IsProbe() }

// MayLast is for a stream. If it is a probe, a second without failing makes it a
// success, since the circuit cannot wait for its end.
func (a *Attempt) MayLast() {
	if a.IsProbe() {
		time.AfterFunc(time.Second, func() { a.End(context.Background(), outcome.Success, nil) })
	}
}

// Answered says that the answer has begun. The time from here on is no latency, and no load.
func (a *Attempt) Answered() {
	a.stopWaiting()
	a.backend.waitingSince.Store(int64(a.start + a.took))
	a.backend.answeredAt.Store(int64(a.start + a.took))
	a.tally.SetLatency(max(a.took, 1))
}

// Untimed is for a stream whose answer cannot be seen to begin, so that its time says nothing.
func (a *Attempt) Untimed() {
	a.stopWaiting()
	a.untimed = true
	a.tally.SetLatency(0)
}

func (a *Attempt) stopWaiting() {
	if a.waiting {
		a.waiting, a.took = false, a.pool.clock.Now()-a.start
		a.backend.inFlight.Add(-1)
	}
}

// End counts the attempt, whose context is ctx. One that was cancelled, as the loser
// of a hedge is, counts as nothing, but the time that it took may show slowness.
func (a *Attempt) End(ctx context.Context, o outcome.Outcome, err error) {
	if a.ended.Swap(true) {
		return
	}
	b, gaveUp := a.backend, a.waiting && o != outcome.Success && interruption(ctx) != nil
	if a.waiting && !gaveUp {
		a.Answered()
	}
	a.stopWaiting()
	o, suspect := a.judge(ctx, o, err), false
	if a.untimed {
		o, suspect = a.judgeStream(o)
	}
	o = a.tally.End(o, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch evidence := o.Evidence(); {
	case evidence == outcome.Healthy:
		b.health.succeed()
	case evidence == outcome.Unhealthy, suspect:
		b.health.fail()
	}
	switch {
	case a.untimed:
	case o == outcome.Success:
		b.health.answered(a.took)
	case o == outcome.Cancelled:
		b.health.wasted(a.took, gaveUp)
	}
}

// interruption is ctx.Err, but does not wait for the context's own timer.
func interruption(ctx context.Context) error {
	err := ctx.Err()
	if deadline, ok := ctx.Deadline(); err == nil && ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return err
}

// judge lets an interruption, and then the dependency's lists of errors, overrule the adapter.
func (a *Attempt) judge(ctx context.Context, o outcome.Outcome, err error) outcome.Outcome {
	if o.Evidence() != outcome.Unhealthy && err == nil {
		return o
	}
	switch why := interruption(ctx); {
	case why == nil, o == outcome.Success:
		return a.pool.dependency.Classify(o, err)
	case errors.Is(why, context.Canceled), interruption(a.route.Caller) != nil && !a.callerWaitedEnough():
		return outcome.Cancelled
	}
	return outcome.Timeout
}

// judgeStream allows for a stream that has had no answer when its caller cancels it, or when a long
// deadline passes. It may have been a subscription with no news, so its circuit does not count it.
// But if the backend has answered nothing else meanwhile, it is suspect, which lowers its weight.
func (a *Attempt) judgeStream(o outcome.Outcome) (_ outcome.Outcome, suspect bool) {
	now := a.pool.clock.Now()
	switch {
	case o == outcome.Success:
		a.backend.answeredAt.Store(int64(now))
	case o == outcome.Cancelled, o == outcome.Timeout && now-a.start > conf.AutoTimeout && interruption(a.route.Caller) != nil:
		return outcome.Cancelled, !a.backend.answeredSince(a.start) && a.callerWaitedEnough()
	}
	return o, false
}

// InterruptedStream reports whether a stream that did not succeed was ended by its caller,
// and if so, whether that is a timeout or a cancel.
func (a *Attempt) InterruptedStream(ctx context.Context, o outcome.Outcome) (_ outcome.Outcome, interrupted bool) {
	if o == outcome.Success || interruption(ctx) == nil {
		return o, false
	}
	o, _ = a.judgeStream(a.judge(ctx, outcome.Timeout, nil))
	return o, true
}

// callerWaitedEnough keeps a caller with a very short deadline from harming a backend.
func (a *Attempt) callerWaitedEnough() bool {
	if policy := a.pool.dependency.Gate().Policy; policy == nil || policy.CallerDeadline == conf.CallerDeadlineIgnore {
		return false
	}
	usual := cmp.Or(a.backend.othersLatency(), circuit.EnoughTime)
	return a.pool.clock.Now()-a.start > harmlessSlowness*usual
}

// Refused is End for an attempt that could not connect, and so sent nothing.
func (a *Attempt) Refused(err error) {
	if a.ended.Swap(true) {
		return
	}
	a.stopWaiting()
	a.tally.End(outcome.Failure, err)
	b, r := a.backend, a.route
	b.mu.Lock()
	b.health.refuse(a.start + a.took)
	b.health.wasted(a.took, false)
	b.mu.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.visits[a.visit].refused = true
}

// mostRefusals bounds the connections that one call tries in a large dependency that is down.
const mostRefusals = 16

// hasAnother reports whether the call may try a backend that has not refused it.
func (r *Route) hasAnother(p *Pool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, penalty := p.table.Load().lowestPenalty(r.visits)
	return penalty < refusedBefore && len(r.visits) < mostRefusals
}

// Withdraw takes back an attempt that was not made.
func (a *Attempt) Withdraw() {
	if !a.ended.Swap(true) {
		a.stopWaiting()
		a.tally.Withdraw()
	}
}
