package panelsql

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// query runs a call that lasts until its rows are closed.
func (c *conn) query(ctx context.Context, work func(context.Context) (driver.Rows, error)) (driver.Rows, error) {
	call, err := adapter.Begin(ctx, c.breaker, adapter.InParts)
	if err != nil {
		return nil, err
	}
	var next driver.Rows
	err = c.start(call, func(ctx context.Context) (err error) {
		next, err = work(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if call.IsProbe() {
		call.Report(adapter.Success, nil)
	}
	call.Pause()
	return &rows{next: next, conn: c, call: call}, nil
}

// rows keep their call paused except while the driver is at work, so that the
// time which the caller takes is never held against the database.
type rows struct {
	next driver.Rows
	conn *conn
	call *adapter.Call
}

func (r *rows) Next(dest []driver.Value) error {
	err := r.call.Resume()
	if err == nil {
		err = r.next.Next(dest)
	}
	return r.pause(err)
}

func (r *rows) NextResultSet() error {
	sets, ok := r.next.(driver.RowsNextResultSet)
	if !ok {
		return io.EOF
	}
	err := r.call.Resume()
	if err == nil {
		err = sets.NextResultSet()
	}
	return r.pause(err)
}

// pause counts an error at once, but leaves the call to end at Close: some
// drivers drop a connection whose context ends while it has rows open.
func (r *rows) pause(err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is a clean end.
		r.call.Report(classify(err), err)
		err = r.conn.seen(r.call.Err(err))
	}
	r.call.Pause()
	return err
}

func (r *rows) Close() error {
	_ = r.call.Resume() // Drivers read what is left.
	err := r.next.Close()
	if err != nil {
		return r.conn.seen(r.call.End(classify(err), err))
	}
	return r.call.End(adapter.Success, nil)
}

func (r *rows) Columns() []string { return r.next.Columns() }

func (r *rows) HasNextResultSet() bool {
	sets, ok := r.next.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (r *rows) ColumnTypeScanType(index int) reflect.Type {
	if next, ok := r.next.(driver.RowsColumnTypeScanType); ok {
		return next.ColumnTypeScanType(index)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(index int) string {
	if next, ok := r.next.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return next.ColumnTypeDatabaseTypeName(index)
	}
	return ""
}

func (r *rows) ColumnTypeLength(index int) (length int64, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypeLength); ok {
		return next.ColumnTypeLength(index)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(index int) (nullable, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypeNullable); ok {
		return next.ColumnTypeNullable(index)
	}
	return false, false
}

func (r *rows) ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypePrecisionScale); ok {
		return next.ColumnTypePrecisionScale(index)
	}
	return 0, 0, false
}
