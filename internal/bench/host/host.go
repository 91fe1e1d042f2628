// Package host opens a SQLite file with the settings that the manual recommends.
package host

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink/commitlog"
)

// WithThread keeps a thread open while use runs.
func WithThread(ctx context.Context, path string, use func(*sql.DB, *sqlstore.Store) error) error {
	dsn, err := sqlstore.SQLiteDSN(path)
	if err != nil {
		return err
	}
	return withDatabase(dsn, func(db *sql.DB) error {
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
	return withDatabase(dsn, func(db *sql.DB) error {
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

func withDatabase(dsn string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}
