package panel

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
)

var errPanicked = errors.New("the function panicked")

// PanicError is what a caller's panic holds when its function panicked on
// another goroutine.
type PanicError struct {
	// Value is what the function panicked with.
	Value any
	// Stack is where that began.
	Stack []byte
}

// newPanicError must be called by a deferred function, while the stack is whole.
// A nil value stands for runtime.Goexit.
func newPanicError(value any) *PanicError {
	if inner, ok := value.(*PanicError); ok {
		return inner // It came up through a nested call.
	}
	return &PanicError{Value: value, Stack: debug.Stack()}
}

func (e *PanicError) Error() string { return fmt.Sprintf("%v\n\n%s", e.Value, e.Stack) }

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// raise does on this goroutine what happened on the other.
func (e *PanicError) raise() {
	switch e.Value {
	case nil:
		runtime.Goexit()
	case http.ErrAbortHandler: // net/http looks for this very value.
		panic(e.Value)
	}
	panic(e)
}

// survive, when deferred, logs a panic in users' code that has no caller to go to.
func (p *Panel) survive(where, id string) {
	if value := recover(); value != nil {
		p.logPanic(where, id, newPanicError(value))
	}
}

func (p *Panel) logPanic(where, id string, e *PanicError) {
	what := "runtime.Goexit"
	if e.Value != nil {
		what = fmt.Sprint(e.Value)
	}
	p.options.logger.Error("panic in "+where, "breaker", id, "panic", what, "stack", string(e.Stack))
}
