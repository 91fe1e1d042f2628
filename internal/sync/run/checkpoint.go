package run

import (
	"context"
	"errors"
	"maps"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/source"
)

// saveCheckpoint records that everything up to the run's start has been dealt with.
func saveCheckpoint(ctx context.Context, s *step.Step) error {
	checkpoint, err := reached(ctx, s, s.Sheet.Result())
	if err != nil {
		return err
	}
	last, err := s.Store.Position(ctx)
	if err == nil && len(last.Witnesses) > 0 {
		checkpoint.Reached, err = s.Thread.Present(ctx)
	}
	if err != nil {
		return err
	}
	tx := s.Store.Begin()
	last.Checkpoint.Set(tx, checkpoint)
	for _, witness := range last.Witnesses {
		witness.Delete(tx)
	}
	if err := tx.Commit(ctx); err != nil || s.Request.BesideFresh {
		return err // The follower may be at an earlier cursor, and trims by itself.
	}
	return s.Thread.Trim(ctx, checkpoint.Feed)
}

// markGeneration records how far the one index that a run has compared is known, and leaves the rest as it is.
func markGeneration(ctx context.Context, s *step.Step) error {
	past, _, err := pastOwnWrites(ctx, s.Cluster, new(s.Plan.Index(s.Request.Only)), s.Sheet.Result().Written)
	if err != nil {
		return err
	}
	cell, err := s.Store.Checkpoint(ctx)
	if err != nil || cell.Value.Indices == nil {
		return err
	}
	checkpoint, tx := cell.Value, s.Store.Begin()
	checkpoint.Indices, checkpoint.Behind = maps.Clone(checkpoint.Indices), true
	checkpoint.Indices[s.Request.Only] = past
	cell.Set(tx, checkpoint)
	return tx.Commit(ctx)
}

func reached(ctx context.Context, s *step.Step, total report.Result) (ledger.Checkpoint, error) {
	checkpoint := ledger.Checkpoint{
		Settings: s.Config.Digest(s.Plan), Feed: s.Plan.FeedCursor, Run: s.Plan.Run, Control: s.Plan.Control,
		Indices: map[string]source.Checkpoint{},
	}
	if s.Plan.Delta {
		checkpoint.Feed = total.FeedCursor
	}
	indices := s.Plan.EveryIndex()
	for _, name := range lists.Distinct(total.Created) {
		if !s.Plan.Has(name) && !s.Config.Reserved(name) {
			indices = append(indices, &plan.Index{Name: name, Missing: true})
		}
	}
	for _, index := range indices {
		past, covered, err := pastOwnWrites(ctx, s.Cluster, index, total.Written)
		if err != nil {
			return checkpoint, err
		}
		checkpoint.Behind = checkpoint.Behind || !covered
		if !index.Missing || past.Unavailable() == "" {
			checkpoint.Indices[index.Name] = past
		}
	}
	if checkpoint.Control != 0 || s.Plan.NoControl {
		return checkpoint, nil
	}
	// The run may have made the control index.
	index, err := s.Cluster.Index(ctx, s.Config.ControlIndex)
	if err == nil {
		checkpoint.Control = index.Generation(index.Name)
	}
	return checkpoint, err
}

// pastOwnWrites is an index's present checkpoint if every write since the plan was this run's, so that
// the next run need not read them back. Otherwise it is the plan's, and does not cover the run's writes.
func pastOwnWrites(
	ctx context.Context, cluster *side.Cluster, planned *plan.Index, written side.Writes,
) (_ source.Checkpoint, covered bool, _ error) {
	index, err := cluster.Index(ctx, planned.Name)
	if err != nil || index.WritesIn(written) == 0 || !planned.Missing && planned.Checkpoint.Unavailable() != "" {
		return planned.Checkpoint, true, err
	}
	now, err := cluster.Reader.Checkpoint(ctx, planned.Name)
	if err == nil {
		// If the index is still the one that was written to, it also was at the checkpoint.
		index, err = cluster.Resolve(ctx, planned.Name)
	}
	if errors.Is(err, eserr.ErrIndexNotFound) || errors.Is(err, eserr.ErrIndexChanged) {
		return planned.Checkpoint, false, nil
	}
	writes, known := now.WritesSince(planned.Checkpoint)
	if err != nil || !known || writes != index.WritesIn(written) {
		return planned.Checkpoint, false, err
	}
	return now, true, nil
}
