package panelsql

import (
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// rows keep their call paused except while the driver is at work, so that the
// time which the caller takes is never held against the database.
type rows struct{ *step }

func newRows(s *step, next driver.Rows) driver.Rows {
	c := s.conn
	s.next, c.checkout.lastFailed = next, false
	if c.openRows++; c.getsStuck {
		s.stopWatch = c.watchSocket(s.ctx)
	}
	if c.tx.settleProbe(s, adapter.Success, nil); s.call.IsProbe() {
		s.call.Report(adapter.Success, nil)
	}
	s.call.Release() // A statement made while they are read may need the slot.
	s.call.Pause()
	return rows{s}.withOptionalMethods()
}

func (r rows) Next(dest []driver.Value) error {
	err := r.call.Resume()
	if err == nil {
		err = r.next.Next(dest)
	}
	return r.pause(err)
}

func (r rows) NextResultSet() error {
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

func (r rows) pause(err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is a clean end.
		err = r.fail(err)
	}
	r.call.Pause()
	return err
}

// fail counts an error at once, but leaves the call to end at Close.
func (r rows) fail(err error) error {
	verdict := r.judge(err)
	r.call.Report(verdict, err)
	if !r.failed {
		r.failed = true
		r.note(verdict, err)
	}
	return r.failure(r.call.Err(err))
}

func (r rows) Close() error {
	_ = r.call.Resume() // Drivers read what is left.
	err := r.next.Close()
	if r.conn.openRows--; r.stopWatch != nil {
		r.stopWatch()
		r.stopWatch = nil
	}
	if err != nil {
		err = r.fail(err)
	} else if !r.failed {
		r.note(adapter.Success, nil)
	}
	release(&r.call)
	return err
}

func (r rows) Columns() []string { return r.next.Columns() }

func (r rows) HasNextResultSet() bool {
	sets, ok := r.next.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (r rows) ColumnTypeScanType(index int) reflect.Type {
	if next, ok := r.next.(driver.RowsColumnTypeScanType); ok {
		return next.ColumnTypeScanType(index)
	}
	return reflect.TypeFor[any]()
}

func (r rows) ColumnTypeDatabaseTypeName(index int) string {
	if next, ok := r.next.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return next.ColumnTypeDatabaseTypeName(index)
	}
	return ""
}

func (r rows) ColumnTypeLength(index int) (length int64, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypeLength); ok {
		return next.ColumnTypeLength(index)
	}
	return 0, false
}

func (r rows) ColumnTypeNullable(index int) (nullable, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypeNullable); ok {
		return next.ColumnTypeNullable(index)
	}
	return false, false
}

func (r rows) ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool) {
	if next, ok := r.next.(driver.RowsColumnTypePrecisionScale); ok {
		return next.ColumnTypePrecisionScale(index)
	}
	return 0, 0, false
}
