// Package callers tells an adapter on whose behalf a client library has called it,
// where the library passes nothing that would say so.
package callers

import (
	"runtime"
	"strings"
)

// deepest is the most frames that Find looks at.
const deepest = 16

// Find returns the first of the suffixes that ends the name of a function on the
// stack, or "". It looks at up to depth functions, from its caller outwards.
func Find(depth int, suffixes ...string) string {
	var stack [deepest]uintptr
	const ownFrames = 2 // runtime.Callers and Find
	for _, pc := range stack[:runtime.Callers(ownFrames, stack[:min(depth, deepest)])] {
		name := runtime.FuncForPC(pc - 1).Name() // pc is the address after the call.
		for _, suffix := range suffixes {
			if strings.HasSuffix(name, suffix) {
				return suffix
			}
		}
	}
	return ""
}
