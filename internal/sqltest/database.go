// Package sqltest plays seeded random scripts on a real database through panelsql or panelpgx.
package sqltest

// Database is where scripts are played, and how it spells what they need.
type Database struct {
	Driver, Address string
	// PooledTransactions says that the driver lets a transaction be begun straight on the DB.
	PooledTransactions bool

	// pgxpool stands in for database/sql. It may give each statement another
	// connection, so no lock is taken straight on it.
	pgxpool bool

	placeholder string
	begins      []string
	slowInsert  string // of the id %d; it takes well over slowLimit
	// lock and unlock are of a session's lock, if there is such a thing.
	lock, unlock string
	// takeAllLocks waits for every lock that a script can hold, and frees it again.
	takeAllLocks []string
}

// SQLite is a file, through modernc.org/sqlite.
func SQLite(file string) Database {
	return Database{
		Driver: "sqlite", Address: file + "?_pragma=journal_mode(wal)&_pragma=synchronous(off)", PooledTransactions: true,
		placeholder:  "?",
		begins:       []string{"BEGIN IMMEDIATE", "-- a; b\n begin", "/* commit */ Begin Deferred Transaction;", outermostSavepoint},
		slowInsert:   "insert into items with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) select %d from n where i = 200000",
		takeAllLocks: []string{"begin exclusive", "commit"},
	}
}

// PostgreSQL is a server, through the driver pgx or postgres.
func PostgreSQL(driver, url string) Database {
	return Database{
		Driver: driver, Address: url, PooledTransactions: driver != "pgx",
		placeholder:  "$1",
		begins:       []string{"BEGIN", "-- a; b\n start transaction", "/* a /* b */ commit */ Begin Isolation Level Serializable;"},
		slowInsert:   "insert into items select %d from pg_sleep(0.03)",
		lock:         "select pg_advisory_lock(1)",
		unlock:       "SELECT PG_ADVISORY_UNLOCK (1)",
		takeAllLocks: []string{"begin", "lock table items", "select pg_advisory_xact_lock(1)", "commit"},
	}
}

// Pgxpool is a PostgreSQL server, through pgxpool.
func Pgxpool(url string) Database {
	d := PostgreSQL("pgx", url)
	d.pgxpool = true
	return d
}

// MySQL is a server, through go-sql-driver/mysql.
func MySQL(address string) Database {
	return Database{
		Driver: "mysql", Address: address, PooledTransactions: true,
		placeholder:  "?",
		begins:       []string{"BEGIN", "# a; b\n start transaction", "/* commit */ Begin Work;"},
		slowInsert:   "insert into items select %d + sleep(0.03)",
		lock:         "select get_lock('l', 60)",
		unlock:       "DO RELEASE_LOCK('l')",
		takeAllLocks: []string{"lock tables items write", "unlock tables", "do get_lock('l', 60)", "do release_lock('l')"},
	}
}

const outermostSavepoint = "savepoint outermost"
