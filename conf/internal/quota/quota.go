// Package quota bounds the memory that each stage of a load may take. The size of the
// input does not: two bytes of it can make an object, and a substitution or an alias can
// repeat a thousand. So each stage adds up an estimate before it allocates, and stops at
// its limit. Work that is slow rather than large is charged as if it were memory.
package quota

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
)

// ErrLimit is wrapped by the error of every limit.
var ErrLimit = errors.New("limit exceeded")

// Left alone, the collector lets the heap double, and a reload of huge files would pass the stated peak.
// So a stage that is past half its limit collects garbage each time it has spent a quarter more, and at its end.
const collections = 4

// Memory is the allowance of one stage.
type Memory struct {
	// What completes "too many ...".
	What string
	MiB  int
	used int
	// uncollected is what has been spent beyond half the limit since garbage was last collected.
	uncollected int
}

// Spend adds bytes, or gives them back if they are negative, and fails while the total is over the limit.
func (m *Memory) Spend(bytes int) error {
	if m.used += bytes; m.used > m.MiB<<20 {
		return fmt.Errorf("%w: too many %s: they would take more than %d MiB", ErrLimit, m.What, m.MiB)
	}
	if m.isPastHalf() && bytes > 0 {
		m.uncollected += bytes
	}
	if m.uncollected > m.MiB<<20/collections {
		m.uncollected = 0
		runtime.GC()
	}
	return nil
}

// Done ends a stage, whose input is garbage by now.
func (m *Memory) Done() {
	if m.isPastHalf() {
		runtime.GC()
	}
}

func (m *Memory) isPastHalf() bool { return m.used > m.MiB<<20/2 }

// Number is the charge for reading the number that text begins with, if it does. The time
// that strconv can take grows with the exponent: 5e-324 takes a thousand times as long as 5.
func Number(text string) int {
	const perPowerOfTen, largestPower = 32, 330
	if text == "" || text[0] < '+' || text[0] > '9' {
		return 0
	}
	rest := strings.TrimLeft(text, "+-0123456789._")
	if rest == "" || rest[0] != 'e' && rest[0] != 'E' {
		return 0
	}
	rest = strings.TrimLeft(rest[1:], "+-0_")
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789_"))]
	power, _ := strconv.Atoi(strings.ReplaceAll(digits, "_", ""))
	return perPowerOfTen * min(power, largestPower)
}
