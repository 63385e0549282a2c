package call

import (
	"errors"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// kindOf says what the error of a user's function shows of its dependency. Only
// the adaptive preset knows ordinary answers, but any adaptive limit takes hints
// of overload. An adapter knows more, so it brings its own verdict.
func kindOf(g *gate.Gate, err error) answer.Kind {
	if g.Policy.Preset == conf.PresetAdaptive {
		return answer.Of(err)
	}
	if g.Adaptive && answer.Of(err) == answer.Overloaded {
		return answer.Overloaded
	}
	return answer.Unknown
}

// attemptOf says whether a user's function, which must be safe to repeat, could do
// better than err. An ordinary answer would only come again.
func attemptOf(g *gate.Gate, err error) Attempt {
	if err == nil || errors.Is(err, outcome.ErrCountAsFailure) {
		return Attempt{Err: err}
	}
	kind := kindOf(g, err)
	failed := classify(g, kind.Outcome(), err).CountedAs() == outcome.Failure
	final := !failed && (kind == answer.Ordinary || kind == answer.Irrelevant)
	return Attempt{Err: err, Retryable: !final, Answered: !failed}
}
