package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/follow"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
)

// Rollback moves each name to the generation before the live one.
func Rollback(ctx context.Context, config plan.Config, request Request) (report.Result, error) {
	possible := false
	result, err := each(ctx, config, request, func(o *operation, ctx context.Context, name string) error {
		o.turn.Tell(fmt.Sprintf("rolling back %q", name))
		survey, err := o.survey(ctx, name)
		if err != nil {
			return err
		}
		older, newer := survey.Around()
		older, newer = lists.Keep(older, isComplete), lists.Keep(newer, isComplete)
		possible = possible || len(older)+len(newer) > 0
		switch {
		case len(older) > 0:
			return o.swap(ctx, name, older[len(older)-1].Index)
		case len(newer) > 0:
			o.sheet.Warn(ctx, "%q already leads to its oldest generation, %q", name, survey.Live)
		}
		return survey.Sound()
	})
	if err == nil && !possible {
		err = fmt.Errorf("%w: no earlier generation of %q is kept", eserr.ErrInvalid, request.Names)
	}
	return result, err
}

func isComplete(g ledger.Generation) bool { return g.State == ledger.Complete }

// swap makes a generation that has passed a verify the live one.
func (o *operation) swap(ctx context.Context, name, next string) error {
	survey, err := o.survey(ctx, name)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(survey.Kept(), func(g ledger.Generation) bool { return g.Index == next }) {
		return fmt.Errorf("%w: the generation %q was deleted or replaced meanwhile", eserr.ErrIndexChanged, next)
	}
	if err := survey.Sound(); err != nil {
		return err
	}
	if err := survey.Set(ctx, next, ledger.Complete); err != nil {
		return err
	}
	if err := o.turn.Advance(ctx, next, o.request()); err != nil {
		return err
	}
	if err := o.requireWhole(ctx, name, next); err != nil {
		return err
	}
	refreshed, err := o.cluster.TryRefresh(ctx, next)
	if err == nil && !refreshed {
		err = fmt.Errorf("%w: %q was not refreshed, which takes the privilege maintenance and all of its shards",
			eserr.ErrForbidden, next)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(o.cluster.Confirm(ctx, next), o.turn.Store().CheckFence(ctx)); err != nil {
		return err
	}
	if err := o.cluster.Swap(ctx, side.Swap{Name: name, From: survey.Live, To: next}); err != nil {
		return err
	}
	return o.catchUp(ctx)
}

// requireWhole fails if a generation lacks anything that the thread has, or that the guard has kept in another.
func (o *operation) requireWhole(ctx context.Context, name, next string) error {
	store := o.turn.Store()
	tallies, err := store.Tallies(ctx)
	if err != nil {
		return err
	}
	lineage, err := store.Lineage(ctx, name)
	if err != nil {
		return err
	}
	for _, kept := range lineage.Value.Generations {
		if follow.Held(tallies)[kept.Index] > 0 {
			return step.DeletesHeld(name)
		}
	}
	rows, err := store.ScanUnsettled(ctx, next, ledger.Page{Limit: mostNamed})
	if err != nil || len(rows) == 0 {
		return err
	}
	reasons := lists.Map(rows, func(row *ledger.Row) string { return o.faults.reason(row.Locator) })
	o.sheet.Add(report.Result{Failures: reasons})
	return stopped(name, next, "items fail", reasons)
}

func stopped(name, next, why string, named []string) error {
	return fmt.Errorf("%w: %s in %q, so %q stays as it is; the first: %s", eserr.ErrPartial, why, next, name, named[0])
}
