package discover

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// fullBatchBytes is the size of documents at which a batch takes no further page. Larger batches are no
// faster, and one under way takes some ten times its documents in memory.
const fullBatchBytes = 1500 << 10

// smallPageBytes is the size up to which several pages may be held at once.
const smallPageBytes = 2 * fullBatchBytes

// Hits gives a partition of the part's index, and reads the next page while one is dealt with. It joins
// the server's pages, since a store's cost for each record falls with the size of a batch.
func Hits(
	ctx context.Context, s *step.Step, partition source.Partition, from plan.Cursor, detail side.Detail,
) Stream[source.Hit] {
	return readAhead(ctx, func(ctx context.Context) Stream[source.Hit] {
		return joined(s.Config, s.Cluster.Reader.Pages(ctx, s.Cluster.Scan(s.Part.Index, detail), partition, from.Hits))
	})
}

func joined(config *plan.Config, pages iter.Seq2[source.Page, error]) Stream[source.Hit] {
	return func(yield func(Page[source.Hit], error) bool) {
		var (
			batch Page[source.Hit]
			size  int
		)
		for page, err := range pages {
			batch.Keys, batch.Next.Hits = append(batch.Keys, page.Hits...), page.Cursor
			for _, hit := range page.Hits {
				size += len(hit.Source)
			}
			batch.Small = len(batch.Keys) >= config.BatchSize && size <= smallPageBytes
			if err == nil && len(batch.Keys)+config.BatchSize <= config.LargestBatch && size < fullBatchBytes {
				continue
			}
			if !yield(batch, err) {
				return
			}
			batch, size = Page[source.Hit]{}, 0
		}
		if len(batch.Keys) > 0 {
			yield(batch, nil)
		}
	}
}

// readAhead runs a stream on a goroutine of its own, one page ahead.
func readAhead[T any](ctx context.Context, open func(context.Context) Stream[T]) Stream[T] {
	type answer struct {
		page Page[T]
		err  error
	}
	return func(yield func(Page[T], error) bool) {
		var reader sync.WaitGroup
		defer reader.Wait()
		reading, stop := context.WithCancel(ctx)
		defer stop()
		answers := make(chan answer)
		reader.Go(func() {
			defer close(answers)
			for page, err := range open(reading) {
				select {
				case answers <- answer{page, err}:
				case <-reading.Done():
					return
				}
			}
		})
		for next := range answers {
			if !yield(next.page, next.err) || next.err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(Page[T]{}, err)
		}
	}
}

// Sightings gives a candidate for each hit, with the document as the scan saw it.
func Sightings(ctx context.Context, s *step.Step, name string, found []source.Hit) ([]reconcile.Candidate, error) {
	index, err := s.Cluster.Index(ctx, name)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.Rows(ctx, lists.Map(found, func(hit source.Hit) mapping.Locator {
		return mapping.Locator{Index: name, ID: hit.ID}
	}))
	sightings := make([]reconcile.Candidate, len(rows))
	for i, row := range rows {
		document := index.FromHit(found[i])
		sightings[i] = reconcile.Candidate{Row: row, Sighted: []ledger.Place{document.Place}}
		sightings[i].Index, sightings[i].Documents = index, []side.Document{document}
	}
	return sightings, err
}

// OfHits gives one candidate for each identity among a sweep's hits that the run has not dealt with.
func OfHits(ctx context.Context, s *step.Step, found []source.Hit) ([]reconcile.Candidate, error) {
	sightings, err := Sightings(ctx, s, s.Part.Index, found)
	if err != nil {
		return nil, err
	}
	var met int64
	candidates, positions := sightings[:0], make(map[*ledger.Row]int, len(sightings))
	for _, seen := range sightings {
		row, place := seen.Row, seen.Sighted[0]
		visited := s.Plan.Visited(row.Run)
		if visited && (row.Place == place || slices.Contains(row.Twins, place)) {
			continue
		}
		if row.Exists() && !visited && row.Present && row.Place == place {
			met += ledger.Fingerprint(row.Locator)
		}
		// If it exists twice, or has moved, a get will tell.
		if at, twice := positions[row]; twice {
			candidates[at] = reconcile.Candidate{Row: row, Sighted: append(candidates[at].Sighted, place)}
			continue
		}
		if row.Present && (row.Place != place || len(row.Twins) > 0) {
			seen = seen.Afresh()
		}
		positions[row], candidates = len(candidates), append(candidates, seen)
	}
	s.Sheet.Update(func(r *report.Result) { r.Met[s.Part.Index] += met })
	return candidates, nil
}
