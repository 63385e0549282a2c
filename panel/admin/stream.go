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
	frames *document
	// after is the time after which the data of the first frame must have been read.
	after time.Time
	// open starts the response. If it fails, it has answered the request.
	open func(ctx context.Context, x exchange, gone func()) (viewer, error)
}

type viewer interface {
	send(frame *download) error
	close()
}

// stream runs on the viewer's own goroutine and queues nothing, so one that is
// slow misses frames and holds up nobody.
func (h *handler) stream(x exchange, f feed) {
	if h.refuseIfClosed(x) {
		return
	}
	origin, ok := h.audience.join(x.trusted, time.Now())
	if !ok {
		x.w.Header().Set("Retry-After", "5")
		x.fail(http.StatusServiceUnavailable, "TooManyViewers", fmt.Sprint("MaxConcurrentConnections reached: ", h.audience.limit))
		return
	}
	defer h.audience.leave(x.trusted)

	ctx, end := context.WithCancel(x.r.Context())
	defer end()
	shutdown := h.shutdowns.of(x.r)
	go func() {
		select {
		case <-h.panel.Closed():
			end()
		case <-shutdown:
			end()
		case <-ctx.Done():
		}
	}()
	v, err := f.open(ctx, x, end)
	if err != nil {
		return
	}
	defer v.close()
	for after := f.after; x.r.Method != http.MethodHead; {
		if f.send(ctx, v, after) != nil {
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

func (f feed) send(ctx context.Context, v viewer, after time.Time) error {
	frame, err := f.frames.open(ctx, after)
	if err != nil {
		return err
	}
	defer frame.close()
	return v.send(frame)
}

// audience counts the viewers and keeps them in step: all count their periods
// from one origin, so they wake together and one snapshot serves them all.
type audience struct {
	limit int

	mu              sync.Mutex // protects the counts and origin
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
