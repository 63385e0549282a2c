package admin

import (
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
	"github.com/breakerpanel/breakerpanel/panel/internal/accept"
)

const (
	overviewPeriod = time.Second
	// overviewAge is how old an overview may be. Many tabs then share one, and a
	// single tab never gets the same one twice.
	overviewAge = overviewPeriod * 9 / 10
)

// overview is the dashboard's list of breakers, the most harmful first.
type overview struct {
	Time    int64  `json:"time"`
	Scope   string `json:"scope"`
	Control bool   `json:"control"`
	Trusted bool   `json:"trusted"`
	// Instance is the one that is shown, unless the whole fleet is.
	Instance member `json:"instance,omitzero"`
	ServedBy member `json:"servedBy"`

	Fleet            *ops.FleetStatus `json:"fleet,omitempty"`
	FleetUnreachable bool             `json:"fleetUnreachable,omitempty"`
	Instances        []member         `json:"instances,omitempty"`
	RefusedReload    *refusedReload   `json:"refusedReload,omitempty"`
	Breakers         []row            `json:"breakers"`
}

type refusedReload struct {
	Time  time.Time `json:"time"`
	Error string    `json:"error,omitempty"`
}

type row struct {
	ops.Summary
	Recovered bool   `json:"recovered,omitempty"`
	Idle      bool   `json:"idle,omitempty"`
	Spread    string `json:"spread,omitempty"`
	Error     string `json:"error,omitempty"`
	Tally     *tally `json:"tally,omitempty"`
}

// trim drops what the list does not show, so that the overview is small and compresses well.
func (r *row) trim() {
	r.Rank, r.Tally, r.Rolling, r.Reason = 0, nil, ops.Counts{}, ""
	r.Cause, r.AgeMillis, r.OutageMillis, r.MedianMicros, r.FailedThroughput = "", 0, 0, 0, 0
	r.Throughput = math.Round(r.Throughput*10) / 10
	if r.Health == panel.HealthHealthy {
		r.HealthMillis, r.InFlight = 0, 0
	}
	if panel.Totals(r.Recent).Failed() == 0 {
		r.Recent = ops.Counts{Successes: min(r.Recent.Successes, 1)} // Any number makes 0% failed.
	}
}

// overviewForm is one way in which the overview is served.
type overviewForm struct {
	ofFleet bool
	// instance is the key of the one instance of the fleet that it shows, if any.
	instance                string
	trusted, trimmed, gzips bool
}

// overviews has a document for each form that has been asked for.
type overviews struct {
	mu     sync.Mutex // protects byForm
	byForm map[overviewForm]*document
}

func (h *handler) overviewIn(form overviewForm, view *fleetView) *document {
	h.overviews.mu.Lock()
	defer h.overviews.mu.Unlock()
	if h.overviews.byForm[form] != nil {
		return h.overviews.byForm[form]
	}
	for old := range h.overviews.byForm {
		if old.instance != "" && form.instance != "" {
			if _, stays := view.find(old.instance); !stays {
				delete(h.overviews.byForm, old)
			}
		}
	}
	render := h.fromSnapshot(func(s snapshot) []byte { return h.overviewOfSelf(s, form.trusted).encode(form) })
	if form.ofFleet {
		render = func(after time.Time) reading[*version] {
			view := h.views.wait(after)
			return reading[*version]{view.began, &version{http.StatusOK, h.overviewOfFleet(view, form).encode(form)}}
		}
	}
	h.overviews.byForm[form] = newDocument(render)
	return h.overviews.byForm[form]
}

func (h *handler) newOverview(now time.Time, trusted bool) *overview {
	o := &overview{
		Time: now.UnixMilli(), Scope: scopeInstance, Control: h.tokenHash != nil, Trusted: trusted, ServedBy: h.self(), Breakers: []row{},
	}
	if h.fleet != nil {
		o.Fleet = new(h.fleet.Status())
	}
	if refusal := h.panel.RefusedReload(); refusal != nil {
		if o.RefusedReload = (&refusedReload{Time: refusal.Time.UTC()}); trusted {
			o.RefusedReload.Error = redact.Brief(refusal.Err)
		}
	}
	return o
}

func (h *handler) overviewOfSelf(s snapshot, trusted bool) *overview {
	o := h.newOverview(s.began, trusted)
	o.Instance = o.ServedBy
	for _, status := range s.value {
		r := row{Summary: describe.Summary(status)}
		if trusted {
			r.Error = redact.Brief(describe.OutageError(status))
		}
		o.Breakers = append(o.Breakers, r)
	}
	return o
}

// overviewOfFleet shows this instance alone while the others cannot be reached.
func (h *handler) overviewOfFleet(view reading[*fleetView], form overviewForm) *overview {
	v := view.value
	if v.err != nil {
		o := h.overviewOfSelf(h.snapshots.wait(view.began), form.trusted)
		o.FleetUnreachable = true
		return o
	}
	o := h.newOverview(view.began, form.trusted)
	if o.Instances = v.Instances; form.instance == "" {
		o.Scope = scopeFleet
	} else if o.Instance, _ = v.find(form.instance); o.Instance.Name == "" { // It has just left.
		o.Instance = member{Key: form.instance, Silent: true}
		return o
	}
	// Instances do not send each other error texts, so only this instance's can be shown.
	showsErrors := form.trusted && (form.instance == "" || form.instance == o.ServedBy.key())
	for _, all := range v.Breakers {
		b := v.breaker(all.ID, o.Instance)
		if b == nil {
			continue
		}
		r := row{Summary: b.Summary, Spread: b.Spread, Tally: &b.Tally}
		if local, ok := h.panel.Lookup(idtext.Decode(b.ID)); ok && showsErrors && local.State() != panel.Closed {
			r.Error = redact.Brief(describe.OutageError(new(local.Status())))
		}
		o.Breakers = append(o.Breakers, r)
	}
	return o
}

func (o *overview) encode(form overviewForm) []byte {
	summaries := make([]*ops.Summary, len(o.Breakers))
	for i := range o.Breakers {
		summaries[i] = &o.Breakers[i].Summary
	}
	describe.Rank(summaries)
	slices.SortFunc(o.Breakers, func(a, b row) int { return a.Rank - b.Rank })
	for i := range o.Breakers {
		r := &o.Breakers[i]
		concern := describe.ConcernOf(&r.Summary)
		if r.Recovered, r.Idle = concern == describe.Recovered, concern == describe.Idle; form.trimmed {
			r.trim()
		}
	}
	return compressIf(form.gzips, encode(o))
}

// serveOverview is what the dashboard asks for each second. A stream would hold one
// of a browser's six connections to the host, and fall behind on a slow line.
func (h *handler) serveOverview(x exchange) {
	if s, ok := h.selectionOf(x, overviewAge); ok {
		form := overviewForm{ofFleet: s.view != nil, instance: s.instance.key(), trusted: x.trusted, trimmed: true, gzips: accept.Gzip(x.r)}
		x.replyWith(h.overviewIn(form, s.view), h.freshAfter(overviewAge), form.gzips)
	}
}

// serveOverviewStream feeds the first release's page, which an instance that has
// not been upgraded yet may serve from behind the same load balancer.
func (h *handler) serveOverviewStream(x exchange) {
	form := overviewForm{ofFleet: h.wantsFleet(x), trusted: x.trusted}
	f := feed{period: overviewPeriod, frames: h.overviewIn(form, nil), after: time.Now(), open: openEvents}
	if form.ofFleet {
		f.after = h.freshAfter(viewAge)
	}
	h.stream(x, f)
}
