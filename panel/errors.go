package panel

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/registry"
)

// The panel's errors, all for errors.Is.
var (
	// ErrOpen means that the circuit rejected the call. It is an [*OpenError].
	ErrOpen = actors.ErrOpen
	// ErrTimeout means that the time was up. It also matches context.DeadlineExceeded.
	ErrTimeout error = timeoutError{}
	// ErrBulkheadFull means that max-concurrent-calls and its queue were full.
	ErrBulkheadFull = errors.New("circuit breaker is at its concurrency limit")
	// ErrTooManyBreakers means that a new id found max-breakers reached, and no
	// breaker that could be forgotten.
	ErrTooManyBreakers = registry.ErrTooManyBreakers
	// ErrShutdown means that the panel is closed.
	ErrShutdown = registry.ErrShutdown
	// ErrFallbackRejected comes with the call's own error when
	// max-concurrent-fallbacks kept its fallback from running.
	ErrFallbackRejected = errors.New("too many fallbacks are running")
	// ErrNoAnswer means that a [Collapser]'s batch left the key out.
	ErrNoAnswer = errors.New("the batch has no answer for the key")
)

// CountAsFailure is what a function returns beside a value that is usable but
// shows trouble, such as a stale copy. The caller gets the value and no error;
// the breaker counts a failure.
var CountAsFailure = errors.New("counted as a failure") //nolint:revive,staticcheck // It is an instruction, like fs.SkipDir.

// OpenError is the error of a rejected call. Its field ID names the breaker,
// and its method RetryAfter gives the time until the next probe.
type OpenError = actors.OpenError

// Refused reports whether err means that a breaker kept a call from running.
func Refused(err error) bool {
	return errors.Is(err, ErrOpen) || errors.Is(err, ErrBulkheadFull) ||
		errors.Is(err, ErrTooManyBreakers) || errors.Is(err, ErrShutdown)
}

type timeoutError struct{}

func (timeoutError) Error() string        { return "circuit breaker timed out" }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// Timeout and Temporary make it a net.Error, as context.DeadlineExceeded is.
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

// lateError is what a function returned after its time was up.
type lateError struct {
	timeoutError
	err error
}

func (e *lateError) Error() string   { return e.timeoutError.Error() + ": " + e.err.Error() }
func (e *lateError) Unwrap() []error { return []error{ErrTimeout, e.err} }

// asSeen is the error that the caller gets for the work's own.
func asSeen(err error, outcome Outcome) error {
	if outcome != Timeout || err == nil || errors.Is(err, ErrTimeout) {
		return err
	}
	return &lateError{err: err}
}

// HTTPStatus is an error that stands for an HTTP status. Names such as http.404
// in exception-whitelist and ignored-errors match it, also when it is wrapped.
type HTTPStatus int

func (s HTTPStatus) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))))
}
