package panel_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// squares answers for keys that are not negative, and notes its batches.
type squares struct {
	mu      sync.Mutex
	batches [][]int
}

func (s *squares) fetch(_ context.Context, keys []int) (map[int]int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, keys)
	answers := map[int]int{}
	for _, key := range keys {
		if key >= 0 {
			answers[key] = key * key
		}
	}
	return answers, nil
}

func (s *squares) String() string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.batches)
}

func get(ctx context.Context, c *panel.Collapser[int, int], key int) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- fmt.Sprint(c.Get(ctx, key)) }()
	synctest.Wait()
	return answer
}

func TestCallsWithinTheDelayAreOneBatch(t *testing.T) {
	everyRoute(t, "", func(r *rig) {
		var s squares
		c := panel.NewCollapser(r.b, s.fetch)
		two, again, missing := get(r.Context(), c, 2), get(r.Context(), c, 2), get(r.Context(), c, -1)
		gone := get(r.cancelledAfter(ms), c, 5)
		r.pass(9 * ms)
		three := get(r.Context(), c, 3)
		equal(r, took(func() { equal(r, <-two+<-again+<-three, "4 <nil>4 <nil>9 <nil>") }), ms)
		equal(r, <-missing, "0 "+panel.ErrNoAnswer.Error())
		equal(r, <-gone, "0 context canceled")
		equal(r, s.String(), "[[2 -1 3]]")
		status := r.b.Status()
		equal(r, status.Totals, panel.Totals{Successes: 1})
		equal(r, status.Activity, panel.Activity{Batches: 1, Collapsed: 4})
		equal(r, status.BatchSizes.P50, 3)
	})
}

func TestAFullBatchLeavesAtOnce(t *testing.T) {
	scenario(t, "batch-size = 2, batch-delay = 1h", func(r *rig) {
		var s squares
		c := panel.NewCollapser(r.b, s.fetch)
		for _, key := range []int{1, 1, 2, 3, 4} {
			get(r.Context(), c, key)
		}
		waiting := get(r.Context(), c, 5)
		equal(r, s.String(), "[[1 2] [3 4]]")
		r.p.Close()
		equal(r, took(func() { equal(r, <-waiting, "0 "+panel.ErrShutdown.Error()) }), 0)
	})
}

func TestADesertedBatchIsNotSent(t *testing.T) {
	scenario(t, "", func(r *rig) {
		var s squares
		c := panel.NewCollapser(r.b, s.fetch)
		<-get(r.cancelledAfter(ms), c, 1)
		equal(r, <-get(r.Context(), c, 2), "4 <nil>")
		equal(r, s.String(), "[[2]]")
	})
}

func TestRequestCollapser(t *testing.T) {
	scenario(t, "", func(r *rig) {
		var s squares
		c := panel.NewRequestCollapser(r.b, s.fetch)
		one, other := r.p.WithRequestScope(r.Context()), r.p.WithRequestScope(r.Context())
		get(one, c, 1)
		r.pass(ms)
		get(other, c, 2)
		get(one, c, 3)
		get(r.Context(), c, 4)
		r.pass(time.Second)
		equal(r, s.String(), "[[4] [1 3] [2]]")
		equal(r, panel.RequestLog(one), "b[SUCCESS, COLLAPSED][0ms]")
	})
}

func TestABatchsErrorGoesToUnansweredKeys(t *testing.T) {
	scenario(t, "", func(r *rig) {
		c := panel.NewCollapser(r.b, func(context.Context, []int) (map[int]int, error) { return map[int]int{1: 1}, errDown })
		one, two := get(r.Context(), c, 1), get(r.Context(), c, 2)
		equal(r, <-one+", "+<-two, "1 <nil>, 0 down")

		var s squares
		c = c.WithFallback(func(ctx context.Context, keys []int, _ error) (map[int]int, error) { return s.fetch(ctx, keys) })
		equal(r, <-get(r.Context(), c, 2), "4 <nil>")
		r.totals(panel.Totals{Failures: 2})
	})
}

func TestACollapserWorksInsideAProbe(t *testing.T) {
	scenario(t, "", func(r *rig) {
		c := panel.NewCollapser(r.b, func(context.Context, []int) (map[int]int, error) { return map[int]int{1: 1}, nil })
		call := func(ctx context.Context) error { _, err := c.Get(ctx, 1); return err }
		r.is(r.do(call), nil)
		r.b.Trip()
		for range 20 {
			r.pass(10 * time.Second)
			_ = r.do(call)
		}
		r.state(panel.Closed)
	})
}

func TestALateBatchIsClosed(t *testing.T) {
	scenario(t, "", func(r *rig) {
		body := new(countingBody)
		c := panel.NewCollapser(r.b, func(context.Context, []int) (map[int]*http.Response, error) {
			time.Sleep(2 * time.Second)
			return map[int]*http.Response{1: {Body: body}}, nil
		})
		_, err := c.Get(r.Context(), 1)
		r.is(err, panel.ErrTimeout)
		r.pass(time.Minute)
		equal(r, body.closed.Load(), 1)
	})
}

func TestACollapserFallsBackWithoutRoom(t *testing.T) {
	scenarioWith(t, parse(t, "breaker-panel.max-breakers = 1"), func(r *rig) {
		r.b.Force(panel.ForceOpen)
		_, err := panel.NewCollapser(r.p.Breaker("other"), func(context.Context, []int) (map[int]int, error) { return nil, nil }).
			WithFallback(func(context.Context, []int, error) (map[int]int, error) { return map[int]int{1: 7}, nil }).Get(r.Context(), 1)
		r.is(err, nil)
	})
}

func TestCallsInAFallbackAreNotLoggedAsCollapsed(t *testing.T) {
	scenario(t, "", func(r *rig) {
		ctx := r.p.WithRequestScope(r.Context())
		_, _ = panel.NewRequestCollapser(r.b, func(context.Context, []int) (map[int]int, error) { return nil, errDown }).
			WithFallback(func(ctx context.Context, _ []int, _ error) (map[int]int, error) {
				return nil, r.p.Breaker("spare").Do(ctx, returning(nil))
			}).Get(ctx, 1)
		contains(r, panel.RequestLog(ctx), "spare[SUCCESS][")
	})
}

func TestAnAnswerWhoseCallerJustLeftIsClosed(t *testing.T) {
	scenario(t, "", func(r *rig) {
		leaked := 0
		for range 2000 {
			ctx, cancel := context.WithCancel(r.Context())
			body := new(countingBody)
			c := panel.NewCollapser(r.b, func(context.Context, []int) (map[int]*http.Response, error) {
				cancel()
				return map[int]*http.Response{1: {Body: body}}, nil
			})
			go func() { _, _ = c.Get(r.Context(), 2) }()
			_, err := c.Get(ctx, 1)
			synctest.Wait()
			if err != nil && body.closed.Load() == 0 {
				leaked++
			}
		}
		equal(r, leaked, 0)
	})
}
