package engine

import (
	"context"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// sweepLedger takes the records whose document is gone. A scan cannot show that: only a get can.
func (w *worker) sweepLedger(ctx context.Context) error {
	return w.eachRowPage(ctx, w.store.ScanRows, func(rows []*state.Row) error {
		pairs := pairsOf(only(rows, func(row *state.Row) bool {
			// Any other record says nothing of its document, and is only cleared away.
			return !w.visited(row.Run) && (w.writer != nil || row.Role == state.Native || row.Role == state.Copy)
		}))
		gone, err := w.withoutDocument(ctx, pairs)
		if err != nil {
			return err
		}
		for i, p := range gone {
			if p.hidden && w.hidIt(p) {
				gone[i] = p.afresh() // It is compared, and so needs its source.
			}
		}
		return w.settleRecords(ctx, gone)
	})
}

func (w *worker) withoutDocument(ctx context.Context, pairs []*pair) ([]*pair, error) {
	err := w.fetch(ctx, pairs, cluster.NoSource)
	return only(pairs, func(p *pair) bool { return p.document() == nil || p.hidden }), err
}

// sweepThread takes the items that the ledger has no record of.
func (w *worker) sweepThread(ctx context.Context) error {
	return w.eachListing(ctx, func(request thread.PageRequest) (string, error) {
		page, err := w.list(ctx, request)
		if err != nil {
			return "", err
		}
		lookups := make([]thread.Lookup, len(page.Items))
		for i, item := range page.Items {
			lookups[i] = thread.Lookup{Status: thread.Found, Item: item}
		}
		pairs, failures, err := w.pairsOfItems(ctx, lookups)
		if err != nil {
			return "", err
		}
		if pairs, err = w.unrecorded(ctx, pairs); err != nil {
			return "", err
		}
		denied, err := w.settle(ctx, pairs)
		if err != nil {
			return "", err
		}
		return page.Next, w.failItems(ctx, append(failures, denied...))
	})
}

// unrecorded keeps the pairs that no other stage will meet.
func (w *worker) unrecorded(ctx context.Context, pairs []*pair) ([]*pair, error) {
	pairs = only(pairs, func(p *pair) bool { return !standsFor(p.row.Record, p.claim) })
	if w.writer != nil {
		return pairs, nil
	}
	// Without a record to show for it, a document that is taken here would be taken again by the scan.
	if err := w.load(ctx, pairs, cluster.NoSource); err != nil {
		return nil, err
	}
	pairs = only(pairs, func(p *pair) bool {
		_, scanned := w.plan.index(p.index.Name)
		return p.document() == nil || p.denied != nil || !scanned
	})
	for i, p := range pairs {
		if p.document() != nil {
			pairs[i] = p.afresh()
		}
	}
	return pairs, nil
}

// standsFor reports whether a record is that of a claim's copy or, with no claim, of a native document.
func standsFor(record state.Record, wish claim) bool {
	if wish.itemID == "" {
		return record.Role == state.Native
	}
	return record.Role == state.Copy && record.ItemID == wish.itemID
}

// sweepIndex takes the documents.
func (w *worker) sweepIndex(ctx context.Context) error {
	index, err := w.cluster.Index(ctx, w.part.Index)
	if err != nil {
		return err
	}
	return w.eachSighting(ctx, w.part.Partition, "", func(sightings []sighting) error {
		pairs, byRow := make([]*pair, 0, len(sightings)), make(map[*state.Row]*pair, len(sightings))
		for _, seen := range sightings {
			row, place := seen.row, seen.document.Place
			if w.visited(row.Run) && (row.Place == place || slices.Contains(row.Twins, place)) {
				continue
			}
			if row.Exists() && !w.visited(row.Run) && row.Present && row.Place == place {
				w.result.Met[index.Name] += state.Fingerprint(row.Locator)
			}
			p := byRow[row]
			if p == nil {
				p = &pair{row: row, index: index, documents: []cluster.Document{seen.document}, alone: seen.alone}
				pairs, byRow[row] = append(pairs, p), p
			}
			p.sighted = append(p.sighted, place)
			if len(p.sighted) > 1 || row.Present && !slices.Equal(row.Places(), p.sighted) {
				p.documents = nil // It has moved, or exists twice. A get will tell.
			}
		}
		return w.settleRecords(ctx, pairs)
	})
}
