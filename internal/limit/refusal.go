package limit

import (
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Refusal is why a call was shed.
type Refusal struct {
	Reason  Reason
	Outcome outcome.Outcome
	Err     error
}

// Reason is the name under which a shed call is counted.
type Reason uint8

// MostReasons is how many there may be, so that counts by reason fit an array.
const MostReasons = 8

var reasons = make([]string, 0, MostReasons)

// newReason is for the variables of a limiter's file.
func newReason(name string) Reason {
	if len(reasons) == MostReasons {
		panic("limit: MostReasons is too low")
	}
	reasons = append(reasons, name)
	return Reason(len(reasons) - 1)
}

func (r Reason) String() string { return reasons[r] }

// Sheds counts one breaker's shed calls. It takes no memory before the first.
type Sheds struct {
	byReason atomic.Pointer[[]ByPriority[atomic.Uint64]]
}

// Count adds one call.
func (s *Sheds) Count(r Reason, p Priority) {
	if s.byReason.Load() == nil {
		s.byReason.CompareAndSwap(nil, new(make([]ByPriority[atomic.Uint64], len(reasons))))
	}
	(*s.byReason.Load())[r].At(p).Add(1)
}

// Each reports the counts that are not 0.
func (s *Sheds) Each(report func(r Reason, p Priority, calls uint64)) {
	if byReason := s.byReason.Load(); byReason != nil {
		for r := range *byReason {
			for p := Background; p <= Critical; p++ {
				if calls := (*byReason)[r].At(p).Load(); calls != 0 {
					report(Reason(r), p, calls)
				}
			}
		}
	}
}
