package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

func whyHoldDeletes(r *step.Run, index string, total report.Result) (why string, lasts bool) {
	refusal := massDelete(r.Plan, total)
	if r.Request.Following != nil {
		refusal = massDeleteIn(r.Plan, index, total.Doomed[index], total.Adopted[index])
	}
	if refusal != nil {
		return refusal.Error(), r.Request.Following != nil
	}
	if r.Config.Mirror() && slices.Contains(total.Misplaced, index) {
		return "it is not deleted while an ingest pipeline sends this index's writes elsewhere, " +
			"since it may be one of them", false
	}
	return "", false
}

// massDelete is the guard against a side that suddenly looks empty.
func massDelete(p *plan.Plan, total report.Result) error {
	for _, name := range lists.SortedKeys(total.Doomed) {
		if refusal := massDeleteIn(p, name, total.Doomed[name], total.Adopted[name]); refusal != nil {
			return refusal
		}
	}
	return nil
}

// massDeleteIn counts what the index has lost since its peak, so that a follower sees a burst that comes
// in many small steps.
func massDeleteIn(p *plan.Plan, name string, doomed, adopted int64) error {
	const alwaysAllowed = 10
	index := p.Index(name)
	// A generation that is being built has few records at first, and is not swapped in while the live one holds deletes.
	if doomed == 0 || p.Request.AllowMassDelete || p.Request.Operation == plan.Reset || index.Building {
		return nil
	}
	known := index.Known + adopted
	peak := max(known, index.Peak)
	switch lost := peak - known + doomed; {
	case lost <= alwaysAllowed || 2*lost <= peak:
		return nil
	case p.Request.Following != nil:
		return step.DeletesHeld(index.Called())
	}
	return fmt.Errorf("%w: the run would delete %d of the %d known records of %q, so it deletes nothing; "+
		"if that is intended, set AllowMassDelete (--allow-mass-delete)",
		eserr.ErrMassDelete, doomed, known, cmp.Or(index.Called(), name))
}
