package sqlstore

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/mapping"
)

// source opens pools on one database. Each pool stands for a process of its own.
type source struct{ driver, dsn string }

func sqliteSource(t testing.TB) source {
	t.Helper()
	dsn, err := SQLiteDSN(filepath.Join(t.TempDir(), "thread.db"))
	require.NoError(t, err)
	return source{"sqlite", dsn}
}

func postgresSource(t testing.TB) source { return source{"pgx", pgtest.URL(t)} }

var sources = map[string]func(testing.TB) source{"SQLite": sqliteSource, "PostgreSQL": postgresSource}

func onBoth(t *testing.T, test func(*testing.T, source)) {
	t.Helper()
	t.Parallel()
	for name, open := range sources {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func (s source) pool(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open(s.driver, s.dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func (s source) store(t testing.TB) *Store {
	t.Helper()
	store, err := Open(t.Context(), s.pool(t))
	require.NoError(t, err)
	return store
}

func (s source) ledger(t testing.TB) *Ledger {
	t.Helper()
	ledger, err := OpenLedger(t.Context(), s.pool(t))
	require.NoError(t, err)
	return ledger
}

func itemOf(id, owner string, shapes ...string) mapping.Item {
	return mapping.Item{ID: id, Shapes: shapes, Owner: owner}
}

func put(t *testing.T, store *Store, items ...mapping.Item) {
	t.Helper()
	require.NoError(t, store.Put(t.Context(), items))
}

func get(t *testing.T, store *Store, id string) mapping.Item {
	t.Helper()
	item, err := store.Get(t.Context(), id)
	require.NoError(t, err)
	return item
}

func changes(t *testing.T, store *Store, cursor string) thread.ChangePage {
	t.Helper()
	page, err := store.Channel("fleet").Changes(t.Context(), thread.ChangesRequest{Cursor: cursor, Limit: 1000})
	require.NoError(t, err)
	return page
}

func execute(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}
