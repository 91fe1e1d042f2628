package discover

import (
	"context"
	"math"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// NoteDeletes unsettles the records of the part's index whose documents were deleted, which no feed
// reports. Every document that was ever read has a record, so if the index has as many as the ledger,
// none is gone. It keeps no cursor, and calls alive between batches.
func NoteDeletes(ctx context.Context, s *step.Step, alive func() error) error {
	index, err := s.Cluster.Index(ctx, s.Part.Index)
	if err != nil {
		return err
	}
	d := deleteSearch{s: s, index: index, checkpoint: s.Plan.Index(index.Name).Checkpoint, alive: alive}
	counted, err := d.takeCensus(ctx)
	if err != nil || counted.missing == 0 && !counted.surplus {
		return err
	}
	if counted.surplus {
		if err := d.noteAll(ctx); err != nil {
			return err
		}
	} else if counted.known > int64(s.Config.BatchSize) {
		suspect, err := d.suspects(ctx, counted)
		if err != nil {
			return err
		}
		// The suspects are a guess, which the number found has to bear out.
		found, err := d.unsettleGone(ctx, suspect)
		if err != nil || found >= counted.missing {
			return err
		}
	}
	_, err = d.unsettleGone(ctx, func(row *ledger.Row) bool { return row.Standing != ledger.Unsettled })
	return err
}

type deleteSearch struct {
	s          *step.Step
	index      *side.Index
	checkpoint source.Checkpoint
	alive      func() error
}

// census compares the number of an index's documents with the ledger's.
type census struct {
	known, missing int64
	surplus        bool
}

func (d deleteSearch) takeCensus(ctx context.Context) (census, error) {
	tallies, err := d.s.Store.Tallies(ctx)
	if err != nil {
		return census{}, err
	}
	count := func(rewritten map[string]int64) (counted census, _ error) {
		counts, err := d.s.Cluster.Reader.CountAt(ctx, d.checkpoint)
		for concrete, count := range counts {
			generation := d.index.Generation(concrete)
			known := tallies[ledger.Tally{Kind: ledger.Documents, Index: d.index.Name, Generation: generation}]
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
	rewritten, err := d.rewrittenSince(ctx)
	if err != nil || len(rewritten) == 0 {
		return counted, err
	}
	return count(rewritten)
}

// rewrittenSince counts, by concrete index, the known documents that were written after the checkpoint.
func (d deleteSearch) rewrittenSince(ctx context.Context) (map[string]int64, error) {
	counts, request := map[string]int64{}, d.s.Cluster.Scan(d.index.Name, side.NoSource)
	for _, partition := range d.checkpoint.Later() {
		for page, err := range d.s.Cluster.Reader.Pages(ctx, request, partition, source.Cursor{}) {
			if err != nil {
				return nil, err
			}
			sightings, err := Sightings(ctx, d.s, d.index.Name, page.Hits)
			if err != nil {
				return nil, err
			}
			for _, seen := range sightings {
				if place := seen.Document().Place; slices.Contains(seen.Row.Places(), place) {
					counts[place.Index]++
				}
			}
		}
	}
	return counts, nil
}

// noteAll mends a ledger that lacks records, as one does that was restored in part.
func (d deleteSearch) noteAll(ctx context.Context) error {
	everything, err := d.s.Cluster.Reader.Changes(ctx, source.Checkpoint{}, d.checkpoint)
	if err != nil {
		return err
	}
	for _, partition := range everything.Partitions {
		for page, err := range Hits(ctx, d.s, partition, plan.Cursor{}, side.NoSource) {
			if err == nil {
				err = NoteHits(ctx, d.s, page.Keys)
			}
			if err == nil {
				err = d.alive()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// eachPage visits the index's records that pass a test. It holds none while it calls alive, in which a
// follower may write them.
func (d deleteSearch) eachPage(
	ctx context.Context, keep func(*ledger.Row) bool, visit func([]*ledger.Row) error,
) error {
	for rows, err := range d.s.Store.AllRows(ctx, d.index.Name, d.s.Config.BatchSize) {
		if err == nil {
			err = visit(lists.Keep(rows, keep))
		}
		if err == nil && len(rows) == d.s.Config.BatchSize {
			err = d.alive()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// suspects narrows down the records whose documents may be gone, without reading any id: it compares
// how many documents the ledger and the index have in each stretch of sequence numbers.
func (d deleteSearch) suspects(ctx context.Context, counted census) (func(*ledger.Row) bool, error) {
	// A stretch costs about an eighth as much to count as a document does to get.
	most := min(int(math.Sqrt(8*float64(counted.missing)*float64(counted.known))), 1<<17)
	known := side.Histogram{Width: 1, Counts: map[int64]int64{}}
	hasToken := func(row *ledger.Row) bool { return row.Present && !row.DocumentToken.IsZero() }
	err := d.eachPage(ctx, hasToken, func(rows []*ledger.Row) error {
		for _, row := range rows {
			known.Add(row.DocumentToken.SeqNo, most)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	differs, err := d.s.Cluster.Differing(ctx, d.index, known)
	return func(row *ledger.Row) bool {
		return row.Present && (row.DocumentToken.IsZero() || differs(row.DocumentToken.SeqNo))
	}, err
}

// unsettleGone gets the documents of some records, and returns how many of the known ones are gone.
func (d deleteSearch) unsettleGone(ctx context.Context, keep func(*ledger.Row) bool) (found int64, _ error) {
	var gathered []mapping.Locator
	look := func() error {
		// They were gathered over many pages, and so are read again.
		rows, err := d.s.Store.Rows(ctx, gathered)
		if err != nil {
			return err
		}
		gathered = gathered[:0]
		gone, err := observe.Gone(ctx, d.s, lists.Keep(rows, (*ledger.Row).Exists))
		if err != nil {
			return err
		}
		tx := d.s.Store.Begin()
		for _, c := range gone {
			record := c.Row.Record
			found += int64(len(record.Places()))
			record.Standing = ledger.Unsettled
			c.Row.Set(tx, record)
		}
		return d.s.Writer.Commit(ctx, tx)
	}
	err := d.eachPage(ctx, keep, func(rows []*ledger.Row) error {
		for _, row := range rows {
			gathered = append(gathered, row.Locator)
		}
		if len(gathered) < d.s.Config.BatchSize {
			return nil
		}
		return look()
	})
	if err == nil {
		err = look()
	}
	return found, err
}
