package demo

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/demo/userservice"
	"github.com/breakerpanel/breakerpanel/panel"
)

// dependency is a simulated service, with trouble in every cycle.
type dependency struct {
	id            string
	gap, latency  time.Duration
	cycle         time.Duration
	downAt, upAt  time.Duration
	hangsWhenDown bool
	// workers, if not nil, has a slot for each call that it can serve at once. Its
	// trouble is then no outage, but four times the traffic.
	workers chan struct{}
}

func (d dependency) down(since time.Time) bool {
	at := time.Since(since) % d.cycle
	return d.downAt <= at && at < d.upAt
}

func dependencies() []dependency {
	const ms, s = time.Millisecond, time.Second
	return []dependency{
		{id: "payments", gap: 40 * ms, latency: 60 * ms, cycle: 45 * s, downAt: 4 * s, upAt: 18 * s},
		{id: "inventory", gap: 25 * ms, latency: 15 * ms, cycle: 70 * s, downAt: 15 * s, upAt: 27 * s, hangsWhenDown: true},
		{id: "search", gap: 15 * ms, latency: 35 * ms, cycle: 110 * s, downAt: 80 * s, upAt: 84 * s},
		{id: "reports", gap: 10 * ms, latency: 50 * ms, cycle: 60 * s, downAt: 8 * s, upAt: 38 * s, workers: make(chan struct{}, 8)},
		{id: "email", gap: 200 * ms, latency: 120 * ms, cycle: time.Hour},
	}
}

func trafficSettings() (options []panel.Option) {
	for _, d := range dependencies() {
		options = append(options, panel.WithDefaults(d.id, func(s *conf.Settings) {
			if s.CallTimeout = time.Second; d.workers == nil { // The one that is overloaded keeps the adaptive preset.
				s.ResetTimeout, s.FailureRate, s.MaxConcurrentCalls = 6*time.Second, 50, 20
			}
		}))
	}
	return options
}

func (d dependency) call(ctx context.Context, down bool) error {
	wait := time.Duration(float64(d.latency) * math.Exp(rand.NormFloat64()/2))
	if d.workers != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case d.workers <- struct{}{}:
			defer func() { <-d.workers }()
			down = false
		}
	}
	if down && d.hangsWhenDown {
		wait = time.Minute
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
	}
	if down || rand.IntN(100) == 0 {
		return errors.New("simulated outage: connection refused")
	}
	return nil
}

// makeTraffic calls the user service and the simulated ones until ctx ends.
// The calls' errors are dropped: they are there to be seen on the dashboard.
func makeTraffic(ctx context.Context, p *panel.Panel, service *userservice.Service) {
	began := time.Now()
	var calls sync.WaitGroup
	defer calls.Wait()
	load := func(d dependency, call func(down bool)) {
		calls.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(d.gap/2 + rand.N(d.gap)):
					down, n := d.down(began), 1
					if down && d.workers != nil {
						n = 4
					}
					for range n {
						calls.Go(func() { call(down) })
					}
				}
			}
		})
	}
	for _, d := range dependencies() {
		load(d, func(down bool) {
			_ = p.Breaker(d.id).Do(ctx, func(ctx context.Context) error { return d.call(ctx, down) })
		})
	}
	users := dependency{gap: 50 * time.Millisecond, cycle: 90 * time.Second, downAt: 25 * time.Second, upAt: 28 * time.Second}
	load(users, func(down bool) {
		id := rand.Int64N(110)
		if down {
			id = -1
		}
		_, _ = service.User(ctx, id)
	})
}
