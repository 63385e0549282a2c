package timeline

import (
	"slices"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
)

const maxMarks = 48

// Mark is a moment at which something happened to a breaker.
type Mark struct {
	At       Millis
	Cause    circuit.Cause
	From, To circuit.State
}

// isOrder reports whether a person or a program asked for it.
func (m Mark) isOrder() bool {
	switch m.Cause {
	case circuit.CauseTrip, circuit.CauseReset, circuit.CauseForceOpen, circuit.CauseForceClosed, circuit.CauseRelease, circuit.CauseReload:
		return true
	}
	return false
}

// addMark makes room by thinning the marks where they are closest, so that a flapping
// circuit pushes out neither its own first trip nor anything else. Orders are dropped last.
func addMark(marks []Mark, m Mark) []Mark {
	if len(marks) == maxMarks {
		worth := func(i int) Millis {
			next := m
			if i+1 < len(marks) {
				next = marks[i+1]
			}
			gap := next.At - marks[i-1].At
			if marks[i].isOrder() {
				return gap + 2*retention
			}
			return gap
		}
		least := 1
		for i := 2; i < len(marks); i++ {
			if worth(i) < worth(least) {
				least = i
			}
		}
		marks = slices.Delete(marks, least, least+1)
	}
	return appendTightly(marks, m)
}
