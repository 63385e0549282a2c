package fleet

import (
	"context"
	"fmt"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

var errNotSentOffline = fmt.Errorf("%w: this instance cannot reach NATS", ops.ErrNotSent)

// instanceCommand is an act of control for one instance. It has a subject of its own,
// since the first release would take it for a command to all.
type instanceCommand struct {
	header
	To     string     `json:"to"`
	ID     string     `json:"id"`
	Action ops.Action `json:"action"`
}

func (e instanceCommand) valid() bool {
	return e.header.valid() && act.Valid(e.Action) && shareable(idtext.Decode(e.ID))
}

// ControlInstance applies an action to a breaker of one other instance, which has the
// given key in [Fleet.View]. It is as if that instance had done so itself: nothing is
// stored. After an error other than [ops.ErrNotSent], it may or may not have been done.
func (f *Fleet) ControlInstance(ctx context.Context, key, id string, action ops.Action) error {
	l := f.connectedLink()
	if l == nil {
		return errNotSentOffline
	}
	e := instanceCommand{header: l.header, To: key, ID: idtext.Encode(id), Action: action}
	switch {
	case !e.valid():
		return fmt.Errorf("%w: the action is unknown, or the id has more than %d bytes", ops.ErrNotSent, maxID)
	case !l.roster.living(supportsRelay)[key]:
		return fmt.Errorf("%w: that instance is gone, or runs a release that takes only orders to the whole fleet", ops.ErrNotSent)
	}
	return untilDone(ctx, func() error {
		if within(ctx, networkLimit, l.conn.FlushWithContext) != nil {
			return errNotSentOffline
		}
		q, err := l.ask(instanceCommands, e, func(m *member) bool { return m.From == key })
		if err != nil {
			return fmt.Errorf("%w: %w", ops.ErrNotSent, err)
		}
		_, missing := q.wait(ctx, networkLimit)
		return unconfirmed(missing)
	})
}

// supportsRelay reports whether an instance answers instanceCommand and inquiry messages.
// The releases that do are those that send a Seat.
func supportsRelay(m *member) bool { return m.Seat != "" }

func (l *link) obeyInstanceCommand(e instanceCommand, replyTo string) {
	if e.To == l.header.From && l.apply(e.ID, e.Action) && replyTo != "" {
		_ = l.send(replyTo, "", answer{header: l.header, Parts: 1}) // The asker reports what it lacks.
	}
}
