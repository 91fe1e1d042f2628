// Package host opens a database with the settings that the manual recommends.
package host

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
	_ "modernc.org/sqlite"             // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink/commitlog"
)

// WithThread keeps a thread open while use runs.
func WithThread(ctx context.Context, t task.Task, use func(*sql.DB, *sqlstore.Store) error) (err error) {
	driver, dsn := "pgx", t.Postgres
	if dsn == "" {
		driver = "sqlite"
		if dsn, err = sqlstore.SQLiteDSN(t.Database); err != nil {
			return err
		}
	}
	return withDatabase(driver, dsn, func(db *sql.DB) error {
		store, err := sqlstore.Open(ctx, db)
		if err != nil {
			return err
		}
		return use(db, store)
	})
}

// WithLog keeps a commit log open while use runs.
func WithLog(ctx context.Context, t task.Task, mode commitlog.Mode, use func(*sql.DB, *commitlog.Log) error) error {
	dsn := "file:" + url.PathEscape(t.Database) + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_txlock=immediate"
	return withDatabase("sqlite", dsn, func(db *sql.DB) error {
		store, err := commitlog.OpenSQLite(ctx, db, commitlog.SQLConfig{})
		if err != nil {
			return err
		}
		log, err := commitlog.NewLog(commitlog.LogConfig{Name: task.Log, Store: store, Index: t.Index, Mode: mode})
		if err != nil {
			return err
		}
		return use(db, log)
	})
}

func withDatabase(driver, dsn string, use func(*sql.DB) error) error {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}
