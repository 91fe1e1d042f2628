package history

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
)

// An index can lose its last writes and keep its uuid. Within a shard, what is lost is always the end of
// the history, so the ledger's newest records tell: their versions must have been superseded, and not undone.

// inspection looks at the history of one index.
type inspection struct {
	s     *step.Step
	index *side.Index
}

// loss is what became of an index since the ledger last knew it.
type loss struct {
	// reason says why the checkpoint no longer serves, if that was found here.
	reason string
	// intact is as in [plan.Breaks].
	intact map[string]int64
}

func (in inspection) findLoss(
	ctx context.Context, planned *plan.Index, last ledger.Checkpoint, tallies ledger.Tallies,
) (found loss, _ error) {
	if planned.Missing || planned.Checkpoint.Unavailable() != "" {
		return found, nil
	}
	changes, err := in.s.Cluster.Reader.Changes(ctx, last.Indices[planned.Name], planned.Checkpoint)
	if err != nil || changes.None() {
		return found, err
	}
	now, nowErr := side.ShardsAt(planned.Checkpoint)
	before, beforeErr := side.ShardsAt(last.Indices[planned.Name])
	if err := cmp.Or(nowErr, beforeErr); err != nil {
		return found, err
	}
	doubtful, lost := map[string][]side.Shard{}, map[string]bool{}
	for _, concrete := range lists.SortedKeys(now) {
		generation := in.index.Generation(concrete)
		moved := lists.Keep(before[concrete], func(shard side.Shard) bool {
			return shard.Generation == generation && shard.Global >= 0 && !slices.Contains(now[concrete], shard)
		})
		// Otherwise the ledger need not know the document that a checkpoint ends with.
		covered := !last.Unfinished && !in.index.Partial()
		worst, err := in.worstSign(ctx, moved, now[concrete], covered)
		if err != nil {
			return found, err
		}
		lost[concrete], found.reason = worst == lostWrites, cmp.Or(found.reason, signReasons[worst])
		recorded := tallies[ledger.Tally{Kind: ledger.Documents, Index: planned.Name, Generation: generation}] > 0
		if lost[concrete] || recorded && (worst == restarted || changes.FullReason != "") {
			doubtful[concrete] = now[concrete]
		}
	}
	if len(doubtful) == 0 || in.s.Config.OneWay() {
		return found, nil
	}
	found.intact, err = in.lastSurvivors(ctx, doubtful)
	if err != nil {
		return found, err
	}
	err = in.audit(ctx, found.intact, lost)
	maps.DeleteFunc(found.intact, func(concrete string, _ int64) bool { return !lost[concrete] })
	return found, err
}

func (in inspection) newest(
	ctx context.Context, shard side.Shard, through int64, size int,
) ([]reconcile.Candidate, error) {
	found, err := in.s.Cluster.Newest(ctx, shard, through, size)
	if err != nil {
		return nil, err
	}
	return discover.Sightings(ctx, in.s, in.index.Name, found)
}

// audit adds to lost the concrete indices that have lost a write which the ledger knows of.
func (in inspection) audit(ctx context.Context, intact map[string]int64, lost map[string]bool) error {
	superseded, err := in.superseded(ctx, intact, lost)
	if err != nil || len(superseded) == 0 {
		return err
	}
	// This one covers whatever has superseded them.
	now, err := in.s.Cluster.Reader.Checkpoint(ctx, in.index.Name)
	if err != nil {
		return err
	}
	shards, err := side.ShardsAt(now)
	for _, concrete := range lists.SortedKeys(superseded) {
		for _, c := range superseded[concrete] {
			if err == nil && !lost[concrete] && len(shards[concrete]) > 0 {
				lost[concrete], err = in.undone(ctx, shards[concrete], c)
			}
		}
	}
	return err
}

