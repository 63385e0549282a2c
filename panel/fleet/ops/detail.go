package ops

import (
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// Detail is what an instance knows of one breaker beyond its [Summary]. Between
// instances it travels without error texts and file paths.
type Detail struct {
	// Time is when it was read, by the same clock as its other times.
	Time time.Time `json:"time"`
	Hour
	Transitions []Transition `json:"transitions"`
	Settings    []Setting    `json:"settings,omitempty"`
}

// Hour is a [panel.Timeline], whose types say what the fields mean. Its lists are never null.
type Hour struct {
	Timeline     []Point       `json:"timeline"`
	Marks        []Mark        `json:"marks"`
	RecentErrors []RecentError `json:"recentErrors"`
	Incidents    []Incident    `json:"incidents"`
}

// Point is a [panel.Point].
type Point struct {
	Time           time.Time                 `json:"time"`
	Seconds        float64                   `json:"seconds"`
	State          panel.State               `json:"state"`
	Calls          Counts                    `json:"calls"`
	Activity       Activity                  `json:"activity,omitzero"`
	ShedBy         map[string]uint64         `json:"shedBy,omitempty"`
	ShedByPriority map[panel.Priority]uint64 `json:"shedByPriority,omitempty"`
	MedianMicros   int64                     `json:"medianMicros,omitempty"`
	P99Micros      int64                     `json:"p99Micros,omitempty"`
	Limit          int                       `json:"limit,omitempty"`
	InFlight       int                       `json:"inFlight,omitempty"`
	Queued         int                       `json:"queued,omitempty"`
}

// Activity is a [panel.Activity].
type Activity struct {
	WouldReject        uint64 `json:"wouldReject"`
	FallbackSuccesses  uint64 `json:"fallbackSuccesses"`
	FallbackFailures   uint64 `json:"fallbackFailures"`
	FallbackRejections uint64 `json:"fallbackRejections"`
	CacheHits          uint64 `json:"cacheHits"`
	Retries            uint64 `json:"retries"`
	RetriesDenied      uint64 `json:"retriesDenied"`
	Hedges             uint64 `json:"hedges"`
	HedgesWon          uint64 `json:"hedgesWon"`
	Batches            uint64 `json:"batches"`
	Collapsed          uint64 `json:"collapsed"`
}

// Mark is a [panel.Mark].
type Mark struct {
	Time  time.Time   `json:"time"`
	From  panel.State `json:"from"`
	To    panel.State `json:"to"`
	Cause panel.Cause `json:"cause"`
}

// RecentError is a [panel.RecentError].
type RecentError struct {
	Error string    `json:"error,omitempty"`
	Count uint64    `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Instance is set where several instances' errors are listed together.
	Instance string `json:"instance,omitempty"`
}

// Incident is a [panel.Incident].
type Incident struct {
	Start      time.Time   `json:"start"`
	End        time.Time   `json:"end,omitzero"`
	Cause      panel.Cause `json:"cause"`
	Reason     string      `json:"reason"`
	FirstError string      `json:"firstError,omitempty"`
	Trips      int         `json:"trips"`
	Lost       uint64      `json:"lost"`
}

// Transition is an entry of a breaker's history. From and To are the same for
// an act of control that left the state as it was.
type Transition struct {
	Mark
	Reason string `json:"reason"`
	Error  string `json:"error,omitempty"`
	// Instance is set where several instances' transitions are listed together.
	Instance string `json:"instance,omitempty"`
}

// Setting is a setting in force, and where it comes from.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
	Path   string `json:"path,omitempty"`
	Note   string `json:"note,omitempty"`
}
