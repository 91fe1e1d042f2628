package engine

import (
	"context"
	"math"

	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/source"
)

// collectDeletes finds deleted documents, which no feed reports. Every document that was ever read has
// a record, so if the index has as many as the ledger, none is gone.
func (w *worker) collectDeletes(ctx context.Context) error {
	plan, _ := w.plan.index(w.part.Index)
	index, err := w.cluster.Index(ctx, plan.Name)
	if err != nil {
		return err
	}
	counted, err := w.takeCensus(ctx, plan, index)
	if err != nil || counted.missing == 0 && !counted.surplus {
		return err
	}
	if counted.surplus {
		if err := w.collectAll(ctx, plan); err != nil {
			return err
		}
	} else if counted.known > int64(w.BatchSize) {
		suspect, err := w.suspects(ctx, index, counted)
		if err != nil {
			return err
		}
		// The suspects are a guess, which the number found has to bear out.
		if found, err := w.unsettleGone(ctx, suspect); err != nil || found >= counted.missing {
			return err
		}
	}
	_, err = w.unsettleGone(ctx, func(row *state.Row) bool { return row.Standing != state.Unsettled })
	return err
}

// census compares the number of an index's documents with the ledger's.
type census struct {
	known, missing int64
	surplus        bool
}

func (w *worker) takeCensus(ctx context.Context, plan IndexPlan, index *cluster.Index) (census, error) {
	tallies, err := w.store.Tallies(ctx)
	if err != nil {
		return census{}, err
	}
	count := func(rewritten map[string]int64) (counted census, err error) {
		counts, err := w.cluster.Reader.CountAt(ctx, plan.Checkpoint)
		for concrete, count := range counts {
			known := tallies[state.Tally{Kind: state.Documents, Index: plan.Name, Generation: index.Generation(concrete)}]
			counted.known += known
			counted.missing += max(known-count-rewritten[concrete], 0)
			counted.surplus = counted.surplus || count > known
		}
		return counted, err
	}
	counted, err := count(nil)
	if err != nil || counted.missing == 0 || counted.surplus {
		return counted, err
	}
	// In a busy index, known documents have left the count by being written again. They are listed
	// before the count is taken anew, so that none is counted twice.
	rewritten, err := w.rewrittenSince(ctx, plan.Checkpoint, index)
	if err != nil || len(rewritten) == 0 {
		return counted, err
	}
	return count(rewritten)
}

// rewrittenSince counts, by concrete index, the known documents that were written after a checkpoint.
func (w *worker) rewrittenSince(ctx context.Context, checkpoint source.Checkpoint, index *cluster.Index) (map[string]int64, error) {
	counts, request := map[string]int64{}, source.Request{Indices: []string{index.Name}, Body: []byte(noSource)}
	for _, partition := range checkpoint.Later() {
		for page, err := range w.cluster.Reader.Pages(ctx, request, partition, source.Cursor{}) {
			if err != nil {
				return nil, err
			}
			sightings, err := w.sightings(ctx, index, page.Hits)
			if err != nil {
				return nil, err
			}
			for _, seen := range only(sightings, sighting.asRecorded) {
				counts[seen.document.Place.Index]++
			}
		}
	}
	return counts, nil
}

// suspects narrows down the records whose documents may be gone, without reading any id: it compares
// how many documents the ledger and the index have in each stretch of sequence numbers.
func (w *worker) suspects(ctx context.Context, index *cluster.Index, counted census) (func(*state.Row) bool, error) {
	// A stretch costs about an eighth as much to count as a document does to get.
	most := min(int(math.Sqrt(8*float64(counted.missing)*float64(counted.known))), 1<<17)
	known := cluster.Histogram{Width: 1, Counts: map[int64]int64{}}
	err := w.scanRecords(ctx, w.part.Index, func(rows []*state.Row) error {
		for _, row := range rows {
			if row.Present && row.DocumentToken != (state.Token{}) {
				known.Add(row.DocumentToken.SeqNo, most)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	differs, err := w.cluster.Differing(ctx, index, known)
	return func(row *state.Row) bool {
		return row.Present && (row.DocumentToken == state.Token{} || differs(row.DocumentToken.SeqNo))
	}, err
}

// unsettleGone gets the documents of some records, and returns how many of the known ones are gone.
func (w *worker) unsettleGone(ctx context.Context, wanted func(*state.Row) bool) (found int64, err error) {
	var batch []*state.Row
	flush := func() error {
		gone, err := w.withoutDocument(ctx, pairsOf(batch))
		if batch = nil; err != nil {
			return err
		}
		tx := w.store.Begin()
		for _, p := range gone {
			record := p.row.Record
			found += int64(len(record.Places()))
			record.Standing = state.Unsettled
			p.row.Set(tx, record)
		}
		return w.writer.Commit(ctx, tx)
	}
	err = w.scanRecords(ctx, w.part.Index, func(rows []*state.Row) error {
		for _, row := range only(rows, wanted) {
			if batch = append(batch, row); len(batch) == w.BatchSize {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	return found, err
}

// scanRecords visits all of an index's records. It keeps no cursor, so a part that resumes begins again.
func (w *worker) scanRecords(ctx context.Context, index string, visit func([]*state.Row) error) error {
	for page := (state.Page{Limit: w.BatchSize}); ; {
		rows, err := w.store.ScanRows(ctx, index, page)
		if err == nil {
			err = visit(rows)
		}
		if err != nil || len(rows) < page.Limit {
			return err
		}
		page.After = rows[len(rows)-1].Key
		if err := w.advance(ctx, ""); err != nil {
			return err
		}
	}
}
