// Package panelpgx puts a breaker around a pgxpool.Pool.
//
// Each statement, batch or copy is one call: call-timeout bounds it, from the wait
// for a connection to its last row, and it is never repeated. Only new work is
// refused: a transaction or a connection that was let in is allowed to finish.
//
// Errors that show a database in trouble are failures; those that a statement
// earned, such as no rows, a duplicate key or a syntax error, are successes.
package panelpgx

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/internal/shortlist"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// Pool has the methods of a pgxpool.Pool, so the code that sqlc generates accepts it.
type Pool struct {
	statements
	next     *pgxpool.Pool
	breaker  *panel.Breaker
	watchdog sqlcall.Watchdog
	// unwatched holds the steps that have just begun.
	unwatched *shortlist.List[step]
	queue     queue

	// connsAtLastLoss is how many connections the pool had made when one was last lost.
	connsAtLastLoss atomic.Int64
	// hasSettings says that a session's setting was once changed straight on the pool.
	hasSettings atomic.Bool
}

// Wrap returns a pool whose work goes through the breaker id. What is done with
// the original pool bypasses the breaker.
func Wrap(p *panel.Panel, id string, pool *pgxpool.Pool) *Pool {
	wrapped := &Pool{next: pool, breaker: adapter.Pin(p.Breaker(id)), unwatched: shortlist.New(unwatchedFor, (*step).watch)}
	wrapped.pool, wrapped.watchdog.Ping = wrapped, wrapped.pingOnNewConn
	wrapped.queue.newcomers = shortlist.New(joinsAfter, (*step).joinQueue)
	return wrapped
}

// Unwrap returns the original pool.
func (p *Pool) Unwrap() *pgxpool.Pool { return p.next }

// Close closes the original pool.
func (p *Pool) Close() { p.next.Close() }

// Reset closes the pool's connections, but leaves it open.
func (p *Pool) Reset() { p.next.Reset() }

// Config returns a copy of the pool's configuration.
func (p *Pool) Config() *pgxpool.Config { return p.next.Config() }

// Stat returns the pool's statistics.
func (p *Pool) Stat() *pgxpool.Stat { return p.next.Stat() }

// Ping asks the server for an answer, as a call like any other.
func (p *Pool) Ping(ctx context.Context) error { return p.ping(ctx) }

// Begin is [Pool.BeginTx] with no options.
func (p *Pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.beginTx(ctx, pgx.TxOptions{}) }

// BeginTx starts a transaction. Once it has begun, none of its statements is refused.
func (p *Pool) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	return p.beginTx(ctx, options)
}

// Acquire takes a connection from the pool. Until it is released, none of its
// statements is refused.
func (p *Pool) Acquire(ctx context.Context) (*Conn, error) {
	s, err := p.begin(ctx, 0)
	if err != nil {
		return nil, err
	}
	err = s.try(func(ctx context.Context, _ querier) error {
		if s.call.IsProbe() { // The holder may never make a statement that we see.
			return s.session.conn.Ping(ctx)
		}
		return nil
	})
	if err != nil {
		return nil, s.end(err)
	}
	conn := s.session.conn
	if s.handOver(); !s.call.IsProbe() {
		s.call.Withdraw()
	}
	_ = s.call.End(adapter.Success, nil)
	return &Conn{statements{p, s.session, conn}, conn}, nil
}

// AcquireFunc runs f with a connection, and releases it.
func (p *Pool) AcquireFunc(ctx context.Context, f func(*Conn) error) error {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return f(conn)
}

// optionsFor lets a statement that is made straight on the pool run if it only
// undoes an earlier one. To refuse it could leave a lock held or a role set.
func (p *Pool) optionsFor(statements []string) adapter.Options {
	var e sqltext.Effect
	for _, sql := range statements {
		_, effect := sqltext.Transaction{}.Read(sql, sqltext.Standard)
		e |= effect
	}
	if e&sqltext.Unlocks != 0 || e == sqltext.Sets && p.hasSettings.Load() {
		return adapter.Continues
	}
	if e&sqltext.Sets != 0 && p.breaker.State() == panel.Closed {
		p.hasSettings.Store(true)
	}
	return 0
}

// pingOnNewConn reaches the server on a connection of its own, since the pool may have none free.
func (p *Pool) pingOnNewConn(ctx context.Context) error {
	config := p.next.Config()
	if config.BeforeConnect != nil {
		if err := config.BeforeConnect(ctx, config.ConnConfig); err != nil {
			return err
		}
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Ping(ctx)
}
