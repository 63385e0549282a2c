package panelsql

import (
	"database/sql/driver"
	"reflect"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel/internal/sqltext"
)

// Drivers are told apart by the names and shapes of their types, so that none is linked.

const (
	// libpq only asks the server to cancel when a context ends, and goes on waiting.
	libpq   = "github.com/lib/pq"
	goMySQL = "github.com/go-sql-driver/mysql"
)

func dialectOf(c driver.Conn) sqltext.Dialect {
	switch path := packageOf(c); {
	case strings.Contains(path, "mysql"):
		return sqltext.MySQL
	case strings.Contains(path, "sqlite"):
		return sqltext.SQLite
	}
	return sqltext.Standard
}

// isKnownIntact reports whether the connection is valid, in a driver that gives
// up a connection whenever it loses the server.
func (c *conn) isKnownIntact() bool {
	path := packageOf(c.next)
	return (path == libpq || path == goMySQL) && c.validator != nil && c.isUsable()
}

// rejectsReadOnly reports whether go-sql-driver/mysql has been told to turn the
// errors of a read-only server into ErrBadConn.
func rejectsReadOnly(c driver.Conn) bool {
	option := field(field(reflect.ValueOf(c), "cfg"), "RejectReadOnly")
	return option.Kind() == reflect.Bool && option.Bool()
}

func packageOf(value any) string {
	t := reflect.TypeOf(value)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath()
}

// field returns the field of a struct or of a pointer to one, or the zero Value.
func field(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
		if f, ok := v.Type().FieldByName(name); ok {
			v, _ = v.FieldByIndexErr(f.Index) // An embedded pointer may be nil.
			return v
		}
	}
	return reflect.Value{}
}
