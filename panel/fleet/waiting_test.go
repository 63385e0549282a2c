package fleet_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// These tests cross real sockets, so they cannot run on fake time. They wait for
// what should happen, and timeout only ends one that has failed.
const timeout = 60 * time.Second

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for poll, failed := time.Tick(10*time.Millisecond), time.After(timeout); !holds(); {
		select {
		case <-poll:
		case <-failed:
			t.Fatalf("it never came about that %s", what)
		}
	}
}

func caughtUp(t *testing.T, in *instance) *instance {
	t.Helper()
	select {
	case <-in.CaughtUp():
	case <-time.After(timeout):
		t.Fatal("it never caught up")
	}
	return in
}

// member is an instance in this process or in another.
type member interface {
	Status() ops.FleetStatus
	state(id string) panel.State
	call(id string, result error) error
}

// met waits until each has read the store, has no problem and hears n instances.
func met[M member](t *testing.T, n int, members ...M) {
	t.Helper()
	eventually(t, fmt.Sprint("each is well and hears ", n), func() bool {
		return !slices.ContainsFunc(members, func(m M) bool {
			s := m.Status()
			return !s.Connected || s.Instances != n || s.Problem != ""
		})
	})
}

func are[M member](id string, want panel.State, members ...M) func() bool {
	return func() bool { return !slices.ContainsFunc(members, func(m M) bool { return m.state(id) != want }) }
}

func become[M member](t *testing.T, id string, want panel.State, members ...M) {
	t.Helper()
	eventually(t, fmt.Sprintf("%.40q is %v", id, want), are(id, want, members...))
}

func is[M member](t *testing.T, id string, want panel.State, members ...M) {
	t.Helper()
	for _, m := range members {
		if got := m.state(id); got != want {
			t.Fatalf("%.40q is %v on %s, want %v", id, got, m.Status().Instance, want)
		}
	}
}

var barriers atomic.Int64

// countVotes returns when each of three or more members has judged all the votes
// cast so far, so that a breaker which is closed then has not merely been slow.
//
// Each pair of neighbours trips a new breaker that needs two votes. Where it
// opens, their earlier votes have arrived too. A second round carries the word of
// those who do not use a breaker, and by the third that has been judged.
func countVotes[M member](t *testing.T, members ...M) {
	t.Helper()
	for range 3 {
		var ids []string
		for i, m := range members {
			id := fmt.Sprint("barrier/", barriers.Add(1))
			_, _ = m.call(id, errDown), members[(i+1)%len(members)].call(id, errDown)
			ids = append(ids, id)
		}
		for _, id := range ids {
			become(t, id, panel.Open, members...)
		}
	}
}
