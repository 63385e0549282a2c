package panelpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// SendBatch sends statements together, as one call that lasts until the results are closed.
func (st *statements) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	r := new(batchResults)
	s := &r.step
	r.batch = b
	sql := make([]string, 0, 16) // which stays on the stack for a small batch
	for _, query := range b.QueuedQueries {
		sql = append(sql, query.SQL)
	}
	if err := st.beginIn(ctx, s, adapter.InParts, sql...); err != nil {
		return pgx.FailedBatchResults(b, err)
	}
	err := s.attempt(true, func(ctx context.Context, on querier) error {
		r.next = on.SendBatch(ctx, b)
		return nil
	})
	if err != nil {
		return pgx.FailedBatchResults(b, s.end(err))
	}
	if next := r.next.Tx(); next != nil {
		r.tx = newTx(s, next)
	}
	if b.Len() == 0 { // The server was asked nothing.
		s.call.Withdraw()
	}
	s.call.Pause()
	return r
}

// batchResults keep their bulkhead slot until the first of them has come, since
// SendBatch does not wait for the server.
type batchResults struct {
	step  step
	next  pgx.BatchResults
	batch *pgx.Batch
	tx    pgx.Tx // nil unless the batch began one
	begun bool
}

func (r *batchResults) Tx() pgx.Tx { return r.tx }

// read runs something that waits for the next result.
func (r *batchResults) read(wait func()) {
	s := &r.step
	resume(&s.call)
	wait()
	if s.stopInterrupterIfIdle(); !r.begun && !s.ended {
		r.begun = true
		// SendBatch's attempt was unfinished. An empty one tells the call that the answer has begun.
		_ = s.call.Try(func(context.Context) adapter.Attempt { return adapter.Attempt{} })
		s.call.Release()
	}
}

func (r *batchResults) Exec() (tag pgconn.CommandTag, err error) {
	r.read(func() { tag, err = r.next.Exec() })
	return tag, r.step.finishResult(true, err)
}

func (r *batchResults) Query() (pgx.Rows, error) {
	var err error
	result := &rows{step: &r.step, inBatch: true}
	if r.read(func() { result.Rows, err = r.next.Query() }); err != nil {
		result.Close()
		return result, r.step.call.Err(err)
	}
	r.step.call.Pause()
	return result, nil
}

func (r *batchResults) QueryRow() pgx.Row {
	result := &row{step: &r.step, inBatch: true}
	r.read(func() { result.next = r.next.QueryRow() })
	r.step.call.Pause()
	return result
}

func (r *batchResults) Close() error {
	s, returned := &r.step, false
	defer s.releaseUnless(&returned)
	if !s.ended {
		defer r.routeCallbacks()()
	}
	resume(&s.call)
	err := r.next.Close()
	returned = true
	return s.end(err)
}

// routeCallbacks has the results that pgx reads in Close go through r, so that they
// are progress and the callbacks' own time is not held against the database.
func (r *batchResults) routeCallbacks() (restore func()) {
	queries := r.batch.QueuedQueries
	callbacks := make([]func(pgx.BatchResults) error, len(queries))
	skip := func(pgx.BatchResults) error {
		_, _ = r.Exec() // pgx keeps the error for Close.
		resume(&r.step.call)
		return nil
	}
	for i, query := range queries {
		if callbacks[i], query.Fn = query.Fn, skip; callbacks[i] != nil {
			query.Fn = func(pgx.BatchResults) error {
				defer resume(&r.step.call)
				return callbacks[i](r)
			}
		}
	}
	return func() {
		for i := len(queries) - 1; i >= 0; i-- { // backwards, in case a query is there twice
			queries[i].Fn = callbacks[i]
		}
	}
}
