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
)

// closeup is what the dashboard shows of one breaker, on one instance or on all.
type closeup struct {
	ops.Detail
	ServedBy  member      `json:"servedBy"`
	Breaker   ops.Summary `json:"breaker"`
	Instances []share     `json:"instances,omitempty"`
	// Covers names the instances whose last hours it holds, and SettingsOf the one whose settings.
	Covers     []string `json:"covers,omitempty"`
	SettingsOf string   `json:"settingsOf,omitempty"`
}

func (h *handler) serveCloseup(x exchange) {
	id, since, ok := x.breakerAndSince()
	if !ok {
		return
	}
	s, ok := h.subjectOf(x, keepFor)
	if !ok {
		return
	}
	c := closeup{ServedBy: h.self()}
	var own *ops.Detail
	if b, ok := h.panel.Lookup(idtext.Decode(id)); ok {
		status := b.Status()
		c.Breaker, own = describe.Summary(&status), new(describe.Detail(b, &status, since, x.trusted))
	}
	switch alone := s.view == nil || s.view.err != nil; {
	case alone && own != nil:
		c.Detail = *own
	case !alone && s.view.breaker(id, s.instance) != nil:
		b := s.view.breaker(id, s.instance)
		byInstance, ok := h.gather(x, s, b, since, own)
		if !ok {
			x.fail(http.StatusServiceUnavailable, "Unavailable", "too many readers are asking the fleet")
			return
		}
		c.Detail, c.Breaker, c.Instances = describe.Merge(byInstance, time.Now()), b.Summary, b.Instances
		if c.Covers = slices.Sorted(maps.Keys(byInstance)); len(c.Covers) > 0 {
			// The same one whichever instance answers, or they would change behind a load balancer.
			c.SettingsOf, c.Settings = c.Covers[0], byInstance[c.Covers[0]].Settings
		}
	default:
		x.refuseID(id)
		return
	}
	x.labelGzip(x.acceptsGzip())
	x.reply(http.StatusOK, compressIf(x.acceptsGzip(), encode(c)))
}

// gather returns the details of a breaker's instances by name, as far as they answer.
// own is this instance's, or nil. It fails if it gets no turn to ask.
func (h *handler) gather(x exchange, s subject, b *fleetBreaker, since time.Time, own *ops.Detail) (map[string]ops.Detail, bool) {
	self, byInstance, others := h.self().key(), map[string]ops.Detail{}, map[string]string{} // names by key
	for _, share := range b.Instances {
		switch m, _ := s.view.find(share.Name); {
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
	if h.gathering[x.trusted].wait(ctx) != nil {
		return nil, false
	}
	for key, d := range h.relay.Details(ctx, slices.Collect(maps.Keys(others)), idtext.Decode(b.ID), since) {
		byInstance[others[key]] = d
	}
	return byInstance, true
}
