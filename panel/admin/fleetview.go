package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/redact"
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

// freshAfter returns the time after which a view must have begun, to be at most so
// old and to show every order that this handler has answered.
func (h *handler) freshAfter(age time.Duration) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return later(time.Now().Add(-age), h.lastOrder)
}

// freshView asks the fleet now. It returns nil if the fleet cannot be reached, or ctx ends.
func (h *handler) freshView(ctx context.Context) *fleetView {
	view, err := h.views.after(ctx, time.Now())
	if err != nil || view.value.err != nil {
		return nil
	}
	return view.value
}

func (h *handler) takeView(time.Time) reading[*fleetView] {
	h.viewThrottle.wait()
	h.viewThrottle.charge(viewSpacing)
	ctx, cancel := context.WithTimeout(context.Background(), fleetTimeout)
	defer cancel()
	began := time.Now()
	instances, err := h.fleet.View(ctx)
	v := &fleetView{Fleet: h.fleet.Status(), Breakers: []*fleetBreaker{}, err: err, byID: map[string]*fleetBreaker{}}
	if err == nil && !v.Fleet.Connected {
		v.err = errNotConnected // Otherwise this instance would be taken for the whole fleet.
	}
	byName := func(a, b ops.Instance) int { return strings.Compare(a.Name, b.Name) }
	for _, instance := range slices.SortedFunc(slices.Values(instances), byName) {
		v.Instances = append(v.Instances, member{instance.Name, instance.Key, instance.Silent, instance.ReloadRefused})
		for i := range instance.Breakers {
			s := new(instance.Breakers[i])
			describe.Complete(s)
			b := v.byID[s.ID]
			if b == nil {
				b = new(fleetBreaker)
				v.byID[s.ID], v.Breakers = b, append(v.Breakers, b)
			}
			b.Instances = append(b.Instances, instanceSummary{instance.Name, instance.Silent, s})
		}
	}
	sums := make([]*ops.Summary, len(v.Breakers))
	for i, b := range v.Breakers {
		b.sum()
		sums[i] = &b.Summary
	}
	describe.Rank(sums)
	slices.SortFunc(v.Breakers, func(a, b *fleetBreaker) int { return strings.Compare(a.ID, b.ID) })
	return reading[*fleetView]{began, v}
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
		x.replyWith(h.fleetSums[true], time.Now(), false)
	default:
		x.replyWith(h.fleetSums[false], h.freshAfter(viewAge), false)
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
