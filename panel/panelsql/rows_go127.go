//go:build go1.27

package panelsql

import "database/sql/driver"

func (r rows) withOptionalMethods() driver.Rows {
	if _, ok := r.next.(driver.RowsColumnScanner); ok {
		return scanningRows{r}
	}
	return r
}

// scanningRows are a type of their own because database/sql never calls Next on
// rows that have these methods.
type scanningRows struct{ rows }

func (r scanningRows) NextRow() error {
	err := r.call.Resume()
	if err == nil {
		err = r.next.(driver.RowsColumnScanner).NextRow()
	}
	return r.pause(err)
}

// ScanColumn leaves the call paused: the row has arrived, and the time and the
// errors belong to the caller's destination.
func (r scanningRows) ScanColumn(scan driver.ScanContext, index int, dest any) error {
	return r.next.(driver.RowsColumnScanner).ScanColumn(scan, index, dest)
}
