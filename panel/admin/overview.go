package admin

import (
	"net/http"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const overviewPeriod = time.Second

// overview is a frame of dashboard.stream, which only the dashboard reads.
type overview struct {
	Time    int64  `json:"time"`
	Scope   string `json:"scope"`
	Control bool   `json:"control"`
	Trusted bool   `json:"trusted"`

	Fleet            *ops.FleetStatus `json:"fleet,omitempty"`
	FleetUnreachable bool             `json:"fleetUnreachable,omitempty"`
	Instances        []member         `json:"instances,omitempty"`
	Breakers         []row            `json:"breakers"`
}

type row struct {
	ops.Summary
	Error string `json:"error,omitempty"`
	Tally *tally `json:"tally,omitempty"`
}

func (h *handler) newOverview(now time.Time, scope string, trusted bool, rows []row) *overview {
	o := &overview{Time: now.UnixMilli(), Scope: scope, Control: h.tokenHash != nil, Trusted: trusted, Breakers: rows}
	if h.fleet != nil {
		o.Fleet = new(h.fleet.Status())
	}
	return o
}

func (h *handler) instanceOverview(now time.Time, statuses []*panel.Status, trusted bool) *overview {
	rows := make([]row, len(statuses))
	for i, s := range statuses {
		if rows[i].Summary = describe.Summary(s); trusted {
			rows[i].Error = redact.Brief(describe.OutageError(s))
		}
	}
	return h.newOverview(now, scopeInstance, trusted, rows)
}

// overviewOfFleet shows this instance alone while the others cannot be reached.
func (h *handler) overviewOfFleet(now time.Time, v *fleetView, trusted bool) *overview {
	if v.err != nil {
		now, enabled := time.Now(), describe.Enabled(h.panel.Statuses())
		o := h.instanceOverview(now, enabled, trusted)
		o.FleetUnreachable = true
		return o
	}
	rows := make([]row, len(v.Breakers))
	for i, b := range v.Breakers {
		rows[i] = row{Summary: b.Summary, Tally: &b.Tally}
		// Error texts do not travel, so this instance's stands for the fleet's.
		if local, ok := h.panel.Lookup(idtext.Decode(b.ID)); ok && trusted && local.State() != panel.Closed {
			rows[i].Error = redact.Brief(describe.OutageError(new(local.Status())))
		}
	}
	o := h.newOverview(now, scopeFleet, trusted, rows)
	o.Instances = v.Instances
	return o
}

func (h *handler) renderOverview(trusted bool) renderFunc {
	return h.fromSnapshot(func(s snapshot) []byte { return encode(h.instanceOverview(s.began, s.value, trusted)) })
}

func (h *handler) renderFleetOverview(trusted bool) renderFunc {
	return func(after time.Time) reading[*version] {
		view := h.views.wait(after)
		return reading[*version]{view.began, &version{http.StatusOK, encode(h.overviewOfFleet(view.began, view.value, trusted))}}
	}
}

func (h *handler) serveOverview(x exchange) {
	f := feed{period: overviewPeriod, frames: h.overview[x.trusted], after: time.Now(), open: openEvents}
	if h.wantsFleet(x) {
		f.frames, f.after = h.fleetOverview[x.trusted], h.recent(viewAge)
	}
	h.stream(x, f)
}

func (h *handler) wantsFleet(x exchange) bool {
	return h.fleet != nil && x.r.URL.Query().Get("scope") != scopeInstance
}
