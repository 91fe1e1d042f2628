package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

const noSource = `{"_source":false}`

func (w *worker) collectDocuments(ctx context.Context) error { return w.collect(ctx, w.part.Partition) }

// collect unsettles the record of every document in a partition that is not as the ledger has it.
func (w *worker) collect(ctx context.Context, partition source.Partition) error {
	return w.eachSighting(ctx, partition, noSource, func(sightings []sighting) error {
		return w.unsettleSighted(ctx, only(sightings, func(seen sighting) bool { return !sameVersion(seen.row.Record, seen.document) }))
	})
}

func (w *worker) unsettleSighted(ctx context.Context, sightings []sighting) error {
	records := map[*state.Row]state.Record{}
	for _, seen := range sightings {
		record, started := records[seen.row]
		if !started {
			// The sighting may replace the place that shows a break.
			record = seen.row.Rewind(w.rewound(seen.row.Record, seen.index, nil))
		}
		records[seen.row] = record.Sight(seen.document.Place)
	}
	tx := w.store.Begin()
	for row, record := range records {
		row.Set(tx, record)
	}
	return w.writer.Commit(ctx, tx)
}

// collectAll mends a ledger that lacks records, as one does that was restored in part.
func (w *worker) collectAll(ctx context.Context, plan IndexPlan) error {
	everything, err := w.cluster.Reader.Changes(ctx, source.Checkpoint{}, plan.Checkpoint)
	for i := 0; err == nil && i < len(everything.Partitions); i++ {
		w.cursor.Hits = source.Cursor{}
		err = w.collect(ctx, everything.Partitions[i])
	}
	return err
}

// collectItems reads the thread's feed to its end before anything is written, and queues what it names.
func (w *worker) collectItems(ctx context.Context) error {
	if w.cursor.Key == "" {
		w.cursor.Key = w.plan.FeedCursor
	}
	return w.eachListing(ctx, func(request thread.PageRequest) (string, error) {
		page, err := w.changes(ctx, request.Cursor, request.Limit)
		if err != nil {
			return "", err
		}
		if page.Expired || page.Cursor == "" {
			return "", errors.New("read the thread's changes: the cursor expired during the run")
		}
		ids, err := w.unseen(ctx, page.Items)
		if err != nil {
			return "", err
		}
		tx := w.store.Begin()
		if err := w.unsettleChangedLinks(ctx, tx, page.Links); err != nil {
			return "", err
		}
		if err := w.queueItems(ctx, tx, ids); err != nil {
			return "", err
		}
		if w.result.FeedCursor = page.Cursor; !page.More {
			return "", nil
		}
		return page.Cursor, nil
	})
}

// unseen leaves out the published items that the ledger has in that very version: our own writes.
func (w *worker) unseen(ctx context.Context, changes []thread.Changed) ([]string, error) {
	var (
		ids       []string
		published []thread.Changed
		locators  []mapping.Locator
	)
	for _, change := range changes {
		if locator, native := w.nativeLocator(change.ID); native && change.Version != "" {
			published, locators = append(published, change), append(locators, locator)
		} else {
			ids = append(ids, change.ID)
		}
	}
	rows, err := w.store.Rows(ctx, locators)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if row.ItemToken != published[i].Version {
			ids = append(ids, published[i].ID)
		}
	}
	return ids, nil
}

func (w *worker) unsettleChangedLinks(ctx context.Context, tx *state.Tx, links []mapping.Link) error {
	if w.plan.Relations == nil || len(links) == 0 {
		return nil
	}
	links = distinct(links)
	rows, err := w.store.LinkRows(ctx, links)
	if err != nil {
		return err
	}
	statuses, err := w.linkStatuses(ctx, links)
	for i, status := range statuses {
		record := rows[i].Value
		// A link has no content, so one that exists and was in sync still is.
		if status == thread.Found && record.Standing != state.InSync || status != thread.Found && rows[i].Exists() {
			record.Standing = state.Unsettled
			rows[i].Set(tx, record)
		}
	}
	return err
}

func distinct[T comparable](elements []T) []T {
	seen := make(map[T]bool, len(elements))
	return slices.DeleteFunc(slices.Clone(elements), func(element T) bool {
		repeated := seen[element]
		seen[element] = true
		return repeated
	})
}

// due reports whether an unsettled record is this stage's to deal with.
func (w *worker) due(run string, doomed bool) bool {
	if w.deleting() {
		return doomed && w.visited(run)
	}
	return !w.visited(run)
}

// unsettled visits what the feeds named and what earlier runs left or, at the end, the waiting deletes.
func (w *worker) unsettled(ctx context.Context) error {
	return w.eachRowPage(ctx, w.store.ScanUnsettled, func(rows []*state.Row) error {
		return w.settleRecords(ctx, pairsOf(only(rows, func(row *state.Row) bool { return row.Exists() && w.due(row.Run, row.Doomed) })))
	})
}
