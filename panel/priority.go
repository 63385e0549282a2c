package panel

import (
	"context"
	"fmt"
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/limit"
)

// Priority says which calls a limit should shed first. It has no effect on the circuit.
type Priority int8

// The priorities, from the first to be shed to the last.
const (
	Background = Priority(limit.Background) // nobody is waiting for the result
	Low        = Priority(limit.Low)        // the caller can do without it
	Normal     = Priority(limit.Normal)     // the default
	Critical   = Priority(limit.Critical)   // the caller cannot work without it
)

// WithPriority returns a context whose calls have the given priority, through any
// breaker. So have the calls that those make. It is not sent to other services.
func WithPriority(ctx context.Context, p Priority) context.Context {
	return call.WithPriority(ctx, limit.Priority(p))
}

// PriorityOf returns the priority of calls under ctx.
func PriorityOf(ctx context.Context) Priority { return Priority(call.PriorityOf(ctx)) }

var priorityNames = []string{"background", "low", "normal", "critical"}

// String returns the priority's name in lower case.
func (p Priority) String() string { return priorityNames[min(max(p, Background), Critical)-Background] }

// MarshalText implements encoding.TextMarshaler.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Priority) UnmarshalText(text []byte) error {
	i := slices.Index(priorityNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown priority %q: expected one of %v", text, priorityNames)
	}
	*p = Background + Priority(i)
	return nil
}
