package admin

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
	"github.com/breakerpanel/breakerpanel/panel/internal/accept"
)

// closeup is what the dashboard and panelctl show of one breaker, on one instance or on all.
type closeup struct {
	ops.Detail
	ServedBy  member            `json:"servedBy"`
	Trusted   bool              `json:"trusted"`
	Breaker   ops.Summary       `json:"breaker"`
	Spread    string            `json:"spread,omitempty"`
	Instances []instanceSummary `json:"instances,omitempty"`
	// Covers names the instances whose last hours are included. The settings are those of SettingsOf.
	Covers     []string `json:"covers,omitempty"`
	SettingsOf string   `json:"settingsOf,omitempty"`
}

func (h *handler) serveCloseup(x exchange) {
	id, since, ok := x.breakerAndSince()
	if !ok {
		return
	}
	s, ok := h.selectionOf(x, keepFor)
	if !ok {
		return
	}
	c := closeup{ServedBy: h.self(), Trusted: x.trusted}
	var own *ops.Detail
	if b, ok := h.panel.Lookup(idtext.Decode(id)); ok {
		status := b.Status()
		c.Breaker, own = describe.Summary(&status), new(describe.Detail(b, &status, since, x.trusted))
	}
	alone := s.view == nil || s.view.err != nil
	var b *fleetBreaker
	if !alone {
		b = s.view.breaker(id, s.instance)
	}
	switch {
	case alone && own != nil:
		c.Detail = *own
	case b != nil:
		byInstance, ok := h.gatherDetails(x, s, b, since, own)
		if !ok {
			x.fail(http.StatusServiceUnavailable, "Unavailable", "too many readers are asking the fleet")
			return
		}
		c.Detail, c.Breaker, c.Spread, c.Instances = describe.Merge(byInstance, time.Now()), b.Summary, b.Spread, b.Instances
		if c.Covers = slices.Sorted(maps.Keys(byInstance)); len(c.Covers) > 0 {
			// Every instance picks the same one, so that the settings stay the same behind a load balancer.
			c.SettingsOf, c.Settings = c.Covers[0], byInstance[c.Covers[0]].Settings
		}
	default:
		x.refuseID(id)
		return
	}
	gzips := accept.Gzip(x.r)
	x.labelGzip(gzips)
	x.reply(http.StatusOK, compressIf(gzips, encode(c)))
}

// gatherDetails returns the details of a breaker's instances by name, as far as they answer.
// own is this instance's, or nil. It fails if it gets no turn to ask.
func (h *handler) gatherDetails(x exchange, s selection, b *fleetBreaker, since time.Time, own *ops.Detail) (map[string]ops.Detail, bool) {
	self, byInstance, others := h.self().key(), map[string]ops.Detail{}, map[string]string{} // names by key
	for _, instance := range b.Instances {
		switch m, _ := s.view.find(instance.Name); {
		case m.key() == self && own != nil:
			byInstance[m.Name] = *own
		case m.key() != self && !m.Silent:
			others[m.key()] = m.Name
		}
	}
	if len(others) == 0 || h.relay == nil {
		return byInstance, true
	}
	ctx, cancel := context.WithTimeout(x.r.Context(), fleetTimeout)
	defer cancel()
	if h.detailThrottles[x.trusted].wait(ctx) != nil {
		return nil, false
	}
	for key, d := range h.relay.Details(ctx, slices.Collect(maps.Keys(others)), idtext.Decode(b.ID), since) {
		byInstance[others[key]] = d
	}
	return byInstance, true
}
