package indexcopy

import (
	"cmp"
	"context"
	"fmt"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/verify"
)

// mostWritten bounds the ids that are remembered of a round. After a larger one, everything is compared.
const mostWritten = 100_000

// writtenIDs is the item log of a copy that swaps. It passes on all but the findings that say nothing.
type writtenIDs struct {
	next verify.Log
	// ids is nil between rounds.
	ids            []string
	firstDiffering string
}

func (w *writtenIDs) begin() { w.ids = []string{} }

func (w *writtenIDs) end() (ids []string, all bool) {
	ids, w.ids = w.ids, nil
	return ids, len(ids) < mostWritten
}

func (w *writtenIDs) Write(ctx context.Context, entries []verify.Entry) error {
	entries = lists.Keep(entries, func(entry verify.Entry) bool {
		return entry.Operation != plan.Verify || entry.Outcome != verify.InSync && entry.Outcome != verify.Skipped
	})
	for _, entry := range entries {
		if entry.Operation == plan.Verify {
			w.firstDiffering = cmp.Or(w.firstDiffering, describe(entry))
		} else if w.ids != nil && len(w.ids) < mostWritten {
			w.ids = append(w.ids, entry.Locator.ID)
		}
	}
	if w.next == nil || len(entries) == 0 {
		return nil
	}
	return w.next.Write(ctx, entries)
}

func describe(finding verify.Entry) string {
	if finding.Outcome == verify.OnlyInThread {
		return fmt.Sprintf("%q, which only the target has: delete it there, or copy to a new index", finding.Locator.ID)
	}
	return fmt.Sprintf("%q; a diff shows how", finding.Locator.ID)
}
