// Package stripe steers goroutines to different cache lines.
package stripe

import "unsafe"

// Golden is 2^64 divided by the golden ratio. Multiplying by it spreads
// neighbouring numbers evenly over the high bits.
const Golden = 0x9E3779B97F4A7C15

// Hint returns a number that tends to stay the same for one goroutine and to
// differ between goroutines. It hashes the stack's address, which is all but
// free; nothing may depend on it but speed.
func Hint(salt uint64) uint32 {
	var onStack byte
	page := uint64(uintptr(unsafe.Pointer(&onStack))) >> 11
	return uint32(page * (Golden + 2*salt*Golden) >> 40)
}
