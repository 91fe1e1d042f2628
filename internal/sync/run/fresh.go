package run

import (
	"context"
	"slices"

	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// Fresh deals with items that a mirror's feed has just named, on the plan of an earlier run or of one that is
// under way. It needs the lease, and refreshes no index. Where they are only part of what has changed, their
// deletes wait for the run that takes the rest.
func (s *Session) Fresh(
	ctx context.Context, planned plan.Plan, following *plan.Following, ids []string, whole bool,
) (report.Result, error) {
	planned.Run, planned.Request = newName(), plan.Request{Operation: plan.Refresh, Following: following}
	r, err := step.Join(ctx, s.sides, &planned, s.holder, map[string]string{})
	if err != nil {
		return report.Result{}, err
	}
	tallies, err := r.Store.Tallies(ctx)
	if err != nil {
		return report.Result{}, err
	}
	part := plan.Part{Name: string(plan.Fresh), Stage: plan.Fresh, DeletesAtOnce: whole}
	planned.Indices = slices.Clone(planned.Indices)
	for i, index := range planned.Indices {
		planned.Indices[i].Count(tallies, following)
		if massDeleteIn(&planned, index.Name, int64(len(ids)), 0) != nil {
			part.DeletesAtOnce = false
		}
	}
	fresh, err := r.Open(ctx, part, report.Result{})
	if err != nil {
		return report.Result{}, err
	}
	for batch := range discover.Paced(fresh, ids, &s.freshBatch) {
		if err := pipeline.SettleItems(ctx, fresh, batch); err != nil {
			return fresh.Sheet.Result(), err
		}
	}
	if !whole {
		return fresh.Sheet.Result(), nil
	}
	return deleteFresh(ctx, r, fresh.Sheet.Result())
}

func deleteFresh(ctx context.Context, r *step.Run, total report.Result) (report.Result, error) {
	parts, err := Parts(ctx, r, plan.DeleteRecords, total)
	if err != nil {
		return total, err
	}
	for i := range parts {
		// A part's name is the key of its mark and tallies, and the run under way may be at its own deletes.
		parts[i].Name = "fresh " + parts[i].Name
	}
	return carryOutParts(ctx, r, parts, total, Hooks{})
}
