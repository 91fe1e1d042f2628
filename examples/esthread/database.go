package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter/sqlstore"
)

const connectTimeout = 15 * time.Second

// namesAServer matches what was meant for a server, even if mistyped. It can hold a password, so it
// is never taken for a path, which errors quote.
var namesAServer = regexp.MustCompile(`(?i)://|^\s*postgres(ql)?:|password\s*=`)

// ifMissing is what a command does about a --thread file, a table or a view's capture that does not exist.
type ifMissing int

const (
	create ifMissing = iota
	// takeAsEmpty is for a command that changes nothing, and so must leave no file, table or trigger.
	takeAsEmpty
	// refuse is for a command that deletes whatever the thread lacks. It needs the file, and creates the rest.
	refuse
)

// database is closed when the command ends.
type database struct {
	*sql.DB
	// name is for messages, and has no password.
	name     string
	postgres bool
}

// openThreadDatabase opens --thread.
func (a *app) openThreadDatabase(missing ifMissing) (database, error) {
	switch {
	case a.unusable["thread"] != nil:
		return database{}, a.unusable["thread"]
	case a.thread == "":
		return database{}, usagef("--thread is empty: give a SQLite file or a postgres:// URL")
	case namesAServer.MatchString(a.thread):
		return a.openPostgres("--thread", a.thread)
	}
	dsn, err := sqlstore.SQLiteDSN(a.thread)
	if err != nil {
		return database{}, fmt.Errorf("--thread %s: %w", a.thread, err)
	}
	switch {
	case !a.threadFileIsMissing():
	case missing == refuse:
		return database{}, fmt.Errorf("%s does not exist, and with an empty thread this command would delete documents; check --thread and the working directory", a.thread)
	case missing == takeAsEmpty:
		a.messagef("%s does not exist: taking the thread as empty", a.thread)
		dsn = inMemory
	default:
		a.notef("%s does not exist: starting an empty thread there", a.thread)
	}
	return a.openSQLite(a.thread, dsn)
}

// openDatabase opens --database, once. It is the user's, so a missing file is never made.
func (a *app) openDatabase(missing ifMissing) (_ database, err error) {
	switch {
	case a.opened.DB != nil:
	case a.unusable["database"] != nil:
		err = a.unusable["database"]
	case a.database == "":
		err = usagef("no database was named: give --database, or that key in the settings file")
	case namesAServer.MatchString(a.database):
		a.opened, err = a.openPostgres("--database", a.database)
	default:
		a.opened, err = a.openUsersFile(missing)
	}
	return a.opened, err
}

func (a *app) openUsersFile(missing ifMissing) (database, error) {
	_, err := os.Stat(a.database)
	switch {
	case err != nil && strings.Contains(a.database, "@"):
		return database{}, usagef("--database is neither a file nor a URL that begins with postgres://")
	case errors.Is(err, fs.ErrNotExist):
		return database{}, fmt.Errorf("the database %s does not exist; a path in the settings file is relative to that file", a.database)
	}
	dsn, err := sqlstore.SQLiteDSN(a.database)
	if err != nil {
		return database{}, fmt.Errorf("--database %s: %w", a.database, err)
	}
	if missing == takeAsEmpty {
		// The journal mode is kept in the file.
		file, query, _ := strings.Cut(dsn, "?")
		options := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool { return strings.Contains(option, "journal_mode") })
		dsn = file + "?" + strings.Join(options, "&")
	}
	return a.openSQLite(a.database, dsn)
}

const inMemory = ":memory:"

func (a *app) openSQLite(name, dsn string) (database, error) {
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return database{}, err
	}
	a.releases = append(a.releases, func() { _ = db.Close() })
	return database{DB: db, name: name}, nil
}

func (a *app) openPostgres(flag, text string) (database, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	// An unescaped / ? or # in a password moves its rest, and the @, to where errors would show it.
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" || address.Opaque != "" ||
		address.Fragment != "" || strings.Contains(address.EscapedPath()+address.RawQuery, "@") {
		return database{}, usagef("%s is not a URL like postgres://USER:PASSWORD@HOST:PORT/DATABASE; "+
			"percent-encode any of / ? # @ %% and spaces in its parts", flag)
	}
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		// The outer error quotes the URL.
		return database{}, usagef("%s: %v", flag, cmp.Or(errors.Unwrap(err), errors.New("PostgreSQL's driver cannot read the URL")))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	db := stdlib.OpenDB(*config)
	db.SetMaxIdleConns(8) // With the default of two, a follower would keep connecting anew.
	a.releases = append(a.releases, func() { _ = db.Close() })
	return database{DB: db, name: "PostgreSQL at " + config.Host, postgres: true}, nil
}

// lacks reports whether a table is known to be missing.
func (d database) lacks(ctx context.Context, table string) (lacking bool, err error) {
	if d.postgres {
		err = d.QueryRowContext(ctx, "SELECT to_regclass($1) IS NULL", table).Scan(&lacking)
		return lacking, err
	}
	// A file that is locked or no database is left to the library, which waits or explains.
	err = d.QueryRowContext(ctx, "SELECT count(*) = 0 FROM sqlite_master WHERE name = ?", table).Scan(&lacking)
	return err == nil && lacking, nil
}

// isDown tells a PostgreSQL that is away, starting or full from one that refuses the user or the database's name.
func isDown(err error) bool {
	if answer, answered := errors.AsType[*pgconn.PgError](err); answered {
		return slices.Contains([]string{"53300", "57P01", "57P02", "57P03"}, answer.Code)
	}
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	return unreached
}
