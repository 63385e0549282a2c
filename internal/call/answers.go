package call

import (
	"errors"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// kindOf says what the error of a user's function shows of its dependency. Only
// the adaptive preset knows ordinary answers, but any adaptive limit takes hints
// of overload. An adapter knows more, so it brings its own verdict.
func (c *Call) kindOf(err error) answer.Kind {
	if c.gate.Policy.Preset == conf.PresetAdaptive {
		return answer.Of(err)
	}
	if c.gate.Adaptive && answer.Of(err) == answer.Overloaded {
		return answer.Overloaded
	}
	return answer.Unknown
}

// isWorthRetrying reports whether a user's function, which must be safe to repeat,
// could do better next time. An ordinary answer would only come again.
func (c *Call) isWorthRetrying(err error) bool {
	if err == nil || errors.Is(err, outcome.ErrCountAsFailure) {
		return false
	}
	if kind := c.kindOf(err); kind == answer.Ordinary || kind == answer.Irrelevant {
		return c.classify(kind.Outcome(), err) == outcome.Failure
	}
	return true
}
