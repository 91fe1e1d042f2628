package pipeline

import (
	"context"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// compareSorted takes the scans' word for documents that are the same, and looks at the others.
func compareSorted(ctx context.Context, p *part) error {
	s := p.s
	if s.Request.Limited() {
		return each(ctx, p, discover.Given(s, p.cursor), func(ids []string) error {
			return comparePairs(ctx, s, lists.Map(ids, func(id string) discover.Pair { return discover.Pair{ID: id} }))
		})
	}
	batch := 0
	all := discover.Pairs(ctx, s, func(items int) {
		s.Sheet.Update(func(r *report.Result) { r.Listed += int64(items) })
		_ = p.advance(ctx, plan.Cursor{}, true) // With no cursor to keep, it cannot fail.
	})
	for pairs, err := range lists.Chunks(all, func() int { return s.Config.BatchSize }) {
		if err != nil {
			return err
		}
		same := lists.Keep(pairs, func(pair discover.Pair) bool { return pair.Same > 0 })
		if err := announceSame(ctx, s, same); err != nil {
			return err
		}
		differing := lists.Keep(pairs, func(pair discover.Pair) bool { return pair.Same == 0 })
		for others := range discover.Paced(s, differing, &batch) {
			if err := comparePairs(ctx, s, others); err != nil {
				return err
			}
		}
		if err := p.advance(ctx, plan.Cursor{}, false); err != nil {
			return err
		}
	}
	return nil
}

func announceSame(ctx context.Context, s *step.Step, pairs []discover.Pair) error {
	findings := make([]verify.Entry, 0, len(pairs))
	for _, pair := range pairs {
		for range pair.Same {
			locator := mapping.Locator{Index: s.Part.Index, ID: pair.ID}
			findings = append(findings, verify.Entry{Outcome: verify.InSync, ItemID: pair.ID, Locator: locator})
		}
	}
	return s.Sheet.Announce(ctx, report.Records, findings)
}

func comparePairs(ctx context.Context, s *step.Step, pairs []discover.Pair) error {
	rows, err := s.Store.Rows(ctx, lists.Map(pairs, func(pair discover.Pair) mapping.Locator {
		return mapping.Locator{Index: s.Part.Index, ID: pair.ID}
	}))
	if err != nil {
		return err
	}
	candidates := reconcile.Candidates(rows)
	for i, pair := range pairs {
		candidates[i].Sighted, candidates[i].Claim.ItemID = pair.Sighted, pair.ItemID
	}
	return settleAll(ctx, s, candidates)
}
