package timeline

import (
	"cmp"
	"math/bits"
)

// latencies is a histogram of microseconds with eight bins to each doubling. It is
// coarser than a metrics.Histogram, so that it has a small and fixed size.
type latencies struct {
	bins        [30 * 8]uint32
	count       uint64
	least, most uint32
}

func (h *latencies) add(micros, weight uint32) {
	shift := max(bits.Len32(micros)-4, 0)
	h.bins[shift*8+int(micros>>shift)] += weight
	h.count += uint64(weight)
	h.least, h.most = min(cmp.Or(h.least, micros), micros), max(h.most, micros)
}

func (h *latencies) quantile(share float64) uint64 {
	var seen uint64
	for i, weight := range h.bins[:] {
		if seen += uint64(weight); seen > 0 && float64(seen) >= share*float64(h.count) {
			shift := max(i/8-1, 0)
			middle := uint32(i-shift*8)<<shift + 1<<shift>>1
			return uint64(min(max(middle, h.least), h.most))
		}
	}
	return 0
}
