package timeline

import (
	"cmp"
	"math"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/limit"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// step is the length of a point that has not been merged with others.
const step = 10 * second

// Point is a stretch of time. Package panel's type of that name says what the fields mean.
type Point struct {
	Start, Length Millis
	Worst         circuit.State
	// before is the state as it began, and so that of the quiet time before it.
	before circuit.State

	Counts                  metrics.Counts
	Sheds                   Sheds
	MedianMicros, P99Micros uint64
	Limit, InFlight, Queued uint64
}

// Sheds counts shed calls in two ways.
type Sheds struct {
	ByReason   [limit.MostReasons]uint64
	ByPriority limit.ByPriority[uint64]
}

// Since returns the growth from an earlier reading.
func (s Sheds) Since(earlier *Sheds) Sheds {
	s.combine(earlier, func(a, b uint64) uint64 { return a - b })
	return s
}

func (s *Sheds) combine(other *Sheds, op func(a, b uint64) uint64) {
	for i, calls := range other.ByReason {
		s.ByReason[i] = op(s.ByReason[i], calls)
	}
	for i, calls := range other.ByPriority {
		s.ByPriority[i] = op(s.ByPriority[i], calls)
	}
}

func (p *Point) end() Millis { return p.Start + p.Length }

// timed counts the calls that the latencies stand for.
func (p *Point) timed() float64 {
	if p.P99Micros == 0 {
		return 0
	}
	return float64(max(p.Counts.Calls(outcome.Success)+failed(&p.Counts), 1))
}

// merge adds a later point. Percentiles cannot be merged exactly, so the medians
// are averaged by calls, and the higher 99th percentile stands.
func (p *Point) merge(later *Point) {
	if mine, theirs := p.timed(), later.timed(); theirs > 0 {
		p.MedianMicros = uint64(math.Round((mine*float64(p.MedianMicros) + theirs*float64(later.MedianMicros)) / (mine + theirs)))
	}
	p.P99Micros = max(p.P99Micros, later.P99Micros)
	p.Counts.Add(&later.Counts)
	p.Sheds.combine(&later.Sheds, func(a, b uint64) uint64 { return a + b })
	p.Worst, p.Limit = worse(p.Worst, later.Worst), cmp.Or(later.Limit, p.Limit)
	p.InFlight, p.Queued = max(p.InFlight, later.InFlight), max(p.Queued, later.Queued)
}

func worse(a, b circuit.State) circuit.State {
	if a == circuit.Open || b == circuit.Closed {
		return a
	}
	return b
}

// appendPoint adds p to the list, or to its last point if that covers p's start.
func appendPoint(points []Point, p Point) []Point {
	if n := len(points); n > 0 && p.Start < points[n-1].end() {
		points[n-1].merge(&p)
		return points
	}
	return append(points, p)
}

// fillGaps adds a point for each quiet stretch in which the circuit was not closed.
func fillGaps(points []Point, from, now Millis, state circuit.State) (filled []Point) {
	from = from.truncate(step)
	fill := func(until Millis, state circuit.State) {
		if from < until && state != circuit.Closed {
			filled = append(filled, Point{Start: from, Length: until - from, Worst: state})
		}
	}
	for _, p := range points {
		fill(p.Start, p.before)
		filled, from = append(filled, p), p.end()
	}
	fill(now.truncate(step)+step, state)
	return filled
}

// currentPoint is the point that is being filled.
type currentPoint struct {
	Point
	latencies latencies
}

func (c *currentPoint) add(r Reading) {
	inFlight := r.InFlight
	for _, s := range r.Samples {
		inFlight = max(inFlight, int(s.InFlight))
		if o := s.Outcome.CountedAs(); o == outcome.Success || o == outcome.Failure || o == outcome.Timeout {
			c.latencies.add(uint32(min(max(s.Took.Microseconds(), 1), math.MaxUint32)), uint32(s.Weight))
		}
	}
	c.merge(&Point{Worst: r.State, Counts: *r.Counts, Sheds: r.Sheds, Limit: uint64(r.Limit), InFlight: uint64(inFlight), Queued: uint64(r.Queued)})
}

func (c *currentPoint) finished() Point {
	p := c.Point
	p.MedianMicros, p.P99Micros = c.latencies.quantile(.5), c.latencies.quantile(.99)
	// Nobody reads these, and they would take room.
	p.Counts[metrics.Started], p.Counts[metrics.Withdrawn], p.Counts[metrics.RetriesGranted] = 0, 0, 0
	return p
}
