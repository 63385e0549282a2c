//go:build !go1.27

package panelsql

import "database/sql/driver"

func (r rows) withOptionalMethods() driver.Rows { return r }
