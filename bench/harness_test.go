package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

var errDown = errors.New("down")

type (
	// work is what a breaker protects.
	work = func(context.Context) (int, error)
	// guard runs one piece of work through one breaker.
	guard = func(context.Context) (int, error)
	// A contender's setup runs once, and returns what makes each breaker.
	contender struct {
		name  string
		setup func(b *testing.B) func(id string, w work) guard
	}
)

// scene is the load. Its zero value is one goroutine on one CPU, calling one
// breaker with a background context and a function that succeeds at once.
type scene struct {
	cpus, goroutines, breakers int
	cancellable                bool
	random                     bool   // each call picks its breaker at random, and not in turn
	function                   string // a key of functions
	failing                    int    // percent
}

func (s scene) String() string {
	parts := []string{fmt.Sprintf("%dcpu", max(s.cpus, 1))}
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	add(s.goroutines > 1, fmt.Sprint(s.goroutines, "goroutines"))
	add(s.breakers > 1, fmt.Sprint(s.breakers, "breakers"))
	add(s.random, "random")
	add(s.cancellable, "cancellable")
	add(s.function != "", s.function)
	add(s.failing > 0, fmt.Sprint(s.failing, "%failing"))
	return strings.Join(parts, ",")
}

// basics are 1 and 2 CPUs, with a background and a cancellable parent.
func basics(function string) []scene {
	return []scene{
		{function: function},
		{function: function, cancellable: true},
		{function: function, cpus: 2, goroutines: 2},
		{function: function, cpus: 2, goroutines: 2, cancellable: true},
	}
}

// variations each change one more thing.
func variations(more ...scene) []scene {
	return append(append(basics(""),
		scene{cpus: 2},
		scene{cpus: 2, goroutines: 1000},
		scene{cpus: 2, goroutines: 2, breakers: 10_000},
		scene{cpus: 2, goroutines: 2, failing: 30},
		scene{cpus: 2, goroutines: 2, failing: 100},
	), more...)
}

var functions = map[string]func(context.Context){
	"readsDone": func(ctx context.Context) {
		select {
		case <-ctx.Done():
		default:
		}
	},
	"deepStack": func(context.Context) { descend(32) },
}

// descend uses about half a kilobyte of stack for each level.
//
//go:noinline
func descend(levels int) byte {
	var frame [512]byte
	if levels == 0 {
		return frame[0]
	}
	frame[levels] = descend(levels - 1)
	return frame[levels/2]
}

func (s scene) work(fails bool) work {
	var err error
	if fails {
		err = errDown
	}
	if function := functions[s.function]; function != nil {
		return func(ctx context.Context) (int, error) { function(ctx); return 1, err }
	}
	return func(context.Context) (int, error) { return 1, err }
}

// compare runs every contender in every scene. want says, for work that fails
// or not, whether the caller should get an error.
func compare(b *testing.B, scenes []scene, want func(fails bool) bool, contenders ...contender) {
	for _, s := range scenes {
		for _, c := range contenders {
			b.Run(fmt.Sprintf("%v/impl=%s", s, c.name), func(b *testing.B) { s.run(b, c, want) })
		}
	}
}

func asIs(fails bool) bool { return fails }

type step struct {
	guard   guard
	wantErr bool
}

// runs makes ids unique, since hystrix-go keeps its breakers in a global map.
var runs atomic.Int64

func (s scene) run(b *testing.B, c contender, want func(bool) bool) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(s.cpus, 1)))
	newGuard, run := c.setup(b), runs.Add(1)
	steps := make([]step, max(s.breakers, 10))
	for i := range steps {
		fails := (i+1)*s.failing/100 > i*s.failing/100
		steps[i] = step{newGuard(fmt.Sprint("breaker-", run, "-", i%max(s.breakers, 1)), s.work(fails)), want(fails)}
		_, _ = steps[i].guard(context.Background())
	}
	s.call(b, s.order(steps))
}

func (s scene) order(steps []step) []step {
	if !s.random {
		return steps
	}
	picks, random := make([]step, 1<<16), rand.New(rand.NewPCG(1, 2))
	for i := range picks {
		picks[i] = steps[random.IntN(len(steps))]
	}
	return picks
}

func (s scene) call(b *testing.B, steps []step) {
	goroutines := max(s.goroutines, 1)
	var callers sync.WaitGroup
	runtime.GC()
	b.ResetTimer()
	for g := range goroutines {
		callers.Go(func() {
			ctx := context.Background()
			if s.cancellable {
				var cancel context.CancelFunc
				ctx, cancel = context.WithCancel(ctx)
				defer cancel()
			}
			i := g * len(steps) / goroutines
			for range (b.N + g) / goroutines {
				if _, err := steps[i].guard(ctx); (err != nil) != steps[i].wantErr {
					b.Errorf("the call returned %v", err)
					return
				}
				if i++; i == len(steps) {
					i = 0
				}
			}
		})
	}
	callers.Wait()
	b.StopTimer()
}

// Thresholds are out of reach, so that each contender judges every call and
// stays closed.
const (
	timeout      = 10 * time.Second
	manyFailures = 1 << 30
)

func newPanel(b *testing.B, settings string, options ...panel.Option) *panel.Panel {
	cfg, err := conf.Parse(fmt.Sprintf("circuit-breaker.default { preset = adaptive, max-failures = %d, reset-timeout = 1h\n%s }", manyFailures, settings))
	if err != nil {
		b.Fatal(err)
	}
	p, err := panel.New(cfg, append(options, panel.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(p.Close)
	return p
}

// notInTheTable marks a benchmark that is slow and has no peer. Run it with go test.
func notInTheTable(b *testing.B) {
	if testing.Short() {
		b.Skip("not in the table")
	}
}
