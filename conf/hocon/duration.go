package hocon

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The digits are bounded because the arithmetic on them is exact.
var durationTerm = regexp.MustCompile(`^((?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:e[+-]?\d{1,3})?)[\s\pZ]*(\pL*)[\s\pZ]*`)

// Duration reads a time such as `10s`, `1.5 minutes` or `1m30s`, in any letter case. A number with no unit is
// milliseconds; see [Value.HasUnit]. A time beyond the range of [time.Duration] gives the nearest end of that range.
func (v *Value) Duration() (time.Duration, error) {
	d, ok := parseDuration(strings.ToLower(v.trimmed()))
	if !ok {
		return 0, v.expected("a duration such as 500ms or 10s (the units are ns, us, ms, s, m, h and d)")
	}
	return d, nil
}

// HasUnit reports whether the value is a duration that was written with a unit.
func (v *Value) HasUnit() bool {
	text := strings.ToLower(v.trimmed())
	if numberPrefix(text) == text {
		return false
	}
	_, ok := parseDuration(text)
	return ok
}

func parseDuration(text string) (time.Duration, bool) {
	// Nearly every duration is a small whole number and one unit, which needs no big arithmetic.
	number := numberPrefix(text)
	if n, err := strconv.ParseInt(number, 10, 16); err == nil {
		if unit := durationUnit(strings.TrimPrefix(text[len(number):], " ")); unit != 0 {
			return time.Duration(n) * unit, true
		}
	}
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	var total big.Rat
	for previous := time.Duration(math.MaxInt64); ; {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, false
		}
		unit := durationUnit(term[2])
		if term[2] == "" && term[0] == text && previous == math.MaxInt64 {
			unit = time.Millisecond
		}
		amount, ok := new(big.Rat).SetString(term[1])
		// Units must get smaller, so that the slip `1s 5s` is not read as 6s.
		if !ok || unit == 0 || unit >= previous {
			return 0, false
		}
		total.Add(&total, amount.Mul(amount, big.NewRat(int64(unit), 1)))
		if text, previous = text[len(term[0]):], unit; text == "" {
			break
		}
	}
	if negative {
		total.Neg(&total)
	}
	switch nanos := new(big.Int).Quo(total.Num(), total.Denom()); {
	case nanos.IsInt64():
		return time.Duration(nanos.Int64()), true
	case negative:
		return math.MinInt64, true
	}
	return math.MaxInt64, true
}

// durationUnit returns 0 for an unknown name.
func durationUnit(name string) time.Duration {
	switch name {
	case "ns", "nano", "nanos", "nanosecond", "nanoseconds", "nsec", "nsecs":
		return time.Nanosecond
	case "us", "µs", "μs", "micro", "micros", "microsecond", "microseconds", "usec", "usecs":
		return time.Microsecond
	case "ms", "milli", "millis", "millisecond", "milliseconds", "msec", "msecs":
		return time.Millisecond
	case "s", "second", "seconds", "sec", "secs":
		return time.Second
	case "m", "minute", "minutes", "min", "mins":
		return time.Minute
	case "h", "hour", "hours", "hr", "hrs":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}
