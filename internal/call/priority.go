package call

import (
	"context"
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/limit"
)

// PriorityKey is the context key of a limit.Priority.
type PriorityKey struct{}

// prioritised spares calls the look into their contexts until the program has given a priority.
var prioritised atomic.Bool

// WithPriority returns a context whose calls have the given priority.
func WithPriority(ctx context.Context, p limit.Priority) context.Context {
	if !prioritised.Load() {
		prioritised.Store(true)
	}
	return context.WithValue(ctx, PriorityKey{}, min(max(p, limit.Background), limit.Critical))
}

// PriorityOf returns the priority of calls under ctx.
func PriorityOf(ctx context.Context) (p limit.Priority) {
	if prioritised.Load() {
		p, _ = ctx.Value(PriorityKey{}).(limit.Priority)
	}
	return p
}
