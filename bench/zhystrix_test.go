package main

import "testing"

// BenchmarkHystrixPreset is in the last file, and so runs last, because the
// goroutines of hystrix-go never end. The limit is raised for both: hystrix-go
// frees a place some time after its call returns, and would shed even at 1,000.
func BenchmarkHystrixPreset(b *testing.B) {
	compare(b, basics(""), asIs,
		contend(ours, panelWith("preset = hystrix, max-failures = off, call-timeout = 10s, max-concurrent-calls = 100000"), call),
		contend("hystrix_go", newHystrix(100_000), throughHystrix),
	)
}
