package admin

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// feed is a stream: what it sends, how often and by what means.
type feed struct {
	period time.Duration
	frame  frameFunc
	// open starts the response. If it fails, it has answered the request.
	open func(ctx context.Context, x exchange, gone func()) (viewer, error)
}

// frameFunc returns a frame whose data was read after the given time.
type frameFunc func(ctx context.Context, after time.Time) ([]byte, error)

type viewer interface {
	send(frame []byte) error
	close()
}

// stream runs on the viewer's own goroutine and queues nothing, so one that is
// slow misses frames and holds up nobody.
func (h *handler) stream(x exchange, f feed) {
	if h.refuseIfClosed(x) {
		return
	}
	joined := time.Now()
	origin, ok := h.audience.join(x.trusted, joined)
	if !ok {
		x.w.Header().Set("Retry-After", "5")
		x.fail(http.StatusServiceUnavailable, "TooManyViewers", fmt.Sprint("MaxConcurrentConnections reached: ", h.audience.limit))
		return
	}
	defer h.audience.leave(x.trusted)

	ctx, end := context.WithCancel(x.r.Context())
	defer end()
	go func() {
		select {
		case <-h.panel.Closed():
			end()
		case <-ctx.Done():
		}
	}()
	v, err := f.open(ctx, x, end)
	if err != nil {
		return
	}
	defer v.close()
	for after := joined; x.r.Method != http.MethodHead; {
		if frame, err := f.frame(ctx, after); err != nil || v.send(frame) != nil {
			return
		}
		next := origin.Add(time.Since(origin).Truncate(f.period) + f.period)
		select {
		case <-time.After(time.Until(next)):
			after = next.Add(-time.Nanosecond)
		case <-ctx.Done():
			return
		}
	}
}

// audience counts the viewers and keeps them in step: all count their periods
// from one origin, so they wake together and one snapshot serves them all.
type audience struct {
	limit int

	mu              sync.Mutex
	public, trusted int
	origin          time.Time
}

func (a *audience) count(trusted bool) *int {
	if trusted {
		return &a.trusted
	}
	return &a.public
}

func (a *audience) join(trusted bool, now time.Time) (origin time.Time, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *a.count(trusted) >= a.limit {
		return time.Time{}, false
	}
	if a.public+a.trusted == 0 {
		a.origin = now
	}
	*a.count(trusted)++
	return a.origin, true
}

func (a *audience) leave(trusted bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*a.count(trusted)--
}
