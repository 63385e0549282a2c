package panel

import (
	"database/sql"
	"io"
	"net"
	"net/http"
	"reflect"
)

// bundle is a result that is made of others.
type bundle interface {
	needsContext() bool
	discard(*Breaker)
}

// needsContext reports whether a result would break if its context ended.
func needsContext[T any](value T) bool {
	switch any(value).(type) {
	case *http.Response, *sql.Row, *sql.Tx, io.Closer:
		return !isNil(value)
	case bundle:
		return any(value).(bundle).needsContext() // A second conversion, so that only a bundle escapes.
	}
	return false
}

// readOnce reports whether a result is used up by whoever reads it.
func readOnce[T any](value T) bool {
	if _, reader := any(value).(io.Reader); reader {
		return !isNil(value)
	}
	return needsContext(value) || reflect.ValueOf(value).Kind() == reflect.Chan
}

func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// discard frees a result that nobody will get, if it is of a kind that only
// its caller can own. Anything else may be shared, and is left alone.
func discard[T any](b *Breaker, value T) {
	if !needsContext(value) {
		return
	}
	defer b.panel.survive("closing a result", b.id)
	// The errors have nobody to go to.
	switch v := any(value).(type) {
	case *http.Response:
		if v.Body != nil {
			_ = v.Body.Close()
		}
	case *sql.Row:
		_ = v.Scan() // Scan closes its rows, whatever else it finds wrong.
	case *sql.Rows:
		_ = v.Close()
	case *sql.Conn:
		_ = v.Close()
	case *sql.Tx:
		_ = v.Rollback()
	case net.Conn:
		_ = v.Close()
	case bundle:
		v.discard(b)
	}
}
