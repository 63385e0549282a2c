package answer

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
)

// OfSQL judges a database's own error, and is Unknown for any other. It does not unwrap.
func OfSQL(err error) Kind { return sqlDrivers.read(err) }

// sqlReader knows the errors of pgx, lib/pq, go-sql-driver/mysql and the SQLite drivers.
func sqlReader(err error) reader {
	if read := postgresReader(err); read != nil {
		return read
	}
	type coded interface{ Code() int }
	if _, ok := err.(coded); ok && strings.Contains(typeBehind(err).PkgPath(), "sqlite") { // modernc.org/sqlite
		return func(err error) Kind { return ofSQLite(int64(err.(coded).Code())) }
	}
	if code := fieldOf(err, "ExtendedCode", reflect.Int); code != nil { // mattn/go-sqlite3
		return func(err error) Kind { return ofSQLite(code(err).Int()) }
	}
	if number := fieldOf(err, "Number", reflect.Uint16); number != nil && fieldOf(err, "SQLState", reflect.Array) != nil {
		return func(err error) Kind { return ofMySQL(number(err).Uint()) }
	}
	return nil
}

func postgresReader(err error) reader {
	type stated interface{ SQLState() string }
	text := func(name string) func(error) string {
		if field := fieldOf(err, name, reflect.String); field != nil {
			return func(err error) string { return field(err).String() }
		}
		return func(error) string { return "" }
	}
	if _, ok := err.(stated); !ok {
		return nil
	}
	code, unlocalized, severity := text("Code"), text("SeverityUnlocalized"), text("Severity")
	message, routine := text("Message"), text("Routine")
	return func(err error) Kind {
		state := err.(stated).SQLState()
		if state == "" || state != code(err) { // Other databases' errors have SQLState too, but mean other things by it.
			return Unknown
		}
		if state == "57014" && routine(err) == "CopyGetData" { // The client has called off its own COPY.
			return Irrelevant
		}
		return ofPostgres(state, cmp.Or(unlocalized(err), severity(err)), message(err))
	}
}

func ofPostgres(state, severity, message string) Kind {
	// PostgreSQL gives this for a wrong number of arguments, and PgBouncer for all of its own errors.
	const protocolViolation = "08P01"
	switch {
	case state == "53300", // too many connections
		state == protocolViolation && errtext.HasPrefix(message, "no more connections allowed", "query_wait_timeout"):
		return Overloaded
	case state == "25006", state == "55P03": // read-only; lock not available
		return Partial
	case state == "40001", state == "40P01": // serialization failure; deadlock
		return Conflict
	case state == "25P03": // The caller left its transaction idle.
		return Irrelevant
	case severity == "FATAL", severity == "PANIC", state != protocolViolation && errtext.HasPrefix(state,
		"08", // connection exception
		"53", // insufficient resources
		"57", // operator intervention: shutdown, statement_timeout
		"58", // system error
		"F0", // configuration file error
		"XX", // internal error
	):
		return Failure
	}
	return Ordinary
}

func ofSQLite(extendedCode int64) Kind {
	switch extendedCode & 0xff {
	case 6, // SQLITE_LOCKED
		8: // SQLITE_READONLY
		return Partial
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
		return Failure
	}
	return Ordinary
}

// ofMySQL goes by number because most of these have the catch-all state HY000.
func ofMySQL(number uint64) Kind {
	switch number {
	case 1040, 1203, 1226: // too many connections, limits of the user
		return Overloaded
	case 1213: // deadlock
		return Conflict
	case 1036, 1290, 1792, 1836, 1874, // read-only
		1205, 3572: // lock wait timeout, NOWAIT
		return Partial
	case 1021, 1114, // disk or table full
		1024, 1026, 1030, 1194, 1195, // storage errors, crashed tables
		1037, 1041, 1135, // out of memory or threads
		1045, 1129, 1130, // the login is refused
		1047, 1053, // node not ready, shutting down
		1152, 1158, 1159, 1160, 1161, 1184, 1927, // connection broken or killed
		1317, 1969, 3024, // statement interrupted or out of time
		2002, 2003, 2006, 2013, // a proxy has lost the server
		9001, 9002, 9004: // ProxySQL can reach no server
		return Failure
	}
	return Ordinary
}
