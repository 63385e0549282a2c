package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// All the instances and the server share this process and its CPUs. Each
// instance has a TCP connection of its own.
const (
	fleetSize     = 50
	fleetBreakers = 100
	fleetScene    = "50instances,100breakers"
)

type testFleet struct {
	panels  []*panel.Panel
	members []*fleet.Fleet
}

func natsURL(b *testing.B) string {
	s, err := natsembed.Start("127.0.0.1:0", b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(s.Close)
	return s.URL()
}

func fleetPanel(b *testing.B) *panel.Panel {
	cfg, err := conf.Parse("circuit-breaker.default { max-failures = 1, reset-timeout = 1h }")
	if err != nil {
		b.Fatal(err)
	}
	p, err := panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(p.Close)
	return p
}

func joinFleet(b *testing.B, p *panel.Panel, url string) *fleet.Fleet {
	f, err := fleet.Join(p, fleet.WithURL(url))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(f.Close)
	select {
	case <-f.CaughtUp():
	case <-time.After(time.Minute):
		b.Fatal("it did not catch up: ", f.Status().Problem)
	}
	return f
}

func newTestFleet(b *testing.B, url string) (f testFleet) {
	for range fleetSize {
		p := fleetPanel(b)
		f.panels, f.members = append(f.panels, p), append(f.members, joinFleet(b, p, url))
	}
	callEach(f.panels, nil, serviceIDs(fleetBreakers)...)
	for began := time.Now(); slices.ContainsFunc(f.members, func(m *fleet.Fleet) bool { return m.Status().Instances < fleetSize }); {
		if time.Sleep(10 * time.Millisecond); time.Since(began) > time.Minute {
			b.Fatal("the instances did not meet")
		}
	}
	return f
}

func serviceIDs(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("payment-service/", i))
	}
	return ids
}

func callEach(panels []*panel.Panel, result error, ids ...string) {
	for _, p := range panels {
		for _, id := range ids {
			_ = p.Breaker(id).Do(context.Background(), func(context.Context) error { return result })
		}
	}
}

// timeOpenings times act until it has opened n breakers on every instance.
func (f testFleet) timeOpenings(b *testing.B, n int, act func(ids []string)) {
	ids, opened := serviceIDs(n), make(chan struct{}, n*fleetSize)
	for _, p := range f.panels {
		defer p.Subscribe(func(e panel.Event) {
			if e.To == panel.Open {
				opened <- struct{}{}
			}
		})()
	}
	var took []time.Duration
	// Not b.Loop with a stopped timer: the rests would make a run last minutes.
	for range 11 {
		began := time.Now()
		act(ids)
		for range cap(opened) {
			select {
			case <-opened:
			case <-time.After(time.Minute):
				b.Fatal("not every breaker opened")
			}
		}
		took = append(took, time.Since(began))
		for _, p := range f.panels {
			for _, id := range ids {
				p.Breaker(id).Reset()
			}
		}
		if f.panels[0].Breaker(ids[0]).Status().ForcedByHand {
			f.control(b, ids[0], ops.Release)
		}
		time.Sleep(100 * time.Millisecond)
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2]), "ns/op")
	b.ReportMetric(took[len(took)-1].Seconds()*1e3, "worst-ms")
}

func (f testFleet) control(b *testing.B, id string, action ops.Action) {
	if err := f.members[0].Control(context.Background(), id, action); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkFleetTrip runs from the first failure on half of the instances until
// the breakers are open on all. Its time is the median of 11.
func BenchmarkFleetTrip(b *testing.B) {
	notInTheTable(b)
	for _, n := range []int{1, fleetBreakers} {
		b.Run(fmt.Sprintf("%s,%dfailing/impl=%s", fleetScene, n, ours), func(b *testing.B) {
			f := newTestFleet(b, natsURL(b))
			f.timeOpenings(b, n, func(ids []string) { callEach(f.panels[:fleetSize/2], errDown, ids...) })
		})
	}
}

// BenchmarkFleetForce runs until a force is stored, obeyed and confirmed by all.
func BenchmarkFleetForce(b *testing.B) {
	notInTheTable(b)
	b.Run(fleetScene+"/impl="+ours, func(b *testing.B) {
		f := newTestFleet(b, natsURL(b))
		f.timeOpenings(b, 1, func(ids []string) { f.control(b, ids[0], ops.ForceOpen) })
	})
}

func (f testFleet) view(b *testing.B) {
	view, err := f.members[0].View(context.Background())
	if err != nil || len(view) != fleetSize || slices.ContainsFunc(view, func(i ops.Instance) bool { return len(i.Breakers) != fleetBreakers }) {
		b.Fatal("the view is not complete: ", err)
	}
}

func BenchmarkFleetView(b *testing.B) {
	notInTheTable(b)
	b.Run(fleetScene+"/impl="+ours, func(b *testing.B) {
		f := newTestFleet(b, natsURL(b))
		for b.Loop() {
			f.view(b)
		}
	})
}

// BenchmarkFleetCall shows that a call costs the same with the fleet on.
func BenchmarkFleetCall(b *testing.B) {
	notInTheTable(b)
	for _, scene := range []string{"alone", "joined"} {
		b.Run(scene+"/impl="+ours, func(b *testing.B) {
			p := fleetPanel(b)
			if scene == "joined" {
				url := natsURL(b)
				joinFleet(b, p, url)
				joinFleet(b, fleetPanel(b), url)
			}
			breaker, ctx := p.Breaker("db"), context.Background()
			for b.Loop() {
				if err := breaker.Do(ctx, func(context.Context) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkFleetTraffic reports the bytes that all instances together send to
// the server and get from it, over four seconds.
func BenchmarkFleetTraffic(b *testing.B) {
	notInTheTable(b)
	for _, scene := range []struct {
		name        string
		failing     int
		everySecond func(testFleet, *testing.B)
	}{
		{"idle", 0, func(testFleet, *testing.B) {}},
		{"100000calls", 0, func(f testFleet, _ *testing.B) {
			for range 100_000 / fleetSize / fleetBreakers {
				callEach(f.panels, nil, serviceIDs(fleetBreakers)...)
			}
		}},
		{"100open", fleetBreakers, func(testFleet, *testing.B) {}},
		{"watched", 0, testFleet.view},
	} {
		b.Run(fleetScene+","+scene.name, func(b *testing.B) {
			var up, down byteCount
			f := newTestFleet(b, meter(b, natsURL(b), &up, &down))
			callEach(f.panels, errDown, serviceIDs(scene.failing)...)
			time.Sleep(time.Second)
			up.Store(0)
			down.Store(0)
			began := time.Now()
			for second := range time.Duration(4) {
				scene.everySecond(f, b)
				time.Sleep(time.Until(began.Add((second + 1) * time.Second)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(up.Load())/1e3/time.Since(began).Seconds(), "kB-up/s")
			b.ReportMetric(float64(down.Load())/1e3/time.Since(began).Seconds(), "kB-down/s")
		})
	}
}

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// meter returns the URL of a proxy that counts the bytes to and from url.
func meter(b *testing.B, url string, up, down *byteCount) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	var relays sync.WaitGroup
	b.Cleanup(func() { listener.Close(); relays.Wait() })
	relay := func(to, from net.Conn, count *byteCount) {
		relays.Go(func() { _, _ = io.Copy(to, io.TeeReader(from, count)); to.Close() })
	}
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
			if err != nil {
				client.Close()
				continue
			}
			relay(server, client, up)
			relay(client, server, down)
		}
	})
	return "nats://" + listener.Addr().String()
}
