package hocon

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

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
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	var total uint64
	for previous := time.Duration(math.MaxInt64); ; {
		number := numberPrefix(text)
		name, rest := cutLetters(strings.TrimLeftFunc(text[len(number):], isSpace))
		unit := durationUnit(name)
		if number == text && previous == math.MaxInt64 {
			unit = time.Millisecond
		}
		nanos, ok := multiply(number, uint64(unit))
		// Units must get smaller, so that the slip `1s 5s` is not read as 6s.
		if !ok || unit == 0 || unit >= previous {
			return 0, false
		}
		total += min(nanos, beyondRange-total)
		if text, previous = strings.TrimLeftFunc(rest, isSpace), unit; text == "" {
			break
		}
	}
	if negative {
		return time.Duration(-total), true
	}
	return time.Duration(min(total, math.MaxInt64)), true
}

func cutLetters(text string) (letters, rest string) {
	rest = strings.TrimLeftFunc(text, unicode.IsLetter)
	return text[:len(text)-len(rest)], rest
}

// beyondRange is the fewest nanoseconds that a positive duration cannot hold.
const beyondRange = 1 << 63

// multiply returns a decimal number times unit, rounded down and at most beyondRange. It works digit by digit, since a
// float would make 4.1s a nanosecond short.
func multiply(number string, unit uint64) (product uint64, ok bool) {
	mantissa, exponent, hasExponent := strings.Cut(number, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, point := whole+fraction, len(whole)
	if digits == "" || strings.ContainsAny(digits, ".+-") || unit == 0 {
		return 0, false
	}
	if hasExponent {
		shift, err := strconv.ParseInt(exponent, 10, 16)
		if err != nil {
			return 0, false
		}
		point += int(shift)
	}
	// Zeros are written out between the digits and the point, but more than these change nothing.
	const mostZeros = 20
	before, after := min(max(-point, 0), mostZeros), min(max(point-len(digits), 0), mostZeros)
	digits, point = strings.Repeat("0", before)+digits+strings.Repeat("0", after), min(max(point, 0), len(digits)+after)
	for i := len(digits) - 1; i >= point; i-- {
		product = (product + uint64(digits[i]-'0')*unit) / 10
	}
	units, _ := strconv.ParseUint("0"+digits[:point], 10, 64) // the largest uint64 if it is out of range
	if units > beyondRange/unit {
		return beyondRange, true
	}
	return min(units*unit+product, beyondRange), true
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
