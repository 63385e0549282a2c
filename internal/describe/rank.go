package describe

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// Concern is how much a breaker needs an operator. The lowest needs one most.
type Concern int

// The concerns. A force is deliberate, so it ranks below a trip.
const (
	Tripped Concern = iota
	ForcedOpen
	Failing
	Limited
	ForcedClosed
	Silent
	Recovered // within the hour that a breaker remembers
	Healthy
	Idle
)

// idleBelow is the number of calls a second that rounds to none.
const idleBelow = 0.005

// ConcernOf needs a summary that is [Complete].
func ConcernOf(s *ops.Summary) Concern {
	switch {
	case s.Health == ops.HealthSilent:
		return Silent
	case s.Force == panel.ForceOpen:
		return ForcedOpen
	case rejects(s):
		return Tripped
	case s.Health == panel.HealthFailing:
		return Failing
	case s.Health == panel.HealthLimited:
		return Limited
	case s.Force == panel.ForceClosed:
		return ForcedClosed
	case s.RecoveredMillis > 0 && s.RecoveredMillis < time.Hour.Milliseconds():
		return Recovered
	case s.Throughput < idleBelow && s.Rolling == ops.Counts{} && s.InFlight == 0:
		return Idle
	}
	return Healthy
}

// byHarm puts first, of two breakers in the same trouble, the one that loses more
// calls. The others go by id, so that they keep their places.
func byHarm(a, b *ops.Summary) int {
	concern := ConcernOf(a)
	order := cmp.Compare(concern, ConcernOf(b))
	if order == 0 && concern <= Limited {
		order = cmp.Compare(b.FailedThroughput, a.FailedThroughput)
	}
	return cmp.Or(order, strings.Compare(a.ID, b.ID))
}

// Rank sets the Rank and BackendOf of each breaker. The most harmful is first, and
// a dependency is followed by its backends, in the place of the worst among them.
func Rank(all []*ops.Summary) {
	exists := make(map[string]bool, len(all))
	for _, s := range all {
		exists[s.ID] = true
	}
	var dependencies []string
	groups := make(map[string][]*ops.Summary, len(all))
	for _, s := range slices.SortedFunc(slices.Values(all), byHarm) {
		if id := dependencyOf(s.ID); id != "" && exists[id] {
			s.BackendOf = id
		}
		id := cmp.Or(s.BackendOf, s.ID)
		if groups[id] == nil {
			dependencies = append(dependencies, id)
		}
		if s.BackendOf == "" {
			groups[id] = slices.Insert(groups[id], 0, s)
		} else {
			groups[id] = append(groups[id], s)
		}
	}
	rank := 0
	for _, id := range dependencies {
		for _, s := range groups[id] {
			rank++
			s.Rank = rank
		}
	}
}

// dependencyOf returns the first part of an id of the form id/host:port, or "".
func dependencyOf(id string) string {
	slash := strings.LastIndexByte(id, '/')
	if slash < 0 {
		return ""
	}
	_, port, _ := net.SplitHostPort(id[slash+1:])
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return ""
	}
	return id[:slash]
}
