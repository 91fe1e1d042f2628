package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter/sqlstore"
)

const connectTimeout = 15 * time.Second

// namesAServer matches what was meant for a server, even if mistyped. It can hold a password, so it
// is never taken for a path, which errors quote.
var namesAServer = regexp.MustCompile(`(?i)://|^\s*postgres(ql)?:|password\s*=`)

// ifMissing is what a command does about a --thread file that does not exist.
type ifMissing int

const (
	makeFile ifMissing = iota
	// takeAsEmpty is for a command that changes nothing, and so must leave no file.
	takeAsEmpty
	// refuse is for a command that deletes whatever the thread lacks.
	refuse
)

// openThread opens --thread. The database is closed when the command ends.
func (a *app) openThread(ctx context.Context, missing ifMissing) (*sqlstore.Store, *sqlstore.Ledger, error) {
	open := func(path string) (*sql.DB, string, error) { return a.openSQLite(path, missing) }
	if namesAServer.MatchString(a.thread) {
		open = openPostgres
	}
	db, name, err := open(a.thread)
	if err != nil {
		return nil, nil, err
	}
	a.releases = append(a.releases, func() { _ = db.Close() })
	store, err := sqlstore.Open(ctx, db)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return store, ledger, nil
}

func (a *app) openSQLite(path string, missing ifMissing) (db *sql.DB, name string, err error) {
	if path == "" {
		return nil, "", usagef("--thread is empty: give a SQLite file or a postgres:// URL")
	}
	dsn, err := sqlstore.SQLiteDSN(path)
	if err != nil {
		return nil, "", fmt.Errorf("--thread %s: %w", path, err)
	}
	switch {
	case !a.threadFileIsMissing():
	case missing == refuse:
		return nil, "", fmt.Errorf("%s does not exist, and with an empty thread this command would delete documents; check --thread and the working directory", path)
	case missing == takeAsEmpty:
		a.messagef("%s does not exist: taking the thread as empty", path)
		dsn = ":memory:"
	default:
		a.messagef("%s does not exist: starting an empty thread there", path)
	}
	db, err = sql.Open("sqlite", dsn)
	return db, path, err
}

func openPostgres(text string) (db *sql.DB, name string, err error) {
	address, err := url.Parse(strings.TrimSpace(text))
	// An unescaped / ? or # in a password moves its rest, and the @, to where errors would show it.
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" || address.Opaque != "" ||
		address.Fragment != "" || strings.Contains(address.EscapedPath()+address.RawQuery, "@") {
		return nil, "", usagef("--thread is not a URL like postgres://USER:PASSWORD@HOST:PORT/DATABASE; " +
			"percent-encode any of / ? # @ %% and spaces in its parts")
	}
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		// The outer error quotes the URL.
		return nil, "", usagef("--thread: %v", cmp.Or(errors.Unwrap(err), errors.New("PostgreSQL's driver cannot read the URL")))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return stdlib.OpenDB(*config), "PostgreSQL at " + config.Host, nil
}
