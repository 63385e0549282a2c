package describe

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// The lengths of a point that has calls, as in panel.Point.
const (
	fineStep   = 10 * time.Second
	coarseStep = time.Minute
)

// mergePoints adds up several instances' points. A step is a minute for as long as
// some instance has kept no finer ones.
func mergePoints(points []ops.Point, now time.Time) []ops.Point {
	var coarseUntil time.Time
	for i := range points {
		if p := &points[i]; length(p) > fineStep && p.Calls != (ops.Counts{}) && end(p).After(coarseUntil) {
			coarseUntil = end(p).Round(coarseStep)
		}
	}
	sums := map[int64]*ops.Point{} // by the second at which each starts
	sumAt := func(t time.Time) *ops.Point {
		step := fineStep
		if t.Before(coarseUntil) {
			step = coarseStep
		}
		start := t.Truncate(step)
		if sums[start.Unix()] == nil {
			sums[start.Unix()] = &ops.Point{Time: start.UTC(), Seconds: step.Seconds()}
		}
		return sums[start.Unix()]
	}
	for i := range points {
		p := &points[i]
		if p.Calls != (ops.Counts{}) {
			addPoint(sumAt(p.Time.Add(length(p)/2)), p)
			continue
		}
		// A stretch without calls may be of any length, even longer than the hour.
		t := now.Add(-time.Hour)
		if p.Time.After(t) {
			t = p.Time
		}
		for t = t.Add(min(length(p), fineStep) / 2); t.Before(end(p)) && t.Before(now.Add(fineStep)); t = t.Add(fineStep) {
			addPoint(sumAt(t), &ops.Point{State: p.State, Seconds: fineStep.Seconds(), Limit: p.Limit, InFlight: p.InFlight, Queued: p.Queued})
		}
	}
	merged := make([]ops.Point, 0, len(sums))
	for _, start := range slices.Sorted(maps.Keys(sums)) {
		sum := sums[start]
		for _, level := range []*int{&sum.Limit, &sum.InFlight, &sum.Queued} {
			*level = (*level + int(sum.Seconds) - 1) / int(sum.Seconds)
		}
		merged = append(merged, *sum)
	}
	return merged
}

func length(p *ops.Point) time.Duration { return time.Duration(p.Seconds * float64(time.Second)) }

func end(p *ops.Point) time.Time { return p.Time.Add(length(p)) }

// addPoint multiplies the limit and the calls in flight and queued by the point's
// seconds, so that mergePoints can average them over a longer step.
func addPoint(sum, p *ops.Point) {
	if sum.State != panel.Open && p.State != panel.Closed {
		sum.State = p.State
	}
	sum.Calls.Add(p.Calls)
	activity := reflect.ValueOf(&sum.Activity).Elem()
	for i := range activity.NumField() {
		activity.Field(i).SetUint(activity.Field(i).Uint() + reflect.ValueOf(&p.Activity).Elem().Field(i).Uint())
	}
	sum.ShedBy, sum.ShedByPriority = addCounts(sum.ShedBy, p.ShedBy), addCounts(sum.ShedByPriority, p.ShedByPriority)
	sum.MedianMicros, sum.P99Micros = max(sum.MedianMicros, p.MedianMicros), max(sum.P99Micros, p.P99Micros)
	seconds := int(p.Seconds)
	sum.Limit, sum.InFlight, sum.Queued = sum.Limit+p.Limit*seconds, sum.InFlight+p.InFlight*seconds, sum.Queued+p.Queued*seconds
}

func addCounts[K comparable](sum, counts map[K]uint64) map[K]uint64 {
	if sum == nil {
		return maps.Clone(counts)
	}
	for key, count := range counts {
		sum[key] += count
	}
	return sum
}
