package hocon

import (
	"fmt"
	"strconv"

	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// FallbackSource is the [Origin.Source] of values written in [Loader.Fallback].
const FallbackSource = -1

// Origin is a place in the input.
type Origin struct {
	File string
	// Line counts from 1. It is 0 for a file as a whole.
	Line int
	// Source is the index of the argument of Load that holds the place or includes it. Load sets it.
	Source int
	// Part orders places in different files: it grows wherever a file begins, or goes on after an include. Load sets it.
	Part int
}

// String returns "file:line", or the file alone when there is no line.
func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// Error is a fault at a place in the input. Loading and the typed readers of [Value] return no other type.
type Error struct {
	Origin Origin
	// Err says what is wrong, without the place.
	Err error
}

// Error returns "file:line: what is wrong".
func (e *Error) Error() string {
	if e.Origin.File == "" && e.Origin.Line == 0 {
		return e.Err.Error()
	}
	return e.Origin.String() + ": " + e.Err.Error()
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// ErrLimit is wrapped by the errors for input that is too large, too deep, or expands too far.
var ErrLimit = quota.ErrLimit

// place is the compact form of Origin that every value carries.
type place struct {
	file *file
	line int
}

type file struct {
	name         string
	source, part int
	// scope is the path at which the file was included. Its substitutions look there before they look at the root.
	scope []string
}

func placeOf(o Origin) place {
	return place{&file{name: o.File, source: o.Source, part: o.Part}, o.Line}
}

func (p place) origin() Origin {
	if p.file == nil {
		return Origin{}
	}
	return Origin{File: p.file.name, Line: p.line, Source: p.file.source, Part: p.file.part}
}

func (p place) errorf(format string, args ...any) *Error {
	return &Error{p.origin(), fmt.Errorf(format, args...)}
}

// fail abandons the load with a panic, so a caller further up must have deferred catch.
func (p place) fail(format string, args ...any) { panic(p.errorf(format, args...)) }

func (p place) failLimit(format string, args ...any) {
	p.fail("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

const longestQuote = 200

// quote makes input safe and short enough to show in a message.
func quote(text string) string {
	if len(text) > longestQuote {
		return strconv.Quote(text[:longestQuote]) + "..."
	}
	return strconv.Quote(text)
}
