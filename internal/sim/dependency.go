package sim

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	// Service times are log-normal with this sigma.
	sigma = 0.5
	// utilisation is the most of its capacity that the usual traffic takes.
	utilisation = 0.7
	longPoll    = 20 * second
	// clockStep is how often the dependency looks whether its conditions have changed.
	clockStep = 50 * time.Millisecond
)

var (
	errRefused   = errors.New("connection refused")
	errFailed    = panel.HTTPStatus(http.StatusInternalServerError)
	errThrottled = panel.HTTPStatus(http.StatusTooManyRequests)
)

// request holds all the random draws of one call, so that every contender gets the same calls.
type request struct {
	// work is its service time in medians, and roll, in [0, 1), decides whether trouble hits it.
	work, roll float64
	// travel keeps calls that leave at one instant from arriving in a random order.
	travel time.Duration
	isPoll bool
}

// attempt gives a breaker's retries and hedges a roll of their own.
func (r request) attempt(n int32) request {
	if n > 0 {
		r.roll = rand.New(rand.NewPCG(math.Float64bits(r.roll), uint64(n))).Float64()
	}
	return r
}

type job struct {
	work   float64
	err    error
	answer chan error
}

// dependency has a number of workers and one first-come queue with no bound. It
// finishes a call even if the caller has left.
type dependency struct {
	scenario *Scenario
	shape    Shape
	began    time.Time

	mu    sync.Mutex // protects the rest
	busy  int
	queue []*job
	// coldness is how much slower than usual it is after a restart, less one.
	coldness  float64
	deadUntil time.Duration
}

func (s Shape) meanServiceTime() float64 { return s.Median.Seconds() * math.Exp(sigma*sigma/2) }

func (d *dependency) workers(c conditions) int {
	if d.scenario.unlimited || c.unlimited {
		return math.MaxInt32
	}
	return max(int(math.Round(math.Ceil(d.shape.Rate*d.shape.meanServiceTime()/utilisation)*c.workers)), 1)
}

func (d *dependency) conditions() conditions {
	now := time.Since(d.began)
	c := d.scenario.at(now)
	c.dead = c.dead || now < d.deadUntil
	c.slowdown *= 1 + d.coldness
	return c
}

func (d *dependency) call(ctx context.Context, r request) error {
	time.Sleep(r.travel)
	j := &job{work: r.work, answer: make(chan error, 1)}
	d.accept(j, r)
	select {
	case err := <-j.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *dependency) accept(j *job, r request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	answer := func(after time.Duration, err error) { time.AfterFunc(after, func() { j.answer <- err }) }
	switch c := d.conditions(); {
	case c.dead:
		answer(d.shape.Median/10, errRefused)
	case c.hung, r.roll < c.hanging:
		answer(2*max(d.shape.Timeout, time.Minute), errRefused) // At last the connection drops.
	case r.roll < c.failing:
		answer(d.shape.Median/10, errFailed)
	case r.roll < c.throttled:
		answer(d.shape.Median/10, errThrottled)
	case r.isPoll:
		answer(longPoll, nil)
	case c.refusing && len(d.queue) >= 2*d.workers(c):
		// Saying no takes a worker too, ahead of the queue.
		j.work, j.err = r.work/5, errThrottled
		d.queue = slices.Insert(d.queue, 0, j)
	case d.scenario.startsCold && len(d.queue) >= 15*d.workers(c):
		d.deadUntil, d.queue = time.Since(d.began)+5*second, append(d.queue, j)
	default:
		if r.roll < c.slow {
			j.work *= 15
		} else if r.roll < c.stuck {
			j.work = 30
		}
		d.queue = append(d.queue, j)
	}
	d.dispatch()
}

// dispatch gives waiting calls to free workers.
func (d *dependency) dispatch() {
	c := d.conditions()
	if c.dead {
		for _, j := range d.queue {
			j.answer <- errRefused
		}
		if d.queue = nil; d.scenario.startsCold {
			d.coldness = 4
		}
	}
	for workers := d.workers(c); !c.paused && len(d.queue) > 0 && d.busy < workers; d.busy++ {
		j, slowdown := d.queue[0], c.slowdown
		if d.queue = d.queue[1:]; c.thrashing {
			slowdown *= 1 + min(.05*float64(len(d.queue))/float64(workers), 1)
		}
		time.AfterFunc(time.Duration(j.work*slowdown*float64(d.shape.Median)), func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.busy--
			d.coldness *= math.Exp(-1 / (3 * d.shape.Rate))
			j.answer <- j.err
			d.dispatch()
		})
	}
}

func (d *dependency) step() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dispatch()
}
