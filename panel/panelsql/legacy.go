package panelsql

import (
	"context"
	"database/sql/driver"
	"errors"
)

// What follows calls a driver's method that takes a context or, failing that,
// its older one. The old interfaces are deprecated for drivers to implement,
// but a wrapper must keep them working.
type (
	execer          = driver.Execer          //nolint:staticcheck // See above.
	queryer         = driver.Queryer         //nolint:staticcheck // See above.
	columnConverter = driver.ColumnConverter //nolint:staticcheck // See above.
)

// These are worded as database/sql words them for a bare driver.
var (
	errNamedArgument = errors.New("sql: driver does not support the use of Named Parameters")
	errIsolation     = errors.New("sql: driver does not support non-default isolation level")
	errReadOnly      = errors.New("sql: driver does not support read-only transactions")
)

// asExecer is nil for a driver that must prepare each statement.
func asExecer(c driver.Conn) driver.ExecerContext {
	switch c := c.(type) {
	case driver.ExecerContext:
		return c
	case execer:
		return oldExecer{c}
	}
	return nil
}

type oldExecer struct{ execer }

func (e oldExecer) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return withValues(args, func(values []driver.Value) (driver.Result, error) { return e.Exec(query, values) })
}

// asQueryer is nil for a driver that must prepare each query.
func asQueryer(c driver.Conn) driver.QueryerContext {
	switch c := c.(type) {
	case driver.QueryerContext:
		return c
	case queryer:
		return oldQueryer{c}
	}
	return nil
}

type oldQueryer struct{ queryer }

func (q oldQueryer) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return withValues(args, func(values []driver.Value) (driver.Rows, error) { return q.Query(query, values) })
}

func prepare(ctx context.Context, c driver.Conn, query string) (driver.Stmt, error) {
	if c, ok := c.(driver.ConnPrepareContext); ok {
		return c.PrepareContext(ctx, query)
	}
	return c.Prepare(query)
}

func begin(ctx context.Context, c driver.Conn, opts driver.TxOptions) (driver.Tx, error) {
	if c, ok := c.(driver.ConnBeginTx); ok {
		return c.BeginTx(ctx, opts)
	}
	if opts.Isolation != 0 {
		return nil, errIsolation
	}
	if opts.ReadOnly {
		return nil, errReadOnly
	}
	return c.Begin() //nolint:staticcheck // The driver has no other.
}

func execStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Result, error) {
	if s, ok := s.(driver.StmtExecContext); ok {
		return s.ExecContext(ctx, args)
	}
	return withValues(args, s.Exec) //nolint:staticcheck // The driver has no other.
}

func queryStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Rows, error) {
	if s, ok := s.(driver.StmtQueryContext); ok {
		return s.QueryContext(ctx, args)
	}
	return withValues(args, s.Query) //nolint:staticcheck // The driver has no other.
}

// execDirectly runs a statement of our own, which has no arguments.
func execDirectly(ctx context.Context, c driver.Conn, query string) error {
	if execer := asExecer(c); execer != nil {
		if _, err := execer.ExecContext(ctx, query, nil); !isSkip(err) {
			return err
		}
	}
	s, err := prepare(ctx, c, query)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = execStmt(ctx, s, nil)
	return err
}

func withOrdinals(values []driver.Value) []driver.NamedValue {
	args := make([]driver.NamedValue, len(values))
	for i, value := range values {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return args
}

func withValues[T any](args []driver.NamedValue, run func([]driver.Value) (T, error)) (none T, err error) {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		if arg.Name != "" {
			return none, errNamedArgument
		}
		values[i] = arg.Value
	}
	return run(values)
}
