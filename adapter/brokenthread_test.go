package adapter_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

func (w *world) restoreThreadAlone(backup *sql.DB) {
	ledger := w.Ledger
	w.KeepIn(backup)
	w.Ledger = ledger
}

func TestAThreadRestoredWithoutItsLedgerUndoesNothing(t *testing.T) {
	w := newWorld(t)
	w.restoreThreadAlone(w.sinceABackup())
	fleet := w.Channel("fleet", "@ships")
	for _, dryRun := range []bool{true, false} {
		fleet.Refresh(adapter.RefreshOptions{Soft: true, DryRun: dryRun}).Is(counts{Created: 1, Skipped: 3}).Says(threadBroke).Says("Overwrite")
	}
	fleet.Publish().Is(counts{Created: 1, Skipped: 2, Unchanged: 1}).Says(threadBroke)
	newest := sources{"0": `{"n":10}`, "1": `{"n":11}`, "2": `{"n":2}`, "3": `{"n":13}`}
	assert.Equal(t, newest, w.Documents("@ships"))

	fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 2, Conflicts: 2, Unchanged: 2})
	fleet.Verify().Is(counts{InSync: 4}).Quietly()
	assert.Equal(t, newest, w.Documents("@ships"))
	w.Edit(w.ID("@ships/0"), `{"n":20}`)
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 3}).Quietly()
}

func TestAThreadThatLostOnlyTheLastRunsWritesUndoesNothing(t *testing.T) {
	for name, ids := range map[string]func(*world) []string{
		"whole":   func(*world) []string { return nil },
		"limited": func(w *world) []string { return []string{w.ID("@ships/1")} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			db := sqlitetest.Open(t)
			w.KeepIn(db)
			fleet, _ := w.fleet()
			backup := backUp(t, db)
			w.Put("@ships/1", `{"a":2,"b":1}`)
			fleet.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: ids(w)}}).Is(counts{Updated: 1})
			w.restoreThreadAlone(backup)
			fleet = w.Channel("fleet", "@ships:starship")
			fleet.Soft().Is(counts{Skipped: 1}).Says(threadBroke)
			fleet.Refresh().Is(counts{Updated: 1, Conflicts: 1})
			assert.Equal(t, []string{"a index 2"}, fleet.Lost())
		})
	}
}

func TestAnEmptyThreadIsFilledAgainWithItsLinks(t *testing.T) {
	w := newWorld(t)
	_, link := w.linkedFleet()
	w.LoseThread()
	fleet := w.Channel("fleet", "@ships:starship, @planets:planet")
	fleet.Soft().Is(counts{Skipped: 3}, counts{Skipped: 1}).Says(threadBroke)
	fleet.Publish().Is(counts{Created: 3}, counts{Created: 1})
	assert.Len(t, w.links(link.Source), 1)
	fleet.Verify().Is(counts{InSync: 3}, counts{InSync: 1}).Quietly()
}

// forgetfulFeed answers for no cursor but the present one.
type forgetfulFeed struct{ *threadtest.View }

func (f forgetfulFeed) Changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	present, err := f.View.Changes(ctx, thread.ChangesRequest{Limit: 1})
	if request.Cursor != "" && request.Cursor != present.Cursor {
		return thread.ChangePage{Expired: true, Trimmed: true}, err
	}
	return present, err
}

func TestAFeedThatWasOnlyTrimmedIsNoBreak(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet(func(config *adapter.Config) { config.Thread = forgetfulFeed{config.Thread.(*threadtest.View)} })
	w.Edit(id, `{"a":2,"b":1}`)
	fleet.Soft().Is(counts{Updated: 1}).Quietly()
}
