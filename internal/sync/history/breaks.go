// Package history notices a side that may have lost what the ledger says it had. Each record that this
// can concern is then rewound on that side, until a run finds it as agreed or settles it.
//
// A replaced index shows in each record's place, and is left to the rules. Any other break is found when
// a run is planned. Its evidence does not outlast that run, so a writing one first notes it in the records.
package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/internal/value/digest"
)

// FindBreaks also says why the checkpoint does not serve, if it finds a reason.
func FindBreaks(
	ctx context.Context, s *step.Step, last ledger.Position, tallies ledger.Tallies,
) (breaks plan.Breaks, reason string, err error) {
	reason, err = whyThreadBroke(ctx, s, last)
	if err != nil {
		return breaks, "", err
	}
	breaks.Thread = reason != ""
	for _, planned := range s.Plan.EveryIndex() {
		index, err := s.Cluster.Index(ctx, planned.Name)
		if err != nil {
			return breaks, "", err
		}
		found, err := inspection{s, index}.findLoss(ctx, planned, last.Checkpoint.Value, tallies)
		if err != nil {
			return breaks, "", err
		}
		if found.reason != "" {
			reason = fmt.Sprintf("%q: %s", planned.Name, found.reason)
		}
		if planned == s.Plan.Relations {
			breaks.Links = len(found.intact) > 0 || replaced(index, tallies.Generations(index.Name))
		} else if len(found.intact) > 0 {
			maps.Copy(found.intact, breaks.Intact)
			breaks.Intact = found.intact
		}
	}
	if s.Config.OneWay() {
		return plan.Breaks{}, reason, nil // A full comparison puts all right.
	}
	return breaks, reason, nil
}

// replaced reports whether the ledger has documents in an index that the name no longer stands for. A user
// who may not read an index's metadata learns no generation, and that is no sign of a break.
func replaced(index *side.Index, recorded []digest.Sum) bool {
	return slices.ContainsFunc(recorded, func(generation digest.Sum) bool {
		return index.Missing() || generation != 0 && !index.Has(0) && !index.Has(generation) && !index.Continues(generation)
	})
}

func whyThreadBroke(ctx context.Context, s *step.Step, last ledger.Position) (string, error) {
	if s.Config.Feed == nil {
		return "", nil
	}
	for _, cursor := range lists.Distinct(last.Cursors()) {
		page, err := s.Thread.Changes(ctx, thread.ChangesRequest{Cursor: cursor, Limit: 1})
		if err != nil || page.Expired && !page.Trimmed {
			return cmp.Or(page.Why, "the thread's change feed does not continue the one that the ledger knows"), err
		}
	}
	return "", nil
}

// NoteBreaks moves breaks into the records.
func NoteBreaks(ctx context.Context, s *step.Step, breaks plan.Breaks, tallies ledger.Tallies) error {
	if breaks.Thread || len(breaks.Intact) > 0 {
		for _, name := range lists.SortedKeys(tallies.ByIndex(ledger.Bases)) {
			if err := rewindRecords(ctx, s, breaks, name); err != nil {
				return err
			}
		}
	}
	if breaks.Thread || breaks.Links {
		return rewindLinks(ctx, s, breaks)
	}
	return nil
}

func rewindRecords(ctx context.Context, s *step.Step, breaks plan.Breaks, index string) error {
	for rows, err := range s.Store.AllRows(ctx, index, s.Config.BatchSize) {
		if err != nil {
			return err
		}
		tx := s.Store.Begin()
		for _, row := range rows {
			if sides := breaks.Rewinds(row.Record); sides != 0 {
				record := row.Rewind(sides)
				record.Standing = ledger.Unsettled
				row.Set(tx, record)
			}
		}
		if err := s.Writer.Commit(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

func rewindLinks(ctx context.Context, s *step.Step, breaks plan.Breaks) error {
	for page, err := range discover.LinkRows(ctx, s, plan.Cursor{}, s.Store.ScanLinks) {
		if err != nil {
			return err
		}
		tx := s.Store.Begin()
		for _, row := range page.Keys {
			if record := row.Value; record.HasBase {
				record.Rewound, record.Standing = breaks.RewindsLink(record), ledger.Unsettled
				row.Set(tx, record)
			}
		}
		if err := s.Writer.Commit(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}
