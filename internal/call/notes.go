package call

import (
	"sync/atomic"
	"time"
)

// Notes are what a call tells its observer beyond its result. For most calls they are nil.
type Notes struct {
	// Refused is set if the work never began.
	Refused bool
	// Queued is the time spent waiting for limiters, and ShedBy the reason of a refusal.
	Queued time.Duration
	ShedBy string
	// These can change after the caller has walked away.
	Retries, Hedges atomic.Int32
	HedgeWon        atomic.Bool
	RetriedErr      atomic.Pointer[error]
}

// refused is the result of a call that admit did not let in.
func (c *Call) refused(err error, notes *Notes) Result {
	if notes != nil {
		notes.Refused = true
	}
	return c.result(err)
}
