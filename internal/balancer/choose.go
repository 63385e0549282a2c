package balancer

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// table has the weights of the backends that are ready. It never changes.
type table struct {
	rows          []row
	made, expires time.Duration
	connecting    bool // more backends may soon be ready
}

type row struct {
	*backend
	weight float32
	// spared is set if its circuit is open but the others are no better, so that it gets calls regardless.
	spared bool
}

// visit is an attempt that a call has made.
type visit struct {
	backend *backend
	refused bool // it could not connect
}

// The penalties, which are reasons to prefer another backend. Each outweighs any number of those before it.
const (
	triedBefore = 1 << (10 * iota)
	circuitOpen
	refusedBefore
	forcedOpen
)

// penalty is 0 for a backend that may have the attempt. It looks at the circuit as
// it is now, so that a trip or a force takes effect ahead of the next table.
func (r *row) penalty(visits []visit) (sum int) {
	if g := r.breaker.Gate(); g.State != circuit.Closed && g.Mode != gate.Disabled {
		if g.Force == conf.ForceOpen {
			return forcedOpen
		}
		if !r.spared && g.Ref.Awake().Mode == gate.Reject {
			sum = circuitOpen
		}
	}
	for _, v := range visits {
		if v.backend == r.backend {
			if sum += triedBefore; v.refused {
				sum += refusedBefore
			}
		}
	}
	return sum
}

// choose takes two backends at random, each as likely as its weight says, and returns
// the one with fewer calls in flight. It returns nil if all are forced open.
func (t *table) choose(visits []visit) *backend {
	const mostDraws = 32
	n := len(t.rows)
	for range mostDraws {
		i, chance := draw(n)
		first := &t.rows[i]
		if chance >= first.weight || first.penalty(visits) != 0 {
			continue
		}
		if busy := first.inFlight.Load(); busy > 0 && n > 1 {
			offset, chance := draw(n - 1)
			if i += 1 + offset; i >= n {
				i -= n
			}
			if second := &t.rows[i]; chance < second.weight && second.inFlight.Load() < busy && second.penalty(visits) == 0 {
				return second.backend
			}
		}
		return first.backend
	}
	best, _ := t.lowestPenalty(visits)
	return best
}

// draw returns a number below n, and one in [0, 1), from one random number.
func draw(n int) (int, float32) {
	bits := rand.Uint64()
	return int(bits >> 32 * uint64(n) >> 32), float32(bits&(1<<24-1)) / (1 << 24)
}

// lowestPenalty looks at every backend, and settles a tie by weight.
func (t *table) lowestPenalty(visits []visit) (best *backend, penalty int) {
	penalty, total := forcedOpen-1, 0.0
	for i := range t.rows {
		r := &t.rows[i]
		own := r.penalty(visits)
		if own < penalty {
			penalty, total = own, 0
		}
		if weight := max(float64(r.weight), math.SmallestNonzeroFloat32); own == penalty {
			if total += weight; rand.Float64()*total < weight {
				best = r.backend
			}
		}
	}
	return best, penalty
}
