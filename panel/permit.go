package panel

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/call"
)

// Permit is a call in progress, for work that does not fit in one function.
// The work runs on the caller's goroutines under [Permit.Context], and must end
// with [Permit.Done]: until then it keeps its slot in the bulkhead. Package
// adapter has more for those who wrap a client or a server.
type Permit struct{ call call.Permit }

// Acquire asks to make a call. With an error, one of the panel's or the
// context's, the work must not run, and Done does nothing.
func (b *Breaker) Acquire(ctx context.Context) (p *Permit, err error) {
	p = new(Permit) // Acquire is inlined, so this can stay on the caller's stack.
	err = p.call.Begin(ctx, &b.handle, call.ByHand)
	return p, err
}

// Context is the context for the work. It ends with the caller's and, if there
// is a timeout, then or at Done.
func (p *Permit) Context() context.Context { return p.call.Context() }

// Done ends the call with the work's error. It may be called from any goroutine,
// and a second Done does nothing.
func (p *Permit) Done(err error) { p.call.Done(err) }
