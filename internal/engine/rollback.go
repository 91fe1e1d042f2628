package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// An index can lose its last writes and keep its uuid. Within a shard, what is lost is always the end of
// the history, so the ledger's newest records tell: their versions must have been superseded, and not undone.

// history is what became of an index since the ledger last knew it.
type history struct {
	// wentBack says that the index is no longer as the checkpoint has it.
	wentBack bool
	// intact is as in [Breaks].
	intact map[string]int64
}

func (w *worker) checkHistory(ctx context.Context, index *cluster.Index, plan IndexPlan, last state.Checkpoint, tallies state.Tallies) (history, error) {
	var found history
	if plan.Missing || plan.Checkpoint.Unavailable() != "" {
		return found, nil
	}
	changes, err := w.cluster.Reader.Changes(ctx, last.Indices[plan.Name], plan.Checkpoint)
	if err != nil || changes.None() {
		return found, err
	}
	now, err := cluster.ShardsAt(plan.Checkpoint)
	if err != nil {
		return found, err
	}
	before, err := cluster.ShardsAt(last.Indices[plan.Name])
	if err != nil {
		return found, err
	}
	doubtful, lost := map[string][]cluster.Shard{}, map[string]bool{}
	for _, concrete := range slices.Sorted(maps.Keys(now)) {
		generation := index.Generation(concrete)
		moved := only(before[concrete], func(shard cluster.Shard) bool {
			return shard.Generation == generation && shard.Global >= 0 && !slices.Contains(now[concrete], shard)
		})
		if lost[concrete] = shrank(moved, now[concrete]); !lost[concrete] && !last.Unfinished && !index.Partial() {
			if lost[concrete], err = w.reusedNumbers(ctx, index, moved); err != nil {
				return found, err
			}
		}
		found.wentBack = found.wentBack || lost[concrete]
		recorded := tallies[state.Tally{Kind: state.Documents, Index: plan.Name, Generation: generation}] > 0
		if lost[concrete] || recorded && changes.FullReason != "" {
			doubtful[concrete] = now[concrete]
		}
	}
	if len(doubtful) == 0 || w.mirror() {
		return found, nil
	}
	if found.intact, err = w.lastSurvivors(ctx, index, doubtful); err != nil {
		return found, err
	}
	err = w.audit(ctx, index, found.intact, lost)
	maps.DeleteFunc(found.intact, func(concrete string, _ int64) bool { return !lost[concrete] })
	return found, err
}

// shrank reports whether a shard's history now ends before its checkpoint.
func shrank(before, now []cluster.Shard) bool {
	return slices.ContainsFunc(before, func(was cluster.Shard) bool {
		return slices.ContainsFunc(now, func(is cluster.Shard) bool { return is.Number == was.Number && is.Max < was.Global })
	})
}

func (w *worker) newest(ctx context.Context, index *cluster.Index, shard cluster.Shard, through int64, size int) ([]sighting, error) {
	hits, err := w.cluster.Newest(ctx, shard, through, size)
	if err != nil {
		return nil, err
	}
	return w.sightings(ctx, index, hits)
}

// reusedNumbers reports whether the last document that a checkpoint covers is news to the ledger.
func (w *worker) reusedNumbers(ctx context.Context, index *cluster.Index, shards []cluster.Shard) (bool, error) {
	for _, shard := range shards {
		last, err := w.newest(ctx, index, shard, shard.Global, 1)
		if err != nil {
			return false, err
		}
		for _, seen := range last {
			if token := seen.row.DocumentToken; !seen.row.Exists() || token != (state.Token{}) && token != seen.document.Token {
				return true, nil
			}
		}
	}
	return false, nil
}

