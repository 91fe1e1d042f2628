// Package pipeline carries out the parts of a run. Each stage feeds it from another stream, and every
// batch then goes the same way:
//
//	discover ──Candidate──▶ observe ──Observed──▶ reconcile ──Planned──▶ apply ──Applied──▶ report
//
// A verify ends at the plans, and reports what they found.
package pipeline

import (
	"context"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/apply"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/links"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/verify"
)

// settle deals with a batch of records, and again with those that lost a race or had to wait their turn.
// It returns the failures of the items that were denied a document.
func settle(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) (denials []verify.Entry, _ error) {
	consume := apply.Records
	if s.Request.Operation == plan.Verify {
		consume = reportFindings
	}
	for len(candidates) > 0 {
		now, repeats := lists.FirstOfEach(candidates, func(c reconcile.Candidate) (*ledger.Row, bool) { return c.Row, true })
		planned, err := planRecords(ctx, s, now)
		if err != nil {
			return nil, err
		}
		for _, p := range planned {
			if p.Denied != nil {
				denials = append(denials, p.Denial())
			}
		}
		// The document that stands in a claim's way is met in its own right elsewhere in the run.
		planned = lists.Keep(planned, func(p *reconcile.Planned) bool { return p.Denied == nil || p.Claim.ItemID == "" })
		// A change is conditional on the version that was read, so two copies of one item take turns.
		planned, waiting := lists.FirstOfEach(planned, func(p *reconcile.Planned) (string, bool) {
			return p.ItemID, p.Action().WritesItem()
		})
		for _, p := range planned {
			s.Sheet.WarnOfDispute(ctx, p.Index.Name, p.Facts.Disputed(), p.Action())
			if p.Stranded {
				s.Sheet.Warn(ctx, "the alias %q hides documents whose items have other values, which are not written: "+
					"bring those documents back into the alias. The item log names them", p.Index.Name)
			}
		}
		raced, err := consume(ctx, s, planned)
		if err != nil {
			return nil, err
		}
		candidates = slices.Concat(
			lists.Map(repeats, func(c reconcile.Candidate) reconcile.Candidate { return c.Afresh() }),
			lists.Map(waiting, (*reconcile.Planned).Afresh), raced)
	}
	return denials, nil
}

// settleAll is settle, with the failed items queued for the next run.
func settleAll(ctx context.Context, s *step.Step, candidates []reconcile.Candidate, failures ...verify.Entry) error {
	denials, err := settle(ctx, s, candidates)
	if err != nil {
		return err
	}
	return failItems(ctx, s, append(failures, denials...))
}

// SettleItems deals with every record of a batch of items.
func SettleItems(ctx context.Context, s *step.Step, ids []string) error {
	candidates, failures, err := discover.OfIDs(ctx, s, ids)
	if err != nil {
		return err
	}
	return settleAll(ctx, s, candidates, failures...)
}

// failItems reports items that have no record to hold their failure, and queues them for the next run.
func failItems(ctx context.Context, s *step.Step, failures []verify.Entry) error {
	if err := s.Sheet.Announce(ctx, report.Records, failures); err != nil || !s.Request.Writes() {
		return err
	}
	return discover.Queue(ctx, s, s.Store.Begin(), lists.Map(failures, itemOf))
}

func itemOf(failure verify.Entry) string { return failure.ItemID }

// planRecords observes and decides, with a second look where the first is not good enough.
func planRecords(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]*reconcile.Planned, error) {
	planned, err := look(ctx, s, candidates)
	if err != nil {
		return nil, err
	}
	var doubtful []int
	for i, p := range planned {
		if s.Rules.NeedsSecondLook(p) {
			doubtful = append(doubtful, i)
		}
	}
	second, err := look(ctx, s, lists.Map(doubtful, func(i int) reconcile.Candidate { return planned[i].Afresh() }))
	if err != nil {
		return nil, err
	}
	for i, p := range second {
		planned[doubtful[i]] = p
	}
	return observe.Parents(ctx, s, planned)
}

func look(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]*reconcile.Planned, error) {
	observed, err := observe.Records(ctx, s, candidates, side.WithSource)
	planned := lists.Map(observed, s.Rules.Plan)
	for _, p := range planned {
		for _, warning := range p.ShapeWarnings() {
			s.Sheet.Warn(ctx, "%s", warning)
		}
	}
	return planned, err
}

// settleLinks is settle for links. It leaves out those that, once observed, are another stage's to take.
func settleLinks(
	ctx context.Context, s *step.Step, rows []ledger.LinkRow, takes func(*reconcile.ObservedLink) bool,
) error {
	consume := apply.Links
	if s.Request.Operation == plan.Verify {
		consume = reportLinkFindings
	}
	var candidates []reconcile.LinkCandidate
	for _, row := range rows {
		if s.Scope.Wants(row.Value.Link.Source) {
			candidates = append(candidates, reconcile.LinkCandidate{Row: row})
		}
	}
	for len(candidates) > 0 {
		observed, err := links.Observe(ctx, s, candidates)
		if err != nil {
			return err
		}
		planned := lists.Map(lists.Keep(observed, takes), s.Rules.PlanLink)
		for _, l := range planned {
			s.Sheet.WarnOfDispute(ctx, s.Config.RelationsIndex, l.Disputed(), l.Action())
		}
		candidates, err = consume(ctx, s, planned)
		if err != nil {
			return err
		}
		takes = anyLink // One that has lost a race stays this stage's.
	}
	return nil
}

func anyLink(*reconcile.ObservedLink) bool { return true }

// reportLinkFindings returns the links that get a second look before they count as different.
func reportLinkFindings(
	ctx context.Context, s *step.Step, planned []*reconcile.PlannedLink,
) (again []reconcile.LinkCandidate, _ error) {
	var findings []verify.Entry
	for _, l := range planned {
		if finding, differs := l.Finding(); differs && !l.SecondLook {
			again = append(again, reconcile.LinkCandidate{Row: l.Row, SecondLook: true})
		} else {
			findings = append(findings, finding)
		}
	}
	if len(again) > 0 {
		letFollowerCatchUp(ctx, s)
	}
	return again, s.Sheet.Announce(ctx, report.Links, findings)
}
