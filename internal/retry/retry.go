// Package retry says how long to wait before another attempt, and whether one
// can be afforded.
package retry

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// price is what a retry costs, in millionths.
	price = 1_000_000
	// reserve is how many retries can be made ahead of earning them, so that a
	// quiet service can retry at all. It is also the most that can be saved up.
	reserve = 10
)

// Budget keeps retries to a share of first attempts. Its zero value is full.
type Budget struct{ debt atomic.Int64 }

// Earn notes a first attempt.
func (b *Budget) Earn(percent float64) {
	for {
		debt := b.debt.Load()
		if debt == 0 || b.debt.CompareAndSwap(debt, max(0, debt-int64(percent*price/100))) {
			return
		}
	}
}

// Spend pays for a retry, if it can.
func (b *Budget) Spend() bool {
	for {
		debt := b.debt.Load()
		if debt+price > reserve*price {
			return false
		}
		if b.debt.CompareAndSwap(debt, debt+price) {
			return true
		}
	}
}

// Backoff is the wait after the given attempt, counted from 1: base, doubled
// each time, less a random share of up to half.
func Backoff(base time.Duration, attempt int) time.Duration {
	wait := math.Ldexp(float64(base), attempt-1) * (1 - rand.Float64()/2)
	return time.Duration(min(wait, math.MaxInt64/2))
}
