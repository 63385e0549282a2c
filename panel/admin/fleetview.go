package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// viewAge is how old a view of the fleet may be for a request without the token.
	viewAge = time.Second
	// viewSpacing is the least average time between two views, whoever asks.
	viewSpacing = 250 * time.Millisecond
)

var errNotConnected = errors.New("not connected")

// fleetView is the fleet at one moment, arranged by breaker.
type fleetView struct {
	Fleet     ops.FleetStatus `json:"fleet"`
	Instances []member        `json:"instances"`
	Breakers  []*fleetBreaker `json:"breakers"`

	err  error
	byID map[string]*fleetBreaker
}

type member struct {
	Name   string `json:"name"`
	Silent bool   `json:"silent"`
}

// fleetBreaker is a breaker's sum and its instances.
type fleetBreaker struct {
	ops.Summary
	Tally     tally   `json:"tally"`
	Instances []share `json:"instances"`
}

// tally counts a breaker's instances. One that is forced closed rejects nothing,
// so it is not counted by its state.
type tally struct {
	Open         int `json:"open"`
	HalfOpen     int `json:"halfOpen"`
	Closed       int `json:"closed"`
	ForcedClosed int `json:"forcedClosed"`
	Silent       int `json:"silent"`
}

// share is one instance's part in a breaker.
type share struct {
	member
	*ops.Summary
}

// recent returns the time after which a view must have begun, to be at most so
// old and to show every order that this handler has answered.
func (h *handler) recent(age time.Duration) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return later(time.Now().Add(-age), h.lastOrder)
}

func (h *handler) takeView(time.Time) reading[*fleetView] {
	h.asking.wait()
	h.asking.charge(viewSpacing)
	ctx, cancel := context.WithTimeout(context.Background(), fleetTimeout)
	defer cancel()
	began := time.Now()
	instances, err := h.fleet.View(ctx)
	v := &fleetView{Fleet: h.fleet.Status(), Breakers: []*fleetBreaker{}, err: err, byID: map[string]*fleetBreaker{}}
	if err == nil && !v.Fleet.Connected {
		v.err = errNotConnected // What it has would pass for the whole fleet.
	}
	byName := func(a, b ops.Instance) int { return strings.Compare(a.Name, b.Name) }
	for _, instance := range slices.SortedFunc(slices.Values(instances), byName) {
		m := member{instance.Name, instance.Silent}
		v.Instances = append(v.Instances, m)
		for i := range instance.Breakers {
			s := &instance.Breakers[i]
			b := v.byID[s.ID]
			if b == nil {
				b = new(fleetBreaker)
				v.byID[s.ID], v.Breakers = b, append(v.Breakers, b)
			}
			b.Instances = append(b.Instances, share{m, s})
		}
	}
	for _, b := range v.Breakers {
		b.sum()
	}
	slices.SortFunc(v.Breakers, func(a, b *fleetBreaker) int { return strings.Compare(a.ID, b.ID) })
	return reading[*fleetView]{began, v}
}

// sum takes the state and its story from the instance that is worst off, and
// adds up the counts. Percentiles cannot be added, so the highest stand. What
// silent instances last said is out of date, and counts for nothing.
func (b *fleetBreaker) sum() {
	worst := slices.MaxFunc(b.Instances, func(x, y share) int {
		return cmp.Or(cmp.Compare(x.trouble(), y.trouble()), cmp.Compare(x.OutageMillis, y.OutageMillis))
	})
	b.Summary = *worst.Summary
	b.Totals, b.Rolling, b.InFlight, b.Throughput, b.MedianMicros, b.P99Micros = ops.Counts{}, ops.Counts{}, 0, 0, 0, 0
	for _, s := range b.Instances {
		switch {
		case s.Silent:
			b.Tally.Silent++
			continue
		case s.Force == panel.ForceClosed:
			b.Tally.ForcedClosed++
		case s.State == panel.Open:
			b.Tally.Open++
		case s.State == panel.HalfOpen:
			b.Tally.HalfOpen++
		default:
			b.Tally.Closed++
		}
		addCounts(&b.Totals, s.Totals)
		addCounts(&b.Rolling, s.Rolling)
		b.InFlight += s.InFlight
		b.Throughput += min(max(s.Throughput, 0), 1e15) // JSON has no infinity for a sum to reach.
		b.MedianMicros, b.P99Micros = max(b.MedianMicros, s.MedianMicros), max(b.P99Micros, s.P99Micros)
	}
}

func addCounts(c *ops.Counts, other ops.Counts) {
	c.Successes += other.Successes
	c.Failures += other.Failures
	c.Timeouts += other.Timeouts
	c.Ignored += other.Ignored
	c.Rejected += other.Rejected
	c.Shed += other.Shed
}

func (s share) trouble() int {
	rejects := s.Force != panel.ForceClosed
	switch {
	case s.Silent:
		return 0
	case s.State == panel.Open && rejects:
		return 5
	case s.State == panel.HalfOpen && rejects:
		return 4
	case s.State != panel.Closed:
		return 3
	case s.Force != "":
		return 2
	}
	return 1
}

func (h *handler) serveFleet(x exchange) {
	if h.fleet == nil {
		x.fail(http.StatusNotFound, "NoFleet", "this instance is in no fleet")
		return
	}
	x.allowWriting()
	switch status := h.fleet.Status(); {
	case !status.Connected:
		x.reply(http.StatusBadGateway, unreachable(status.Problem))
	case x.trusted:
		x.replyWith(h.fleetSums[true], time.Now())
	default:
		x.replyWith(h.fleetSums[false], h.recent(viewAge))
	}
}

func (h *handler) renderFleetSums(trusted bool) renderFunc {
	return func(after time.Time) reading[*version] {
		view := h.views.wait(after)
		return reading[*version]{view.began, view.value.render(trusted)}
	}
}

func (v *fleetView) render(trusted bool) *version {
	switch {
	case v.err == nil:
		return &version{http.StatusOK, encode(v)}
	case trusted && !errors.Is(v.err, errNotConnected):
		return &version{http.StatusBadGateway, unreachable(redact.Brief(v.err))}
	}
	return &version{http.StatusBadGateway, unreachable(v.Fleet.Problem)}
}

func unreachable(cause string) []byte {
	return problem("FleetUnreachable", "the fleet could not be reached: "+cmp.Or(cause, "this instance is acting alone"))
}
