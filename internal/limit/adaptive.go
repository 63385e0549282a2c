package limit

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/capacity"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

func init() {
	kinds = append(kinds, kind{
		wanted: func(s *conf.Settings) (bool, string) { return s.MaxConcurrentCalls == conf.Auto, s.Pool },
		build:  func() Limiter { return new(adaptive) },
	})
}

var overCapacity = &Refusal{
	newReason("adaptive-limit", func(s *conf.Settings, _ int) bool { return s.MaxConcurrentCalls == conf.Auto }),
	outcome.Shed, outcome.ErrBulkheadFull,
}

// mostIdleConnections keeps a queue from using up all the connections of a database.
const mostIdleConnections = 40

// adaptive is max-concurrent-calls = auto.
type adaptive struct {
	semaphore
	// progress is decision.BurstProgress, for the calls that wait.
	progress atomic.Int64

	// tuneMu protects the rest. The members of a pool tune it from their own actors.
	tuneMu     sync.Mutex
	controller *capacity.Controller // nil until there is something to learn from
	decision   capacity.Decision
	shared     bool
	maxQueued  int // as written, or 0
	// refused is set by a refusal since the last tuning.
	refused bool
	// longShare is the share of the latest calls over the limit that had far more time than is usual.
	longShare float32
	// overflowing is how long the queue has been turning calls away without emptying.
	overflowing, tunedAt time.Duration
}

func (a *adaptive) Configure(s *conf.Settings) {
	a.tuneMu.Lock()
	defer a.tuneMu.Unlock()
	if s != nil {
		a.shared, a.maxQueued = s.Pool != "", s.MaxQueuedCalls
	}
	if s == nil || a.decision.Limit == 0 {
		a.controller, a.decision = nil, capacity.Decision{}
		a.resize(unlimited)
	}
}

// Enqueue lets a call wait if its turn should come in time, and sheds it at once if not.
func (a *adaptive) Enqueue(r Request) (*Waiter, *Refusal) {
	a.tuneMu.Lock()
	defer a.tuneMu.Unlock()
	d, timeLeft := a.decision, r.TimeLeft
	if timeLeft == clock.Never {
		timeLeft = max(time.Second, 10*d.Usual, d.Trial)
	}
	room, maxWait := a.queueFor(timeLeft, r.MaxWait)
	if a.crowdsOthersOut(timeLeft) && r.MaxWait == conf.Auto && a.maxQueued == 0 {
		room, _ = a.queueFor(d.UsualTimeout, r.MaxWait)
		maxWait = longestUsefulWait(d.UsualTimeout, d)
	}
	switch {
	case !r.Patient || r.MaxWait != conf.Auto:
	case d.BurstProgress != 0 && d.CancelTimeout == 0:
		room, maxWait, r.progress = cmp.Or(a.maxQueued, max(room, capacity.LargestBurst)), timeLeft, &a.progress
	default:
		a.endBurst(room, overCapacity)
	}
	if r.Connects && a.maxQueued == 0 {
		room = min(room, max(d.Limit, mostIdleConnections))
	}
	w, shed := a.join(r, maxWait, room, overCapacity)
	if a.refused = a.refused || shed; w == nil {
		return nil, overCapacity
	}
	return w, nil
}

// crowdsOthersOut notes a call over the limit, and reports whether it is one of a few with long deadlines
// in an overload. If those waited as long as they can, no other call would last until its turn.
func (a *adaptive) crowdsOthersOut(timeLeft time.Duration) bool {
	const remembered = 32
	usual := a.decision.UsualTimeout
	if a.longShare -= a.longShare / remembered; usual == 0 || timeLeft < 2*usual {
		return false
	}
	a.longShare += 1. / remembered
	return a.overflowing > 0 && a.longShare < .4
}

