package capacity

import (
	"math"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// period measures what a limit's slots yield. It needs fewer answers than a round, and
// leaves out no call however slow it is. Times are in seconds.
type period struct {
	opens, until time.Duration
	// slotTime is the sum of the times for which slots were taken.
	slotTime float64
	// good counts the successes by their weights. logs and squares sum the logarithms of their latencies.
	successes, good, logs, squares float64
}

func periodFrom(opens time.Duration) period { return period{opens: opens, until: opens} }

func (p *period) add(s metrics.Sample) {
	if s.Outcome == outcome.Success && s.End >= p.opens && s.Took > 0 {
		log := math.Log(s.Took.Seconds())
		p.successes, p.good, p.logs, p.squares = p.successes+1, p.good+float64(s.Weight), p.logs+log, p.squares+log*log
	}
}

func (p *period) noteLoad(l Load) {
	if l.Now > p.until {
		p.slotTime, p.until = p.slotTime+float64(l.Running)*(l.Now-p.until).Seconds(), l.Now
	}
}

// extend adds a later period.
func (p *period) extend(by period) {
	p.until, p.slotTime = p.until+by.until-by.opens, p.slotTime+by.slotTime
	p.successes, p.good, p.logs, p.squares = p.successes+by.successes, p.good+by.good, p.logs+by.logs, p.squares+by.squares
}

func (p *period) isComplete() bool {
	return p.successes >= 8 && p.slotTime > 0 && (p.until-p.opens).Seconds() >= 1.5*p.latency()
}

func (p *period) latency() float64 { return math.Exp(p.logs / p.successes) }

func (p *period) goodput() float64 { return p.good / (p.until - p.opens).Seconds() }

func (p *period) spread() float64 {
	mean := p.logs / p.successes
	return math.Sqrt(max(p.squares/p.successes-mean*mean, 0))
}

// cost is the slot time for one success, so it rises with both latency and timeouts.
func (p *period) cost() float64 { return p.slotTime / p.good }

// slowdownSince is by what factor calls have become slower since an earlier period.
func (p *period) slowdownSince(before period) float64 {
	slower := p.cost() / before.cost()
	if p.successes > 0 { // The earlier cost is too high if the limit had just been raised.
		slower = max(slower, p.latency()/before.latency())
	}
	// A queue would have evened the latencies out. With no sign of one, allow for chance.
	if p.successes > 1 && p.spread() > .75*before.spread() {
		slower /= math.Exp(before.spread() * math.Sqrt(1/p.successes+1/before.successes))
	}
	return slower
}
