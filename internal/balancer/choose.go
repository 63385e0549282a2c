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

// Reasons to prefer another backend, each of which outweighs any number of those before it.
const (
	triedBefore = 1 << (10 * iota)
	circuitOpen
	refusedBefore
	drained
)

// objection is 0 for a backend that may have the attempt. It looks at the circuit as
// it is now, so that a trip or a force takes effect ahead of the next table.
func (r *row) objection(visits []visit) (sum int) {
	if g := r.breaker.Gate(); g.State != circuit.Closed && g.Mode != gate.Disabled {
		if g.Force == conf.ForceOpen {
			return drained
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
// the one with fewer calls in flight. It returns nil if all are drained.
func (t *table) choose(visits []visit) *backend {
	const mostDraws = 32
	n := len(t.rows)
	for range mostDraws {
		i, luck := draw(n)
		first := &t.rows[i]
		if luck >= first.weight || first.objection(visits) != 0 {
			continue
		}
		if busy := first.inFlight.Load(); busy > 0 && n > 1 {
			offset, luck := draw(n - 1)
			if i += 1 + offset; i >= n {
				i -= n
			}
			if second := &t.rows[i]; luck < second.weight && second.inFlight.Load() < busy && second.objection(visits) == 0 {
				return second.backend
			}
		}
		return first.backend
	}
	best, _ := t.leastObjectionable(visits)
	return best
}

// draw returns a number below n, and one in [0, 1), for the price of one.
func draw(n int) (int, float32) {
	bits := rand.Uint64()
	return int(bits >> 32 * uint64(n) >> 32), float32(bits&(1<<24-1)) / (1 << 24)
}

// leastObjectionable looks at every backend, and settles a tie by weight.
func (t *table) leastObjectionable(visits []visit) (best *backend, objection int) {
	objection, total := drained-1, 0.0
	for i := range t.rows {
		r := &t.rows[i]
		own := r.objection(visits)
		if own < objection {
			objection, total = own, 0
		}
		if weight := max(float64(r.weight), math.SmallestNonzeroFloat32); own == objection {
			if total += weight; rand.Float64()*total < weight {
				best = r.backend
			}
		}
	}
	return best, objection
}
