package sqlview

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/sqlconn"
)

// sqlite has one writer at a time, so the numbers of its changes are in the order of their commits.
type sqlite struct {
	pool   *sql.DB
	prefix string
}

func newSQLite(ctx context.Context, pool *sql.DB, prefix string) (*sqlite, error) {
	s := &sqlite{pool: pool, prefix: prefix}
	err := s.query(ctx, "SELECT unhex('00'), json('1')", nil, func(*sql.Rows) error { return nil })
	if sqlconn.SQLiteSays(err, "no such function") {
		return nil, invalid("it needs SQLite 3.41 or later, with JSON: %w", err)
	}
	return s, err
}

// uninterrupted keeps cancellation from a running statement. Drivers drop a connection that was interrupted,
// and with it a database in memory.
func (s *sqlite) uninterrupted(ctx context.Context, do func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return sqlconn.WhileBusy(ctx, func() error { return do(context.WithoutCancel(ctx)) })
}

// query can be repeated safely, since SQLite says that it is busy before the first row.
func (s *sqlite) query(ctx context.Context, statement string, args []any, each func(*sql.Rows) error) error {
	return s.uninterrupted(ctx, func(ctx context.Context) error { return query(ctx, s.pool, statement, args, each) })
}

func (s *sqlite) queryRow(ctx context.Context, statement string, args []any, targets ...any) error {
	return s.query(ctx, statement, args, func(rows *sql.Rows) error { return rows.Scan(targets...) })
}

func (s *sqlite) writing(ctx context.Context, do func(context.Context, *sql.Conn) error) error {
	return s.uninterrupted(ctx, func(ctx context.Context) error {
		return transact(ctx, s.pool, "BEGIN IMMEDIATE", func(conn *sql.Conn) error { return do(ctx, conn) })
	})
}

// sqliteKind goes by the declared type, which is only a hint in SQLite.
func sqliteKind(declared string) valueKind {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToUpper(declared), word) })
	}
	switch {
	case has("JSON"):
		return jsonValue
	case has("BOOL"):
		return booleanValue
	case has("INT"):
		return integerValue
	case has("DATE", "TIMESTAMP"):
		return timeValue
	case has("CHAR", "CLOB", "TEXT"):
		return textValue
	case has("BLOB"):
		return binaryValue
	case has("REAL", "FLOAT", "DOUBLE", "NUMERIC", "DECIMAL"):
		return decimalValue
	}
	return otherValue
}
