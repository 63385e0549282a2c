package panelsql

import (
	"context"
	"database/sql/driver"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// BeginTx bounds the BEGIN and then takes the timeout away, since drivers keep
// its context for the whole transaction.
func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	call, err := adapter.Begin(ctx, c.breaker, adapter.MayStream)
	if err != nil {
		return nil, err
	}
	t := &tx{conn: c, caller: ctx, call: call}
	err = c.start(call, func(ctx context.Context) (err error) {
		t.next, err = begin(ctx, c.next, opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	call.Report(adapter.Ignored, nil)
	call.Lift()
	call.Release()
	if err := call.Context().Err(); err != nil { // It began too late to be of use.
		_ = t.Rollback()
		c.bad = true
		return nil, call.Err(err)
	}
	return t, nil
}

// tx ends without asking the breaker: locks must be released whatever its state.
type tx struct {
	next   driver.Tx
	conn   *conn
	caller context.Context
	call   *adapter.Call
}

func (t *tx) Commit() error {
	defer t.call.End(adapter.Success, nil)
	return t.next.Commit()
}

func (t *tx) Rollback() error {
	defer t.call.End(adapter.Success, nil)
	// After a cancelled transaction, database/sql keeps the connection only if
	// the driver has both of these. It sees ours, which always has.
	_, resets := t.conn.next.(driver.SessionResetter)
	_, validates := t.conn.next.(driver.Validator)
	if t.caller.Err() != nil && (!resets || !validates) {
		t.conn.bad = true
	}
	return t.next.Rollback()
}
