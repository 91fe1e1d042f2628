package sqlstore

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// sqliteArguments is the most arguments of a statement that every build of SQLite takes, less a few
// for the statement's own.
const sqliteArguments = 990

// SQLiteDSN gives the data source name that opens a file with the best settings under the driver
// modernc.org/sqlite. The path may hold any character. A file that is missing is made on first use.
func SQLiteDSN(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Dir(absolute)); err != nil {
		return "", fmt.Errorf("%w: the database's folder: %w", eserr.ErrInvalid, err)
	}
	// SQLite takes a file of one byte for an empty database, and would overwrite it.
	if file, err := os.Stat(absolute); err == nil && (!file.Mode().IsRegular() || file.Size() == 1) {
		return "", fmt.Errorf("%w: %s is not a SQLite database", eserr.ErrInvalid, path)
	}
	name := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: "_pragma=busy_timeout(200)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
			"&_pragma=cache_size(-65536)&_pragma=wal_autocheckpoint(16000)",
	}
	return name.String(), nil
}

type sqlite struct{}

// prepare keeps cancellation from a running statement. Drivers drop a connection that was
// interrupted, and with it a database in memory. A session looks at its context between statements.
func (sqlite) prepare(ctx context.Context, statement string, args []any) (context.Context, string, []any) {
	return context.WithoutCancel(ctx), statement, args
}

// columnTypes makes the sequence the row id, so that new rows are appended and need no index for it.
func (sqlite) columnTypes(schema string) string {
	return strings.ReplaceAll(schema, "SEQUENCE", "INTEGER PRIMARY KEY")
}

func (sqlite) tableCount() string {
	return "SELECT count(*) FROM sqlite_master WHERE name = 'esthread_schema'"
}

func (sqlite) contains(text, part string) string { return "instr(" + text + ", " + part + ") > 0" }

func (sqlite) beginRead() string { return "BEGIN" }

// beginWrite takes the lock at once: a transaction that has read cannot wait for it.
func (sqlite) beginWrite(tx *session, _ string) error {
	return whileBusy(tx.ctx, func() error { return tx.run("BEGIN IMMEDIATE") })
}

func (sqlite) oneOf(keys []string, run func(string, []any) error) error {
	for batch := range slices.Chunk(keys, sqliteArguments) {
		args := make([]any, len(batch))
		for i, key := range batch {
			args[i] = key
		}
		if err := run(" IN "+placeholders(len(args)), args); err != nil {
			return err
		}
	}
	return nil
}

func (sqlite) insert(tx *session, into table, cells []any) error {
	if err := tx.ctx.Err(); err != nil {
		return err
	}
	ctx := context.WithoutCancel(tx.ctx)
	statement, err := tx.conn.PrepareContext(ctx, "INSERT INTO "+into.name+" ("+strings.Join(into.columns, ", ")+
		") VALUES "+placeholders(len(into.columns))+into.onConflict())
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }()
	for row := range slices.Chunk(cells, len(into.columns)) {
		if _, err := statement.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}

func placeholders(count int) string { return "(?" + strings.Repeat(",?", count-1) + ")" }

// sqliteSays tells SQLite's errors by their text, which is the same under every driver.
func sqliteSays(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

func isBusy(err error) bool {
	return sqliteSays(err, "database is locked") || sqliteSays(err, "database table is locked")
}