// queueFor returns how long a queue a call may join, and how long it may wait there.
func (a *adaptive) queueFor(timeLeft, maxWaitSetting time.Duration) (room int, maxWait time.Duration) {
	d := a.decision
	if maxWait = timeLeft; d.CancelTimeout > 0 {
		timeLeft = min(timeLeft, d.CancelTimeout)
		maxWait = min(maxWait, waitBeforeCancel(d))
	}
	if maxWaitSetting != conf.Auto {
		timeLeft = min(timeLeft, maxWaitSetting+d.Slowest)
	}
	if a.maxQueued != 0 || d.Rate == 0 {
		return cmp.Or(a.maxQueued, mostQueued), maxWait
	}
	wait := timeLeft.Seconds()*.9 - d.Slowest.Seconds()
	// A queue saves a burst. In an overload that lasts it only adds delay.
	if burst := min(10*timeLeft, time.Minute); a.overflowing > burst {
		wait *= float64(burst) / float64(a.overflowing)
	}
	room = min(int(wait*d.Rate-d.Backlog), mostQueued)
	// A few calls may always wait, so that no slot stands idle. They must not wait so long that they would waste it.
	if least := min(d.Limit, int(2*d.Rate*d.Usual.Seconds())+1); room < least {
		return least, min(maxWait, longestUsefulWait(timeLeft, d))
	}
	return room, maxWait
}

// longestUsefulWait leaves a call the time that it needs in its slot.
func longestUsefulWait(timeLeft time.Duration, d capacity.Decision) time.Duration {
	return max(timeLeft-d.Slowest, timeLeft/8)
}

func (a *adaptive) Tune(o Observation) Tuning {
	a.tuneMu.Lock()
	defer a.tuneMu.Unlock()
	if a.controller == nil && len(o.Samples) == 0 {
		return Tuning{InUse: a.shared, WatchAbove: time.Millisecond}
	}
	if a.controller == nil {
		a.controller = new(capacity.Controller)
	}
	running, queued := a.Load()
	if !a.shared && a.decision.Limit == 0 {
		running = max(o.InFlight-o.Queued, 0)
	}
	c, now := a.controller, max(o.Now, a.tunedAt)
	load := capacity.Load{Now: now, Running: running, Queued: queued, Older: max(o.InFlight-running-queued-o.Queued, 0), QueueWait: a.longestWait(now), Refused: a.refused, Shadow: o.Shadow}
	for _, s := range o.Samples {
		c.Add(s)
	}
	c.WaitedForCPU(o.WaitedForCPU)
	switch {
	case o.Recovered:
		c.Recover(load)
	case o.Asleep && running+queued == 0:
		c.Sleep()
	default:
		c.Update(load)
	}
	if queued == 0 && !a.refused {
		a.overflowing = 0
	} else if a.refused || a.overflowing > 0 {
		a.overflowing += now - a.tunedAt
	}
	a.refused, a.tunedAt, a.decision = false, now, c.Decision(now)
	a.progress.Store(int64(a.decision.BurstProgress))
	if a.decision.CancelTimeout > 0 {
		// Calls that joined before this was known would get a slot only to be cancelled in it.
		a.expire(now-waitBeforeCancel(a.decision), queueTimeout)
	}
	return a.apply()
}

// waitBeforeCancel is the longest wait that leaves a call time to end before its caller cancels it.
func waitBeforeCancel(d capacity.Decision) time.Duration {
	return max(d.CancelTimeout-d.Slowest, d.CancelTimeout/4)
}

func (a *adaptive) apply() Tuning {
	d := a.decision
	if d.Limit == 0 {
		a.resize(unlimited)
		return Tuning{InUse: a.shared, Usual: d.Usual, WatchAbove: max(2*d.Usual, d.Usual+time.Millisecond)}
	}
	a.resize(d.Limit)
	calls := "calls"
	if d.Limit == 1 {
		calls = "call"
	}
	return Tuning{
		InUse: true, Limit: d.Limit, Notable: d.Notable, Usual: d.Usual, Slowest: d.Slowest, Again: a.controller.UpdateAt(a.tunedAt),
		Reason: fmt.Sprintf("limited to %d %s: %s", d.Limit, calls, d.Reason),
	}
}
