package sim

import "time"

const (
	second = time.Second
	// Most scenarios last 80 s, with their trouble from 20 s to 50 s.
	usualLength, troubleBegins, troubleEnds = 80 * second, 20 * second, 50 * second
)

// Scenario is one kind of trouble, or of health.
type Scenario struct {
	Name, Description string
	// Harmless scenarios need no protection at all.
	Harmless bool
	// OnRequest scenarios are run only by name: they take long, or show one feature.
	OnRequest bool

	length time.Duration
	// during says when trouble applies. Its times are multiples of clockStep.
	during  func(time.Duration) bool
	trouble conditions
	// afterwards applies from the end of the trouble.
	afterwards conditions

	unlimited  bool          // the dependency has a worker for every call
	startsCold bool          // see dependency.coldness
	instances  int           // of the calling service, which do not talk
	repeats    int           // of a failed request, by its caller
	deadline   float64       // of callers, as a share of the timeout
	gap        time.Duration // between requests, in place of the shape's rate
	longPolls  bool          // five a second, of 20 s each
	critical   float64       // the share of the calls that are marked so
	rival      float64       // a client with no breaker, as a share of the usual traffic
}

// conditions are the state of the world at one time. Their zero value is health.
type conditions struct {
	dead, hung, paused, thrashing, refusing bool
	unlimited                               bool // as in Scenario
	// Factors, for which 0 means 1.
	traffic, slowdown, workers float64
	// Shares of the calls.
	failing, hanging, throttled, slow, stuck float64
}

func between(from, to time.Duration) func(time.Duration) bool {
	return func(t time.Duration) bool { return from <= t && t < to }
}

func always(time.Duration) bool { return true }

// lasting is true for length in every period, while during is.
func lasting(length, period time.Duration, during func(time.Duration) bool) func(time.Duration) bool {
	return func(t time.Duration) bool { return during(t) && (t+4*period-troubleBegins)%period < length }
}

