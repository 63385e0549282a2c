// Package answer knows what the errors of common clients say of the server behind
// them. It tells them apart by their methods, fields and texts, and links no client.
package answer

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// Kind is what an error says of its dependency. Of several errors, the one with
// the greatest kind decides.
type Kind uint8

const (
	// Ordinary is an answer of a healthy dependency, such as "not found".
	Ordinary Kind = iota
	// Conflict is an ordinary answer that asks for another try, such as a deadlock.
	Conflict
	// Irrelevant says nothing of the dependency, like a request that was never sent.
	Irrelevant
	// Partial is a failure of a dependency that still serves other kinds of call.
	Partial
	// Unknown is an error that this package does not know. It counts as a failure.
	Unknown
	// Failure is an answer of a dependency in trouble.
	Failure
	// Overloaded is a failure in which the dependency says that it has too much to do.
	Overloaded
)

// Outcome is how a call with such an error counts.
func (k Kind) Outcome() outcome.Outcome {
	switch k {
	case Ordinary, Conflict:
		return outcome.Success
	case Irrelevant:
		return outcome.Ignored
	case Partial:
		return outcome.PartialFailure
	case Overloaded:
		return outcome.Overloaded
	}
	return outcome.Failure
}

// The types of errors.New, of fmt.Errorf with one %w, and of fmt.Errorf with several.
var (
	plainType    = reflect.TypeOf(io.EOF)
	wrapsOneType = reflect.TypeOf(fmt.Errorf("%w", io.EOF))
	wrapsTwoType = reflect.TypeOf(fmt.Errorf("%w%w", io.EOF, io.EOF))
)

// Of judges an error by the outermost answer that it wraps.
func Of(err error) Kind {
	if reflect.TypeOf(err) == plainType { // This most common kind needs no guard against panics.
		return ofSentinel(err)
	}
	return ofChain(err)
}

func ofChain(err error) (k Kind) {
	defer func() {
		if recover() != nil { // A method was called on a nil pointer, or on a value that is half filled in.
			k = Unknown
		}
	}()
	for ; err != nil; err = errors.Unwrap(err) {
		switch reflect.TypeOf(err) {
		case plainType:
			return ofSentinel(err)
		case wrapsOneType:
			continue
		}
		switch e := err.(type) { //nolint:errorlint // This loop does the unwrapping.
		case *outcome.TimeoutError: // What it wraps came too late.
			return Failure
		case interface{ Unwrap() []error }:
			return ofSeveral(e.Unwrap(), reflect.TypeOf(err) == wrapsTwoType)
		}
		if k := allClients.read(err); k != Unknown {
			return k
		}
	}
	return Unknown
}

// ofSeveral goes by the worst of the errors, so that a cache miss cannot hide a
// failure beside it. With labelled, they come from a format such as "%w: %w". An
// unknown sentinel ahead of the last error is then only a label, and is passed over.
func ofSeveral(errs []error, labelled bool) Kind {
	if len(errs) == 0 {
		return Unknown
	}
	worst := Ordinary
	for i, err := range errs {
		k := Of(err)
		isLabel := labelled && k == Unknown && i < len(errs)-1 && reflect.TypeOf(err) == plainType
		if !isLabel {
			worst = max(worst, k)
		}
	}
	return worst
}

// ofSentinel judges an error that errors.New made.
func ofSentinel(err error) Kind {
	switch err.Error() {
	case "EOF", "unexpected EOF", "driver: bad connection":
		return Failure
	case "sql: no rows in result set", // which pgx.ErrNoRows wraps
		"too many rows in result set", "commit unexpectedly resulted in rollback", // pgx
		"record not found",              // GORM
		"mongo: no documents in result", // MongoDB
		"redigo: nil returned",
		"memcache: cache miss", "memcache: item not stored":
		return Ordinary
	}
	return Unknown
}
