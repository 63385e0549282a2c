package admin

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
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
			rows[i].Error = errorText(describe.OutageError(s))
		}
	}
	return h.newOverview(now, scopeInstance, trusted, rows)
}

// fleetOverview shows this instance alone while the others cannot be reached.
func (h *handler) fleetOverview(now time.Time, v *fleetView, trusted bool) *overview {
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
			rows[i].Error = errorText(describe.OutageError(new(local.Status())))
		}
	}
	o := h.newOverview(now, scopeFleet, trusted, rows)
	o.Instances = v.Instances
	return o
}

func (h *handler) serveOverview(x exchange) {
	f := feed{period: overviewPeriod, open: openEvents}
	f.frame = h.fromSnapshot(func(s *snapshot) []byte { return s.overview(x.trusted) })
	if h.wantsFleet(x) {
		f.frame = func(ctx context.Context, after time.Time) ([]byte, error) {
			view, err := h.views.after(ctx, after)
			if err != nil {
				return nil, err
			}
			return view.overview(x.trusted), nil
		}
	}
	h.stream(x, f)
}

func (h *handler) wantsFleet(x exchange) bool {
	return h.fleet != nil && x.r.URL.Query().Get("scope") != scopeInstance
}
