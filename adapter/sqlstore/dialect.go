package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/esthread/esthread/internal/sqlconn"
)

// dialect is what differs between the databases. Statements are written with ? for each argument.
// An argument is a string, a []byte or an int64.
type dialect interface {
	// prepare rewrites a statement and its arguments for the database.
	prepare(ctx context.Context, statement string, args []any) (context.Context, string, []any)
	// columnTypes replaces TEXT, BLOB and SEQUENCE in a schema.
	columnTypes(schema string) string
	// tableCount is a query that gives 1 if the schema table exists, else 0.
	tableCount() (statement string, args []any)
	// trimPage takes a query of whole items in order of id, and may leave out the properties past batchBytes.
	trimPage(items string) string
	// contains is a condition: that one text holds another.
	contains(text, part string) string

	beginRead() string
	// beginWrite starts a transaction and waits until it is the only writer of the part.
	beginWrite(tx *session, part string) error
	// oneOf calls run for as many batches as the keys need, each with a condition to put after a
	// column, and its arguments.
	oneOf(keys []string, run func(condition string, args []any) error) error
	// insert adds rows, whose cells follow one another in the order of the columns, and returns how
	// many it wrote.
	insert(tx *session, into table, cells []any, onConflict string) (int64, error)
}

// table is a table whose rows are replaced by their key, the first column.
type table struct {
	name    string
	columns []string
}

// session is one connection, in a transaction or not, for the length of one call.
type session struct {
	ctx     context.Context //nolint:containedctx // As in sql.Tx, the call's context governs every statement.
	conn    *sql.Conn
	dialect dialect
}

func (s *session) exec(statement string, args ...any) (int64, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	ctx, statement, args := s.dialect.prepare(s.ctx, statement, args)
	return affected(s.conn.ExecContext(ctx, statement, args...))
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, sqlconn.Explain(err)
	}
	return result.RowsAffected()
}

func (s *session) run(statement string, args ...any) error {
	_, err := s.exec(statement, args...)
	return err
}

// query calls each for every row.
func (s *session) query(statement string, args []any, each func(*sql.Rows) error) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	ctx, statement, args := s.dialect.prepare(s.ctx, statement, args)
	rows, err := s.conn.QueryContext(ctx, statement, args...)
	if err != nil {
		return sqlconn.Explain(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// queryRow leaves the targets as they are if there is no row.
func (s *session) queryRow(statement string, args []any, targets ...any) error {
	return s.query(statement, args, func(rows *sql.Rows) error { return rows.Scan(targets...) })
}

// queryKeys runs a query that ends in a column's name for the rows that have one of the keys there.
func (s *session) queryKeys(statement string, args []any, keys []string, each func(*sql.Rows) error) error {
	return s.dialect.oneOf(keys, func(condition string, keyArgs []any) error {
		return s.query(statement+condition, append(args[:len(args):len(args)], keyArgs...), each)
	})
}

// runKeys is queryKeys for a statement that gives no rows.
func (s *session) runKeys(statement string, args []any, keys []string) error {
	return s.dialect.oneOf(keys, func(condition string, keyArgs []any) error {
		return s.run(statement+condition, append(args[:len(args):len(args)], keyArgs...)...)
	})
}

// insert adds rows, or replaces those with the same keys.
func (s *session) insert(into table, cells []any) error {
	_, err := s.dialect.insert(s, into, cells, into.onConflict())
	return err
}

// errTaken rolls back a transaction that expected its keys to be new.
var errTaken = errors.New("a key is taken")

// insertNew saves the look-up before an insert, which costs as much as the insert itself.
func (s *session) insertNew(into table, cells []any) error {
	written, err := s.dialect.insert(s, into, cells, " ON CONFLICT DO NOTHING")
	if err == nil && int(written)*len(into.columns) < len(cells) {
		return errTaken
	}
	return err
}

// onConflict is the clause that makes an insert replace the row with the same key.
func (t table) onConflict() string {
	clause := " ON CONFLICT (" + t.columns[0] + ") DO UPDATE SET "
	for i, column := range t.columns[1:] {
		if i > 0 {
			clause += ", "
		}
		clause += column + " = excluded." + column
	}
	return clause
}
