package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// receipt is the answer to an order. State and Force are those of the instance that
// the order names, or else of this one. They are left out if only others have the breaker.
type receipt struct {
	order
	State *panel.State `json:"state,omitempty"`
	Force panel.Force  `json:"force,omitempty"`
	// Silent names the instances that an order to the fleet has not reached.
	Silent []string `json:"silent,omitempty"`
	// Holds names a force that overrules the order, and where it is set.
	Holds string `json:"holds,omitempty"`
	// Breaker is how the breaker now stands in the order's scope.
	Breaker *ops.Summary `json:"breaker,omitempty"`
}

func (h *handler) receiptFor(ctx context.Context, o order, other member) receipt {
	r := receipt{order: o}
	var reached []instanceSummary
	local, here := h.panel.Lookup(idtext.Decode(*o.ID))
	if here && other.Name == "" {
		status := local.Status()
		r.State, r.Force, r.Breaker = &status.State, status.Force, new(describe.Summary(&status))
		reached = []instanceSummary{{Summary: r.Breaker}}
	}
	if o.Scope == scopeFleet {
		r.Silent = h.fleet.Status().Silent
	}
	if o.Scope == scopeFleet || other.Name != "" {
		if view := h.freshView(ctx); view != nil {
			if b := view.breaker(*o.ID, other); b != nil {
				r.Breaker, reached = &b.Summary, b.Instances
			}
		}
	}
	if other.Name != "" {
		if r.Instance = other.Name; r.Breaker != nil {
			r.State, r.Force = &r.Breaker.State, cmp.Or(r.Breaker.Force, panel.ForceNone)
		}
	} else if o.Scope == scopeInstance && h.fleet != nil {
		r.Instance = h.self().Name // Behind a load balancer, the sender cannot know which one it reached.
	}
	r.Holds = overrulingForces(o.Action, reached, local)
	return r
}

// overrulingForces describes the forces that overrule an action. local may be nil.
func overrulingForces(action Action, reached []instanceSummary, local *panel.Breaker) string {
	instances := map[string][]string{} // by the force's description
	for _, s := range reached {
		if !s.Silent && overrules(s.Summary, action) {
			force := describe.Forced(s.Summary) + sourceOfForce(local, s.Summary)
			instances[force] = append(instances[force], s.Name)
		}
	}
	var parts []string
	for _, force := range slices.Sorted(maps.Keys(instances)) {
		switch names := instances[force]; {
		case len(names) == len(reached):
		case len(names) > 3:
			force += fmt.Sprint(" on ", len(names), " instances")
		default:
			force += " on " + strings.Join(names, ", ")
		}
		parts = append(parts, "it is still "+force)
	}
	return strings.Join(parts, "; ")
}

func overrules(s *ops.Summary, action Action) bool {
	switch action {
	case Reset:
		return s.Force == panel.ForceOpen
	case Trip, Release:
		return s.Force != ""
	default:
		return false
	}
}

// sourceOfForce names the file and line of a force, if this instance's settings have the same one.
func sourceOfForce(local *panel.Breaker, s *ops.Summary) string {
	if local != nil && !s.ForcedByHand {
		for _, e := range local.Explain() {
			if e.Key == "force" && e.Text == string(s.Force) && !local.Status().ForcedByHand {
				return " (" + e.Source + ")"
			}
		}
	}
	return ""
}
