package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// Finish ends a run whose parts have all succeeded. Its error wraps [eserr.ErrPartial] if items failed.
func Finish(ctx context.Context, r *step.Run, total report.Result) (report.Result, error) {
	s, err := r.Open(ctx, plan.Part{Name: "finish"}, total)
	if err != nil {
		return total, err
	}
	if err := finish(ctx, s); err != nil {
		return s.Sheet.Result(), err
	}
	return Verdict(r.Plan, s.Sheet.Result())
}

func finish(ctx context.Context, s *step.Step) error {
	if s.Plan.Delta {
		if err := countUnvisited(ctx, s); err != nil {
			return err
		}
	}
	if s.Request.AdvancesCheckpoint() {
		if err := saveCheckpoint(ctx, s); err != nil {
			return err
		}
	}
	if s.Request.Writes() && s.Request.Only != "" {
		if err := markGeneration(ctx, s); err != nil {
			return err
		}
	}
	if s.Request.Writes() {
		if err := s.Store.CompactTallies(ctx); err != nil {
			return err
		}
	}
	if s.Request.Unsubscribe && s.Request.Writes() {
		if err := unsubscribe(ctx, s); err != nil {
			return err
		}
	}
	created := s.Sheet.Result().Created
	for _, index := range s.Plan.Indices {
		switch {
		case index.WasAlias:
			s.Sheet.Warn(ctx, "%s", step.AliasGone(index.Name))
		case index.Missing && index.Shape != "" && !slices.Contains(created, index.Name):
			s.Sheet.Warn(ctx, "the listed index %q does not exist, and is ignored", index.Name)
		}
	}
	if s.Request.Operation == plan.Verify {
		return accountForUnchecked(ctx, s)
	}
	return nil
}

// unsubscribe comes last and under the lease, so that no refresh makes the copies again in between.
func unsubscribe(ctx context.Context, s *step.Step) error {
	if s.Sheet.Result().Records.Failed > 0 {
		s.Sheet.Warn(ctx, "the subscriptions stay until every copy has been removed")
		return nil
	}
	if err := s.Config.Thread.(thread.Unsubscriber).UnsubscribeAll(ctx); err != nil {
		return fmt.Errorf("end the subscriptions: %w", ledger.FromHost(err))
	}
	return nil
}

// countUnvisited adds the records that a delta run had no reason to look at, as a full run counts them.
func countUnvisited(ctx context.Context, s *step.Step) error {
	tallies, err := s.Store.Tallies(ctx)
	if err != nil {
		return err
	}
	s.Sheet.Update(func(r *report.Result) {
		for name, count := range tallies.ByIndex(ledger.Settled) {
			if s.Scope.Covers(name) {
				r.Records.Unchanged += count
			}
		}
		r.Records.Unchanged -= r.Settled
		if s.Plan.Relations != nil {
			r.Links.Unchanged += tallies[ledger.Tally{Kind: ledger.SettledLinks}] - r.SettledLinks
		}
	})
	return nil
}

// accountForUnchecked has a verify say which known records it did not reach, and fail if it reached none.
func accountForUnchecked(ctx context.Context, s *step.Step) error {
	tallies, err := s.Store.Tallies(ctx)
	if err != nil {
		return err
	}
	var known, missed int64
	leftOut, unchecked := s.Sheet.Result().Unchecked, tallies.ByIndex(ledger.Bases)
	maps.DeleteFunc(unchecked, func(name string, _ int64) bool { return slices.Contains(s.Plan.Former, name) })
	for name, count := range unchecked {
		if s.Scope.Covers(name) {
			unchecked[name] = leftOut[name]
		}
		known, missed = known+count, missed+unchecked[name]
	}
	if known > 0 && missed >= known {
		return fmt.Errorf("%w: none of the channel's %d known records was checked: they are in %q, "+
			"and its indices do not reach them", eserr.ErrInvalid, known, lists.SortedKeys(unchecked))
	}
	if s.Request.Limited() {
		unchecked = leftOut
	}
	for _, name := range lists.SortedKeys(unchecked) {
		if unchecked[name] > 0 {
			s.Sheet.Warn(ctx, "%d known records of %q were not checked: the channel's indices no longer reach them",
				unchecked[name], name)
		}
	}
	if count := tallies[ledger.Tally{Kind: ledger.LinkBases}]; count > 0 && s.Plan.Relations == nil {
		s.Sheet.Warn(ctx, "%d known links were not checked", count)
	}
	return nil
}

// Verdict is the result and the error of a run that has finished.
func Verdict(p *plan.Plan, total report.Result) (report.Result, error) {
	refusal := massDelete(p, total)
	if refusal != nil && p.Request.DryRun {
		// A dry run has counted its deletes as it met them.
		for _, counts := range []*report.Counts{&total.Records, &total.Links} {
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
