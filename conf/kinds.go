package conf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	off    = "off"
	auto   = "auto"
	noTime = time.Duration(0)
	// maxBuckets bounds the memory that one window can ask for.
	maxBuckets = 1000
)

// A kind is a type of setting, such as a duration or a rate: how it is written, and which values are valid.
type kind[T any] struct {
	// want completes "expected ...".
	want  string
	read  func(*hocon.Value) (T, bool)
	valid func(T) bool
	// show returns the value as [Explanation.Value] holds it.
	show func(T) any
	// other returns a value that differs from the one given.
	other func(T) T
	// unit follows a number in [Explanation.Text].
	unit string
}

func word(v *hocon.Value) string { return strings.ToLower(strings.TrimSpace(v.Text())) }

func isOff(v *hocon.Value) bool {
	on, err := v.Bool()
	return err == nil && !on
}

func reading[T any](read func(*hocon.Value) (T, error)) func(*hocon.Value) (T, bool) {
	return func(v *hocon.Value) (T, bool) {
		value, err := read(v)
		return value, err == nil
	}
}

func asIs[T any](value T) any { return value }

type numeric interface{ ~int | ~int64 | ~float64 }

func between[T numeric](want string, read func(*hocon.Value) (T, bool), least, most T) kind[T] {
	return kind[T]{
		want: want, read: read, show: asIs[T],
		valid: func(n T) bool { return least <= n && n <= most },
		other: func(n T) T {
			if n == 1 {
				return 2
			}
			return 1
		},
	}
}

// withKeyword returns k, changed to read whatever isKeyword accepts as value.
func (k kind[T]) withKeyword(isKeyword func(*hocon.Value) bool, value T) kind[T] {
	read := k.read
	k.read = func(v *hocon.Value) (T, bool) {
		if isKeyword(v) {
			return value, true
		}
		return read(v)
	}
	return k
}

func isWord(want string) func(*hocon.Value) bool {
	return func(v *hocon.Value) bool { return word(v) == want }
}

// orOff lets a kind be off, which is stored as zero.
func orOff[T numeric](inner kind[T]) kind[T] {
	k := inner.withKeyword(isOff, 0)
	k.want += ", or off"
	k.valid = func(n T) bool { return n == 0 || inner.valid(n) }
	k.show = func(n T) any {
		if n == 0 {
			return off
		}
		return inner.show(n)
	}
	return k
}

func isAuto(value any) bool { return value == Auto || value == time.Duration(Auto) }

// orAuto lets a kind be auto.
func orAuto[T ~int | ~int64](k kind[T]) kind[T] {
	inner := k
	k.want += ", or auto"
	k.read = func(v *hocon.Value) (T, bool) {
		if word(v) == auto {
			return Auto, true
		}
		n, ok := inner.read(v)
		return n, ok && n != Auto
	}
	k.valid = func(n T) bool { return n == Auto || inner.valid(n) }
	k.show = func(n T) any {
		if n == Auto {
			return auto
		}
		return inner.show(n)
	}
	return k
}

func count(least int) kind[int] {
	return between(fmt.Sprintf("a whole number of at least %d", least), reading((*hocon.Value).Int), least, math.MaxInt)
}

// countOffIs is a count for which off means its least value.
func countOffIs(least int) kind[int] { return count(least).withKeyword(isOff, least) }

func buckets() kind[int] {
	return between(fmt.Sprintf("a whole number from 1 to %d", maxBuckets), reading((*hocon.Value).Int), 1, maxBuckets)
}

func multiplier() kind[float64] {
	return between("a number of at least 1", reading((*hocon.Value).Float), 1, math.MaxFloat64)
}

func fraction() kind[float64] {
	return between("a number from 0 to 1", reading((*hocon.Value).Float), 0, 1)
}

func duration() kind[time.Duration] {
	k := between("a duration above zero, such as 500ms or 10s", reading((*hocon.Value).Duration), 1, math.MaxInt64)
	k.show = func(d time.Duration) any { return d.String() }
	return k
}

// durationOrAuto is the kind of probe-timeout, which stores both auto and off as zero.
func durationOrAuto() kind[time.Duration] {
	k := orOff(duration()).withKeyword(isWord(auto), 0)
	k.want = duration().want + ", or auto"
	k.show = orAuto(duration()).show // Explain shows the timeout that it follows, which may be auto.
	return k
}

