package call

import (
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/redact"
	"github.com/breakerpanel/breakerpanel/internal/timeline"
)

// sampleError counts a failure or a timeout among the breaker's recent errors. The
// text is read here because an Error method is users' code, which no actor runs.
func (c *Call) sampleError(err error) {
	ref := c.gate.Ref
	if ref.Errors.Skip() {
		return
	}
	if c.flags&timedOut != 0 {
		err = c.timeoutError(nil)
	} else if err == nil {
		err = outcome.ErrCountAsFailure
	}
	text := redact.Raw(err)
	ref.Errors.Add(redact.Text(text), len(text), timeline.At(ref.Clock.Time(ref.Clock.Now())))
}
