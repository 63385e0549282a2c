package sim

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Guard runs one call under a contender's protection. timeout is the shape's,
// except for a call that is known to be long.
type Guard func(ctx context.Context, timeout time.Duration, call func(context.Context) error) error

// Contender is one way to protect calls.
type Contender struct {
	Name string
	// New makes the guard of one instance of the calling service. It runs in
	// virtual time, and must leave nothing running after t's cleanup.
	New func(t *testing.T, s Shape) Guard
}

func withTimeout(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}

// TimeoutOnly has no breaker.
var TimeoutOnly = Contender{"no breaker", func(*testing.T, Shape) Guard { return withTimeout }}

// Panel is the breaker id of a real panel.
func Panel(name string, cfg *conf.Config, id string, opts ...panel.Option) Contender {
	return Contender{name, func(t *testing.T, s Shape) Guard {
		b := newPanel(t, cfg, opts).Breaker(id)
		return func(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
			if timeout != s.Timeout {
				ctx = b.WithTimeout(ctx, timeout)
			}
			return b.Do(ctx, call)
		}
	}}
}

func newPanel(t *testing.T, cfg *conf.Config, opts []panel.Option) *panel.Panel {
	p, err := panel.New(cfg, append([]panel.Option{panel.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Adaptive is a real panel with nothing set but call-timeout.
func Adaptive(callTimeout time.Duration) Contender {
	return Panel("adaptive", nil, "b", panel.WithDefaults("b", func(s *conf.Settings) { s.CallTimeout = callTimeout }))
}
