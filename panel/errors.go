package panel

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// The panel's errors, all for errors.Is.
var (
	// ErrOpen means that the circuit rejected the call. It is an [*OpenError].
	ErrOpen error = &OpenError{}
	// ErrTimeout means that the time was up. It also matches context.DeadlineExceeded.
	// The error's text names the breaker and the setting that ended the call.
	ErrTimeout = outcome.ErrTimeout
	// ErrBulkheadFull means that a limit on concurrent calls shed the call.
	ErrBulkheadFull = outcome.ErrBulkheadFull
	// ErrRateLimited means that the rate limit shed the call. [RetryAfter] says how long to wait.
	ErrRateLimited = outcome.ErrRateLimited
	// ErrTooManyBreakers means that a new id found max-breakers reached, and no
	// breaker that could be forgotten.
	ErrTooManyBreakers = outcome.ErrTooManyBreakers
	// ErrShutdown means that the panel is closed.
	ErrShutdown = outcome.ErrShutdown
	// ErrFallbackRejected comes with the call's own error when
	// max-concurrent-fallbacks kept its fallback from running.
	ErrFallbackRejected = errors.New("too many fallbacks are running")
	// ErrNoAnswer means that a [Collapser]'s batch left the key out.
	ErrNoAnswer = errors.New("the batch has no answer for the key")
)

// CountAsFailure is what a function returns beside a value that is usable but
// shows trouble, such as a stale copy. The caller gets the value and no error;
// the breaker counts a failure.
var CountAsFailure = outcome.ErrCountAsFailure

// Refused reports whether err means that a breaker kept a call from running.
func Refused(err error) bool { return outcome.Refused(err) }

// RetryAfter returns how long to wait before a call that the circuit or the rate
// limit refused could be let in. It is 0 if that is not known, and for other errors.
func RetryAfter(err error) time.Duration {
	if open, ok := errors.AsType[*OpenError](err); ok {
		return open.RetryAfter()
	}
	if limited, ok := errors.AsType[*outcome.RateLimitError](err); ok {
		return limited.RetryAfter()
	}
	return 0
}

// OpenError is the error of a call that the circuit rejected.
type OpenError struct {
	// ID is the breaker's id.
	ID    string
	until time.Time
}

// NewOpenError returns the error of a rejected call, for tests of code that handles one.
func NewOpenError(id string, retryAfter time.Duration) *OpenError {
	return &OpenError{ID: id, until: time.Now().Add(retryAfter)}
}

func (e *OpenError) Error() string {
	if e.ID == "" {
		return outcome.ErrOpen.Error()
	}
	return fmt.Sprintf("circuit breaker %q is open", e.ID)
}

// Is makes errors.Is(err, ErrOpen) true.
func (e *OpenError) Is(target error) bool { return target == ErrOpen || target == outcome.ErrOpen }

// RetryableError returns false, which tells AWS's SDK not to try again. The panel's
// other refusals have this method too.
func (*OpenError) RetryableError() bool { return false }

// RetryAfter is the time left until the circuit lets a probe in. It is 0 when
// that has passed or is unknown: while half-open, and while forced open.
func (e *OpenError) RetryAfter() time.Duration { return max(time.Until(e.until), 0) }

// HTTPStatus is an error that stands for an HTTP status. Names such as http.404
// in exception-whitelist and ignored-errors match it, also when it is wrapped.
type HTTPStatus int

func (s HTTPStatus) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(s), http.StatusText(int(s))))
}

// StatusCode returns the status as a number.
func (s HTTPStatus) StatusCode() int { return int(s) }

// OrdinaryAnswers is a classifier, for [WithClassifier], that gives every preset
// what the adaptive one knows by itself. The answers of a healthy dependency are
// successes: no rows, a cache miss, a duplicate key, or a gRPC or HTTP status that
// is the caller's fault. It never returns [Failure], so an adapter's own verdict
// on a failure stands.
func OrdinaryAnswers(_ string, err error) Outcome {
	if o := Outcome(answer.Of(err).Outcome()); o == Success || o == Ignored {
		return o
	}
	return NoOpinion
}

// PanicError is what a caller's panic holds when its function panicked on
// another goroutine.
type PanicError struct {
	// Value is what the function panicked with.
	Value any
	// Stack is where that began.
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("%v\n\n%s", e.Value, e.Stack) }

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// raise does on this goroutine what happened on the other.
func raise(p *call.Panic) {
	// net/http looks for its very value, and a PanicError came up through a nested call.
	if _, nested := p.Value.(*PanicError); nested || p.Value == http.ErrAbortHandler { //nolint:errorlint // See above.
		panic(p.Value)
	}
	if p.Value == nil {
		runtime.Goexit()
	}
	panic((*PanicError)(p))
}
