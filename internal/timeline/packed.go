package timeline

import (
	"encoding/binary"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
)

// maxBytes holds an hour of ordinary points. Points with many figures need
// more, and the oldest are then merged into minutes.
const maxBytes = 6000

// packedPoints holds points as varints: a header with the time and the states, a
// mask of the figures that are not 0, and those figures. Most take about 15 bytes.
type packedPoints struct {
	bytes []byte
	// origin is the step that the points' times are counted from, which keeps them short.
	origin uint32
	// lastSize is how many of the bytes are the last point's.
	lastSize uint16
}

// figures lists a point's numbers, the usual ones first so that the mask is short.
func (p *Point) figures(list []*uint64) []*uint64 {
	list = append(list, &p.MedianMicros, &p.P99Micros, &p.InFlight, &p.Limit, &p.Queued)
	for _, group := range [][]uint64{p.Counts[:], p.Sheds.ByPriority[:], p.Sheds.ByReason[:]} {
		for i := range group {
			list = append(list, &group[i])
		}
	}
	return list
}

// maxFigures is the number of bits in a mask.
const maxFigures = 64

func (pp *packedPoints) write(p *Point) {
	if len(pp.bytes) == 0 {
		pp.origin = uint32(p.Start / step)
	}
	header := uint64(p.Start/step-Millis(pp.origin))<<5 | uint64(p.before)<<3 | uint64(p.Worst)<<1
	if p.Length == minute {
		header |= 1
	}
	var mask uint64
	values := make([]byte, 0, 128)
	for i, figure := range p.figures(make([]*uint64, 0, maxFigures)) {
		if *figure != 0 {
			mask, values = mask|1<<i, binary.AppendUvarint(values, *figure)
		}
	}
	packed := append(binary.AppendUvarint(binary.AppendUvarint(make([]byte, 0, 128), header), mask), values...)
	pp.bytes, pp.lastSize = appendTightly(pp.bytes, packed...), uint16(len(packed))
}

// read fills in the point at the start of from, and returns what follows it.
func (pp *packedPoints) read(from []byte, p *Point) (rest []byte) {
	next := func() uint64 {
		value, size := binary.Uvarint(from)
		from = from[size:]
		return value
	}
	header, mask := next(), next()
	*p = Point{
		Start: (Millis(pp.origin) + Millis(header>>5)) * step, Length: step,
		before: circuit.State(header >> 3 & 3), Worst: circuit.State(header >> 1 & 3),
	}
	if header&1 != 0 {
		p.Length = minute
	}
	for i, figure := range p.figures(make([]*uint64, 0, maxFigures)) {
		if mask&(1<<i) != 0 {
			*figure = next()
		}
	}
	return from
}

// add appends a point, or merges it into the last if they are of the same time.
func (pp *packedPoints) add(p Point) {
	if lastAt := len(pp.bytes) - int(pp.lastSize); len(pp.bytes) > 0 {
		var last Point
		if pp.read(pp.bytes[lastAt:], &last); p.Start < last.end() {
			last.merge(&p)
			p, pp.bytes = last, pp.bytes[:lastAt]
		}
	}
	pp.write(&p)
	for age := retention - 10*minute; len(pp.bytes) > maxBytes && age >= 0; age -= 10 * minute {
		pp.mergeMinutesBefore((p.Start - age).truncate(minute))
	}
}

func (pp *packedPoints) mergeMinutesBefore(until Millis) {
	var merged []Point
	for _, p := range pp.unpack() {
		if p.Start < until {
			p.Start, p.Length = p.Start.truncate(minute), minute
		}
		merged = appendPoint(merged, p)
	}
	pp.bytes = pp.bytes[:0]
	for i := range merged {
		pp.write(&merged[i])
	}
}

func (pp *packedPoints) dropBefore(oldest Millis) {
	var p Point
	for rest := pp.bytes; len(rest) > 0; {
		after := pp.read(rest, &p)
		if p.end() > oldest {
			if len(rest) < len(pp.bytes) {
				pp.bytes = append(pp.bytes[:0], rest...)
			}
			return
		}
		rest = after
	}
	pp.bytes = nil
}

func (pp *packedPoints) unpack() (points []Point) {
	for rest := pp.bytes; len(rest) > 0; {
		points = append(points, Point{})
		rest = pp.read(rest, &points[len(points)-1])
	}
	return points
}
