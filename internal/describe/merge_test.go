package describe_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func at(seconds int64) time.Time { return time.Unix(6000+seconds, 0).UTC() }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestMergedPointsAddUpAtTheCoarserStep(t *testing.T) {
	one := ops.Counts{Successes: 1}
	a := []ops.Point{
		{Time: at(0), Seconds: 60, Calls: one, Limit: 10, P99Micros: 5},
		{Time: at(60), Seconds: 10, Calls: one, Limit: 10, Activity: ops.Activity{Hedges: 1}, ShedBy: map[string]uint64{"rate-limit": 1}},
		{Time: at(70), Seconds: 20, State: panel.Open},
	}
	var b []ops.Point
	for i := range int64(7) {
		b = append(b, ops.Point{Time: at(10 * i), Seconds: 10, Calls: one, Limit: 4, P99Micros: i, Activity: a[1].Activity, ShedBy: a[1].ShedBy})
	}
	merged := describe.Merge(map[string]ops.Detail{"a": {Hour: ops.Hour{Timeline: a}}, "b": {Hour: ops.Hour{Timeline: b}}}, at(90))
	equal(t, merged.Timeline, []ops.Point{
		{Time: at(0), Seconds: 60, Calls: ops.Counts{Successes: 7}, Limit: 14, P99Micros: 5, Activity: ops.Activity{Hedges: 6}, ShedBy: map[string]uint64{"rate-limit": 6}},
		{Time: at(60), Seconds: 10, Calls: ops.Counts{Successes: 2}, Limit: 14, P99Micros: 6, Activity: ops.Activity{Hedges: 2}, ShedBy: map[string]uint64{"rate-limit": 2}},
		{Time: at(70), Seconds: 10, State: panel.Open},
		{Time: at(80), Seconds: 10, State: panel.Open},
	})
}

func TestAnOutageOnTwoInstancesIsOneWhateverTheirClocks(t *testing.T) {
	const fast = 500
	a := ops.Detail{Hour: ops.Hour{
		Marks:     []ops.Mark{{Time: at(30), Cause: panel.CauseReset}},
		Incidents: []ops.Incident{{Start: at(0), End: at(20), Trips: 1, Lost: 5}, {Start: at(200), Trips: 1}},
	}}
	b := ops.Detail{Time: at(300 + fast), Hour: ops.Hour{
		Marks:     []ops.Mark{{Time: at(31 + fast), Cause: panel.CauseReset}},
		Incidents: []ops.Incident{{Start: at(10 + fast), End: at(30 + fast), Trips: 2, Lost: 6}, {Start: at(210 + fast), End: at(220 + fast), Trips: 1}},
	}}
	describe.SetClock(&b, at(300))
	merged := describe.Merge(map[string]ops.Detail{"a": a, "b": b}, at(300))
	equal(t, merged.Marks, a.Marks)
	equal(t, merged.Incidents, []ops.Incident{{Start: at(0), End: at(30), Trips: 3, Lost: 11}, {Start: at(200), Trips: 2}})
}
