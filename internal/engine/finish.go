package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// Finish ends a run whose parts have all succeeded. Its error wraps [eserr.ErrPartial] if items failed.
func (e *Engine) Finish(ctx context.Context, plan *Plan, total Result) (Result, error) {
	w, err := e.newWorker(ctx, plan, "finish")
	if err != nil {
		return total, err
	}
	w.result = total
	if plan.Delta {
		if err := w.countUnvisited(ctx); err != nil {
			return w.result, err
		}
	}
	if plan.advancesCheckpoint() {
		if err := w.saveCheckpoint(ctx, total); err != nil {
			return w.result, err
		}
	}
	if w.writer != nil {
		if err := w.store.CompactTallies(ctx); err != nil {
			return w.result, err
		}
	}
	for _, index := range plan.Indices {
		switch {
		case index.WasAlias:
			w.warn(ctx, "%v", aliasGone(index.Name))
		case index.Missing && index.Shape != "" && !slices.Contains(total.Created, index.Name):
			w.warn(ctx, "the listed index %q does not exist, and is ignored", index.Name)
		}
	}
	if w.request.Operation == Verify {
		if err := w.accountForUnchecked(ctx); err != nil {
			return w.result, err
		}
	}
	return w.verdict()
}

// countUnvisited adds the records that a delta run had no reason to look at, as a full run counts them.
func (w *worker) countUnvisited(ctx context.Context) error {
	tallies, err := w.store.Tallies(ctx)
	if err != nil {
		return err
	}
	for tally, count := range tallies {
		if tally.Kind == state.Settled && w.inScope(tally.Index) {
			w.result.Records.Unchanged += count
		}
	}
	w.result.Records.Unchanged -= w.result.Settled
	if w.plan.Relations != nil {
		w.result.Links.Unchanged += tallies[state.Tally{Kind: state.SettledLinks}] - w.result.SettledLinks
	}
	return nil
}

func (w *worker) verdict() (Result, error) {
	total := w.result
	refusal := w.plan.massDelete(total)
	if refusal != nil && w.request.DryRun {
		// A dry run has counted its deletes as it met them.
		for _, counts := range []*Counts{&total.Records, &total.Links} {
			counts.Failed, counts.Deleted = counts.Failed+counts.Deleted, 0
		}
	}
	switch failed := total.Records.Failed + total.Links.Failed; {
	case refusal != nil:
		return total, fmt.Errorf("%w: %w", eserr.ErrPartial, refusal)
	case failed > 0:
		return total, fmt.Errorf("%w (%d); the first: %s", eserr.ErrPartial, failed, total.Failures[0])
	}
	return total, nil
}

// massDelete is the guard against a side that suddenly looks empty.
func (p *Plan) massDelete(total Result) error {
	const alwaysAllowed = 10
	if p.Request.AllowMassDelete || p.Request.Operation == Reset {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(total.Doomed)) {
		index, _ := p.index(name)
		if doomed, known := total.Doomed[name], index.Known+total.Adopted[name]; doomed > alwaysAllowed && 2*doomed > known {
			return fmt.Errorf("%w: the run would delete %d of the %d known records of %q, so it deletes nothing; if that is intended, set AllowMassDelete (--allow-mass-delete)",
				eserr.ErrMassDelete, doomed, known, name)
		}
	}
	return nil
}
