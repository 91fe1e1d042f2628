package sqlview

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
)

// querier is a pool or one of its connections.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

var errEnough = errors.New("no more rows are wanted")

// query calls each for every row, until that returns errEnough.
func query(ctx context.Context, on querier, statement string, args []any, each func(*sql.Rows) error) error {
	rows, err := on.QueryContext(ctx, statement, args...)
	if err != nil {
		return sqlconn.Explain(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		switch err := each(rows); {
		case errors.Is(err, errEnough):
			return nil
		case err != nil:
			return err
		}
	}
	return sqlconn.Explain(rows.Err())
}

// queryRow leaves the targets as they are if there is no row.
func queryRow(ctx context.Context, on querier, statement string, args []any, targets ...any) error {
	return query(ctx, on, statement, args, func(rows *sql.Rows) error { return rows.Scan(targets...) })
}

// queryTexts gives the first column of each row.
func queryTexts(ctx context.Context, on querier, statement string, args ...any) (texts []string, _ error) {
	err := query(ctx, on, statement, args, func(rows *sql.Rows) error {
		texts = append(texts, "")
		return rows.Scan(&texts[len(texts)-1])
	})
	return texts, err
}

// describe gives the names and types of a query's columns.
func describe(ctx context.Context, on querier, statement string, kindOf func(string) valueKind) ([]column, error) {
	rows, err := on.QueryContext(ctx, statement)
	if err != nil {
		return nil, sqlconn.Explain(err)
	}
	defer func() { _ = rows.Close() }()
	types, err := rows.ColumnTypes()
	columns := lists.Map(types, func(t *sql.ColumnType) column {
		return column{name: t.Name(), declared: t.DatabaseTypeName(), kind: kindOf(t.DatabaseTypeName())}
	})
	rows.Next() // Some drivers run a query only now.
	return columns, cmp.Or(err, rows.Err())
}

// transact commits if do succeeds. It speaks BEGIN itself, which so can bring settings with it.
func transact(ctx context.Context, pool *sql.DB, begin string, do func(*sql.Conn) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			sqlconn.RollBack(ctx, conn)
		}
		_ = conn.Close()
	}()
	if err := execute(ctx, conn, begin); err != nil {
		return err
	}
	if err := do(conn); err != nil {
		return err
	}
	err = execute(ctx, conn, "COMMIT")
	committed = err == nil
	return err
}

func execute(ctx context.Context, conn *sql.Conn, statement string, args ...any) error {
	_, err := conn.ExecContext(ctx, statement, args...)
	return sqlconn.Explain(err)
}

func executeAll(ctx context.Context, conn *sql.Conn, statements []string) error {
	for _, statement := range statements {
		if err := execute(ctx, conn, statement); err != nil {
			return err
		}
	}
	return nil
}

// sameSQL overlooks the line ends and indents that a migration file may have been given.
func sameSQL(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }
