package call

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Tally counts one attempt of a call on a second breaker, that of the backend to
// which the attempt goes. It is never refused, can be a probe, has no context, and
// is not shown to hooks, which have seen the call itself.
type Tally struct{ call Call }

// noSuccessor is the Env of handles that never look for another actor.
var noSuccessor = &Env{Find: func(*Handle, bool) (*gate.Ref, error) { return nil, outcome.ErrShutdown }}

// TallyHandle returns a handle for tallies, which go uncounted once its actor has stopped.
func TallyHandle(ref *gate.Ref) *Handle {
	h := &Handle{Env: noSuccessor}
	h.Bind(ref)
	return h
}

// Begin counts the attempt as started.
func (t *Tally) Begin(h *Handle) {
	_, _ = t.call.admit(context.Background(), h, Continues, nil) // Such a call is always let in.
}

// IsProbe reports whether the attempt is a probe.
func (t *Tally) IsProbe() bool { return t.call.probe != 0 }

// SetLatency keeps the rest of an answer's life out of the latency. With 0 the attempt is not timed.
func (t *Tally) SetLatency(took time.Duration) {
	if c := &t.call; c.start != 0 {
		c.start, c.flags = took, c.flags|streaming
	}
}

// End counts the attempt, and returns the outcome with which it was counted.
func (t *Tally) End(o outcome.Outcome, err error) outcome.Outcome {
	return t.call.finish(o, err, true).Outcome
}

// Withdraw takes the attempt back uncounted.
func (t *Tally) Withdraw() { t.call.takeBack() }

// Classify applies the breaker's lists of errors and the user's classifier.
func (h *Handle) Classify(presumed outcome.Outcome, err error) outcome.Outcome {
	if g := h.Gate(); g.Policy != nil {
		return classify(g, presumed, err)
	}
	return presumed
}
