package panelpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// querier is a connection or a transaction of pgx.
type querier interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
}

// statements has the methods that a pool, a connection and a transaction share.
type statements struct {
	pool *Pool
	// held and on are nil in a pool, where each statement gets a connection of its own.
	held *session
	on   querier
}

// Exec runs a statement.
func (st *statements) Exec(ctx context.Context, sql string, arguments ...any) (tag pgconn.CommandTag, err error) {
	s, err := st.begin(ctx, 0, sql)
	if err != nil {
		return tag, err
	}
	err = s.try(func(ctx context.Context, on querier) (err error) {
		tag, err = on.Exec(ctx, sql, arguments...)
		return err
	})
	return tag, s.end(err)
}

// Query runs a statement whose call lasts until its rows are closed. As in pgx, an
// error is also the Err of the rows, which are never nil.
func (st *statements) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	r := new(struct {
		rows
		step step
	})
	s := &r.step
	if err := st.beginIn(ctx, s, adapter.InParts, sql); err != nil {
		return failedRows{err}, err
	}
	err := s.try(func(ctx context.Context, on querier) (err error) {
		r.Rows, err = on.Query(ctx, sql, args...)
		return err
	})
	if err != nil {
		err = s.end(err)
		return failedRows{err}, err
	}
	r.rows.step = s
	s.awaitReader()
	return &r.rows, nil
}

// QueryRow runs a statement whose call lasts until Scan, which returns any error.
func (st *statements) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	r := new(struct {
		row
		step step
	})
	s := &r.step
	if err := st.beginIn(ctx, s, adapter.InParts, sql); err != nil {
		return failedRows{err}
	}
	err := s.try(func(ctx context.Context, on querier) error {
		r.next = on.QueryRow(ctx, sql, args...)
		return nil
	})
	if err != nil {
		return failedRows{s.end(err)}
	}
	r.row.step = s
	s.awaitReader()
	return &r.row
}

// CopyFrom copies rows into a table. Each row is progress, and the time that the
// source takes is not held against the database.
func (st *statements) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (n int64, err error) {
	s, err := st.begin(ctx, adapter.InParts)
	if err != nil {
		return 0, err
	}
	err = s.try(func(ctx context.Context, on querier) (err error) {
		n, err = on.CopyFrom(ctx, table, columns, copySource{source, &s.call})
		return err
	})
	return n, s.end(err)
}

// copySource keeps a call paused while its source is at work.
type copySource struct {
	pgx.CopyFromSource
	call *adapter.Call
}

func (c copySource) Next() bool {
	c.call.Pause()
	defer resume(c.call)
	return c.CopyFromSource.Next()
}

func (c copySource) Values() ([]any, error) {
	c.call.Pause()
	defer resume(c.call)
	return c.CopyFromSource.Values()
}

// resume leaves it to pgx to find that its socket has been cut off.
func resume(call *adapter.Call) { _ = call.Resume() }

func (st *statements) ping(ctx context.Context) error {
	s, err := st.begin(ctx, 0)
	if err != nil {
		return err
	}
	return s.end(s.try(func(ctx context.Context, _ querier) error { return s.session.conn.Ping(ctx) }))
}
