package panelhttp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/balance"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

// directory is a source whose answer a test can change.
type directory struct {
	answer  atomic.Pointer[balance.Source]
	lookups atomic.Int32
}

func (d *directory) lists(addresses ...string) {
	d.does(func(context.Context) ([]string, time.Duration, error) { return addresses, 0, nil })
}

func (d *directory) does(answer balance.Source) { d.answer.Store(&answer) }

func (d *directory) lookUp(ctx context.Context) ([]string, time.Duration, error) {
	d.lookups.Add(1)
	return (*d.answer.Load())(ctx)
}

func hangingSource(ctx context.Context) ([]string, time.Duration, error) {
	<-ctx.Done()
	return nil, 0, ctx.Err()
}

func TestBackendsComeAndGoWithTheirSource(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		var d directory
		c := newCluster(r, d.lookUp)
		d.lists(first, second, "TWO:080")
		c.run(12 * time.Second)
		c.IDs("b", "b/one:80", "b/two:80")
		at.Equal(c, d.lookups.Load(), 3)

		c.backend(first).Force(panel.ForceOpen)
		d.lists(second, "[2001:DB8::1]:80")
		lost, shares := c.run(8 * time.Second)
		c.IDs("b", "b/[2001:db8::1]:80", "b/two:80")
		c.between("the loss", lost, 0, 0)
		c.between("the new backend's share", shares["[2001:db8::1]:80"], .1, 30)

		// After a long pause, the first request does not go by the old answer.
		lookups := d.lookups.Load()
		c.Pass(time.Hour)
		at.Equal(c, d.lookups.Load(), lookups)
		d.lists(third)
		c.get()
		at.Equal(c, fmt.Sprint(c.visits()), "[three:80]")
	})
}

func TestTheSourceIsAskedEarlyWhenAllBackendsRefuse(t *testing.T) {
	for _, pause := range []time.Duration{2 * time.Second, 20 * time.Second} {
		at.Run(t, "b.max-failures = off", func(r *at.Rig) {
			var d directory
			c := newCluster(r, d.lookUp)
			d.lists(first, second)
			c.Is(c.get().Err, nil)
			c.set(refuses, first, second)
			d.does(func(ctx context.Context) ([]string, time.Duration, error) {
				return []string{third}, 0, at.Sleep(ctx, 20*time.Millisecond)
			})
			c.Pass(pause)
			c.Is(c.get().Err, nil)

			// While the dependency is down, the source is spared, and one that hangs holds up few calls.
			c.set(refuses, third)
			d.lookups.Store(0)
			c.run(3 * time.Second)
			c.between("the lookups", float64(d.lookups.Load()), 2, 3)
			d.does(hangingSource)
			c.Pass(time.Second)
			at.Equal(c, at.Took(func() { c.get(); c.get() }), 250*time.Millisecond)
		})
	}
}

func TestABadLookupKeepsTheLastGoodAnswer(t *testing.T) {
	errDown := errors.New("the registry is down")
	for want, bad := range map[string]balance.Source{
		errDown.Error():     func(context.Context) ([]string, time.Duration, error) { return []string{third}, 0, errDown },
		"has none":          balance.Static(),
		`found "10.0.0.1"`:  balance.Static(third, "10.0.0.1"),
		`found "http://a"`:  balance.Static("http://a"),
		`found "a/b:80"`:    balance.Static("a/b:80"),
		"missing port":      balance.DNS("search"),
		"panicked":          func(context.Context) ([]string, time.Duration, error) { panic("oh") },
		"deadline exceeded": hangingSource,
	} {
		at.Run(t, "", func(r *at.Rig) {
			var d directory
			c := newCluster(r, d.lookUp)
			d.does(bad)
			if err := c.get().Err; err == nil || !strings.Contains(err.Error(), want) {
				c.Fatalf("the error is %v, want %q", err, want)
			}
			c.Pass(time.Minute)
			d.lists(first)
			c.Is(c.get().Err, nil)
			d.does(bad)
			for _, pause := range []time.Duration{6 * time.Second, time.Second, time.Hour, 0} {
				c.Pass(pause)
				at.Equal(c, at.Took(func() { c.Is(c.get().Err, nil) }) < 300*time.Millisecond, true)
			}
			c.IDs("b", "b/one:80")
		}, panel.WithLogger(slog.New(slog.DiscardHandler)))
	}
}

func TestClosingThePanelEndsALookup(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		time.AfterFunc(100*time.Millisecond, r.Panel.Close)
		c := newCluster(r, hangingSource)
		at.Equal(c, at.Took(func() { c.Is(c.get().Err, context.Canceled) }), 100*time.Millisecond)
		c.Is(c.get().Err, panel.ErrShutdown)
	})
}

func TestBackendsBreakersLastAsLongAsATransportNeedsThem(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		r.LimitBreakers(2)
		kept := newCluster(r, balance.Static(first))
		r.Is(kept.get().Err, nil)
		r.Is(newCluster(r, balance.Static(first, second, third)).get().Err, nil)
		kept.backend(third).Force(panel.ForceOpen)
		r.Pass(2 * time.Minute)
		for tries := 0; len(r.Panel.Statuses()) > 3 && tries < 1000; tries++ {
			runtime.GC()
		}
		r.IDs("b", "b/one:80", "b/three:80")
		r.Is(kept.get().Err, nil)
	})
}

func TestBalancingUnderStress(t *testing.T) {
	r := at.New(t, "b { max-failures = off, max-attempts = 2, retry-backoff = off, hedge-budget = 50%, hedge-delay = 100us }",
		panel.WithLogger(slog.New(slog.DiscardHandler)))
	c := newCluster(r, func(context.Context) ([]string, time.Duration, error) {
		return []string{first, second, third, fmt.Sprint("passing:", 1+rand.IntN(2))}, time.Millisecond, nil
	})
	c.set(func(req *http.Request) (*http.Response, error) {
		return []behaviour{refuses, answers(500, 0), answers(200, 0), answers(200, time.Millisecond)}[rand.IntN(4)](req)
	}, first, second, third, "passing:1", "passing:2")
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range 200 {
				switch backend := c.backend(second); rand.IntN(20) {
				case 0:
					backend.Force([]panel.Force{panel.ForceOpen, panel.ForceClosed, panel.ForceNone}[rand.IntN(3)])
				case 1:
					backend.Trip()
				case 2:
					r.Is(r.Panel.Reload(r.Panel.Config()), nil)
				case 3:
					r.Panel.Statuses()
				}
				at.Get(r.CancelledAfter(rand.N(3*time.Millisecond)), c.client, "http://search/")
			}
		})
	}
	workers.Wait()
	reached := map[string]uint64{}
	for _, address := range c.visits() {
		reached[address]++
	}
	for _, address := range []string{first, second, third} {
		status := c.backend(address).Status()
		for began := time.Now(); status.InFlight > 0 && time.Since(began) < 5*time.Second; runtime.Gosched() {
			status = c.backend(address).Status() // A reply that was left is counted on another goroutine.
		}
		at.Equal(t, status.Totals.Calls(), reached[address])
		at.Equal(t, status.InFlight, 0)
	}
}
