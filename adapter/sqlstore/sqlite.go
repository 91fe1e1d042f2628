package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sqlconn"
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
			"&_pragma=cache_size(-20480)&_pragma=wal_autocheckpoint(16000)",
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

func (sqlite) tableCount() (string, []any) {
	return "SELECT count(*) FROM sqlite_master WHERE name = 'esthread_schema'", nil
}

func (sqlite) trimPage(items string) string { return items }

func (sqlite) contains(text, part string) string { return "instr(" + text + ", " + part + ") > 0" }

func (sqlite) beginRead() string { return "BEGIN" }

// beginWrite takes the lock at once: a transaction that has read cannot wait for it.
func (sqlite) beginWrite(tx *session, _ string) error {
	return sqlconn.WhileBusy(tx.ctx, func() error { return tx.run("BEGIN IMMEDIATE") })
}

// oneOf sorts the keys, so that each batch keeps to one stretch of the index.
func (sqlite) oneOf(keys []string, run func(string, []any) error) error {
	for batch := range slices.Chunk(slices.Sorted(slices.Values(keys)), sqliteArguments) {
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

// insert takes many rows in a statement, which then keeps its place in the indexes from one to the next.
// OR FAIL spares it a journal of its own: any failure rolls the whole transaction back.
func (sqlite) insert(tx *session, into table, cells []any, onConflict string) (written int64, err error) {
	width := len(into.columns)
	text := func(rows int) string {
		row := placeholders(width)
		return "INSERT OR FAIL INTO " + into.name + " (" + strings.Join(into.columns, ", ") + ") VALUES " +
			row + strings.Repeat(","+row, rows-1) + onConflict
	}
	if err := tx.ctx.Err(); err != nil {
		return 0, err
	}
	const rowsInAStatement = 32
	ctx := context.WithoutCancel(tx.ctx)
	var full *sql.Stmt
	for ; len(cells) >= rowsInAStatement*width; cells = cells[rowsInAStatement*width:] {
		if full == nil {
			if full, err = tx.conn.PrepareContext(ctx, text(rowsInAStatement)); err != nil {
				return 0, err
			}
			defer func() { _ = full.Close() }()
		}
		count, err := affected(full.ExecContext(ctx, cells[:rowsInAStatement*width]...))
		if err != nil {
			return 0, err
		}
		written += count
	}
	if len(cells) == 0 {
		return written, nil
	}
	count, err := tx.exec(text(len(cells)/width), cells...)
	return written + count, err
}

func placeholders(count int) string { return "(?" + strings.Repeat(",?", count-1) + ")" }
