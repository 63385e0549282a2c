package panelpgx

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// A call with results to read stays paused except while pgx is at work, so that the
// time which the caller takes is never held against the database.

// awaitReader is called whenever results are handed to the caller.
func (s *step) awaitReader() {
	s.call.Release() // A statement made while they are read may need the slot.
	s.call.Pause()
}

// gotPart is called when a first row or one result of a batch has come. A probe is
// counted then, since other calls are rejected until it is.
func (s *step) gotPart() {
	if s.note(nil); s.call.IsProbe() {
		s.call.Report(adapter.Success, nil)
	}
}

// finishResult is called at the end of a result. In a batch others may follow, so
// the call goes on, and only an error that is no ordinary answer decides it now.
func (s *step) finishResult(inBatch bool, err error) error {
	if !inBatch || s.ended {
		return s.end(err)
	}
	if s.stopInterrupterIfIdle(); err == nil {
		s.gotPart()
	} else if verdict := s.note(err); verdict != adapter.Success {
		s.call.Report(verdict, err)
	}
	s.call.Pause()
	return s.call.Err(err)
}

type rows struct {
	pgx.Rows
	step          *step
	err           error
	inBatch       bool
	begun, closed bool
}

func (r *rows) Next() bool {
	if r.closed {
		return false
	}
	if resume(&r.step.call); !r.Rows.Next() {
		r.Close()
		return false
	}
	if !r.begun {
		r.begun = true
		r.step.gotPart()
	}
	r.step.call.Pause()
	return true
}

func (r *rows) Scan(dest ...any) error {
	return r.closeOn(r.Rows.Scan(dest...))
}

func (r *rows) Values() ([]any, error) {
	values, err := r.Rows.Values()
	return values, r.closeOn(err)
}

func (r *rows) closeOn(err error) error {
	if err != nil {
		r.Close()
	}
	return err
}

func (r *rows) Close() {
	if !r.closed {
		r.closed = true
		resume(&r.step.call)
		// pgx would read what is left too, but show no progress. A batch may have ended ahead of its rows.
		for !r.step.ended && r.Rows.Next() {
			r.step.call.Progress()
		}
		r.Rows.Close()
		r.err = r.step.finishResult(r.inBatch, r.Rows.Err())
	}
}

func (r *rows) Err() error {
	if r.closed {
		return r.err
	}
	if err := r.Rows.Err(); err != nil {
		return r.step.call.Err(err)
	}
	return nil
}

type row struct {
	next    pgx.Row
	step    *step
	inBatch bool
}

func (r *row) Scan(dest ...any) error {
	returned := r.inBatch // A batch is ended by its Close.
	defer r.step.releaseUnless(&returned)
	resume(&r.step.call)
	err := r.next.Scan(dest...)
	returned = true
	return r.step.finishResult(r.inBatch, err)
}

// failedRows are the rows, or the row, of a statement that did not run.
type failedRows struct{ err error }

func (f failedRows) Err() error                                 { return f.err }
func (f failedRows) Scan(...any) error                          { return f.err }
func (f failedRows) Values() ([]any, error)                     { return nil, f.err }
func (failedRows) Close()                                       {}
func (failedRows) Next() bool                                   { return false }
func (failedRows) CommandTag() pgconn.CommandTag                { return pgconn.CommandTag{} }
func (failedRows) FieldDescriptions() []pgconn.FieldDescription { return nil }
func (failedRows) RawValues() [][]byte                          { return nil }
func (failedRows) Conn() *pgx.Conn                              { return nil }
func (failedRows) TypeMap() *pgtype.Map                         { return nil }
