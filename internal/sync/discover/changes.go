package discover

import (
	"context"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// NoteHits unsettles the record of each document that is not as the ledger has it.
func NoteHits(ctx context.Context, s *step.Step, found []source.Hit) error {
	sightings, err := Sightings(ctx, s, s.Part.Index, found)
	if err != nil {
		return err
	}
	return Unsettle(ctx, s, lists.Keep(sightings, func(seen reconcile.Candidate) bool {
		return !seen.Document().AsRecorded(&seen.Row.Record)
	}))
}

// Unsettle notes where documents of one index were sighted, and that they need a look.
func Unsettle(ctx context.Context, s *step.Step, sightings []reconcile.Candidate) error {
	places := map[*ledger.Row][]ledger.Place{}
	for _, seen := range sightings {
		places[seen.Row] = append(places[seen.Row], seen.Sighted...)
	}
	tx := s.Store.Begin()
	for row, sighted := range places {
		row.Set(tx, s.Rules.Sighted(row, sightings[0].Index, sighted))
	}
	return s.Writer.Commit(ctx, tx)
}

// NoteChanges queues the items that a page of the feed names, and unsettles its links.
func NoteChanges(ctx context.Context, s *step.Step, page thread.ChangePage) error {
	ids, err := unseen(ctx, s, page.Items)
	if err != nil {
		return err
	}
	tx := s.Store.Begin()
	if s.Plan.Relations != nil {
		if err := unsettleLinks(ctx, s, tx, lists.Distinct(page.Links)); err != nil {
			return err
		}
	}
	if err := Queue(ctx, s, tx, ids); err != nil {
		return err
	}
	s.Sheet.Update(func(r *report.Result) { r.FeedCursor = page.Cursor })
	return nil
}

// Queue commits tx with these items waiting for a look.
func Queue(ctx context.Context, s *step.Step, tx *ledger.Tx, ids []string) error {
	if err := s.Store.Queue(ctx, tx, ids); err != nil {
		return err
	}
	return s.Writer.Commit(ctx, tx)
}

// unseen leaves out the published items that the ledger has in that very version: our own writes.
func unseen(ctx context.Context, s *step.Step, changes []thread.Changed) (ids []string, _ error) {
	var (
		published []thread.Changed
		locators  []mapping.Locator
	)
	for _, change := range changes {
		if locator, native := s.Scope.NativeLocator(change.ID); native && change.Version != "" {
			published, locators = append(published, change), append(locators, locator)
		} else {
			ids = append(ids, change.ID)
		}
	}
	rows, err := s.Store.Rows(ctx, locators)
	for i, row := range rows {
		if row.ItemToken != published[i].Version {
			ids = append(ids, published[i].ID)
		}
	}
	return ids, err
}

func unsettleLinks(ctx context.Context, s *step.Step, tx *ledger.Tx, changed []mapping.Link) error {
	rows, err := s.Store.LinkRows(ctx, changed)
	if err != nil {
		return err
	}
	statuses, err := s.Thread.GetLinks(ctx, changed)
	for i, status := range statuses {
		record, found := rows[i].Value, status == thread.Found
		// A link has no content, so one that exists and was in sync still is.
		if found && record.Standing != ledger.InSync || !found && rows[i].Exists() {
			record.Standing = ledger.Unsettled
			rows[i].Set(tx, record)
		}
	}
	return err
}
