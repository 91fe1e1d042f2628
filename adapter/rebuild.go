package adapter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/rebuild"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// GenerationOptions holds what every operation on a mirror's generations takes.
type GenerationOptions struct {
	// Index is a listed name. Empty means all of them or, in a rebuild, all that are declared.
	Index string
	// AllowMassDelete carries out the deletes that the guard holds, which otherwise stop a swap.
	AllowMassDelete bool
	// Log and OnProgress are as in [Options]. The log gets no entry for a record that is in sync.
	Log        verify.Log
	OnProgress func(Progress)

	_ [0]func()
}

// RebuildOptions holds the options of a rebuild.
type RebuildOptions struct {
	GenerationOptions
	// Force rebuilds an index whatever its declaration.
	Force bool
	// TakeOver allows it where the listed name is an index and no alias. That index is deleted by the swap,
	// so there is no rollback.
	TakeOver bool

	_ [0]func()
}

// Rebuild gives a mirror's indices their [Declaration], with no downtime. It fills a new generation, verifies
// it, and moves the aliases. The old generation goes on getting every change until it is retired.
//
// It waits for its turn, and does any follower's work meanwhile. After a failure or a kill, call it again. If an
// item fails or differs in the new generation, searches stay as they are and the error matches [eserr.ErrPartial].
//
// An index that has its declaration is left alone. So is one that has replaced a kept generation with that
// declaration, so that every replica of a rolling deploy may call Rebuild.
func (c *Channel) Rebuild(ctx context.Context, options RebuildOptions) (Report, error) {
	request := rebuild.Request{Force: options.Force, TakeOver: options.TakeOver}
	return c.changeGenerations(ctx, Rebuild, options.GenerationOptions, request, rebuild.Build)
}

// Rollback moves the aliases back to the generation before the live one, which loses no change. It fails if
// none is kept, and with [eserr.ErrPartial] if that one has refused an item.
func (c *Channel) Rollback(ctx context.Context, options GenerationOptions) (Report, error) {
	return c.changeGenerations(ctx, Rollback, options, rebuild.Request{}, rebuild.Rollback)
}

// Retire deletes the generations that are kept beside the live one, but for that of an unfinished rebuild.
func (c *Channel) Retire(ctx context.Context, options GenerationOptions) (Report, error) {
	return c.changeGenerations(ctx, Retire, options, rebuild.Request{}, rebuild.Retire)
}

// Abandon deletes the generation of a rebuild that is unfinished, or was rolled back.
func (c *Channel) Abandon(ctx context.Context, options GenerationOptions) (Report, error) {
	return c.changeGenerations(ctx, Abandon, options, rebuild.Request{}, rebuild.Abandon)
}

func (c *Channel) changeGenerations(
	ctx context.Context, operation Operation, options GenerationOptions, request rebuild.Request,
	work func(context.Context, engine.Config, rebuild.Request) (engine.Result, error),
) (Report, error) {
	config := c.config
	config.Log, request.AllowMassDelete = options.Log, options.AllowMassDelete
	request.Progress = func(stage string, done, estimate int64, counts engine.Counts) {
		if options.OnProgress != nil {
			options.OnProgress(Progress{Operation: operation, Phase: PhaseRecords, Stage: stage, Done: done, Estimate: estimate, Counts: countsOf(counts)})
		}
	}
	report, err := c.account(ctx, engine.Request{Operation: operation}, time.Now(), func(ctx context.Context) (result engine.Result, err error) {
		if request.Names, err = c.namesFor(operation, options.Index); err == nil {
			result, err = work(ctx, config, request)
		}
		return result, failureOf(ctx, operation, err)
	})
	for _, name := range request.Names {
		if index, err := c.indexStatus(ctx, name); err == nil {
			report.Indices = append(report.Indices, index)
		}
	}
	return report, err
}

func (c *Channel) namesFor(operation Operation, index string) ([]string, error) {
	names, kind := lists.Map(c.config.Indices, func(binding mapping.Binding) string { return binding.Index }), "listed"
	if operation == Rebuild {
		names, kind = lists.SortedKeys(c.config.Declared), "declared"
	}
	switch {
	case c.config.Transport == nil:
		return nil, fmt.Errorf("%w: the channel has no Transport", eserr.ErrInvalid)
	case !c.config.Mirror():
		return nil, fmt.Errorf("%w: only a mirror has generations; a two-way channel's index is changed by a copy with a swap", eserr.ErrInvalid)
	case len(names) == 0:
		return nil, fmt.Errorf("%w: no index of the channel is declared", eserr.ErrInvalid)
	case index == "":
		return names, nil
	case !slices.Contains(names, index):
		return nil, fmt.Errorf("%w: %q is not among the %s indices, %q", eserr.ErrInvalid, index, kind, names)
	}
	return []string{index}, nil
}
