package deadline_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

func TestAKeptContextEndsOnlyWithItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancel := context.WithCancelCause(t.Context())
		c := new(deadline.Context)
		c.Begin(parent, deadline.NewWatch(clock.New()), nil, deadline.Options{Timeout: time.Second, Mode: usual | deadline.Provisional | deadline.Kept})
		before, stopBefore := context.WithCancel(c)
		defer stopBefore()
		stop := context.AfterFunc(c, func() { t.Error("a stopped function ran") })
		c.End()
		after, stopAfter := context.WithCancel(c)
		defer stopAfter()

		time.Sleep(time.Hour)
		if err := errors.Join(c.Err(), before.Err(), after.Err()); err != nil || !stop() {
			t.Fatalf("it has ended: %v", err)
		}
		cause := errors.New("the caller left")
		cancel(cause)
		for _, ctx := range []context.Context{c, before, after} {
			if <-ctx.Done(); !errors.Is(context.Cause(ctx), cause) {
				t.Errorf("the cause is %v", context.Cause(ctx))
			}
		}
	})
}
