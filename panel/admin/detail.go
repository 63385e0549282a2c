package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// detail is all about one breaker. The record, the last hour and the settings are this
// instance's, and are left out if only others have the breaker.
type detail struct {
	*record
	*ops.Hour
	Settings  []ops.Setting     `json:"settings,omitempty"`
	Instances []instanceSummary `json:"instances,omitempty"`
}

func (h *handler) serveBreaker(x exchange) {
	id, since, ok := x.breakerAndSince()
	if !ok {
		return
	}
	var d detail
	if h.wantsFleet(x) {
		// The view that a dashboard has just taken will do.
		view, err := h.views.after(x.r.Context(), h.freshAfter(keepFor))
		if err == nil && view.value.byID[id] != nil {
			d.Instances = view.value.byID[id].Instances
		}
	}
	if b, ok := h.panel.Lookup(idtext.Decode(id)); ok {
		status := b.Status()
		own := describe.Detail(b, &status, since, x.trusted)
		d.record = new(recordOf(h.self().Name, &status, new(describe.Summary(&status)), own.Transitions))
		d.Hour, d.Settings = &own.Hour, own.Settings
	} else if d.Instances == nil {
		x.refuseID(id)
		return
	}
	x.reply(http.StatusOK, encode(d))
}

// breakerAndSince reads the query. If it fails, it has answered the request.
func (x exchange) breakerAndSince() (id string, since time.Time, ok bool) {
	query := x.r.URL.Query()
	if !query.Has("id") {
		x.fail(http.StatusBadRequest, "BadRequest", "name the breaker with ?id=")
		return "", since, false
	}
	if text := query.Get("since"); text != "" && since.UnmarshalText([]byte(text)) != nil {
		x.fail(http.StatusBadRequest, "BadRequest", "since must be a time such as 2026-01-31T09:30:00Z")
		return "", since, false
	}
	return query.Get("id"), since, true
}

func (x exchange) refuseID(id string) {
	x.fail(http.StatusNotFound, "NotFound", fmt.Sprintf("there is no breaker %.200q", id))
}
