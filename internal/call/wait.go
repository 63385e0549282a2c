package call

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

const (
	// turnLasts is how long room is kept for a waiter that has not yet made its call.
	turnLasts = 50 * time.Millisecond
	// fullPanelPause is how often a waiter asks again for a breaker that found no room.
	fullPanelPause = 100 * time.Millisecond
)

// line is the waiters of one handle and one priority. Only the first watches the
// breaker, so a change wakes one goroutine however many wait.
type line struct {
	// first has a value in it while some waiter is the first, and so protects the rest.
	first chan struct{}
	// unused counts the waiters that have gone on and whose calls have not been seen.
	unused uint64
	// started is the breaker's count of calls at the last look.
	started uint64
	// keptUntil is when the room of unused turns is no longer kept.
	keptUntil time.Duration
}

// Wait is panel.Breaker.Wait.
func (h *Handle) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if g := h.Gate(); g.Mode == gate.Pass && g.Limiters == nil || Nested(ctx, g) {
		return nil
	}
	priority := PriorityOf(ctx)
	l := h.line(priority)
	select {
	case l.first <- struct{}{}:
		defer func() { <-l.first }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for ctx.Err() == nil {
		ref, err := h.Live()
		if errors.Is(err, outcome.ErrTooManyBreakers) {
			awaitRoom(ctx, limit.Room{MoreIn: fullPanelPause}, nil)
			continue
		} else if err != nil {
			return err
		}
		replaced := ref.Replaced() // first, so that no gate is missed
		// The count is read before the room, or a call that starts between the two would be missing from both.
		started := ref.Counters.Sum(metrics.Started)
		if room := roomAt(ref, priority); !l.takeTurn(ref.Clock.Now(), started, &room) {
			awaitRoom(ctx, room, replaced)
			continue
		}
		return nil
	}
	return ctx.Err()
}

func (h *Handle) line(p limit.Priority) *line {
	if h.lines.Load() == nil {
		lines := new(limit.ByPriority[line])
		for i := range lines {
			lines[i].first = make(chan struct{}, 1)
		}
		h.lines.CompareAndSwap(nil, lines)
	}
	return h.lines.Load().At(p)
}

// roomAt returns the least room that the circuit or a limiter has.
func roomAt(ref *gate.Ref, p limit.Priority) limit.Room {
	g := ref.Gate()
	if g.State != circuit.Closed && g.Force != conf.ForceOpen {
		g = ref.Awake() // A sleeping actor does not say that it wants a probe.
	}
	least, shadow := limit.Room{Calls: math.MaxInt}, g.Force == conf.ForceClosed
	switch {
	case g.Mode == gate.Disabled:
		return least
	case g.Mode == gate.Retired:
		return limit.Room{MoreIn: 1} // Look the id up again.
	case g.State == circuit.Closed, shadow:
	case g.Mode == gate.Probe:
		least.Calls = 1
	default:
		return limit.Room{}
	}
	for _, l := range g.Limiters {
		if _, tuned := l.(limit.Tuner); tuned && shadow {
			continue
		}
		if room := l.Room(p); room.Calls < least.Calls {
			least = room
		}
	}
	return least
}

// takeTurn reports whether the first waiter may go on. Waiters that all went for
// one probe or slot would be refused, so room is kept for those who went before.
// If those make no call, perhaps for lack of work, the room goes to all the others.
func (l *line) takeTurn(now time.Duration, started uint64, room *limit.Room) bool {
	switch room.Calls {
	case 0:
		return false
	case math.MaxInt:
		l.unused = 0
		return true
	}
	if started != l.started || l.unused == 0 {
		l.unused -= min(started-l.started, l.unused)
		l.started, l.keptUntil = started, now+turnLasts
	}
	switch left := l.keptUntil - now; {
	case left <= 0:
	case l.unused < uint64(room.Calls):
		l.unused++
	default:
		if room.MoreIn == 0 || left < room.MoreIn {
			room.MoreIn = left
		}
		return false
	}
	return true
}

func awaitRoom(ctx context.Context, room limit.Room, replaced <-chan struct{}) {
	var due <-chan time.Time
	if room.MoreIn > 0 {
		due = time.After(room.MoreIn)
	}
	select {
	case <-room.More:
	case <-due:
	case <-replaced:
	case <-ctx.Done():
	}
}
