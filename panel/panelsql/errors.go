package panelsql

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/errtext"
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
	if errors.Is(err, sql.ErrNoRows) {
		return adapter.Success, true
	}
	for ; err != nil; err = unwrap(err) {
		if v, answered := readAnswer(err); answered {
			return v, true
		}
		if isMisuse(err) {
			return adapter.Ignored, false
		}
	}
	return adapter.Failure, false
}

// unwrap takes the last of joined errors, which pgx makes of its tries to connect.
func unwrap(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
		all := joined.Unwrap()
		return all[len(all)-1]
	}
	return errors.Unwrap(err)
}

func readAnswer(err error) (v adapter.Verdict, answered bool) {
	value := reflect.ValueOf(err)
	// Other databases' errors have SQLState too, but mean other things by it.
	if e, ok := err.(interface{ SQLState() string }); ok && e.SQLState() != "" && textField(value, "Code") == e.SQLState() { // pgx and lib/pq
		severity := cmp.Or(textField(value, "SeverityUnlocalized"), textField(value, "Severity"))
		return postgresVerdict(e.SQLState(), severity, textField(value, "Message")), true
	}
	if e, ok := err.(interface{ Code() int }); ok && strings.Contains(packageOf(err), "sqlite") { // modernc.org/sqlite
		return sqliteVerdict(int64(e.Code())), true
	}
	if code := field(value, "ExtendedCode"); code.CanInt() { // mattn/go-sqlite3
		return sqliteVerdict(code.Int()), true
	}
	if number := field(value, "Number"); number.CanUint() && field(value, "SQLState").IsValid() { // go-sql-driver/mysql
		return mysqlVerdict(number.Uint()), true
	}
	return adapter.Failure, false
}

func postgresVerdict(state, severity, message string) adapter.Verdict {
	// PostgreSQL gives this for a wrong number of arguments, and PgBouncer for all of its own errors.
	const protocolViolation = "08P01"
	switch {
	case state == "53300", // too many connections
		state == protocolViolation && errtext.HasPrefix(message, "no more connections allowed", "query_wait_timeout"):
		return adapter.Overloaded
	case state == "25006", state == "55P03": // read-only; lock not available
		return adapter.PartialFailure
	case state == "25P03": // The caller left its transaction idle.
		return adapter.Ignored
	case severity == "FATAL", severity == "PANIC", state != protocolViolation && errtext.HasPrefix(state,
		"08", // connection exception
		"53", // insufficient resources
		"57", // operator intervention: shutdown, statement_timeout
		"58", // system error
		"F0", // configuration file error
		"XX", // internal error
	):
		return adapter.Failure
	}
	return adapter.Success
}

func sqliteVerdict(extendedCode int64) adapter.Verdict {
	switch extendedCode & 0xff {
	case 6, // SQLITE_LOCKED
		8: // SQLITE_READONLY
		return adapter.PartialFailure
	case 2, // SQLITE_INTERNAL
		5,  // SQLITE_BUSY
		7,  // SQLITE_NOMEM
		9,  // SQLITE_INTERRUPT
		10, // SQLITE_IOERR
		11, // SQLITE_CORRUPT
		13, // SQLITE_FULL
		14, // SQLITE_CANTOPEN
		15, // SQLITE_PROTOCOL
		26: // SQLITE_NOTADB
		return adapter.Failure
	}
	return adapter.Success
}

// mysqlVerdict goes by number because most of these have the catch-all state HY000.
func mysqlVerdict(number uint64) adapter.Verdict {
	switch number {
	case 1040, 1203, 1226: // too many connections, limits of the user
		return adapter.Overloaded
	case 1036, 1290, 1792, 1836, 1874, // read-only
		1205, 3572: // lock wait timeout, NOWAIT
		return adapter.PartialFailure
	case 1021, 1114, // disk or table full
		1024, 1026, 1030, 1194, 1195, // storage errors, crashed tables
		1037, 1041, 1135, // out of memory or threads
		1047, 1053, // node not ready, shutting down
		1152, 1158, 1159, 1160, 1161, 1184, 1927, // connection broken or killed
		1317, 1969, 3024, // statement interrupted or out of time
		2002, 2003, 2006, 2013, // a proxy has lost the server
		9001, 9002, 9004: // ProxySQL can reach no server
		return adapter.Failure
	}
	return adapter.Success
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
