package limit

import (
	"sync/atomic"

	"github.com/breakerpanel/breakerpanel/conf"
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

type reason struct {
	name     string
	expected func(s *conf.Settings, limit int) bool // nil if no setting asks for it
}

var reasons []reason

// newReason is for the variables of a limiter's file.
func newReason(name string, expected func(s *conf.Settings, limit int) bool) Reason {
	if len(reasons) == MostReasons {
		panic("limit: MostReasons is too low")
	}
	reasons = append(reasons, reason{name, expected})
	return Reason(len(reasons) - 1)
}

// Reasons returns them all.
func Reasons() (all []Reason) {
	for r := range reasons {
		all = append(all, Reason(r))
	}
	return all
}

func (r Reason) String() string { return reasons[r].name }

// IsExpected reports whether it can shed the calls of a breaker that has these
// settings, and this limit on concurrent calls or 0.
func (r Reason) IsExpected(s *conf.Settings, limit int) bool {
	return reasons[r].expected != nil && reasons[r].expected(s, limit)
}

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
