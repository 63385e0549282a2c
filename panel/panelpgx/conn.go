package panelpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Conn is a connection that was taken from a [Pool].
type Conn struct {
	statements
	next *pgxpool.Conn
}

// Release gives the connection back. A second Release does nothing.
func (c *Conn) Release() {
	if !c.held.isClosed() { // Its holder may have had answers that we did not see.
		c.pool.queue.noteAnswer()
	}
	c.held.release()
}

// Hijack takes the connection out of the pool for good, and away from the breaker.
func (c *Conn) Hijack() *pgx.Conn {
	c.held.conn = nil
	return c.next.Hijack()
}

// Conn returns pgx's own connection. What is done with it bypasses the breaker.
func (c *Conn) Conn() *pgx.Conn { return c.next.Conn() }

// Ping asks the server for an answer.
func (c *Conn) Ping(ctx context.Context) error { return c.ping(ctx) }

// Begin is [Conn.BeginTx] with no options.
func (c *Conn) Begin(ctx context.Context) (pgx.Tx, error) { return c.beginTx(ctx, pgx.TxOptions{}) }

// BeginTx starts a transaction.
func (c *Conn) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	return c.beginTx(ctx, options)
}
