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

// dependency is a simulated service, with an outage in every cycle.
type dependency struct {
	id            string
	gap, latency  time.Duration
	cycle         time.Duration
	downAt, upAt  time.Duration
	hangsWhenDown bool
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
		{id: "email", gap: 200 * ms, latency: 120 * ms, cycle: time.Hour},
	}
}

func trafficSettings() (options []panel.Option) {
	for _, d := range dependencies() {
		options = append(options, panel.WithDefaults(d.id, func(s *conf.Settings) {
			s.CallTimeout, s.ResetTimeout = time.Second, 6*time.Second
			s.FailureRate, s.MaxConcurrentCalls = 50, 20
		}))
	}
	return options
}

func (d dependency) call(ctx context.Context, down bool) error {
	wait := time.Duration(float64(d.latency) * math.Exp(rand.NormFloat64()/2))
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
					calls.Go(func() { call(d.down(began)) })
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