// superseded gives, by concrete index, the newest records past what is intact whose document is another
// version now. It adds to lost where that is plainly an older one.
func (in inspection) superseded(
	ctx context.Context, intact map[string]int64, lost map[string]bool,
) (map[string][]reconcile.Candidate, error) {
	// Each of these costs up to three requests, and a loss shows in the newest.
	const most = 64
	inDoubt := func(row *ledger.Row) bool {
		through, doubtful := intact[row.Place.Index]
		past := !row.DocumentToken.IsZero() && row.DocumentToken.SeqNo > through
		// A record that is rewound tells of a loss that has been noted.
		noted := row.Base != nil && row.Base.Rewound&decide.IndexSide != 0
		return doubtful && past && !noted && !lost[row.Place.Index] && !in.index.Replaced(row.Place)
	}
	superseded := map[string][]reconcile.Candidate{}
	for rows, err := range in.s.Store.AllRows(ctx, in.index.Name, in.s.Config.BatchSize) {
		if err != nil {
			return nil, err
		}
		read, err := observe.Documents(ctx, in.s, reconcile.Candidates(lists.Keep(rows, inDoubt)), side.NoSource)
		if err != nil {
			return nil, err
		}
		for _, c := range read {
			if concrete := c.Row.Place.Index; c.Document().WentBack(&c.Row.Record) {
				lost[concrete] = true
			} else if !c.AsWritten() {
				superseded[concrete] = append(superseded[concrete], c)
			}
		}
		for concrete, newest := range superseded {
			slices.SortFunc(newest, func(a, b reconcile.Candidate) int {
				return cmp.Compare(b.Row.DocumentToken.SeqNo, a.Row.DocumentToken.SeqNo)
			})
			superseded[concrete] = newest[:min(len(newest), most)]
		}
	}
	return superseded, nil
}

// lastSurvivors gives, for each concrete index, a sequence number up to which none of its shards lost a write.
func (in inspection) lastSurvivors(ctx context.Context, shards map[string][]side.Shard) (map[string]int64, error) {
	intact := map[string]int64{}
	for _, concrete := range lists.SortedKeys(shards) {
		intact[concrete] = math.MaxInt64
		for _, shard := range shards[concrete] {
			survivor, err := in.lastSurvivor(ctx, shard)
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
func (in inspection) lastSurvivor(ctx context.Context, shard side.Shard) (int64, error) {
	const pageSize, mostPages = 100, 100
	through := shard.Max
	for range mostPages {
		page, err := in.newest(ctx, shard, through, pageSize)
		if errors.Is(err, eserr.ErrInvalid) {
			break // The index allows no page of this size.
		}
		for _, seen := range page {
			seqNo := seen.Document().Token.SeqNo
			if seen.Document().AsRecorded(&seen.Row.Record) {
				return seqNo, nil
			}
			through = seqNo - 1
		}
		if err != nil || len(page) < pageSize {
			return -1, err
		}
	}
	return -1, nil
}

// undone reports whether a record's version cannot be in its shard's history: that ends before it, has
// another write in its place, or has no room for the delete that a missing document needs.
func (in inspection) undone(ctx context.Context, shards []side.Shard, c reconcile.Candidate) (bool, error) {
	token, id := c.Row.DocumentToken, c.Locator().ID
	shard, known, err := in.s.Cluster.ShardOf(ctx, shards, cmp.Or(c.Row.Place.Routing, id))
	if err != nil || !known || shard.Max <= token.SeqNo {
		return known, err
	}
	last, err := in.s.Cluster.Newest(ctx, shard, token.SeqNo, 1)
	displaced := len(last) > 0 && (last[0].PrimaryTerm > token.Term || last[0].SeqNo == token.SeqNo && last[0].ID != id)
	if err != nil || displaced || c.Document() != nil {
		return displaced, err
	}
	later, err := in.s.Cluster.CountAfter(ctx, shard, token.SeqNo)
	return later == shard.Max-token.SeqNo, err
}
