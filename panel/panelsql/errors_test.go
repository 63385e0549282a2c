package panelsql_test

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

// The shapes of the errors of go-sql-driver/mysql, mattn/go-sqlite3 and godror.
type (
	mysqlError struct {
		error
		Number   uint16
		SQLState [5]byte
	}
	mattnError struct {
		error
		Code, ExtendedCode int
	}
	oracleError struct{ sqlState string }
)

func (*oracleError) Error() string      { return "ORA-03113: end-of-file on communication channel" }
func (*oracleError) Code() int          { return 3113 }
func (e *oracleError) SQLState() string { return e.sqlState }

func TestErrorsAreKnownByTheirShapes(t *testing.T) {
	type result struct {
		totals panel.Totals // Connecting is one that is ignored.
		state  panel.State
	}
	var (
		success = result{panel.Totals{Successes: 1, Ignored: 1}, panel.Closed}
		failure = result{panel.Totals{Failures: 1, Ignored: 1}, panel.Open}
		partial = result{panel.Totals{Failures: 1, Ignored: 1}, panel.Closed}
		ignored = result{panel.Totals{Ignored: 2}, panel.Closed}

		text, errNamed = errors.New("text"), errors.New("named")
		postgres       = func(severity, code string) error { return &pgconn.PgError{Severity: severity, Code: code} }
		mysql          = func(number uint16) error { return &mysqlError{error: fmt.Errorf("MySQL %d", number), Number: number} }
	)
	for err, want := range map[error]result{
		postgres("ERROR", "23505"): success, postgres("ERROR", "40001"): success, postgres("ERROR", "08P01"): success,
		postgres("FATAL", "53300"): failure, postgres("ERROR", "57014"): failure, postgres("ERROR", "08006"): failure,
		postgres("FATAL", "08P01"): failure, postgres("ERROR", "25006"): partial, postgres("ERROR", "55P03"): partial,
		postgres("FATAL", "25P03"):                                      ignored,
		fmt.Errorf("traced: %w", postgres("ERROR", "42601")):            success,
		errors.Join(text, postgres("ERROR", "42601")):                   success,
		errors.New("pq: got 1 parameters but the statement requires 2"): ignored,

		mysql(1062): success, mysql(1364): success, mysql(1040): failure, mysql(3024): failure, mysql(9001): failure,
		mysql(1290): partial, mysql(1836): partial, mysql(1205): partial, errors.New("invalid connection"): failure,

		mattnError{text, 19, 2067}: success, mattnError{text, 10, 266}: failure, mattnError{text, 8, 8}: partial,

		&oracleError{"HY000"}: failure, &oracleError{"01002"}: failure, &oracleError{""}: failure,
		errors.New("unheard of"): failure, errNamed: ignored,
	} {
		t.Run(fmt.Sprintf("%+v", err), func(t *testing.T) {
			at.Run(t, "b { ignored-errors = [Named], max-failures = 1 }", func(r *at.Rig) {
				at.Equal(r, exec((&fake{modern: true, answer: failing(err, "statement")}).open(r), ""), err)
				r.Totals(want.totals)
				r.State(want.state)
			}, panel.WithError("Named", errNamed))
		})
	}
}

func TestABadConnectionCountsOnceAndOnlyIfItWasNotIdle(t *testing.T) {
	at.Run(t, "b.max-failures = 100", func(r *at.Rig) {
		f := &fake{modern: true}
		db := f.open(r)
		fill(r, db, 3)
		failures := func() uint64 { return r.Breaker().Status().Totals.Failures }
		tx, err := db.Begin()
		r.Is(err, nil)

		f.answer = failing(driver.ErrBadConn, "statement", "commit")
		r.Is(exec(db, ""), driver.ErrBadConn) // on two idle connections and then a new one
		at.Equal(r, failures(), 1)

		for range 10 {
			_, err = tx.Exec("")
			r.Is(err, driver.ErrBadConn)
		}
		r.Is(tx.Commit(), driver.ErrBadConn)
		at.Equal(r, failures(), 2)
	})
}
