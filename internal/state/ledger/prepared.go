package ledger

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"

	"modernc.org/sqlite"
)

// connector opens connections that parse each statement only once. Parsing costs more than running most of the ledger's statements.
type connector struct{ address string }

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := c.Driver().Open(c.address)
	if err != nil {
		return nil, err
	}
	conn, ok := opened.(sqliteConn)
	if !ok {
		return nil, errors.Join(errors.ErrUnsupported, opened.Close())
	}
	return &preparingConn{conn, map[string]sqliteStatement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// preparingConn keeps its statements by their text. A query's rows must be closed before the same query runs again.
type preparingConn struct {
	sqliteConn
	statements map[string]sqliteStatement
}

func (c *preparingConn) statement(text string) (sqliteStatement, error) {
	if known := c.statements[text]; known != nil {
		return known, nil
	}
	prepared, err := c.Prepare(text)
	if err != nil {
		return nil, err
	}
	statement, ok := prepared.(sqliteStatement)
	if !ok {
		return nil, errors.Join(errors.ErrUnsupported, prepared.Close())
	}
	c.statements[text] = statement
	return statement, nil
}

func (c *preparingConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	// Those without arguments are migrations, which run once, and pragmas, which take effect as they are parsed.
	if len(args) == 0 {
		return c.sqliteConn.ExecContext(ctx, text, args)
	}
	// The driver prepares only single statements. Those that share a text share its numbered arguments.
	var result driver.Result
	for single := range strings.SplitSeq(text, ";") {
		statement, err := c.statement(single)
		if err == nil {
			result, err = statement.ExecContext(ctx, args)
		}
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (c *preparingConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(text)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *preparingConn) Close() error {
	for _, statement := range c.statements {
		_ = statement.Close() // it only repeats the error of the statement's last run
	}
	return c.sqliteConn.Close()
}
