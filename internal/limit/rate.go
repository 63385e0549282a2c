package limit

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

func init() {
	// It comes first, so that no call holds a slot while it waits for its turn.
	kinds = slices.Insert(kinds, 0, kind{
		wanted: func(s *conf.Settings) (bool, string) { return s.RateLimit.Calls > 0, s.RateLimit.Pool },
		build:  func() Limiter { return new(rateLimit) },
	})
}

var overRate = newReason("rate-limit", func(s *conf.Settings, _ int) bool { return s.RateLimit.Calls > 0 })

// timerSlack is how late a timer may fire without costing a waiting call its turn.
const timerSlack = 10 * time.Millisecond

// rateLimit is rate-limit: a token bucket with a queue.
type rateLimit struct {
	// spare holds tokens that have left the bucket, so that calls at a very high
	// rate need no lock and no clock. It goes below 0 while there are none.
	spare atomic.Int64
	// empty is the latest refusal. It stands for others until the next token is due.
	empty atomic.Pointer[rateRefusal]

	mu     sync.Mutex    // protects the rest
	bucket *rate.Limiter // nil once the limit is no longer in use
	limit  conf.RateLimit
	queue  queue
	timer  *time.Timer // for the first in the queue
	// servedAt is how far the bucket's time has come. It lags while calls wait.
	servedAt time.Time
	seenAt   ByPriority[time.Time]
}

// HasTokens reports whether l is a rate limit.
func HasTokens(l Limiter) bool {
	_, ok := l.(*rateLimit)
	return ok
}

// rateRefusal is a Refusal and its error in one allocation.
type rateRefusal struct {
	Refusal
	err outcome.RateLimitError
	// It stands for later calls with this priority and max-wait, until the clock reads until.
	priority       Priority
	maxWait, until time.Duration
}

func (l *rateLimit) Configure(s *conf.Settings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.serve()
	if s == nil {
		l.bucket = nil
	} else {
		perSecond, burst := rate.Limit(s.RateLimit.PerSecond()), s.RateBurst
		if burst == conf.Auto {
			const leastBurst = 10 // Calls that come at random come in groups, even at a low rate.
			burst = int(math.Ceil(min(s.RateLimit.Calls, max(float64(perSecond), leastBurst))))
		}
		l.bucket, l.limit = cmp.Or(l.bucket, rate.NewLimiter(perSecond, burst)), s.RateLimit
		l.bucket.SetLimitAt(now, perSecond)
		l.bucket.SetBurstAt(now, burst)
		l.bucket.ReserveN(now, -int(max(l.spare.Swap(0), 0))) // They were taken under the old limit.
	}
	l.empty.Store(nil)
	l.serve()
}

func (l *rateLimit) Admit() (ok, crowded bool) {
	return l.spare.Load() > 0 && l.spare.Add(-1) >= 0, false
}

