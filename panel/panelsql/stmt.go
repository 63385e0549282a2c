package panelsql

import (
	"context"
	"database/sql/driver"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

type stmt struct {
	driver.Stmt
	conn *conn
}

// convertingStmt is a type of its own because the mere presence of a converter
// changes how database/sql treats arguments.
type convertingStmt struct {
	*stmt
	columnConverter
}

func newStmt(c *conn, next driver.Stmt) driver.Stmt {
	s := &stmt{Stmt: next, conn: c}
	if converter, ok := next.(columnConverter); ok {
		return convertingStmt{s, converter}
	}
	return s
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	err = s.conn.do(ctx, adapter.Success, func(ctx context.Context) error {
		result, err = execStmt(ctx, s.Stmt, args)
		return err
	})
	return result, err
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, func(ctx context.Context) (driver.Rows, error) { return queryStmt(ctx, s.Stmt, args) })
}

func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.Stmt.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}
