package outcome

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

// The errors that package panel exports and documents.
var (
	ErrOpen            error = &refusal{"circuit breaker is open"}
	ErrTimeout         error = &TimeoutError{}
	ErrBulkheadFull    error = &refusal{"circuit breaker is at its concurrency limit"}
	ErrRateLimited     error = &refusal{"circuit breaker is at its rate limit"}
	ErrTooManyBreakers error = &refusal{"too many circuit breakers: breaker-panel.max-breakers is reached and none is idle"}
	ErrShutdown        error = &refusal{"circuit breaker panel is closed"}
	ErrCountAsFailure        = errors.New("counted as a failure")
)

// ErrPanicked is the error with which a panic is counted.
var ErrPanicked = errors.New("the function panicked")

// Refused reports whether err means that a breaker kept a call from running.
func Refused(err error) bool {
	return errors.Is(err, ErrOpen) || errors.Is(err, ErrBulkheadFull) || errors.Is(err, ErrRateLimited) ||
		errors.Is(err, ErrTooManyBreakers) || errors.Is(err, ErrShutdown)
}

// refusal is a reason for not running a call.
type refusal struct{ text string }

func (r *refusal) Error() string { return r.text }

// RetryableError tells AWS's SDK not to try again. It takes any other error of a
// transport for a broken connection.
func (*refusal) RetryableError() bool { return false }

// RateLimitError matches ErrRateLimited.
type RateLimitError struct {
	Limit conf.RateLimit
	// Until is when the call would have had its turn.
	Until time.Time
}

func (e *RateLimitError) Error() string { return fmt.Sprintf("%v of %v", ErrRateLimited, e.Limit) }

// Is implements errors.Is.
func (*RateLimitError) Is(target error) bool { return target == ErrRateLimited }

// RetryableError is as for any refusal.
func (*RateLimitError) RetryableError() bool { return false }

// RetryAfter is the time left until then.
func (e *RateLimitError) RetryAfter() time.Duration { return max(time.Until(e.Until), 0) }

// TimeoutError matches ErrTimeout, context.DeadlineExceeded and Err.
type TimeoutError struct {
	ID string
	// Limit says in words which limit ended the call.
	Limit string
	// Err is what the work returned after its time was up, if anything.
	Err error
}

func (e *TimeoutError) Error() string {
	if e == ErrTimeout { //nolint:errorlint // It is the bare sentinel that has no details.
		return "circuit breaker timed out"
	}
	text := fmt.Sprintf("circuit breaker %q timed out (%s)", e.ID, e.Limit)
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Is implements errors.Is.
func (e *TimeoutError) Is(target error) bool {
	return target == ErrTimeout || target == context.DeadlineExceeded
}

func (e *TimeoutError) Unwrap() error { return e.Err }

// Timeout makes it a net.Error, as context.DeadlineExceeded is.
func (*TimeoutError) Timeout() bool { return true }

// Temporary is the other method of net.Error.
func (*TimeoutError) Temporary() bool { return true }
