package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// pairsOfItems gives a pair for each document that the items should have, and a failure for each item
// that cannot have one.
func (w *worker) pairsOfItems(ctx context.Context, lookups []thread.Lookup) ([]*pair, []verify.Entry, error) {
	var (
		pairs    []*pair
		locators []mapping.Locator
		failures []verify.Entry
	)
	for _, lookup := range lookups {
		item := lookup.Item
		homes, problem := w.homesOf(item)
		if problem != nil {
			failures = append(failures, verify.Entry{Outcome: verify.Failed, ItemID: item.ID, Name: item.Name, Reason: problem.Error()})
		} else if len(homes) == 0 && w.mirror() {
			w.warn(ctx, "items of the shape %q get no document: no index is listed for it", item.Shapes[0])
		}
		for _, home := range homes {
			p := &pair{lookup: lookup}
			if !home.native {
				p.claim = claim{itemID: item.ID, shape: home.shape}
				if err := w.useForCopies(ctx, home.locator.Index, home.shape); err != nil {
					return nil, nil, err
				}
			}
			pairs, locators = append(pairs, p), append(locators, home.locator)
		}
	}
	rows, err := w.store.Rows(ctx, locators)
	if err != nil {
		return nil, nil, err
	}
	for i, p := range pairs {
		p.row = rows[i]
	}
	return pairs, failures, nil
}

// settleItems deals with every record of these items, and returns the failures of the items themselves.
func (w *worker) settleItems(ctx context.Context, ids []string) ([]verify.Entry, error) {
	lookups, err := w.lookUp(ctx, ids)
	if err != nil {
		return nil, err
	}
	var visible []thread.Lookup
	for _, id := range ids {
		if lookups[id].Status == thread.Found {
			visible = append(visible, lookups[id])
		}
	}
	pairs, failures, err := w.pairsOfItems(ctx, visible)
	if err != nil {
		return nil, err
	}
	former, err := w.formerHomes(ctx, ids, pairs)
	if err != nil {
		return nil, err
	}
	// Copies of one item write to it in turn, and must do so in the order of a full run.
	pairs = append(pairs, former...)
	slices.SortStableFunc(pairs, func(a, b *pair) int { return cmp.Compare(a.locator().Index, b.locator().Index) })
	denied, err := w.settle(ctx, pairs)
	return append(failures, denied...), err
}

// formerHomes gives the documents of these items that no pair covers: the item is gone, or the shape is.
func (w *worker) formerHomes(ctx context.Context, ids []string, pairs []*pair) ([]*pair, error) {
	covered := make(map[mapping.Locator]bool, len(pairs))
	for _, p := range pairs {
		covered[p.locator()] = true
	}
	indices := only(slices.Sorted(maps.Keys(w.copyIndices)), w.holdsCopies)
	if w.mirror() {
		for _, index := range w.plan.Indices {
			indices = append(indices, index.Name)
		}
	}
	var (
		locators []mapping.Locator
		wishes   []claim
	)
	consider := func(locator mapping.Locator, wish claim) {
		if !covered[locator] {
			locators, wishes = append(locators, locator), append(wishes, wish)
		}
	}
	for _, id := range ids {
		if locator, native := w.nativeLocator(id); !native {
			for _, index := range indices {
				consider(mapping.Locator{Index: index, ID: mapping.CopyID(id)}, claim{itemID: id})
			}
		} else if w.plan.listedShape(locator.Index) != "" {
			consider(locator, claim{})
		}
	}
	rows, err := w.store.Rows(ctx, locators)
	if err != nil {
		return nil, err
	}
	var former []*pair
	for i, row := range rows {
		// An id that the caller gave may be that of a document which was never published.
		unknown := w.given != nil && row.Role == state.Unidentified && (wishes[i].itemID == "" || w.mirror())
		if !covered[row.Locator] && (standsFor(row.Record, wishes[i]) || unknown) {
			former, covered[row.Locator] = append(former, &pair{row: row}), true
		}
	}
	return former, nil
}

// failItems reports items that have no record to hold their failure, and queues them for the next run.
func (w *worker) failItems(ctx context.Context, failures []verify.Entry) error {
	if err := w.announce(ctx, &w.result.Records, failures); err != nil || w.writer == nil {
		return err
	}
	ids := make([]string, len(failures))
	for i, failure := range failures {
		ids[i] = failure.ItemID
	}
	return w.queueItems(ctx, w.store.Begin(), ids)
}

// queueItems commits tx with these items queued.
func (w *worker) queueItems(ctx context.Context, tx *state.Tx, ids []string) error {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	cells, err := w.store.QueuedItems(ctx, ids)
	if err != nil {
		return err
	}
	for i, cell := range cells {
		cell.Set(tx, ids[i])
	}
	return w.writer.Commit(ctx, tx)
}

func (w *worker) queuedItems(ctx context.Context) error {
	return eachPage(ctx, w, w.store.ScanQueuedItems, func(cell *state.Cell[string]) string { return cell.Key }, func(cells []*state.Cell[string]) error {
		ids := make([]string, len(cells))
		for i, cell := range cells {
			ids[i] = cell.Value
		}
		failures, err := w.settleItems(ctx, ids)
		if err != nil {
			return err
		}
		failed := make(map[string]bool, len(failures))
		for _, failure := range failures {
			failed[failure.ItemID] = true
		}
		if err := w.failItems(ctx, failures); err != nil {
			return err
		}
		tx := w.store.Begin()
		for _, cell := range only(cells, func(cell *state.Cell[string]) bool { return !failed[cell.Value] }) {
			cell.Delete(tx)
		}
		return tx.Commit(ctx)
	})
}

func (w *worker) givenItems(ctx context.Context) error {
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(w.given)), func(id string) bool { return id <= w.cursor.Key })
	for len(rest) > 0 {
		ids := rest[:min(w.pace.size(), len(rest))]
		rest = rest[len(ids):]
		failures, err := w.settleItems(ctx, ids)
		if err == nil {
			err = w.failItems(ctx, failures)
		}
		if err == nil {
			err = w.advance(ctx, ids[len(ids)-1])
		}
		if err != nil {
			return err
		}
		w.pace.done(len(ids))
	}
	if w.result.Records.Total() == 0 && len(w.result.Doomed) == 0 {
		w.warn(ctx, "none of the given ids is that of an item or a document of this channel")
	}
	return nil
}
