package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// member is an instance as readers see it.
type member struct {
	Name          string `json:"name,omitempty"`
	Key           string `json:"key,omitempty"`
	Silent        bool   `json:"silent"`
	ReloadRefused bool   `json:"reloadRefused,omitempty"`
}

// key falls back on the name for a [Fleet] that gives no keys.
func (m member) key() string { return cmp.Or(m.Key, m.Name) }

// is reports whether an order or an address that names an instance means this one.
func (m member) is(instance string) bool { return instance == m.Key || instance == m.Name }

// self is the instance that the handler runs in. Outside a fleet it has no name.
func (h *handler) self() member {
	if h.fleet == nil {
		return member{Key: h.key}
	}
	status := h.fleet.Status()
	return member{Name: status.Instance, Key: status.Key}
}

// find returns the named instance, which may be silent.
func (v *fleetView) find(instance string) (member, bool) {
	if i := slices.IndexFunc(v.Instances, func(m member) bool { return m.is(instance) }); i >= 0 && v.err == nil {
		return v.Instances[i], true
	}
	return member{}, false
}

// selection is what a reader is shown: this instance by itself if view is nil, and
// otherwise one instance of the view, or all if instance is zero.
type selection struct {
	view     *fleetView
	instance member
}

// selectionOf reads a request's scope and instance. Any instance of a fleet answers
// for any other, so a load balancer makes no difference. If it fails, it has
// answered the request.
func (h *handler) selectionOf(x exchange, maxAge time.Duration) (s selection, ok bool) {
	if !h.wantsFleet(x) {
		return s, true
	}
	view, err := h.views.after(x.r.Context(), h.freshAfter(maxAge))
	if err != nil {
		x.fail(http.StatusServiceUnavailable, "Unavailable", err.Error())
		return s, false
	}
	s.view = view.value
	if name := x.r.URL.Query().Get("instance"); name != "" && s.view.err == nil {
		if s.instance, ok = s.view.find(name); !ok {
			x.fail(http.StatusNotFound, "NoInstance", fmt.Sprintf("the fleet has no instance %.200q", name))
			return s, false
		}
	}
	return s, true
}

func (h *handler) wantsFleet(x exchange) bool {
	return h.fleet != nil && x.r.URL.Query().Get("scope") != scopeInstance
}

// breaker returns a breaker as one instance of the view has it, or as all do if
// instance is zero. It returns nil if there is none.
func (v *fleetView) breaker(id string, instance member) *fleetBreaker {
	b := v.byID[id]
	if b == nil || instance.Name == "" {
		return b
	}
	i := slices.IndexFunc(b.Instances, func(s instanceSummary) bool { return s.Name == instance.Name })
	if i < 0 {
		return nil
	}
	one := &fleetBreaker{Instances: b.Instances[i : i+1]}
	one.sum()
	one.Spread = ""
	return one
}
