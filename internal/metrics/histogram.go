package metrics

import (
	"math"
	"math/bits"
	"slices"
	"sort"
)

// Each doubling has 2^precision bins, so a bin's middle is within 1.6% of
// every value in it.
const precision = 5

// Histogram holds weighted values, and only the bins that are in use: a dense
// one would take tens of kilobytes for each bucket of each breaker.
type Histogram struct {
	bins     []bin
	count    uint64
	sum      float64
	min, max int64
}

type bin struct {
	index  int
	weight uint64
}

func binOf(value int64) int {
	shift := max(bits.Len64(uint64(value))-precision-1, 0)
	return shift<<precision + int(value>>shift)
}

func middleOf(index int) int64 {
	shift := max(index>>precision-1, 0)
	return int64(index-shift<<precision)<<shift + 1<<shift>>1
}

// Add records a value, not below 0, that stands for weight values.
func (h *Histogram) Add(value int64, weight uint64) {
	h.note(weight, float64(value)*float64(weight), value, value)
	index := binOf(value)
	i := sort.Search(len(h.bins), func(i int) bool { return h.bins[i].index >= index })
	if i == len(h.bins) || h.bins[i].index != index {
		h.bins = slices.Insert(h.bins, i, bin{index: index})
	}
	h.bins[i].weight += weight
}

// Merge adds all of other to h.
func (h *Histogram) Merge(other *Histogram) {
	if other.Empty() {
		return
	}
	h.note(other.count, other.sum, other.min, other.max)
	a, b := h.bins, other.bins
	merged := make([]bin, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].index < b[0].index:
			merged, a = append(merged, a[0]), a[1:]
		case a[0].index > b[0].index:
			merged, b = append(merged, b[0]), b[1:]
		default:
			merged = append(merged, bin{a[0].index, a[0].weight + b[0].weight})
			a, b = a[1:], b[1:]
		}
	}
	h.bins = append(append(merged, a...), b...)
}

func (h *Histogram) note(count uint64, sum float64, least, most int64) {
	if h.Empty() {
		h.min, h.max = least, most
	}
	h.count += count
	h.sum += sum
	h.min, h.max = min(h.min, least), max(h.max, most)
}

// Empty reports whether nothing was recorded.
func (h *Histogram) Empty() bool { return h.count == 0 }

// Count is the sum of the weights.
func (h *Histogram) Count() uint64 { return h.count }

// Quantile returns the value that the given share of all are at or below.
func (h *Histogram) Quantile(share float64) int64 {
	var value [1]int64
	h.quantiles([]float64{share}, value[:])
	return value[0]
}

// quantiles finds rising shares in one pass.
func (h *Histogram) quantiles(shares []float64, values []int64) {
	if h.Empty() {
		return
	}
	i, seen := 0, h.bins[0].weight
	for n, share := range shares {
		// The nudge keeps a product such as 0.07*100 from rounding up a rank.
		for rank := uint64(math.Ceil(share*float64(h.count) - 1e-6)); seen < rank && i+1 < len(h.bins); {
			i++
			seen += h.bins[i].weight
		}
		values[n] = min(max(middleOf(h.bins[i].index), h.min), h.max)
	}
}

// Distribution summarises values. Percentiles are within 2% of the true ones.
// All is zero when there were no values.
type Distribution[T ~int64 | ~int] struct {
	Count                                         uint64
	Min, Mean, Max                                T
	P25, P50, P75, P90, P95, P98, P99, P995, P999 T
}

// Summarise returns the distribution of h.
func Summarise[T ~int64 | ~int](h *Histogram) Distribution[T] {
	if h.Empty() {
		return Distribution[T]{}
	}
	var p [9]int64
	h.quantiles([]float64{.25, .5, .75, .9, .95, .98, .99, .995, .999}, p[:])
	return Distribution[T]{
		Count: h.count, Min: T(h.min), Mean: T(math.Round(h.sum / float64(h.count))), Max: T(h.max),
		P25: T(p[0]), P50: T(p[1]), P75: T(p[2]), P90: T(p[3]), P95: T(p[4]),
		P98: T(p[5]), P99: T(p[6]), P995: T(p[7]), P999: T(p[8]),
	}
}
