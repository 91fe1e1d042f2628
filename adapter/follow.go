package adapter

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/ask"
	"github.com/esthread/esthread/internal/sync/follow"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/verify"
)

// FollowOptions holds the options of following.
type FollowOptions struct {
	// Log, unless nil, receives an entry for each record that is not unchanged, for as long as this replica works.
	Log verify.Log
	// RepairEvery is the time between full comparisons. Zero means none.
	RepairEvery time.Duration
	// Interval is the pause between the runs of a channel that is two-way or has no feed. Zero means 1 s for a
	// two-way channel with a feed, and otherwise 10 s.
	Interval time.Duration
	// Merge is as in [RefreshOptions], for a two-way channel.
	Merge bool

	_ [0]func()
}

// Follow keeps the channel in step until the context ends, and then returns nil: a mirror by the hard refresh,
// and a two-way channel by publish and the soft refresh. Every replica may call it. One works, and the others
// stand by. It waits out any outage, and returns an error only for settings or a ledger that it cannot use.
func (c *Channel) Follow(ctx context.Context, options FollowOptions) error {
	config := c.config
	config.Log = options.Log
	switch {
	case config.Transport == nil:
		return fmt.Errorf("follow: %w: the channel has no Transport", eserr.ErrInvalid)
	case options.RepairEvery < 0 || options.Interval < 0:
		return fmt.Errorf("follow: %w: RepairEvery or Interval is negative", eserr.ErrInvalid)
	case options.Merge && config.Mirror():
		return fmt.Errorf("follow: %w: only a two-way channel can merge", eserr.ErrInvalid)
	}
	interval := follow.DefaultInterval
	if config.Feed != nil && !config.Mirror() {
		interval = time.Second
	}
	defer c.observeStatus()()
	err := follow.Follow(ctx, config, follow.Options{
		Interval: cmp.Or(options.Interval, interval), RepairEvery: options.RepairEvery, Merge: options.Merge,
		Account: func(ctx context.Context, request engine.Request, work func(context.Context) (engine.Result, error)) error {
			_, err := c.account(ctx, request, time.Now(), work)
			return err
		},
		Count: func(ctx context.Context, counts engine.Counts) {
			c.telemetry.countFresh(ctx, config.Channel, countsOf(counts))
		},
	})
	if err != nil {
		return fmt.Errorf("follow: %w", err)
	}
	return nil
}

// WaitOptions holds the options of a wait.
type WaitOptions struct {
	// IDs names the items that the caller cares about. With none, any item that fails makes the wait fail.
	IDs []string

	_ [0]func()
}

// Wait returns when all that was committed before the call is searchable. It works in any process, and has the
// follower refresh the indices. The error matches [eserr.ErrPartial] if an item fails or its delete is held, and
// [eserr.ErrNotFollowed] if nobody follows.
func (c *Channel) Wait(ctx context.Context, options WaitOptions) error {
	answer, err := ask.Await(ctx, &c.config, state.ForSearchable, options.IDs)
	if err != nil {
		return err
	}
	told, err := state.New(c.config.Ledger, c.config.Channel).Follower(ctx)
	if err != nil {
		return err
	}
	if neglect := told.Value.Neglect(c.config.Indices); neglect != "" {
		return fmt.Errorf("%w: %s", eserr.ErrNotFollowed, neglect)
	}
	if answer.Shortfall != "" {
		return fmt.Errorf("%w: %s", eserr.ErrPartial, answer.Shortfall)
	}
	return nil
}
