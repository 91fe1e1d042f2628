// Package sqlconn has what every package needs that works on a host's pool of PostgreSQL or SQLite,
// whatever the driver.
package sqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/esthread/esthread/adapter/eserr"
)

// Kind is a make of database.
type Kind int

// The kinds.
const (
	Postgres Kind = iota + 1
	SQLite
)

// Recognize limits a pool on a SQLite database in memory to one connection, since each would have a
// database of its own.
func Recognize(ctx context.Context, pool *sql.DB) (kind Kind, err error) {
	if pool == nil {
		return 0, fmt.Errorf("%w: the database is nil", eserr.ErrInvalid)
	}
	err = WhileBusy(ctx, func() (err error) {
		kind, err = recognize(ctx, pool)
		return Explain(err)
	})
	if SQLiteSays(err, "not a database") {
		return 0, fmt.Errorf("%w: the file is not a SQLite database", eserr.ErrInvalid)
	}
	return kind, err
}

func recognize(ctx context.Context, pool *sql.DB) (Kind, error) {
	if err := pool.PingContext(ctx); err != nil {
		return 0, err
	}
	var version, file string
	switch err := pool.QueryRowContext(ctx, "SELECT version()").Scan(&version); {
	case err == nil && strings.HasPrefix(version, "PostgreSQL"):
		return Postgres, nil
	case err == nil:
		return 0, fmt.Errorf("%w: the database is %s, not SQLite or PostgreSQL", eserr.ErrInvalid, version)
	case !SQLiteSays(err, "no such function"):
		return 0, err
	}
	err := pool.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file)
	if err == nil && file == "" {
		pool.SetMaxOpenConns(1)
	}
	return SQLite, err
}

const findSchema = `SELECT name FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place)
	ORDER BY EXISTS (SELECT FROM pg_tables WHERE schemaname = name AND tablename = $1) DESC, place LIMIT 1`

// SchemaOf gives the first schema on PostgreSQL's search path that has a table or, failing that, the first of all.
func SchemaOf(ctx context.Context, pool *sql.DB, table string) (string, error) {
	var schema, path string
	err := pool.QueryRowContext(ctx, findSchema, table).Scan(&schema)
	if !errors.Is(err, sql.ErrNoRows) {
		return schema, Explain(err)
	}
	if err := pool.QueryRowContext(ctx, "SHOW search_path").Scan(&path); err != nil {
		return "", err
	}
	return "", fmt.Errorf("%w: the search_path %q has no schema that exists and that this user may use", eserr.ErrInvalid, path)
}

// RollBack sees to it that the pool never gets a connection back in a transaction.
func RollBack(ctx context.Context, conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil && !SQLiteSays(err, "no transaction is active") {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

// longestWait is how long a call waits for another process to release a SQLite file.
const longestWait = 2 * time.Minute

// WhileBusy repeats a call for as long as it finds a SQLite file locked.
func WhileBusy(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Millisecond),
		backoff.WithMaxInterval(25*time.Millisecond), backoff.WithMaxElapsedTime(longestWait))
	err := backoff.Retry(func() error {
		err := try()
		if err != nil && !IsBusy(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}
