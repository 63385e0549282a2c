package panelsql

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"reflect"
	"slices"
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

// classify says what a driver's error shows of the database. Errors are known
// by their shapes, so that no driver is linked.
func classify(err error) adapter.Verdict {
	switch {
	case errors.Is(err, driver.ErrSkip), errors.Is(err, driver.ErrBadConn):
		return adapter.Ignored
	case errors.Is(err, sql.ErrNoRows):
		return adapter.Success
	}
	for ; err != nil; err = errors.Unwrap(err) {
		switch trouble, answered := readAnswer(err); {
		case trouble:
			return adapter.Failure
		case answered:
			return adapter.Success
		case isMisuse(err):
			return adapter.Ignored
		}
	}
	return adapter.Failure
}

// readAnswer reports whether err is a database's own answer, and one of trouble.
func readAnswer(err error) (trouble, answered bool) {
	if e, ok := err.(interface{ SQLState() string }); ok { // pgx and lib/pq
		return troubledState(e.SQLState()), true
	}
	value := reflect.Indirect(reflect.ValueOf(err))
	if value.Kind() != reflect.Struct {
		return false, false
	}
	if e, ok := err.(interface{ Code() int }); ok && strings.Contains(value.Type().PkgPath(), "sqlite") { // modernc.org/sqlite
		return troubledSQLite(int64(e.Code())), true
	}
	if code := value.FieldByName("ExtendedCode"); code.CanInt() { // mattn/go-sqlite3
		return troubledSQLite(code.Int()), true
	}
	if number := value.FieldByName("Number"); number.CanUint() && value.FieldByName("SQLState").IsValid() { // go-sql-driver/mysql
		return troubledMySQL(number.Uint()), true
	}
	return false, false
}

func troubledState(state string) bool {
	const protocolViolation = "08P01" // which a wrong number of arguments earns
	return state != protocolViolation && errtext.HasPrefix(state,
		"08", // connection exception
		"53", // insufficient resources
		"57", // operator intervention: shutdown, statement_timeout
		"58", // system error
		"F0", // configuration file error
		"XX", // internal error
	)
}

func troubledSQLite(extendedCode int64) bool {
	return slices.Contains([]int64{
		2,  // SQLITE_INTERNAL
		5,  // SQLITE_BUSY
		7,  // SQLITE_NOMEM
		9,  // SQLITE_INTERRUPT
		10, // SQLITE_IOERR
		11, // SQLITE_CORRUPT
		13, // SQLITE_FULL
		14, // SQLITE_CANTOPEN
		15, // SQLITE_PROTOCOL
		26, // SQLITE_NOTADB
	}, extendedCode&0xff)
}

// troubledMySQL goes by number because most of these have the catch-all state HY000.
func troubledMySQL(number uint64) bool {
	return slices.Contains([]uint64{
		1021, 1114, // disk or table full
		1024, 1026, 1030, 1194, 1195, // storage errors, crashed tables
		1037, 1041, 1135, // out of memory or threads
		1040, 1203, 1226, // too many connections, limits of the user
		1047, 1053, // node not ready, shutting down
		1152, 1158, 1159, 1160, 1161, 1184, 1927, // connection broken or killed
		1317, 1969, 3024, // statement interrupted or out of time
		2002, 2003, 2006, 2013, // a proxy has lost the server
	}, number)
}

// isMisuse reports whether the driver itself refused a statement's arguments.
func isMisuse(err error) bool {
	text := err.Error()
	return errors.Is(err, errNamedArgument) || errors.Is(err, errTxOptions) ||
		strings.HasPrefix(text, "expected ") && strings.Contains(text, " arguments, got ") ||
		errtext.HasPrefix(text,
			// pgx
			"failed to encode args[", "unable to encode ", "cannot use unregistered type ", "mismatched param and argument count",
			"insufficient arguments", "unused argument: ", "rewrite query failed: ", "unsupported isolation: ",
			"extended protocol limited to ", "convert field ",
			// lib/pq
			"pq: got ", "pq: encode: ", "pq: isolation level not supported",
			// MySQL
			"argument count mismatch ", "cannot convert type: ", "packet for query is too large",
			"mysql: unsupported isolation level", "mysql: driver does not support ",
			// SQLite
			"missing argument with index ", "missing named argument ", "sqlite: invalid driver.Value type ",
			"not enough args to execute query",
		)
}
