package pipeline

import (
	"context"

	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// resetControlled takes the copies that the control index knows, whether or not the ledger does.
func resetControlled(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Controlled(ctx, s), func(records []control.Record) error {
		var (
			copies     []mapping.Locator
			unreadable []verify.Entry
		)
		for _, record := range records {
			if record.Err != nil {
				at := mapping.Locator{Index: s.Config.ControlIndex, ID: record.ID}
				unreadable = append(unreadable, verify.Entry{Outcome: verify.Failed, Locator: at, Reason: record.Err.Error()})
			} else if s.Scope.Wants(record.Entry.ItemID) {
				copies = append(copies, record.Entry.Locator)
			}
		}
		if err := s.Sheet.Announce(ctx, report.Records, unreadable); err != nil {
			return err
		}
		rows, err := s.Store.Rows(ctx, copies)
		if err != nil {
			return err
		}
		return reset(ctx, s, rows)
	})
}

// resetKnown takes the copies whose control entry has been lost.
func resetKnown(ctx context.Context, p *part) error {
	s := p.s
	if _, used := s.Scope.CopyShape(s.Part.Index); !used {
		return nil
	}
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanRows), func(rows []*ledger.Row) error {
		return reset(ctx, s, lists.Keep(rows, func(row *ledger.Row) bool {
			return row.Role == ledger.Copy && row.Base != nil && s.Scope.Wants(row.ItemID)
		}))
	})
}

// reset reads the sources only of the copies that are to go.
func reset(ctx context.Context, s *step.Step, rows []*ledger.Row) error {
	observed, err := observe.Records(ctx, s, reconcile.Candidates(rows), side.NoSource)
	if err != nil {
		return err
	}
	thisStages := lists.Keep(observed, func(o *reconcile.Observed) bool {
		return o.Control.Exists() == (s.Part.Stage == plan.ResetControlled)
	})
	going := lists.Keep(thisStages, s.Rules.Resets)
	s.Sheet.Update(func(r *report.Result) { r.Records.Unchanged += int64(len(thisStages) - len(going)) })
	_, err = settle(ctx, s, lists.Map(going, (*reconcile.Observed).Afresh))
	return err
}
