package sim

import (
	"context"
	"errors"
	"time"
)

// oracle sees inside the dependency, and sends only what it can serve in time.
// Calls wait outside for a free worker, where they do the dependency no harm.
type oracle struct {
	dependency *dependency
	waiting    []chan struct{} // protected by the dependency's lock
	sent       int
}

var errWithheld = errors.New("withheld")

func (o *oracle) guard(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	if timeout > o.dependency.shape.Timeout { // A poll takes no worker.
		return withTimeout(ctx, timeout, call)
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	return withTimeout(ctx, timeout, func(ctx context.Context) error {
		turn := o.join(timeout)
		if turn == nil {
			return errWithheld
		}
		<-turn
		defer o.leave()
		return call(ctx)
	})
}

// join returns nil for a call that would wait so long that it might time out.
func (o *oracle) join(timeout time.Duration) chan struct{} {
	d := o.dependency
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.conditions()
	each := d.shape.meanServiceTime() * c.slowdown
	wait := float64(len(o.waiting)) * each / (float64(d.workers(c)) * (1 - d.scenario.rival*utilisation))
	if c.dead || c.hung || len(o.waiting) > 0 && wait+4*each > .9*timeout.Seconds() {
		return nil
	}
	turn := make(chan struct{})
	o.waiting = append(o.waiting, turn)
	o.serve()
	return turn
}

func (o *oracle) leave() {
	o.dependency.mu.Lock()
	defer o.dependency.mu.Unlock()
	o.sent--
	o.serve()
}

// serve keeps a few more calls out than there are workers, to cover their travel.
func (o *oracle) serve() {
	c := o.dependency.conditions()
	for workers := o.dependency.workers(c); len(o.waiting) > 0 && (o.sent <= workers+workers/20 || c.hanging > 0); o.sent++ {
		close(o.waiting[0])
		o.waiting = o.waiting[1:]
	}
}
