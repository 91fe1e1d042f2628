package adapter_test

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

// These are the rows of the restore table in docs/guides/production.md that no other test has.

// backUp copies a SQLite database, and opens the copy.
func backUp(t testing.TB, db *sql.DB) *sql.DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.db")
	_, err := db.ExecContext(t.Context(), "VACUUM INTO ?", path)
	require.NoError(t, err)
	return sqlitetest.OpenFile(t, path)
}

// sinceABackup syncs an edit of each side, a delete and a new document, and returns the database from before.
func (w *world) sinceABackup() *sql.DB {
	db := sqlitetest.Open(w)
	w.KeepIn(db)
	w.Fill("@ships", 3)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 3})
	backup := backUp(w, db)
	w.Put("@ships/0", `{"n":10}`)
	w.Edit(w.ID("@ships/1"), `{"n":11}`)
	w.Remove("@ships/2")
	w.Put("@ships/3", `{"n":13}`)
	fleet.Publish().Is(counts{Created: 1, Updated: 1, Deleted: 1, Skipped: 1})
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 2})
	return backup
}

func TestAPublishCatchesUpARestoredThreadAndLedger(t *testing.T) {
	w := newWorld(t)
	w.KeepIn(w.sinceABackup())
	fleet := w.Channel("fleet", "@ships")
	assert.Empty(t, fleet.Publish().Is(counts{Created: 1, Updated: 2, Deleted: 1}).FullReason)
	assert.Equal(t, `{"n":11}`, w.Properties(w.ID("@ships/1")))
	fleet.Verify().Is(counts{InSync: 3})
}

func TestAnIndexMadeAgainByHandIsFilledAgain(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.Do(http.MethodDelete, "/@ships", "")
	w.Do(http.MethodPut, "/@ships", "")
	fleet.Publish().Is(counts{Skipped: 1})
	fleet.Refresh().Is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.Documents("@ships"))
}

func TestAnIndexPutBackAsItWasIsBroughtUpToDate(t *testing.T) {
	w := newWorld(t)
	w.sinceABackup()
	w.Do(http.MethodDelete, "/@ships", "")
	w.Fill("@ships", 3)
	fleet := w.Channel("fleet", "@ships")
	assert.NotEmpty(t, fleet.Publish(adapter.PublishOptions{DryRun: true}).Is(counts{Created: 1, Skipped: 3}).FullReason)
	fleet.Refresh().Is(counts{Created: 1, Updated: 2, Conflicts: 2, Skipped: 1})
	assert.Equal(t, sources{"0": `{"n":10}`, "1": `{"n":11}`, "2": `{"n":2}`, "3": `{"n":13}`}, w.Documents("@ships"))
}

func TestCopiesAreMadeAgainWhenControlIndexAndLedgerAreLost(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.Do(http.MethodDelete, "/@control", "")
	w.LoseLedger()
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{Failed: 1}).Says("not this item's copy")
	w.Remove("@part/bolt")
	shop.Refresh().Is(counts{Created: 1})
	shop.Verify().Is(counts{InSync: 1})
}
