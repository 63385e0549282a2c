package fleet

import (
	"context"
	"fmt"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

var errNoWayOut = fmt.Errorf("%w: this instance cannot reach NATS", ops.ErrNotSent)

// errand is an act of control for one instance. It has a subject of its own,
// since the first release would take it for a command to all.
type errand struct {
	header
	To     string     `json:"to"`
	ID     string     `json:"id"`
	Action ops.Action `json:"action"`
}

func (e errand) valid() bool {
	return e.header.valid() && act.Valid(e.Action) && shareable(idtext.Decode(e.ID))
}

// ControlInstance applies an action to a breaker of one other instance, which has the
// given key in [Fleet.View]. It is as if that instance had done so itself: nothing is
// stored. After an error other than [ops.ErrNotSent], it may or may not have been done.
func (f *Fleet) ControlInstance(ctx context.Context, key, id string, action ops.Action) error {
	l := f.link.Load()
	if l == nil || !l.up.Load() {
		return errNoWayOut
	}
	e := errand{header: l.header, To: key, ID: idtext.Encode(id), Action: action}
	switch {
	case !e.valid():
		return fmt.Errorf("%w: the action is unknown, or the id has more than %d bytes", ops.ErrNotSent, maxID)
	case !l.roster.living(relays)[key]:
		return fmt.Errorf("%w: that instance is gone, or runs a release that takes only orders to the whole fleet", ops.ErrNotSent)
	}
	return untilDone(ctx, func() error {
		if within(ctx, networkLimit, l.conn.FlushWithContext) != nil {
			return errNoWayOut
		}
		q, err := l.ask(errands, e, func(m *member) bool { return m.From == key })
		if err != nil {
			return fmt.Errorf("%w: %w", ops.ErrNotSent, err)
		}
		_, missing := q.wait(ctx, networkLimit)
		return unconfirmed(missing)
	})
}

// relays reports whether an instance takes errands and gives details. Those came
// in the same release as seats.
func relays(m *member) bool { return m.Seat != "" }

func (l *link) runErrand(e errand, replyTo string) {
	if e.To == l.header.From && l.apply(e.ID, e.Action) && replyTo != "" {
		_ = l.send(replyTo, "", answer{header: l.header, Parts: 1}) // The asker reports what it lacks.
	}
}
