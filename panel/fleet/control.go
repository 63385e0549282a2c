package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

var errAlone = errors.New("this instance cannot reach NATS, so no other was told")

// Control applies an action to a breaker on every instance, and first of all on
// this one. A force or a release has succeeded once it is stored, since an
// instance that missed it then catches up. A trip or a reset is not stored, and
// has succeeded only if every living instance confirmed it. After either,
// [Fleet.Status] names the silent instances, which the action has not reached.
func (f *Fleet) Control(ctx context.Context, id string, action ops.Action) error {
	if !act.Valid(action) {
		return fmt.Errorf("unknown action %q", action)
	}
	act.Apply(action, f.panel.Breaker(id))
	if !shareable(id) {
		return fmt.Errorf("an id of more than %d bytes is not shared, so no other instance was told", maxID)
	}
	l := f.connectedLink()
	if l == nil {
		return errAlone
	}
	return untilDone(ctx, func() error { return l.control(ctx, command{header: l.header, ID: idtext.Encode(id), Action: action}) })
}

// untilDone stops waiting for an order when ctx ends. The client heeds no context
// while it waits for its own lock.
func untilDone(ctx context.Context, order func() error) error {
	done := make(chan error, 1)
	go func() { done <- order() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the other instances have not all confirmed it: %w", ctx.Err())
	}
}

func (l *link) control(ctx context.Context, c command) error {
	// NATS may have gone unnoticed. What is sent then could arrive long after
	// the operator was told that it had failed.
	if within(ctx, networkLimit, l.conn.FlushWithContext) != nil {
		return errAlone
	}
	if isStored(c.Action) {
		return l.force(ctx, c)
	}
	q, err := l.ask(commands, c, everyone)
	if err != nil {
		return errAlone
	}
	_, missing := q.wait(ctx, networkLimit)
	return unconfirmed(missing)
}

// force sends and stores a force or a release. Its serial comes from the clock,
// so it may turn out lower than that of an earlier order which this instance has
// missed. It is then sent again with a higher one.
func (l *link) force(ctx context.Context, c command) error {
	c.Serial = max(time.Now().UnixMicro(), l.fleet.forces.get(c.record().key()).Serial+1)
	needed, err := l.announce(ctx, c)
	if needed > c.Serial {
		c.Serial = needed
		_, err = l.announce(ctx, c)
	}
	return err
}

// announce sends and stores c once. It returns the serial that c needs to follow every record
// that the store and the other instances have shown.
func (l *link) announce(ctx context.Context, c command) (needed int64, err error) {
	q, err := l.ask(commands, c, everyone)
	if err != nil {
		return 0, errAlone
	}
	r := c.record()
	l.fleet.forces.adopt(r)
	unsaved := within(ctx, networkLimit, func(ctx context.Context) error {
		b, err := l.openBucket(ctx, wantedReplicas)
		if err == nil {
			r, err = b.saveOrder(ctx, r)
		}
		return err
	})
	replies, missing := q.wait(ctx, answerLimit)
	needed = r.Serial
	for _, reply := range replies {
		needed = max(needed, reply.overruledBy+1)
	}
	missed := unconfirmed(missing)
	if unsaved != nil {
		l.fleet.logger().Warn("a force could not be stored", "breaker", c.ID, "error", unsaved)
		return needed, errors.Join(errors.New("it was sent to the running instances, but is not stored until JetStream answers: "+
			"one that starts before then will not obey it"), missed)
	}
	if missed != nil {
		l.fleet.logger().Warn("a force is stored, but has not reached every instance yet", "breaker", c.ID, "error", missed)
	}
	return needed, nil
}

// obey carries out another instance's command, and confirms it.
func (l *link) obey(c command, replyTo string) {
	confirmation := answer{header: l.header, Parts: 1}
	if isStored(c.Action) {
		r := c.record()
		l.fleet.forces.adopt(r)
		if held := l.fleet.forces.get(r.key()); held.compare(r) > 0 {
			confirmation.OverruledBy = held.Serial
		}
	} else if !l.apply(c.ID, c.Action) {
		return
	}
	if replyTo != "" {
		_ = l.send(replyTo, "", confirmation) // The asker reports what it lacks.
	}
}

// apply reports whether the action took: a trip needs room for its breaker.
func (l *link) apply(encodedID string, action ops.Action) bool {
	id := idtext.Decode(encodedID)
	act.Apply(action, l.fleet.panel.Breaker(id))
	_, hadRoom := l.fleet.panel.Lookup(id)
	return hadRoom || action != ops.Trip
}

func unconfirmed(missing []string) error {
	const named = 5
	if len(missing) == 0 {
		return nil
	}
	names := strings.Join(missing[:min(len(missing), named)], ", ")
	if len(missing) > named {
		names += fmt.Sprintf(" and %d more", len(missing)-named)
	}
	return fmt.Errorf("no confirmation came from %s", names)
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}