// rate rejects a bare number up to 1, which could mean a fraction or a percentage.
func rate() kind[float64] {
	k := between("a percentage up to 100%, such as 50% or 0.5%", func(v *hocon.Value) (float64, bool) {
		digits, marked := strings.CutSuffix(word(v), "%")
		percent, err := hocon.NewString(v.Origin(), digits).Float()
		return percent, err == nil && (marked || percent == 0 || percent > 1)
	}, 0, 100)
	k.unit = "%"
	return orOff(k)
}

// budget rejects 0, because a user would take it for "no retries" while it would mean "no limit".
func budget() kind[float64] {
	k := rate()
	read := k.read
	k.want = "a percentage above 0% and up to 100%, or off for no limit (max-attempts = 1 stops retries)"
	k.read = func(v *hocon.Value) (float64, bool) {
		percent, ok := read(v)
		return percent, ok && (percent != 0 || isOff(v))
	}
	return k
}

func flag() kind[bool] {
	return kind[bool]{
		want: "on or off (true or false)", read: reading((*hocon.Value).Bool), show: asIs[bool],
		valid: func(bool) bool { return true },
		other: func(b bool) bool { return !b },
	}
}

func oneOf[T ~string](words ...T) kind[T] {
	var names []string
	for _, w := range words {
		names = append(names, string(w))
	}
	return kind[T]{
		want:  strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1],
		read:  func(v *hocon.Value) (T, bool) { return T(word(v)), true },
		valid: func(w T) bool { return slices.Contains(words, w) },
		show:  func(w T) any { return string(w) },
		other: func(w T) T { return words[(slices.Index(words, w)+1)%len(words)] },
	}.withKeyword(isOff, "none")
}

func isScalar(v *hocon.Value) bool {
	return v.Kind() == hocon.String || v.Kind() == hocon.Number || v.Kind() == hocon.Bool
}

func poolName() kind[string] {
	return kind[string]{
		want: "the name of a pool, none or auto",
		read: func(v *hocon.Value) (string, bool) {
			switch {
			case word(v) == "none" || isOff(v):
				return "", true
			case word(v) == autoPool:
				return autoPool, true
			}
			return strings.TrimSpace(v.Text()), isScalar(v)
		},
		valid: func(name string) bool { return len(name) <= maxIDLength },
		show: func(name string) any {
			if name == "" {
				return "none"
			}
			return name
		},
		other: func(name string) string { return name + "-other" },
	}
}

func errorNames() kind[[]string] {
	return kind[[]string]{
		want: "a list of error names, such as [UserNotFoundException, sql.ErrNoRows]",
		read: func(v *hocon.Value) ([]string, bool) {
			// In a variable or a properties file, [A, B] is a string.
			if text := strings.TrimSpace(v.Text()); strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
				v = hocon.NewString(v.Origin(), text[1:len(text)-1])
			}
			names, err := v.Strings()
			if len(names) == 0 {
				return nil, err == nil
			}
			for i := range names {
				names[i] = strings.TrimSpace(names[i])
			}
			return names, true
		},
		valid: func(names []string) bool { return !slices.Contains(names, "") },
		show:  func(names []string) any { return append([]string{}, names...) },
		other: func(names []string) []string { return append(slices.Clone(names), "other") },
	}
}

// errorNamesOr is a list of errors whose empty value is written as a word, such as all.
func errorNamesOr(empty string) kind[[]string] {
	list := errorNames()
	k := list.withKeyword(isWord(empty), nil)
	k.want += ", or " + empty
	k.show = func(names []string) any {
		if len(names) == 0 {
			return empty
		}
		return list.show(names)
	}
	return k
}

// converted reads a whole number and turns it into a value of another type.
func converted(want string, least, most int, convert func(int) any) syntax {
	return syntax{want, func(v *hocon.Value) (any, bool) {
		n, err := v.Int()
		return convert(n), err == nil && least <= n && n <= most
	}}
}

// timeIn reads a duration that is a bare number of the unit that its key implies.
func timeIn(unit time.Duration, units string, least int) syntax {
	return converted(fmt.Sprintf("a whole number of %s, at least %d", units, least), least, math.MaxInt32, func(n int) any { return time.Duration(n) * unit })
}

// describe shows a value in a message.
func describe(v *hocon.Value) string {
	switch v.Kind() {
	case hocon.Object:
		return "an object"
	case hocon.List:
		return "a list"
	case hocon.String:
		return strconv.Quote(shorten(v.Text()))
	}
	return shorten(v.Text())
}
