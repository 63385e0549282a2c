package panelsql

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
)

// isLateBadConn reports whether a driver that ran out of time blamed its connection.
func isLateBadConn(err error) bool {
	return errors.Is(err, driver.ErrBadConn) && errors.Is(err, panel.ErrTimeout)
}

// withoutRepeat hides ErrBadConn in a timeout, or database/sql would try twice
// more, each time with a timeout of its own.
func withoutRepeat(err error) error {
	if isLateBadConn(err) {
		return panel.ErrTimeout
	}
	return err
}

// classify says what a driver's error shows of the database, and whether it is
// the database's own answer.
func classify(err error) (v adapter.Verdict, answered bool) {
	if v, answered = sqlcall.Judge(err); answered {
		return v, true
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if isMisuse(err) {
			return adapter.Ignored, false
		}
	}
	return v, false
}

func isNetworkError(err error) bool {
	_, ok := errors.AsType[net.Error](err)
	return ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// isMisuse reports whether the driver itself refused a statement's arguments.
func isMisuse(err error) bool {
	text := err.Error()
	return errors.Is(err, errNamedArgument) || errors.Is(err, errIsolation) || errors.Is(err, errReadOnly) ||
		strings.HasPrefix(text, "expected ") && strings.Contains(text, " arguments, got ") ||
		errtext.HasPrefix(text,
			// pgx
			"failed to encode args[", "unable to encode ", "cannot use unregistered type ", "mismatched param and argument count",
			"insufficient arguments", "unused argument: ", "rewrite query failed: ", "unsupported isolation: ",
			"extended protocol limited to ", "convert field ",
			// lib/pq
			"pq: got ", "pq: encode: ", "pq: isolation level not supported", "pq: unexpected transaction status ",
			// MySQL
			"argument count mismatch ", "cannot convert type: ", "packet for query is too large",
			"mysql: unsupported isolation level", "mysql: driver does not support ",
			// SQLite
			"missing argument with index ", "missing named argument ", "sqlite: invalid driver.Value type ",
			"not enough args to execute query",
		)
}
