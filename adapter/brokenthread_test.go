package adapter_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
)

func (w *world) restoreThreadAlone(backup *sql.DB) {
	ledger := w.ledger
	w.keepIn(backup)
	w.ledger = ledger
}

func TestAThreadRestoredWithoutItsLedgerUndoesNothing(t *testing.T) {
	w := newWorld(t)
	w.restoreThreadAlone(w.sinceABackup())
	fleet := w.channel("fleet", "@ships")
	for _, dryRun := range []bool{true, false} {
		fleet.refresh(adapter.RefreshOptions{Soft: true, DryRun: dryRun}).is(counts{Created: 1, Skipped: 3}).says(threadBroke).says("Overwrite")
	}
	fleet.publish().is(counts{Created: 1, Skipped: 2, Unchanged: 1}).says(threadBroke)
	newest := sources{"0": `{"n":10}`, "1": `{"n":11}`, "2": `{"n":2}`, "3": `{"n":13}`}
	assert.Equal(t, newest, w.documents("@ships"))

	fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 2, Conflicts: 2, Unchanged: 2})
	fleet.verify().is(counts{InSync: 4}).quietly()
	assert.Equal(t, newest, w.documents("@ships"))
	w.edit(w.id("@ships/0"), `{"n":20}`)
	fleet.soft().is(counts{Updated: 1, Unchanged: 3}).quietly()
}

func TestAThreadThatLostOnlyTheLastRunsWritesUndoesNothing(t *testing.T) {
	for name, ids := range map[string]func(*world) []string{
		"whole":   func(*world) []string { return nil },
		"limited": func(w *world) []string { return []string{w.id("@ships/1")} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			db := openSQLite(t)
			w.keepIn(db)
			fleet, _ := w.fleet()
			backup := backUp(t, db)
			w.put("@ships/1", `{"a":2,"b":1}`)
			fleet.publish(adapter.PublishOptions{Options: adapter.Options{IDs: ids(w)}}).is(counts{Updated: 1})
			w.restoreThreadAlone(backup)
			fleet = w.channel("fleet", "@ships:starship")
			fleet.soft().is(counts{Skipped: 1}).says(threadBroke)
			fleet.refresh().is(counts{Updated: 1, Conflicts: 1})
			assert.Equal(t, []string{"a index 2"}, fleet.lost())
		})
	}
}

func TestAnEmptyThreadIsFilledAgainWithItsLinks(t *testing.T) {
	w := newWorld(t)
	_, link := w.linkedFleet()
	w.loseThread()
	fleet := w.channel("fleet", "@ships:starship, @planets:planet")
	fleet.soft().is(counts{Skipped: 3}, counts{Skipped: 1}).says(threadBroke)
	fleet.publish().is(counts{Created: 3}, counts{Created: 1})
	assert.Len(t, w.links(link.Source), 1)
	fleet.verify().is(counts{InSync: 3}, counts{InSync: 1}).quietly()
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
	w.edit(id, `{"a":2,"b":1}`)
	fleet.soft().is(counts{Updated: 1}).quietly()
}
