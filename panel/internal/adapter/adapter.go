// Package adapter holds the steps that every adapter takes with a permit.
package adapter

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

var errPanicked = errors.New("the call panicked")

// Finish counts and ends a call, and returns err as the caller should see it.
func Finish(permit *panel.Permit, outcome panel.Outcome, err error) error {
	if outcome != panel.Success || err != nil {
		permit.Judge(outcome, err)
	}
	permit.Done(nil)
	return permit.Err(err)
}

// FailUnless is deferred around users' code. If that does not return, by a
// panic or runtime.Goexit, the call fails and the panic keeps its value and stack.
func FailUnless(returned *bool, permit *panel.Permit) {
	if !*returned {
		permit.Done(errPanicked)
	}
}

// Retry is [panel.Permit.Retry] for a server that may have asked for a wait. A
// call with no deadline does not sit out a long one.
func Retry(permit *panel.Permit, err error, asked time.Duration) bool {
	const longestBlindWait = time.Minute
	permit.Answered() // The attempt's deadline is not the call's.
	if _, bounded := permit.Context().Deadline(); !bounded && asked > longestBlindWait {
		return false
	}
	return permit.Retry(err, asked)
}

// HasPrefix reports whether text begins with one of the prefixes. Client
// libraries refuse bad input with errors that have no type to tell them by.
func HasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
