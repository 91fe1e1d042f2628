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
	return each(ctx, config, request, (*operation).rollBack, (*operation).endRollback)
}

func (o *operation) rollBack(ctx context.Context, name string) error {
	o.turn.Tell(ctx, fmt.Sprintf("rolling back %q", name))
	survey, err := o.survey(ctx, name)
	if err != nil {
		return err
	}
	older, newer := survey.Around()
	older, newer = lists.Keep(older, isComplete), lists.Keep(newer, isComplete)
	o.hasOthers = o.hasOthers || len(older)+len(newer) > 0
	switch {
	case survey.Rollback == survey.Live:
	case len(older) > 0:
		survey.Rollback = older[len(older)-1].Index
		if err := survey.Save(ctx); err != nil {
			return err
		}
		return o.swap(ctx, name, survey.Rollback)
	case len(newer) > 0:
		o.sheet.Warn(ctx, "%q already leads to its oldest generation, %q", name, survey.Live)
	}
	return survey.Sound()
}

func (o *operation) endRollback(ctx context.Context, name string) error {
	if !o.hasOthers {
		return fmt.Errorf("%w: no earlier generation of %q is kept", eserr.ErrInvalid, o.Names)
	}
	survey, err := o.survey(ctx, name)
	if err != nil || survey.Rollback == "" {
		return err
	}
	survey.Rollback = ""
	return survey.Save(ctx)
}

func isComplete(g ledger.Generation) bool { return g.State == ledger.Complete }

// swap makes a generation that has passed a verify the live one.
func (o *operation) swap(ctx context.Context, name, next string) error {
	survey, err := o.survey(ctx, name)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(survey.Generations, func(g ledger.Generation) bool { return g.Index == next })
	if at < 0 {
		return fmt.Errorf("%w: the generation %q was deleted or replaced meanwhile", eserr.ErrIndexChanged, next)
	}
	if err := survey.Sound(); err != nil || survey.Live == next {
		return err
	}
	if survey.Rollback != next {
		survey.Rollback = ""
	}
	// From here on the delete guard covers it.
	was := survey.Generations[at].State
	if err := survey.Set(ctx, next, ledger.Complete); err != nil {
		return err
	}
	err = o.moveAliases(ctx, side.Swap{Name: name, From: survey.Live, To: next})
	if err == nil {
		return o.catchUp(ctx)
	}
	if survey, unknown := o.survey(ctx, name); unknown == nil && was == ledger.Building && survey.Live != next {
		_ = survey.Set(ctx, next, was) // Only a retire would tell the difference.
	}
	return err
}

func (o *operation) moveAliases(ctx context.Context, swap side.Swap) error {
	name, next := swap.Name, swap.To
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
	return o.cluster.Swap(ctx, swap, func() error {
		return cmp.Or(o.cluster.Confirm(ctx, next), o.turn.Store().CheckFence(ctx))
	})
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
	reasons := lists.Map(rows, func(row *ledger.Row) report.Failure { return o.faults.reason(row.Locator) })
	o.sheet.Add(report.Naming(reasons))
	return stopped(name, next, "items fail", reasons)
}

func stopped(name, next, why string, named []report.Failure) error {
	err := fmt.Errorf("%w: %s in %q, so %q stays as it is", eserr.ErrPartial, why, next, name)
	if len(named) == 0 {
		return err
	}
	return fmt.Errorf("%w; the first: %s", err, named[0])
}