// audit adds to lost the concrete indices that have lost a write which the ledger knows of.
func (w *worker) audit(ctx context.Context, index *cluster.Index, intact map[string]int64, lost map[string]bool) error {
	// Each of these costs up to three requests, and a loss shows in the newest.
	const mostSuperseded = 64
	superseded := map[string][]*pair{}
	err := w.scanRecords(ctx, index.Name, func(rows []*state.Row) error {
		pairs := pairsOf(only(rows, func(row *state.Row) bool {
			through, doubtful := intact[row.Place.Index]
			return doubtful && !lost[row.Place.Index] && !index.Replaced(row.Place) && row.DocumentToken != state.Token{} && row.DocumentToken.SeqNo > through
		}))
		if err := w.fetch(ctx, pairs, cluster.NoSource); err != nil {
			return err
		}
		for _, p := range pairs {
			switch document, concrete := p.document(), p.row.Place.Index; {
			case document != nil && wentBack(p.row.Record, *document):
				lost[concrete] = true
			case !p.asWritten():
				superseded[concrete] = append(superseded[concrete], p)
			}
		}
		for concrete, newest := range superseded {
			slices.SortFunc(newest, func(a, b *pair) int { return cmp.Compare(b.row.DocumentToken.SeqNo, a.row.DocumentToken.SeqNo) })
			superseded[concrete] = newest[:min(len(newest), mostSuperseded)]
		}
		return nil
	})
	if err != nil || len(superseded) == 0 {
		return err
	}
	// This one covers whatever has superseded them.
	now, err := w.cluster.Reader.Checkpoint(ctx, index.Name)
	if err != nil {
		return err
	}
	shards, err := cluster.ShardsAt(now)
	for _, concrete := range slices.Sorted(maps.Keys(superseded)) {
		for i := 0; err == nil && !lost[concrete] && len(shards[concrete]) > 0 && i < len(superseded[concrete]); i++ {
			lost[concrete], err = w.undone(ctx, shards[concrete], superseded[concrete][i])
		}
	}
	return err
}

// lastSurvivors gives, for each concrete index, a sequence number up to which none of its shards lost a write.
func (w *worker) lastSurvivors(ctx context.Context, index *cluster.Index, shards map[string][]cluster.Shard) (map[string]int64, error) {
	intact := map[string]int64{}
	for _, concrete := range slices.Sorted(maps.Keys(shards)) {
		intact[concrete] = math.MaxInt64
		for _, shard := range shards[concrete] {
			survivor, err := w.lastSurvivor(ctx, index, shard)
			if err != nil {
				return nil, err
			}
			intact[concrete] = min(intact[concrete], survivor)
		}
	}
	return intact, nil
}

// lastSurvivor is the sequence number of a shard's last document that is as the ledger has it. If it is
// not among the newest, -1 will do.
func (w *worker) lastSurvivor(ctx context.Context, index *cluster.Index, shard cluster.Shard) (int64, error) {
	const pageSize, mostPages = 100, 100
	through := shard.Max
	for range mostPages {
		page, err := w.newest(ctx, index, shard, through, pageSize)
		if errors.Is(err, eserr.ErrInvalid) {
			break // The index allows no page of this size.
		}
		for _, seen := range page {
			if through = seen.document.Token.SeqNo - 1; sameVersion(seen.row.Record, seen.document) {
				return through + 1, nil
			}
		}
		if err != nil || len(page) < pageSize {
			return -1, err
		}
	}
	return -1, nil
}

// undone reports whether a record's version cannot be in its shard's history: that ends before it, has
// another write in its place, or has no room for the delete that a missing document needs.
func (w *worker) undone(ctx context.Context, shards []cluster.Shard, p *pair) (bool, error) {
	token, id := p.row.DocumentToken, p.locator().ID
	shard, known, err := w.cluster.ShardOf(ctx, shards, cmp.Or(p.row.Place.Routing, id))
	if err != nil || !known || shard.Max <= token.SeqNo {
		return known, err
	}
	last, err := w.cluster.Newest(ctx, shard, token.SeqNo, 1)
	displaced := len(last) > 0 && (last[0].PrimaryTerm > token.Term || last[0].SeqNo == token.SeqNo && last[0].ID != id)
	if err != nil || displaced || p.document() != nil {
		return displaced, err
	}
	later, err := w.cluster.CountAfter(ctx, shard, token.SeqNo)
	return later == shard.Max-token.SeqNo, err
}
