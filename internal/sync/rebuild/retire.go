package rebuild

import (
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/generation"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
)

// Retire deletes each name's generations but the live one, and one that is being built.
func Retire(ctx context.Context, config plan.Config, request Request) (report.Result, error) {
	return discard(ctx, config, request, func(older, newer []ledger.Generation) []ledger.Generation {
		return lists.Keep(slices.Concat(older, newer), isComplete)
	})
}

// Abandon deletes each name's generations that are newer than the live one.
func Abandon(ctx context.Context, config plan.Config, request Request) (report.Result, error) {
	return discard(ctx, config, request, func(_, newer []ledger.Generation) []ledger.Generation { return newer })
}

// discard begins with no run, which the very generation that is to go may make fail.
func discard(
	ctx context.Context, config plan.Config, request Request,
	pick func(older, newer []ledger.Generation) []ledger.Generation,
) (report.Result, error) {
	return each(ctx, config, request, func(o *operation, ctx context.Context, name string) error {
		o.turn.Tell(ctx, fmt.Sprintf("removing generations of %q", name))
		survey, err := o.survey(ctx, name)
		if err != nil {
			return err
		}
		if err := survey.Sound(); err != nil {
			return err
		}
		going := pick(survey.Around())
		if len(going)+len(survey.Former) == 0 && len(survey.Kept()) == len(survey.Generations) {
			o.config.Logger.InfoContext(ctx, "there is no such generation to delete", "index", name)
			return nil
		}
		if err := o.remove(ctx, survey, going); err != nil {
			return err
		}
		return o.catchUp(ctx) // It removes their records.
	})
}

// remove deletes some generations, and those that a killed operation was about to.
func (o *operation) remove(ctx context.Context, survey *generation.Survey, going []ledger.Generation) error {
	for _, g := range going {
		if err := survey.Set(ctx, g.Index, ledger.Doomed); err != nil {
			return err
		}
	}
	for _, g := range survey.Generations {
		if g.State != ledger.Doomed {
			continue
		}
		if err := o.cluster.Delete(ctx, g.Index); err != nil {
			return err
		}
		o.config.Logger.InfoContext(ctx, "deleted a generation", "index", g.Index)
	}
	return nil
}
