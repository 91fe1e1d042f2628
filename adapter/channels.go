package adapter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/run"
)

// Channels lists those that have entries in a ledger.
func Channels(ctx context.Context, ledger thread.Ledger) ([]string, error) {
	return state.Channels(ctx, ledger)
}

// Drop removes a retired channel from the ledger, and lets its feed trim what was kept for it. It touches no
// index and no item. It fails while the channel is followed or keeps conflicts.
func (c *Channel) Drop(ctx context.Context) error {
	session, err := run.Open(c.config)
	if err != nil {
		return err
	}
	return session.Hold(ctx, "drop", func(ctx context.Context) error {
		for _, err := range c.Conflicts(ctx) {
			return cmp.Or(err, fmt.Errorf("%w: the channel keeps conflicts, whose values would be lost: clear them first", eserr.ErrInvalid))
		}
		if err := session.Sides().Thread.Trim(ctx, ""); err != nil {
			return err
		}
		return session.Store().Clear(ctx)
	})
}
