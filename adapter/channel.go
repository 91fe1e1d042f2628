package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/follow"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/run"
)

// Publisher copies documents, and the edits made to them, into the thread.
type Publisher interface {
	Publish(ctx context.Context, options PublishOptions) (Report, error)
}

// Refresher copies items, and the edits made to them, into the indices.
type Refresher interface {
	Refresh(ctx context.Context, options RefreshOptions) (Report, error)
}

// Verifier compares both sides item by item, and changes neither. Differences are its result, not an error.
type Verifier interface {
	Verify(ctx context.Context, options VerifyOptions) (Report, error)
}

// Resetter removes the copies of subscriptions, with their control and relation entries.
type Resetter interface {
	Reset(ctx context.Context, options ResetOptions) (Report, error)
}

// Channel ties indices to a thread. It is safe for concurrent use and needs no closing. One writing
// operation runs at a time, across all processes: a second fails with [eserr.ErrBusy], or waits if asked to.
//
// When an operation's context ends, the batch that is being written gets two more seconds to finish, or
// six where there are three of them.
type Channel struct {
	config    engine.Config
	telemetry telemetry
}

var _ interface {
	Publisher
	Refresher
	Verifier
	Resetter
} = (*Channel)(nil)

// New checks the settings, with an error that matches [eserr.ErrInvalid]. It touches neither side.
func New(config Config) (*Channel, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", eserr.ErrInvalid, err)
	}
	return &Channel{config: config.resolved(), telemetry: newTelemetry()}, nil
}

// Publish implements [Publisher]. For native documents it needs only read rights on the cluster.
func (c *Channel) Publish(ctx context.Context, options PublishOptions) (Report, error) {
	return c.run(ctx, options.Options, engine.Request{
		Operation: plan.Publish, Overwrite: options.Overwrite,
		DryRun: options.DryRun, AllowMassDelete: options.AllowMassDelete, Full: options.Full,
	})
}

// Refresh implements [Refresher].
func (c *Channel) Refresh(ctx context.Context, options RefreshOptions) (Report, error) {
	operation := plan.Refresh
	if options.Soft {
		operation = plan.SoftRefresh
	}
	return c.run(ctx, options.Options, engine.Request{
		Operation: operation, Merge: options.Merge,
		DryRun: options.DryRun, AllowMassDelete: options.AllowMassDelete, Full: options.Full,
	})
}

// Verify implements [Verifier]. It takes no lease, and can run beside a writing operation.
func (c *Channel) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	return c.run(ctx, options.Options, engine.Request{Operation: plan.Verify})
}

// Reset implements [Resetter]. It touches no native document and no item, and subscriptions only if asked to.
func (c *Channel) Reset(ctx context.Context, options ResetOptions) (Report, error) {
	return c.run(ctx, options.Options, engine.Request{
		Operation: plan.Reset, All: options.All, Orphans: options.Orphans, Unsubscribe: options.Unsubscribe, DryRun: options.DryRun,
	})
}

func (c *Channel) run(ctx context.Context, options Options, request engine.Request) (Report, error) {
	chosen, sound := options.selection()
	request.IDs = chosen.ids
	if !sound || options.Only.named && len(chosen.ids) == 0 {
		var err error
		if !sound {
			err = failureOf(ctx, request.Name(), fmt.Errorf("%w: Only takes the place of IDs: give one", eserr.ErrInvalid))
		}
		idle := Report{Operation: request.Name(), Channel: c.config.Channel, DryRun: request.DryRun, Started: time.Now().UTC()}
		return idle.finished(ctx, engine.Result{}, err), err
	}
	return c.account(ctx, request, time.Now(), func(ctx context.Context) (engine.Result, error) {
		result, err := c.carryOut(ctx, options, request)
		return result, failureOf(ctx, request.Name(), err)
	})
}

// failureOf names the operation, and matches the context's error if that has ended.
func failureOf(ctx context.Context, operation Operation, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		return fmt.Errorf("%s: %w: %w", operation, ctx.Err(), err)
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// account makes a run's report, and tells telemetry and the ledger of it.
func (c *Channel) account(
	ctx context.Context, request engine.Request, started time.Time, work func(context.Context) (engine.Result, error),
) (Report, error) {
	report := Report{Operation: request.Name(), Channel: c.config.Channel, DryRun: request.DryRun, Started: started.UTC()}
	ctx, end := c.telemetry.start(ctx, report)
	result, err := work(ctx)
	report = report.finished(ctx, result, err)
	end(report)
	c.noteLastRun(ctx, request, report, err)
	return report, err
}

func (c *Channel) carryOut(ctx context.Context, options Options, request engine.Request) (engine.Result, error) {
	config := c.config
	if config.Log = options.Log; options.Transport != nil {
		config.Transport = options.Transport
	}
	if refusal := refusal(config, request); refusal != "" {
		return engine.Result{}, fmt.Errorf("%w: %s", eserr.ErrInvalid, refusal)
	}
	observer := observerOf(options.OnProgress)
	if options.Wait && request.Writes() {
		return follow.TakeTurn(ctx, config, request, observer)
	}
	session, err := run.Open(config)
	if err != nil {
		return engine.Result{}, err
	}
	return session.Run(ctx, request, run.Hooks{Observer: observer})
}

func observerOf(onProgress func(Progress)) run.Observer {
	return func(planned *plan.Plan, stage engine.Stage, total engine.Result) {
		if onProgress != nil {
			onProgress(Progress{
				Operation: planned.Request.Name(), Phase: Phase(stage.Phase()), Stage: string(stage), Estimate: planned.Estimate,
				Done: total.Records.Total() + total.Links.Total(), Counts: countsOf(total.Records), Links: countsOf(total.Links),
			})
		}
	}
}

func refusal(config engine.Config, request engine.Request) string {
	switch _, unsubscribes := config.Thread.(thread.Unsubscriber); {
	case config.Transport == nil:
		return "neither the channel nor the operation has a Transport"
	case config.Thread == nil && request.Operation != plan.Refresh && request.Operation != plan.Verify:
		return "a mirror is one-way, and has only the hard refresh and verify"
	case request.Merge && request.Operation != plan.SoftRefresh:
		return "only a soft refresh can merge"
	case request.Unsubscribe && (!request.All || request.IDs != nil):
		return "only a reset of all copies, and of every item, can end the subscriptions"
	case request.Unsubscribe && !unsubscribes:
		return "the thread is no Unsubscriber, so a reset cannot end its subscriptions"
	case request.IDs != nil && len(request.IDs) == 0:
		return "the list of item ids is empty; leave it out to run on every item"
	case slices.Contains(request.IDs, ""):
		return "an item id is empty"
	}
	return ""
}
