package admin

import (
	"context"
	"time"
)

// burst is how much unused time a throttle saves up.
const burst = 2 * time.Second

// throttle spaces out work that clients can ask for in a loop. Each piece is charged
// some time, and the next waits until the charges have been covered.
type throttle struct{ coveredAt time.Time }

// wait sleeps until the charges are covered, and reports whether it had to sleep.
func (p *throttle) wait() bool {
	left := time.Until(p.coveredAt)
	time.Sleep(left)
	return left > 0
}

func (p *throttle) charge(d time.Duration) {
	p.coveredAt = later(p.coveredAt, time.Now().Add(-burst)).Add(d)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// sharedThrottle lets requests through one at a time, no faster than one each viewSpacing on average.
type sharedThrottle struct {
	turn     chan struct{} // held while waiting, and protects throttle
	throttle throttle
}

func newSharedThrottle() *sharedThrottle { return &sharedThrottle{turn: make(chan struct{}, 1)} }

func (t *sharedThrottle) wait(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	t.throttle.wait()
	t.throttle.charge(viewSpacing)
	return ctx.Err()
}
