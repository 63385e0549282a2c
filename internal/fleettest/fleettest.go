// Package fleettest stands in for a fleet in tests of the admin handler and its
// dashboard, so that a test decides when an instance is silent or NATS is away.
package fleettest

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Fleet is a fleet of panels in one process, named a, b, c and so on, as a sees it.
type Fleet struct {
	Panels []*panel.Panel

	mu      sync.Mutex // protects the fields below
	Silent  string     // the name of the instance that does not answer
	Problem string     // what Status reports
	Away    bool       // whether the connection is lost
	Views   int        // how often View was called
}

// Change runs edit, which may use the fleet's fields while a handler serves it.
func (f *Fleet) Change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

// Control applies the action to every panel, or only to the first while Away.
func (f *Fleet) Control(_ context.Context, id string, action ops.Action) error {
	for _, p := range f.Panels {
		if act.Apply(action, p.Breaker(id)); !f.Status().Connected {
			return errors.New("no route")
		}
	}
	return nil
}

// View returns the breakers of every panel.
func (f *Fleet) View(context.Context) (all []ops.Instance, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Views++
	for i, p := range f.Panels {
		name := string(rune('a' + i))
		all = append(all, ops.Instance{Name: name, Silent: name == f.Silent, Breakers: describe.Summaries(p)})
	}
	return all, nil
}

// Status describes the connection of instance a.
func (f *Fleet) Status() ops.FleetStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	return ops.FleetStatus{Name: "shop", Instance: "a", Connected: !f.Away, Silent: strings.Fields(f.Silent), Problem: f.Problem}
}
