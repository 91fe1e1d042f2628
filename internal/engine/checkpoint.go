package engine

import (
	"context"
	"errors"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/source"
)

// saveCheckpoint records that everything up to the run's start has been dealt with.
func (w *worker) saveCheckpoint(ctx context.Context, total Result) error {
	checkpoint := state.Checkpoint{Settings: w.settings(), Feed: w.plan.FeedCursor, Indices: map[string]source.Checkpoint{}, Run: w.plan.Run}
	if w.plan.Delta {
		checkpoint.Feed = total.FeedCursor
	}
	for _, index := range w.withCreated(total) {
		reached, covered, err := w.pastOwnWrites(ctx, index, total)
		if err != nil {
			return err
		}
		checkpoint.Behind = checkpoint.Behind || !covered
		if !index.Missing || reached.Unavailable() == "" {
			checkpoint.Indices[index.Name] = reached
		}
	}
	if checkpoint.Control = w.plan.Control; checkpoint.Control == 0 && !w.plan.NoControl {
		control, err := w.cluster.Index(ctx, w.ControlIndex)
		if err != nil {
			return err
		}
		checkpoint.Control = control.Generation(w.ControlIndex)
	}
	last, err := w.store.Position(ctx)
	if err != nil {
		return err
	}
	if len(last.Witnesses) > 0 && w.Feed != nil {
		present, err := w.changes(ctx, "", 1)
		if err != nil {
			return err
		}
		checkpoint.Reached = present.Cursor
	}
	tx := w.store.Begin()
	last.Checkpoint.Set(tx, checkpoint)
	for _, witness := range last.Witnesses {
		witness.Delete(tx)
	}
	return tx.Commit(ctx)
}

// unfinished is the checkpoint that makes every run a full one until one has finished.
func (w *worker) unfinished() state.Checkpoint {
	checkpoint := state.Checkpoint{Unfinished: true, Indices: map[string]source.Checkpoint{}}
	for _, index := range w.plan.everyIndex() {
		if !index.Missing {
			checkpoint.Indices[index.Name] = index.Checkpoint
		}
	}
	return checkpoint
}

// withCreated lists the planned indices, and those for copies that the run had to make.
func (w *worker) withCreated(total Result) []*IndexPlan {
	indices := w.plan.everyIndex()
	for _, name := range distinct(total.Created) {
		if _, planned := w.plan.index(name); !planned && !w.reserved(name) {
			indices = append(indices, &IndexPlan{Name: name, Missing: true})
		}
	}
	return indices
}

// pastOwnWrites is an index's present checkpoint if every write since the plan was this run's, so that
// the next run need not read them back. Otherwise it is the plan's. It reports whether that covers the run's writes.
func (w *worker) pastOwnWrites(ctx context.Context, plan *IndexPlan, total Result) (source.Checkpoint, bool, error) {
	index, err := w.cluster.Index(ctx, plan.Name)
	if err != nil || index.WritesIn(total.Written) == 0 || !plan.Missing && plan.Checkpoint.Unavailable() != "" {
		return plan.Checkpoint, true, err
	}
	now, err := w.cluster.Reader.Checkpoint(ctx, plan.Name)
	if err == nil {
		// If the index is still the one that was written to, it also was at the checkpoint.
		index, err = w.cluster.Afresh(ctx, plan.Name)
	}
	if errors.Is(err, eserr.ErrIndexNotFound) || errors.Is(err, eserr.ErrIndexChanged) {
		return plan.Checkpoint, false, nil
	}
	if writes, known := now.WritesSince(plan.Checkpoint); err != nil || !known || writes != index.WritesIn(total.Written) {
		return plan.Checkpoint, false, err
	}
	return now, true, nil
}
