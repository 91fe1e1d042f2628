package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sync/history"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

const usesNoCheckpoint = "this kind of run uses no checkpoint"

// planDelta chooses between a delta run and a full one.
func (p *planner) planDelta(ctx context.Context) error {
	if err := p.countKnown(ctx); err != nil {
		return err
	}
	if p.Request.Only != "" {
		p.Plan.Routine = true // The checkpoint goes on serving the other indices.
		return p.estimate(ctx)
	}
	breaks, broken, err := history.FindBreaks(ctx, p.Step, p.last, p.tallies)
	if err != nil {
		return err
	}
	reason, err := p.whyFull(ctx)
	if err != nil {
		return err
	}
	reason = cmp.Or(reason, broken)
	if p.Request.Full && p.Request.AdvancesCheckpoint() {
		p.Plan.Routine, reason = reason == "", "a full run was asked for"
	}
	if !p.Request.Writes() {
		p.Plan.Breaks = breaks
	} else if err := p.secure(ctx, breaks, reason != ""); err != nil {
		return err
	}
	if p.Request.Limited() {
		reason = usesNoCheckpoint
	}
	p.Plan.Delta = reason == ""
	if p.Plan.Delta {
		return nil
	}
	p.Sheet.Update(func(r *report.Result) { r.FullReason = reason })
	p.Config.Logger.DebugContext(ctx, "comparing everything", "reason", reason)
	if p.Request.AdvancesCheckpoint() {
		p.Plan.FeedCursor, err = p.Thread.Present(ctx)
		if err != nil {
			return err
		}
	}
	return p.estimate(ctx)
}

func (p *planner) countKnown(ctx context.Context) (err error) {
	p.tallies, err = p.Store.Tallies(ctx)
	for i := range p.Plan.Indices {
		p.Plan.Indices[i].Count(p.tallies, p.Request.Following)
	}
	if p.Plan.Relations != nil {
		p.Plan.Relations.Known = p.tallies[ledger.Tally{Kind: ledger.LinkBases}]
	}
	return err
}

// secure leaves the ledger so that a crash hides neither a broken history nor that the checkpoint is void.
func (p *planner) secure(ctx context.Context, breaks plan.Breaks, void bool) error {
	err := history.NoteBreaks(ctx, p.Step, breaks, p.tallies)
	if err != nil || !void && len(p.last.Witnesses) == 0 {
		return err
	}
	tx := p.Store.Begin()
	if void {
		// The run may never save a checkpoint, and the old one would pass over the records that it changes.
		unfinished := ledger.Checkpoint{Unfinished: true, Indices: map[string]source.Checkpoint{}}
		for _, index := range p.Plan.EveryIndex() {
			if !index.Missing {
				unfinished.Indices[index.Name] = index.Checkpoint
			}
		}
		p.last.Checkpoint.Set(tx, unfinished)
	}
	// One witness of the present stands for them all.
	for _, witness := range p.last.Witnesses {
		if witness.Key != p.Writer.Witness.Key {
			witness.Delete(tx)
		}
	}
	if err := p.Witness(ctx, tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// whyFull says why the checkpoint does not serve, whether or not the run is limited to some items.
func (p *planner) whyFull(ctx context.Context) (string, error) {
	last := p.last.Checkpoint.Value
	switch {
	case !p.Request.Writes() || p.Request.Operation == plan.Reset:
		// A reset removes records whose items have not changed, so no feed would bring them back.
		return usesNoCheckpoint, nil
	case p.Config.Feed == nil && !p.Plan.Copy:
		return "the thread has no change feed", nil
	case last.Feed == "" && !p.Plan.Copy, last.Unfinished, !p.last.Checkpoint.Exists():
		return "there is no checkpoint yet", nil
	case last.Settings != p.Config.Digest(p.Plan):
		return "the channel's settings have changed", nil
	case last.Control != 0 && last.Control != p.Plan.Control:
		return "the control index was deleted or replaced", nil
	}
	for _, index := range p.Plan.EveryIndex() {
		if reason, err := p.planChanges(ctx, index, last.Indices[index.Name]); err != nil || reason != "" {
			return fmt.Sprintf("%q: %s", index.Name, reason), err
		}
	}
	if p.Plan.Copy {
		return "", nil // The copy itself watches its target.
	}
	p.Plan.FeedCursor, p.Plan.LastRun = last.Feed, last.Run
	probe, err := p.Thread.Changes(ctx, thread.ChangesRequest{Cursor: last.Feed, Limit: 1, Except: last.Run})
	if probe.Expired {
		return cmp.Or(probe.Why, "the thread's change feed no longer reaches back to the checkpoint"), err
	}
	return "", err
}

// planChanges lists what to read of an index, or says why its changes cannot be told.
func (p *planner) planChanges(ctx context.Context, planned *plan.Index, last source.Checkpoint) (string, error) {
	recorded := p.tallies.Generations(planned.Name)
	hasRecords := len(recorded) > 0
	index, err := p.Cluster.Index(ctx, planned.Name)
	switch {
	case err != nil:
		return "", err
	case planned.Missing && hasRecords:
		return "it is missing", nil
	case planned.Missing:
		return "", nil
	case planned.Checkpoint.Unavailable() != "":
		return planned.Checkpoint.Unavailable(), nil
	case index.Partial():
		return "documents can enter and leave its filter unseen", nil
	}
	changes, err := p.Cluster.Reader.Changes(ctx, last, planned.Checkpoint)
	// A generation has to be whole, though it may be new to the ledger. One that is being built is left to its rebuild.
	if changes.FullReason != "" && (hasRecords || planned.Listed != "" && !planned.Building) {
		return changes.FullReason, err
	}
	if slices.ContainsFunc(recorded, func(generation digest.Sum) bool { return !index.Has(generation) }) {
		return "some of its documents were last seen in an index that it no longer stands for", err
	}
	planned.Changes = changes.Partitions
	return "", err
}

func (p *planner) estimate(ctx context.Context) error {
	if p.Request.Operation == plan.Reset || p.Request.Limited() {
		return nil
	}
	for _, index := range p.Plan.Indices {
		if !p.Plan.Sweeps(index.Name) {
			continue
		}
		if index.Missing {
			p.Plan.Estimate += index.Known
			continue
		}
		documents, err := p.Cluster.Reader.Count(ctx, p.Cluster.Scan(index.Name, side.WithSource))
		if err != nil {
			return err
		}
		p.Plan.Estimate += max(documents, index.Known)
	}
	return nil
}
