package deadline_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/deadline"
)

// Package panel compares these contexts with the standard library's, one step
// at a time. The tests here are of races, and of what the owner hears.

const usual = deadline.EndsOnTimeout | deadline.EndsWithCaller

type owner struct{ alarms atomic.Int32 }

func (o *owner) Alarm() { o.alarms.Add(1) }

func TestEveryRaceToEndItLeavesOneError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	watch := deadline.NewWatch(clock.New())
	defer watch.Close()
	for i := range 3000 {
		parent, cancel := context.WithCancel(context.Background())
		c, o := new(deadline.Context), new(owner)
		c.Begin(parent, watch, o, deadline.Options{
			Timeout: time.Duration(1+i%50) * time.Microsecond, Mode: usual | deadline.Standard*deadline.Mode(i%2),
		})
		var (
			racers sync.WaitGroup
			seen   [2]error
		)
		racers.Go(cancel)
		racers.Go(c.End)
		racers.Go(func() { <-c.Done(); seen[0] = c.Err() })
		racers.Go(func() {
			child, stop := context.WithCancel(c)
			defer stop()
			<-child.Done()
			seen[1] = c.Err()
		})
		racers.Wait()
		if err := c.Err(); err == nil || seen != [2]error{err, err} || o.alarms.Load() > 1 {
			t.Fatalf("round %d: the error was %v and is %v, after %d alarms", i, seen, err, o.alarms.Load())
		}
	}
}

func TestTheOwnerHearsOfAnInterruptionThatEndsNothing(t *testing.T) {
	for mode, want := range map[deadline.Mode]deadline.Reason{deadline.EndsWithCaller: deadline.TimedOut, deadline.EndsOnTimeout: deadline.CallerLeft} {
		synctest.Test(t, func(t *testing.T) {
			parent, cancel := context.WithCancel(t.Context())
			defer cancel()
			c, o := new(deadline.Context), new(owner)
			c.Begin(parent, deadline.NewWatch(clock.New()), o, deadline.Options{Timeout: time.Second, Mode: mode})
			if want == deadline.CallerLeft {
				cancel()
			} else {
				time.Sleep(time.Second)
			}
			time.Sleep(10 * time.Millisecond)
			if c.Err() != nil || c.Reason() != want || o.alarms.Load() != 1 {
				t.Errorf("error %v, reason %v, %d alarms", c.Err(), c.Reason(), o.alarms.Load())
			}
			c.End()
		})
	}
}

func TestOnlyAProvisionalTimeoutCanBeLifted(t *testing.T) {
	for _, provisional := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c, mode := new(deadline.Context), usual
			if provisional {
				mode |= deadline.Provisional
			}
			c.Begin(t.Context(), deadline.NewWatch(clock.New()), nil, deadline.Options{Timeout: time.Second, Mode: mode})
			defer c.End()
			_, shown := c.Deadline()
			c.Lift()
			time.Sleep(time.Hour)
			if shown == provisional || (c.Err() == nil) != provisional {
				t.Errorf("provisional %v: a deadline was shown: %v; error %v", provisional, shown, c.Err())
			}
		})
	}
}
