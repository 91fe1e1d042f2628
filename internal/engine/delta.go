package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

// planDelta chooses between a delta run and a full one.
func (w *worker) planDelta(ctx context.Context) error {
	tallies, err := w.store.Tallies(ctx)
	if err != nil {
		return err
	}
	for i, index := range w.plan.Indices {
		w.plan.Indices[i].Known = tallies[state.Tally{Kind: state.Bases, Index: index.Name}]
		w.plan.Indices[i].Fingerprints = tallies[state.Tally{Kind: state.Fingerprints, Index: index.Name}]
	}
	if w.plan.Relations != nil {
		w.plan.Relations.Known = tallies[state.Tally{Kind: state.LinkBases}]
	}
	reason, err := w.planCheckpoint(ctx, tallies)
	if err != nil {
		return err
	}
	if len(w.request.IDs) > 0 {
		reason = usesNoCheckpoint
	}
	if w.plan.Delta, w.result.FullReason = reason == "", reason; w.plan.Delta {
		return nil
	}
	w.Logger.DebugContext(ctx, "comparing everything", "reason", reason)
	if w.plan.advancesCheckpoint() && w.Feed != nil {
		present, err := w.changes(ctx, "", 1)
		if err != nil {
			return err
		}
		w.plan.FeedCursor = present.Cursor
	}
	return w.estimate(ctx)
}

// planCheckpoint says why the checkpoint does not serve, and leaves the ledger so that a crash hides
// neither that nor a broken history.
func (w *worker) planCheckpoint(ctx context.Context, tallies state.Tallies) (string, error) {
	stored, witnesses := w.last.Checkpoint, w.last.Witnesses
	broken, err := w.findBreaks(ctx, tallies)
	if err != nil {
		return "", err
	}
	reason, err := w.whyFull(ctx, stored.Value, tallies)
	if reason = cmp.Or(reason, broken); err != nil || w.writer == nil {
		return reason, err
	}
	if err := w.noteBreaks(ctx, tallies); err != nil || reason == "" && len(witnesses) == 0 {
		return reason, err
	}
	tx := w.store.Begin()
	if reason != "" {
		// The run may never save a checkpoint, and the old one would pass over the records that it changes.
		stored.Set(tx, w.unfinished())
	}
	// One witness of the present stands for them all.
	for _, witness := range witnesses {
		if witness.Key != w.writer.Witness.Key {
			witness.Delete(tx)
		}
	}
	if err := w.witness(ctx, tx); err != nil {
		return "", err
	}
	return reason, tx.Commit(ctx)
}

// advancesCheckpoint reports whether the run looks at every change, and records what it leaves.
func (p *Plan) advancesCheckpoint() bool {
	return p.Request.writes() && p.Request.Operation != Reset && len(p.Request.IDs) == 0
}

const usesNoCheckpoint = "this kind of run uses no checkpoint"

// whyFull says why the checkpoint does not serve, whether or not the run is limited to some items.
func (w *worker) whyFull(ctx context.Context, last state.Checkpoint, tallies state.Tallies) (string, error) {
	switch {
	case !w.request.writes() || w.request.Operation == Reset:
		// A reset removes records whose items have not changed, so no feed would bring them back.
		return usesNoCheckpoint, nil
	case w.request.Full && len(w.request.IDs) == 0:
		return "a full run was asked for", nil
	case w.Feed == nil:
		return "the thread has no change feed", nil
	case last.Feed == "":
		return "there is no checkpoint yet", nil
	case last.Settings != w.settings():
		return "the channel's settings have changed", nil
	case last.Control != 0 && last.Control != w.plan.Control:
		return "the control index was deleted or replaced", nil
	}
	recorded := map[string][]digest.Sum{}
	for tally := range tallies {
		if tally.Kind == state.Documents {
			recorded[tally.Index] = append(recorded[tally.Index], tally.Generation)
		}
	}
	for _, index := range w.plan.everyIndex() {
		if reason, err := w.planChanges(ctx, index, last.Indices[index.Name], recorded[index.Name]); err != nil || reason != "" {
			return quoted(index.Name, reason), err
		}
	}
	w.plan.FeedCursor, w.plan.LastRun = last.Feed, last.Run
	probe, err := w.changes(ctx, w.plan.FeedCursor, 1)
	if probe.Expired {
		return "the thread's change feed no longer reaches back to the checkpoint", err
	}
	return "", err
}

func quoted(index, reason string) string { return fmt.Sprintf("%q: %s", index, reason) }

// planChanges lists what to read of an index, or says why its changes cannot be told. It is given the
// generations in which the ledger has documents.
func (w *worker) planChanges(ctx context.Context, plan *IndexPlan, last source.Checkpoint, recorded []digest.Sum) (string, error) {
	hasRecords := len(recorded) > 0
	index, err := w.cluster.Index(ctx, plan.Name)
	switch {
	case err != nil:
		return "", err
	case plan.Missing && hasRecords:
		return "it is missing", nil
	case plan.Missing:
		return "", nil
	case plan.Checkpoint.Unavailable() != "":
		return plan.Checkpoint.Unavailable(), nil
	case index.Partial():
		return "documents can enter and leave a filtered alias unseen", nil
	}
	changes, err := w.cluster.Reader.Changes(ctx, last, plan.Checkpoint)
	if changes.FullReason != "" && hasRecords {
		return changes.FullReason, err
	}
	if slices.ContainsFunc(recorded, func(generation digest.Sum) bool { return !index.Has(generation) }) {
		return "some of its documents were last seen in an index that it no longer stands for", err
	}
	plan.Changes = changes.Partitions
	return "", err
}

func (w *worker) changes(ctx context.Context, cursor string, limit int) (thread.ChangePage, error) {
	page, err := w.Feed.Changes(ctx, thread.ChangesRequest{Cursor: cursor, Limit: limit, Except: w.plan.LastRun})
	if err == nil {
		err = checkCursor(page.Cursor)
	}
	if err != nil {
		return page, fmt.Errorf("read the thread's changes: %w", state.FromHost(err))
	}
	return page, nil
}

// settings is a digest of all that decides which records there are and how they compare.
func (w *worker) settings() digest.Sum {
	text, _ := json.Marshal(struct {
		Indices            mapping.Indices
		Shapes             mapping.Shapes
		Control, Relations string
		NoControl, Links   bool
	}{w.Indices, w.Shapes, w.ControlIndex, w.RelationsIndex, w.plan.NoControl, w.plan.Relations != nil})
	return digest.Bytes(text)
}

func (w *worker) estimate(ctx context.Context) error {
	if w.request.Operation == Reset || len(w.request.IDs) > 0 {
		return nil
	}
	for _, index := range w.plan.Indices {
		var documents int64
		if !index.Missing {
			var err error
			if documents, err = w.cluster.Reader.Count(ctx, source.Request{Indices: []string{index.Name}}); err != nil {
				return err
			}
		}
		w.plan.Estimate += max(documents, index.Known)
	}
	return nil
}
