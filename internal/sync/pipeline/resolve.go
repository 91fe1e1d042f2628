package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/apply"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// givenConflicts settles conflicts, and forgets each one only when both sides have been read back.
func givenConflicts(ctx context.Context, p *part) error {
	conflicts := p.s.Request.Conflicts
	ofRecords := lists.Keep(conflicts, func(c ledger.Listed) bool { return !c.IsOfLink() })
	documents := lists.Map(ofRecords, func(c ledger.Listed) mapping.Locator { return c.Locator })
	// One at a time, since two copies of an item take turns at it.
	for _, document := range lists.Distinct(documents) {
		if err := resolveRecord(ctx, p.s, document); err != nil {
			return err
		}
	}
	for _, conflict := range lists.Keep(conflicts, ledger.Listed.IsOfLink) {
		if err := resolveLink(ctx, p.s, conflict); err != nil {
			return err
		}
	}
	return nil
}

func resolveRecord(ctx context.Context, s *step.Step, document mapping.Locator) error {
	found, err := resolutionOf(ctx, s, document)
	if err == nil && found.Action().Writes() {
		found.Failure, err = apply.Restore(ctx, s, found)
	}
	switch {
	case err != nil:
		return err
	case found.Failure != nil:
		return s.Sheet.Announce(ctx, report.Records, []verify.Entry{found.Intent()})
	case !found.Reached:
		s.Sheet.Update(func(r *report.Result) { r.Records.Unchanged++ })
		return forget(ctx, s, s.Rules.Disputes(document)...)
	}
	if found.Superseded {
		s.Sheet.Warn(ctx, "document %q of %q: it has been edited since the conflict, and keeps that later value",
			document.ID, document.Index)
	}
	failedBefore := s.Sheet.Result().Records.Failed
	if err := settleAll(ctx, s, []reconcile.Candidate{found.Afresh()}); err != nil {
		return err
	}
	if found, err = resolutionOf(ctx, s, document); err != nil || s.Sheet.Result().Records.Failed > failedBefore {
		return err
	}
	if !found.Done {
		s.Sheet.Warn(ctx, "document %q of %q: the sides still differ, so its conflict stays listed",
			document.ID, document.Index)
		return nil
	}
	return forget(ctx, s, s.Rules.Disputes(document)...)
}

func resolutionOf(ctx context.Context, s *step.Step, document mapping.Locator) (reconcile.Resolution, error) {
	rows, err := s.Store.Rows(ctx, []mapping.Locator{document})
	if err != nil {
		return reconcile.Resolution{}, err
	}
	observed, err := observe.Records(ctx, s, reconcile.Candidates(rows), side.WithSource)
	if err != nil {
		return reconcile.Resolution{}, err
	}
	return s.Rules.Resolution(observed[0]), nil
}

// resolveLink leaves the link's entry to the stages that follow.
func resolveLink(ctx context.Context, s *step.Step, conflict ledger.Listed) (err error) {
	var failure error
	switch {
	case s.Rules.Won(conflict):
	case s.Config.Linker == nil:
		failure = errors.New("the thread has no links")
	default:
		failure, err = apply.RestoreLink(ctx, s, conflict.Link)
	}
	if err != nil {
		return err
	}
	if failure != nil {
		failed := verify.Entry{Outcome: verify.Failed, Link: conflict.Link, Reason: failure.Error()}
		return s.Sheet.Announce(ctx, report.Links, []verify.Entry{failed})
	}
	return forget(ctx, s, conflict)
}

func forget(ctx context.Context, s *step.Step, conflicts ...ledger.Listed) error {
	accounts := lists.Map(conflicts, func(c ledger.Listed) []string { return c.IDs })
	return s.Store.ClearConflicts(ctx, slices.Concat(accounts...))
}
