package admin

import (
	"net/http"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	// Under a steady demand, a document rests restRatio times as long as it took to
	// make, up to maxRest, so that it leaves most of one CPU to the service.
	restRatio = 3
	maxRest   = time.Second
)

// snapshot is the panel's enabled breakers at one moment.
type snapshot = reading[[]*panel.Status]

func (h *handler) takeSnapshot(time.Time) snapshot {
	began := time.Now()
	return snapshot{began, describe.Enabled(h.panel.Statuses())}
}

func usedIn(s snapshot) []*panel.Status {
	return slices.DeleteFunc(slices.Clone(s.value), func(s *panel.Status) bool { return s.FirstUse == 0 })
}

// fromSnapshot makes the versions of one document about this instance.
func (h *handler) fromSnapshot(render func(snapshot) []byte) renderFunc {
	var work throttle
	return func(after time.Time) reading[*version] {
		if work.wait() {
			after = time.Now() // so that those who came meanwhile can share it
		}
		began := time.Now()
		s := h.snapshots.wait(after)
		body := render(s)
		took := time.Since(began)
		work.charge(took + min(restRatio*took, maxRest))
		return reading[*version]{s.began, &version{http.StatusOK, body}}
	}
}