// Enqueue gives the call a token if there is one for it, and queues it if its turn will come in time.
func (l *rateLimit) Enqueue(r Request) (*Waiter, *Refusal) {
	if e := l.empty.Load(); e != nil && r.Now < e.until && e.priority == r.Priority && e.maxWait == r.MaxWait {
		return nil, &e.Refusal
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.serve()
	if l.bucket == nil {
		return nil, nil
	}
	*l.seenAt.At(r.Priority) = now
	wait := l.untilTurn(now, r.Priority, l.queue.ahead(r.Priority))
	if wait <= 0 {
		l.take(now)
		return nil, nil
	}
	refusal := &rateRefusal{err: outcome.RateLimitError{Limit: l.limit, Until: now.Add(wait)}, priority: r.Priority, maxWait: r.MaxWait, until: clock.Add(r.Now, wait)}
	refusal.Refusal = Refusal{overRate, outcome.RateLimited, &refusal.err}
	maxWait := r.MaxWait
	if maxWait == conf.Auto {
		maxWait = l.rightOfWay(now, r.Priority)
	}
	if wait > maxWait || wait >= r.TimeLeft || l.queue.len() >= mostQueued {
		if maxWait == 0 {
			l.empty.Store(refusal)
		}
		return nil, &refusal.Refusal
	}
	w := l.queue.push(r, min(maxWait, r.TimeLeft-timerSlack)+timerSlack, &refusal.Refusal)
	l.serve()
	return w, nil
}

// untilTurn is how long a call must wait behind others. It leaves a quarter of the
// burst for each higher priority that is in use, which costs no throughput.
func (l *rateLimit) untilTurn(now time.Time, p Priority, ahead int) time.Duration {
	needed := float64(ahead + 1)
	for higher := p + 1; higher <= Critical; higher++ {
		if higher <= Normal || l.inUse(now, higher) {
			needed += float64(l.bucket.Burst() / 4)
		}
	}
	const century = 100 * 365 * 24 * 60 * 60 // A longer time would overflow.
	return time.Duration(min((needed-l.bucket.TokensAt(now))/float64(l.bucket.Limit()), century) * float64(time.Second))
}

func (l *rateLimit) inUse(now time.Time, p Priority) bool {
	return now.Sub(*l.seenAt.At(p)) < max(l.limit.Per, time.Minute)
}

// rightOfWay is how long a call may wait under max-wait = auto: for a few turns, and
// only if calls of a lower priority are what has emptied the bucket.
func (l *rateLimit) rightOfWay(now time.Time, p Priority) time.Duration {
	const turns = 4
	for lower := Background; lower < p; lower++ {
		if l.inUse(now, lower) {
			return time.Duration(min(turns/float64(l.bucket.Limit()), conf.AutoTimeout.Seconds()) * float64(time.Second))
		}
	}
	return 0
}

// take takes a token. From a nearly full bucket it also takes spare ones, but at
// most a millisecond's worth and a hundredth of the burst.
func (l *rateLimit) take(now time.Time) {
	burst := l.bucket.Burst()
	spare := min(int(l.bucket.Limit()/1000), burst/100, 256)
	if spare == 0 || l.spare.Load() > 0 || l.bucket.TokensAt(now) < .8*float64(burst) {
		spare = 0
	} else {
		l.spare.Store(int64(spare))
	}
	l.bucket.ReserveN(now, 1+spare)
}

// serve wakes the calls whose turn has come, sets the timer for the next, and returns
// the time. Each takes its token at the time that it was due: a small bucket would
// overflow while a timer is late.
func (l *rateLimit) serve() time.Time {
	now := time.Now()
	for w := l.queue.first(); w != nil; w = l.queue.first() {
		if l.bucket != nil {
			from := now.Add(-min(now.Sub(l.servedAt), timerSlack))
			due := from.Add(max(l.untilTurn(from, w.priority, 0), 0))
			if due.After(now) {
				l.setTimer(due.Sub(now))
				break
			}
			l.bucket.ReserveN(due, 1)
			l.servedAt = due
		}
		l.queue.wake(w)
	}
	l.servedAt = now
	return now
}

func (l *rateLimit) setTimer(wait time.Duration) {
	if l.timer != nil {
		l.timer.Reset(wait)
		return
	}
	l.timer = time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.serve()
	})
}

// Abandon puts back the token of a call that will not run, by taking a negative number.
func (l *rateLimit) Abandon(w *Waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := l.serve(); (w == nil || !l.queue.remove(w)) && l.bucket != nil {
		l.bucket.ReserveN(now, -1)
	}
	if l.empty.Store(nil); l.timer != nil {
		l.timer.Stop()
	}
	l.serve()
}

// Overdraw runs up a debt of at most one burst, so that a long transaction does not
// keep other calls out long after its end.
func (l *rateLimit) Overdraw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := l.serve(); l.bucket != nil && l.bucket.TokensAt(now) > -float64(l.bucket.Burst()) {
		l.take(now)
	}
}

// Release does nothing, since a token is used up.
func (*rateLimit) Release() {}

func (l *rateLimit) Load() (running, queued int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return 0, l.queue.len()
}
