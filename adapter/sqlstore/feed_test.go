package sqlstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

func countRows(t *testing.T, store *Store, table string) (count int) {
	t.Helper()
	require.NoError(t, store.db.pool.QueryRowContext(t.Context(), "SELECT count(*) FROM "+table).Scan(&count))
	return count
}

func TestRepeatedEditsAddNoRows(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		first, second := database.store(t), database.store(t)
		start := changes(t, first, "").Cursor
		for range 20 {
			put(t, first, itemOf("a", "fleet"))
			put(t, second, itemOf("a", "fleet"))
		}
		assert.Equal(t, []thread.Changed{{ID: "a", Version: get(t, first, "a").Version}}, changes(t, first, start).Items)
		assert.Equal(t, 1, countRows(t, first, "esthread_items"))
		assert.Equal(t, 2, countRows(t, first, "esthread_writers"))
	})
}

func TestOldWritersAreForgotten(t *testing.T) {
	store := source{"sqlite", ":memory:"}.store(t)
	start := changes(t, store, "").Cursor
	for range keptWriters + 5 {
		put(t, &Store{db: store.db}, itemOf("a", "fleet"))
	}
	assert.Equal(t, keptWriters+1, countRows(t, store, "esthread_writers"))
	assert.True(t, changes(t, store, start).Expired)
}

func TestAnotherDatabaseSharesNoVersionOrCursor(t *testing.T) {
	first, second := sqliteSource(t).store(t), sqliteSource(t).store(t)
	assert.True(t, changes(t, second, changes(t, first, "").Cursor).Expired)
	put(t, first, itemOf("a", "fleet"))
	put(t, second, itemOf("a", "fleet"))
	assert.NotEqual(t, get(t, first, "a").Version, get(t, second, "a").Version)
}

func TestRestoredBackup(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		put(t, store, itemOf("a", "fleet"))
		beforeBackup := changes(t, store, "").Cursor
		execute(t, store.db.pool, "CREATE TABLE items AS SELECT * FROM esthread_items", "CREATE TABLE writers AS SELECT * FROM esthread_writers")
		put(t, store, itemOf("a", "fleet"))
		lostVersion, lostCursor := get(t, store, "a").Version, changes(t, store, "").Cursor

		execute(t, store.db.pool, "DELETE FROM esthread_items", "INSERT INTO esthread_items SELECT * FROM items",
			"DELETE FROM esthread_writers", "INSERT INTO esthread_writers SELECT * FROM writers")
		for range 3 {
			assert.True(t, changes(t, store, lostCursor).Expired)
			put(t, store, itemOf("a", "fleet"))
			assert.NotEqual(t, lostVersion, get(t, store, "a").Version)
		}
		assert.Len(t, changes(t, store, beforeBackup).Items, 1)
	})
}

func TestStoredFormats(t *testing.T) {
	want := cursor{place: 7, latest: mark{token: "ABCDEFGHIJKLM", seq: 12}}
	assert.Equal(t, "sqlstore.1.7.12.ABCDEFGHIJKLM", want.String())
	got, err := parseCursor("sqlstore.1.7.12.ABCDEFGHIJKLM")
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, err = parseCursor("sqlstore.2.anything")
	require.ErrorIs(t, err, eserr.ErrNewerFormat)

	assert.Equal(t, ",ship,a%2Cb%20%C3%A9,", encodeShapes("ship", "a,b é"))
	assert.Equal(t, "a9c81fb2a18623a7cb4d0ed686899e45", linkKey(mapping.Link{Source: "a", Name: "Flies", Target: "b"}))
}

func TestTheFeedLeapsOverAnOrigin(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		view, start := store.Channel("fleet"), changes(t, store, "").Cursor
		for _, id := range []string{"a", "b"} {
			_, err := view.Apply(t.Context(), thread.ApplyRequest{Origin: "run", Changes: []thread.Change{{After: new(itemOf(id, "fleet"))}}})
			require.NoError(t, err)
		}
		_, err := view.ApplyLinks(t.Context(), thread.ApplyLinksRequest{Origin: "run", Changes: []thread.LinkChange{{Link: mapping.Link{Source: "a", Target: "b"}}}})
		require.NoError(t, err)
		assert.Equal(t, 1, countRows(t, store, "esthread_origins"))
		put(t, store, itemOf("c", "fleet"))

		page, err := view.Changes(t.Context(), thread.ChangesRequest{Cursor: start, Limit: 1, Except: "run"})
		require.NoError(t, err)
		assert.Equal(t, thread.ChangePage{Items: []thread.Changed{{ID: "c", Version: get(t, store, "c").Version}}, Cursor: changes(t, store, "").Cursor}, page)
	})
}
