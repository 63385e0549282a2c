package panelsql

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/adapter"
)

// query runs a call that lasts until its rows are closed.
func (c *conn) query(ctx context.Context, work func(context.Context) (driver.Rows, error)) (driver.Rows, error) {
	permit, err := c.breaker.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	var next driver.Rows
	err = c.start(permit, func(ctx context.Context) (err error) {
		next, err = work(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	permit.Answered()
	if permit.IsProbe() {
		permit.Judge(panel.Success, nil)
	}
	permit.Pause()
	return &rows{next: next, conn: c, permit: permit}, nil
}

// rows keep their call paused except while the driver is at work, so that the
// time which the caller takes is never held against the database.
type rows struct {
	next   driver.Rows
	conn   *conn
	permit *panel.Permit
}

func (r *rows) Next(dest []driver.Value) error {
	err := r.permit.Resume()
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
	err := r.permit.Resume()
	if err == nil {
		err = sets.NextResultSet()
	}
	return r.pause(err)
}

// pause counts an error at once, but leaves the call to end at Close: some
// drivers drop a connection whose context ends while it has rows open.
func (r *rows) pause(err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is a clean end.
		r.permit.Judge(classify(err), err)
		err = r.conn.seen(r.permit.Err(err))
	}
	r.permit.Pause()
	return err
}

func (r *rows) Close() error {
	_ = r.permit.Resume() // Drivers read what is left.
	returned := false
	defer adapter.FailUnless(&returned, r.permit)
	err := r.next.Close()
	returned = true
	if err != nil {
		return r.conn.seen(adapter.Finish(r.permit, classify(err), err))
	}
	r.permit.Done(nil)
	return nil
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
