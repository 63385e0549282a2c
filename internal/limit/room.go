package limit

import (
	"time"
)

// Room is how many more calls a limiter would let in at once, and when to ask again.
type Room struct {
	Calls int
	// More is closed, or MoreIn has passed, when Calls may have risen. Either may be zero.
	More   <-chan struct{}
	MoreIn time.Duration
}

func (s *semaphore) Room(Priority) Room {
	more := s.freed.Next() // first, so that no release is missed
	running, queued := s.Load()
	return Room{Calls: max(int(s.size.Load())-running-queued, 0), More: more}
}

func (l *rateLimit) Room(p Priority) Room {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, ahead := l.serve(), l.queue.ahead(p)
	if l.bucket == nil {
		return Room{Calls: unlimited}
	}
	calls := 0
	if wait := l.untilTurn(now, p, ahead); wait <= 0 {
		calls = 1 + int(min(-wait.Seconds()*float64(l.bucket.Limit()), unlimited))
	}
	return Room{Calls: calls, MoreIn: max(l.untilTurn(now, p, ahead+calls), 1)}
}

// Room implements Limiter. Nothing tells of the end of a call that holds no slot.
func (inFlight InFlightCap) Room(Priority) Room {
	return Room{Calls: max(mostInFlight-inFlight(), 0), MoreIn: 100 * time.Millisecond}
}
