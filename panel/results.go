package panel

import (
	"database/sql"
	"io"
	"net"
	"net/http"
	"reflect"
)

// needsContext reports whether a result would break if its context ended.
func needsContext[T any](value T) bool {
	switch v := any(value).(type) {
	case *http.Response:
		return v != nil
	case *sql.Row:
		return v != nil
	case *sql.Tx:
		return v != nil
	case io.Closer:
		return true
	}
	return false
}

// readOnce reports whether a result is used up by whoever reads it.
func readOnce[T any](value T) bool {
	v := reflect.ValueOf(value)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	_, reader := any(value).(io.Reader)
	return reader || v.Kind() == reflect.Chan || needsContext(value)
}

// discard frees a result that nobody will get, if it is of a kind that only
// its caller can own. Anything else may be shared, and is left alone.
func discard[T any](b *Breaker, value T) {
	if !readOnce(value) {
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
	}
}