// Scenarios returns them all.
func Scenarios() []Scenario {
	const ms = time.Millisecond
	usual, started := between(troubleBegins, troubleEnds), between(second, usualLength)
	overload := conditions{traffic: 3}
	all := []Scenario{
		{Name: "healthy", Description: "0.1% errors throughout", Harmless: true, during: always, trouble: conditions{failing: .001}},
		{Name: "noisy", Description: "10% errors throughout", Harmless: true, during: always, trouble: conditions{failing: .1}},
		{Name: "bursts", Description: "Ten times the traffic for 1 s in every 10; workers are unlimited", Harmless: true,
			unlimited: true, during: lasting(second, 10*second, started), trouble: conditions{traffic: 10}},
		{Name: "slower", Description: "Six times as slow; workers are unlimited", Harmless: true, unlimited: true, trouble: conditions{slowdown: 6}},
		{Name: "mixed", Description: "30% of calls take 15 times as long; workers are unlimited", Harmless: true, unlimited: true, trouble: conditions{slow: .3}},
		{Name: "pauses", Description: "It starts no work for 150 ms in every 10 s", Harmless: true,
			during: lasting(150*ms, 10*second, started), trouble: conditions{paused: true}},
		{Name: "long-polls", Description: "Polls of 20 s beside the quick calls", Harmless: true, longPolls: true},
		{Name: "blips", Description: "Dead for 300 ms in every 15 s", during: lasting(300*ms, 15*second, started), trouble: conditions{dead: true}},
		{Name: "dead", Description: "Refuses connections for 27 s", during: between(troubleBegins, 47*second), trouble: conditions{dead: true}},
		{Name: "hung", Description: "Answers nothing for 23 s", during: between(troubleBegins, 43*second), trouble: conditions{hung: true}},
		{Name: "flapping", Description: "Dead for 3 s in every 7", during: lasting(3*second, 7*second, usual), trouble: conditions{dead: true}},
		{Name: "third-fails", Description: "33% of calls fail, whatever the load", trouble: conditions{failing: .33}},
		{Name: "most-fail", Description: "67% of calls fail, whatever the load", trouble: conditions{failing: .67}},
		{Name: "third-hangs", Description: "33% of calls never answer, whatever the load", trouble: conditions{hanging: .33}},
		{Name: "one-tenant", Description: "30% of calls get a 429, whatever the load", trouble: conditions{throttled: .3}},
		{Name: "overload", Description: "Three times the traffic", trouble: overload},
		{Name: "brownout", Description: "Three times as slow", trouble: conditions{slowdown: 3}},
		{Name: "lost-workers", Description: "40% of the workers are left", trouble: conditions{workers: .4}},
		{Name: "thrashing", Description: "Twice the traffic, and waiting calls slow all work", trouble: conditions{traffic: 2, thrashing: true}},
		{Name: "refusing", Description: "Four times the traffic; it answers 429 when its queue is full", trouble: conditions{traffic: 4, refusing: true}},
		{Name: "cold-restart", Description: "Dead for 8 s, then slow until warm; a long queue kills it again",
			startsCold: true, during: between(troubleBegins, 28*second), trouble: conditions{dead: true}},
		{Name: "retry-storm", Description: "Five times as slow for 12 s; callers repeat a failed request twice",
			repeats: 2, during: between(troubleBegins, 32*second), trouble: conditions{slowdown: 5}},
		{Name: "overload-x10", Description: "The overload, spread over ten instances", instances: 10, trouble: overload},
		{Name: "brownout-x10", Description: "The brownout, spread over ten instances", instances: 10, trouble: conditions{slowdown: 3}},
		{Name: "failover", Description: "Dead for 5 s, then six times as slow, with unlimited workers",
			during: between(troubleBegins, 25*second), trouble: conditions{dead: true}, afterwards: conditions{slowdown: 6, unlimited: true}},
		{Name: "rare-calls", Description: "One call every 3 s for half an hour; dead for five minutes of it",
			gap: 3 * second, length: 30 * time.Minute, during: between(10*time.Minute, 15*time.Minute), trouble: conditions{dead: true}},
		{Name: "overload-polls", Description: "The overload, with polls of 20 s beside it", longPolls: true, trouble: overload},
		{Name: "short-deadlines", Description: "The overload, with callers' deadlines at a fifth of the timeout", deadline: .2, trouble: overload},
		{Name: "rival", Description: "The overload, beside a client with no breaker and a third of the usual traffic", rival: 1. / 3, trouble: overload},
		{Name: "start-dead", Description: "The service starts 30 s before an outage ends", during: between(0, 30*second), trouble: conditions{dead: true}},
		{Name: "start-overloaded", Description: "The service starts 30 s before an overload ends", during: between(0, 30*second), trouble: overload},
		{Name: "slow-tail", Description: "2% of attempts take 30 times as long; workers are unlimited", OnRequest: true,
			unlimited: true, during: always, trouble: conditions{stuck: .02}},
		{Name: "priorities", Description: "The overload, with a tenth of the calls critical", OnRequest: true, critical: .1, trouble: overload},
		{Name: "overload-hour", Description: "The overload, for an hour", OnRequest: true,
			length: time.Hour + time.Minute, during: between(troubleBegins, troubleBegins+time.Hour), trouble: overload},
	}
	for i := range all {
		s := &all[i]
		if s.during == nil {
			s.during = usual
		}
		s.length, s.instances = max(s.length, usualLength), max(s.instances, 1)
	}
	return all
}

func (s *Scenario) at(t time.Duration) conditions {
	var c conditions
	if s.during(t) {
		c = s.trouble
	} else if t > troubleBegins {
		c = s.afterwards
	}
	for _, factor := range []*float64{&c.traffic, &c.slowdown, &c.workers} {
		if *factor == 0 {
			*factor = 1
		}
	}
	return c
}

// Length is how long the scenario lasts.
func (s *Scenario) Length() time.Duration { return s.length }

func (s *Scenario) rate(shape Shape) float64 {
	if s.gap > 0 {
		return 1 / s.gap.Seconds()
	}
	return shape.Rate
}

// Requests is about how many requests the scenario makes.
func (s *Scenario) Requests(shape Shape) (n float64) {
	for t := time.Duration(0); t < s.length; t += second {
		n += s.rate(shape) * s.at(t).traffic
	}
	return n
}
