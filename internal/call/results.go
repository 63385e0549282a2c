package call

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"reflect"

	"github.com/breakerpanel/breakerpanel/conf"
)

// resultType is what a function's type of result needs of the call's context.
type resultType struct {
	nilPointer any // to that type
	traits     Traits
}

func traitsOf[T any](h *Handle) Traits {
	if first := h.firstType.Load(); first != nil {
		if _, same := first.nilPointer.(*T); same {
			return first.traits
		}
	}
	return h.traitsOfType(reflect.TypeFor[T]())
}

func (h *Handle) traitsOfType(t reflect.Type) Traits {
	known, ok := h.Env.resultTypes.Load(t)
	if !ok {
		known, _ = h.Env.resultTypes.LoadOrStore(t, &resultType{reflect.Zero(reflect.PointerTo(t)).Interface(), inspect(t, map[reflect.Type]bool{})})
	}
	if h.firstType.Load() == nil {
		h.firstType.Store(known.(*resultType))
	}
	return known.(*resultType).traits
}

// inspect returns no traits for plain data, which cannot refer to a context.
func inspect(t reflect.Type, seen map[reflect.Type]bool) (traits Traits) {
	if seen[t] {
		return 0
	}
	seen[t] = true
	if t == reflect.TypeFor[sql.Tx]() {
		return outlives | commits
	}
	if _, message := reflect.PointerTo(t).MethodByName("ProtoReflect"); message {
		return 0 // The functions and interfaces in a protobuf message only describe its type.
	}
	if t.Implements(reflect.TypeFor[io.Closer]()) {
		traits = outlives
	}
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return outlives
	case reflect.Map:
		return traits | inspect(t.Key(), seen) | inspect(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return traits | inspect(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			traits |= inspect(field.Type, seen)
		}
	}
	return traits
}

// mayHoldContext looks at a result whose type can hold one.
func mayHoldContext(h *Handle, value any, err error) bool {
	v := reflect.ValueOf(value)
	return !isNil(v) && (err == nil || !v.IsZero()) && h.traitsOfType(v.Type())&outlives != 0
}

func isNil(v reflect.Value) bool { return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() }

// Bundle is a result that is made of others.
type Bundle interface{ EachPart(func(any)) }

// releaser returns what frees a result, if it is of a kind that only its caller
// can own: a response, rows, a transaction or a connection.
func releaser(value any) (release func()) {
	if isNil(reflect.ValueOf(value)) {
		return nil
	}
	// The errors have nobody to go to.
	switch v := value.(type) {
	case *http.Response:
		if v.Body != nil {
			return func() { _ = v.Body.Close() }
		}
	case *sql.Row:
		return func() { _ = v.Scan() } // Scan closes its rows, whatever else it finds wrong.
	case interface{ Rollback() error }:
		return func() { _ = v.Rollback() }
	case interface{ Rollback(context.Context) error }:
		return func() {
			ctx, cancel := context.WithTimeout(context.Background(), conf.AutoTimeout)
			defer cancel()
			_ = v.Rollback(ctx)
		}
	case interface {
		Next() bool
		Close()
	}:
		return v.Close
	case *sql.Conn, net.Conn, interface {
		Next() bool
		io.Closer
	}:
		return func() { _ = v.(io.Closer).Close() }
	}
	return nil
}

// IsPlainData reports whether a result of type T never holds anything to free.
func IsPlainData[T any](h *Handle) bool { return traitsOf[T](h) == 0 }

// Discard frees a result that nobody will get. One that may be shared is left alone.
func Discard[T any](h *Handle, value T) {
	if IsPlainData[T](h) {
		return
	}
	defer h.Env.Survive("closing a result", h.ID)
	if bundle, ok := any(value).(Bundle); ok {
		bundle.EachPart(func(part any) { Discard(h, part) })
	} else if release := releaser(value); release != nil {
		release()
	}
}

// discardLoser is Discard for an attempt that has lost to another. If the two differ,
// they are no shared value, so anything that can be closed is.
func discardLoser[T any](h *Handle, loser, winner T) {
	lost, won := reflect.ValueOf(loser), reflect.ValueOf(winner)
	if IsPlainData[T](h) || isNil(lost) || lost.Comparable() && lost.Equal(won) {
		return
	}
	if closer, ok := any(loser).(io.Closer); ok && releaser(loser) == nil && lost.Comparable() && !isNil(won) {
		_ = closer.Close() // The error has nobody to go to.
		return
	}
	Discard(h, loser)
}

// ReadOnce reports whether a result is used up by whoever reads it.
func ReadOnce[T any](h *Handle, value T) bool {
	switch any(value).(type) {
	case io.Reader, io.Closer:
		return !isNil(reflect.ValueOf(value))
	}
	return !IsPlainData[T](h) && (releaser(value) != nil || reflect.ValueOf(value).Kind() == reflect.Chan)
}
