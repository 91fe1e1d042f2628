// Package sqlitetest gives a test a SQLite database. It stands apart from testworld, so that the module
// adapter/temporal need not require the driver.
package sqlitetest

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter/sqlstore"
)

// Open opens an empty database until the test ends.
func Open(t testing.TB) *sql.DB {
	t.Helper()
	return OpenFile(t, filepath.Join(t.TempDir(), "thread.db"))
}

// OpenFile opens a file until the test ends.
func OpenFile(t testing.TB, path string) *sql.DB {
	t.Helper()
	dsn, err := sqlstore.SQLiteDSN(path)
	require.NoError(t, err)
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}
