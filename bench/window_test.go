package main

import (
	"testing"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// BenchmarkCountWindow opens at 50 failures in the last 100 calls, and has no timeout.
func BenchmarkCountWindow(b *testing.B) {
	const settings = noTimeout + ", max-failures = off, failure-rate = 50%, window = 100 calls, minimum-calls = 100"
	peer := each(func() failsafeBreaker {
		return circuitbreaker.NewBuilder[int]().WithFailureThresholdRatio(50, 100).Build()
	})
	scenes := []scene{{}, {failing: 10}, {failing: 40}, {cpus: 2, goroutines: 2}, {cpus: 2, goroutines: 2, failing: 10}}
	compare(b, scenes, asIs,
		contend(ours, panelWith(settings), call),
		contend("failsafe_permit", peer, throughPermit(noLimit)),
		contend("failsafe", peer, throughExecutor(noLimit)))
}
