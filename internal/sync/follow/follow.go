// Package follow keeps a channel in step for as long as a process lives.
//
// Every replica stands by, and the one that gets the lease works a shift. A shift is ordinary runs: the first
// load, repairs, and whatever else is large. A mirror with a feed also takes fresh changes straight from it,
// between those runs and between their batches. Any other channel runs at an interval.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
)

const (
	// standbyPoll is how often a replica looks whether the lease is free.
	standbyPoll = 300 * time.Millisecond
	// stepBack is how long one that has failed for a whole lease leaves it to the others.
	stepBack = time.Second
)

// DefaultInterval is the pause between the runs of a channel with no feed.
const DefaultInterval = 10 * time.Second

// Options are checked, and have their defaults filled in.
type Options struct {
	// Interval is the pause between runs, where no feed tells of every change.
	Interval time.Duration
	// RepairEvery is the time between full comparisons, and zero for none.
	RepairEvery time.Duration
	Merge       bool
	// Account is given each run to carry out, and Count what each round of fresh changes did.
	Account func(context.Context, plan.Request, func(context.Context) (report.Result, error)) error
	Count   func(context.Context, report.Counts)
}

// follower is what outlasts a shift.
type follower struct {
	options  Options
	session  *run.Session
	config   *plan.Config
	failures *failures
	guard    *guard
	// logger repeats itself, unlike the one in the settings.
	logger *slog.Logger
	// outage is why the last try failed, and empty once one has not.
	outage string
	// heeded is the end of the last lease of another that it has looked into.
	heeded time.Time
}

func newFollower(config plan.Config, options Options) (*follower, error) {
	f := &follower{options: options, logger: config.Logger, failures: newFailures(&config), guard: newGuard()}
	config.Log, config.Logger = f.failures, SayOnce(config.Logger)
	// A fresh change waits for the batches that are under way, and a service has little memory to spare.
	config.LargestBatch = config.BatchSize
	session, err := run.Open(config)
	f.session, f.config = session, session.Sides().Config
	return f, err
}

// Follow returns nil when its context ends, and otherwise only for what no wait can mend.
func Follow(ctx context.Context, config plan.Config, options Options) error {
	f, err := newFollower(config, options)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		pause := standbyPoll
		switch err := f.tryShift(ctx); {
		case err == nil, ctx.Err() != nil, errors.Is(err, eserr.ErrBusy):
		case isFinal(err):
			return err
		default:
			f.noteOutage(ctx, err)
			pause = stepBack
		}
		sleep(ctx, pause)
	}
	return nil
}

func isFinal(err error) bool {
	return errors.Is(err, eserr.ErrNewerFormat) || errors.Is(err, run.ErrOtherSettings)
}

func (f *follower) tryShift(ctx context.Context) error {
	store := f.session.Store()
	holder, err := store.Holder(ctx)
	if err != nil {
		return err
	}
	if holder.Run != "" {
		return f.heedHolder(ctx, holder)
	}
	asks, err := store.Asks(ctx)
	if err != nil || slices.ContainsFunc(asks, wantsTurn) {
		return err
	}
	return f.session.Hold(ctx, ledger.Follow, func(ctx context.Context) error { return f.newShift().work(ctx) })
}

// heedHolder says if the holder leaves out some of this replica's work, and ends its outage if that gets on.
func (f *follower) heedHolder(ctx context.Context, holder ledger.Lease) error {
	if f.outage == "" && holder.Expires.Equal(f.heeded) {
		return nil
	}
	told, err := f.session.Store().Follower(ctx)
	if err != nil {
		return err
	}
	f.heeded = holder.Expires
	if neglect := told.Value.Neglect(f.config.Indices); neglect != "" {
		f.config.Logger.WarnContext(ctx, neglect)
	}
	if told.Value.Outage == "" {
		f.noteRecovery(ctx)
	}
	return nil
}

func (f *follower) noteOutage(ctx context.Context, err error) {
	if f.outage == "" {
		f.logger.ErrorContext(ctx, "following is held up, and goes on by itself when that ends", "error", err)
	}
	f.outage = err.Error()
}

func (f *follower) noteRecovery(ctx context.Context) {
	if f.outage != "" {
		f.logger.InfoContext(ctx, "following goes on")
	}
	f.outage = ""
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
