package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
)

// detail is all about one breaker. The record, the last hour and the settings are this
// instance's, and are left out if only others have the breaker.
type detail struct {
	*record
	*lastHour
	Settings  []setting `json:"settings,omitempty"`
	Instances []share   `json:"instances,omitempty"`
}

type setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
	Path   string `json:"path,omitempty"`
	Note   string `json:"note,omitempty"`
}

func (h *handler) serveBreaker(x exchange) {
	query := x.r.URL.Query()
	if !query.Has("id") {
		x.fail(http.StatusBadRequest, "BadRequest", "name the breaker with ?id=")
		return
	}
	var since time.Time
	if text := query.Get("since"); text != "" && since.UnmarshalText([]byte(text)) != nil {
		x.fail(http.StatusBadRequest, "BadRequest", "since must be a time such as 2026-01-31T09:30:00Z")
		return
	}
	id, d := query.Get("id"), detail{}
	if h.wantsFleet(x) {
		// The view that a dashboard's stream has just taken will do.
		view, err := h.views.after(x.r.Context(), h.recent(keepFor))
		if err == nil && view.value.byID[id] != nil {
			d.Instances = view.value.byID[id].Instances
		}
	}
	if b, ok := h.panel.Lookup(idtext.Decode(id)); ok {
		status := b.Status()
		d.record = new(recordOf(&status, status.History, x.trusted))
		d.lastHour = lastHourOf(b.Timeline(), since, x.trusted)
		for _, e := range b.Explain() {
			s := setting{Key: e.Key, Value: e.Text, Source: e.Source, Note: e.Note}
			if x.trusted {
				s.Path = e.Path
			}
			d.Settings = append(d.Settings, s)
		}
	} else if d.Instances == nil {
		x.fail(http.StatusNotFound, "NotFound", fmt.Sprintf("there is no breaker %.200q", id))
		return
	}
	x.reply(http.StatusOK, encode(d))
}
