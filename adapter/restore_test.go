package adapter_test

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
)

// These are the rows of the restore table in docs/production.md that no other test has.

// backUp copies a SQLite database, and opens the copy.
func backUp(t *testing.T, db *sql.DB) *sql.DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.db")
	_, err := db.ExecContext(t.Context(), "VACUUM INTO ?", path)
	require.NoError(t, err)
	dsn, err := sqlstore.SQLiteDSN(path)
	require.NoError(t, err)
	backup, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backup.Close()) })
	return backup
}

// sinceABackup syncs an edit of each side, a delete and a new document, and returns the database from before.
func (w *world) sinceABackup() *sql.DB {
	db := openSQLite(w.t)
	w.keepIn(db)
	w.fill("@ships", 3)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 3})
	backup := backUp(w.t, db)
	w.put("@ships/0", `{"n":10}`)
	w.edit(w.id("@ships/1"), `{"n":11}`)
	w.remove("@ships/2")
	w.put("@ships/3", `{"n":13}`)
	fleet.publish().is(counts{Created: 1, Updated: 1, Deleted: 1, Skipped: 1})
	fleet.soft().is(counts{Updated: 1, Unchanged: 2})
	return backup
}

func TestAPublishCatchesUpARestoredThreadAndLedger(t *testing.T) {
	w := newWorld(t)
	w.keepIn(w.sinceABackup())
	fleet := w.channel("fleet", "@ships")
	assert.Empty(t, fleet.publish().is(counts{Created: 1, Updated: 2, Deleted: 1}).FullReason)
	assert.Equal(t, `{"n":11}`, w.properties(w.id("@ships/1")))
	fleet.verify().is(counts{InSync: 3})
}

func TestAnIndexMadeAgainByHandIsFilledAgain(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.do(http.MethodDelete, "/@ships", "")
	w.do(http.MethodPut, "/@ships", "")
	fleet.publish().is(counts{Skipped: 1})
	fleet.refresh().is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.documents("@ships"))
}

func TestAnIndexPutBackAsItWasIsBroughtUpToDate(t *testing.T) {
	w := newWorld(t)
	w.sinceABackup()
	w.do(http.MethodDelete, "/@ships", "")
	w.fill("@ships", 3)
	fleet := w.channel("fleet", "@ships")
	assert.NotEmpty(t, fleet.publish(adapter.PublishOptions{DryRun: true}).is(counts{Created: 1, Skipped: 3}).FullReason)
	fleet.refresh().is(counts{Created: 1, Updated: 2, Conflicts: 2, Skipped: 1})
	assert.Equal(t, sources{"0": `{"n":10}`, "1": `{"n":11}`, "2": `{"n":2}`, "3": `{"n":13}`}, w.documents("@ships"))
}

func TestCopiesAreMadeAgainWhenControlIndexAndLedgerAreLost(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.do(http.MethodDelete, "/@control", "")
	w.loseLedger()
	shop := w.channel("shop", "")
	shop.refresh().is(counts{Failed: 1}).says("not this item's copy")
	w.remove("@part/bolt")
	shop.refresh().is(counts{Created: 1})
	shop.verify().is(counts{InSync: 1})
}
