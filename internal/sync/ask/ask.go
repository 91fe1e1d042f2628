// Package ask lets any process ask something of a channel's follower, through the ledger.
package ask

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/step"
)

const (
	// life is how long a ticket outlasts a process that was killed, and so how far clocks may differ.
	life = 10 * time.Second
	// poll is the pause between two looks at a ticket.
	poll = 10 * time.Millisecond
	// handover is how long the lease may be free while some replica is about to follow.
	handover = 3 * time.Second
	// longWait is one that is said.
	longWait = 5 * time.Second
)

// Ticket is one ask. It has to be withdrawn.
type Ticket struct {
	store *ledger.Store
	name  string
	ask   ledger.Ask
}

// New writes nothing yet.
func New(store *ledger.Store, kind ledger.AskKind, ids []string) *Ticket {
	return &Ticket{store: store, name: rand.Text(), ask: ledger.Ask{Kind: kind, IDs: ids}}
}

// Post keeps the ticket in the ledger, and gives it as it stands there.
func (t *Ticket) Post(ctx context.Context) (ledger.Ask, error) {
	cell, err := t.store.Ask(ctx, t.name)
	if err != nil {
		return ledger.Ask{}, err
	}
	if cell.Value.Answered || time.Until(cell.Value.Expires) > life-time.Second {
		return cell.Value, nil
	}
	tx := t.store.Begin()
	t.ask.Expires = time.Now().Add(life).UTC()
	cell.Set(tx, t.ask)
	if err := tx.Commit(ctx); !errors.Is(err, ledger.ErrContended) {
		return t.ask, err
	}
	return t.ask, nil // The next look finds the answer.
}

// Withdraw removes the ticket, or else leaves it to expire.
func (t *Ticket) Withdraw(ctx context.Context) {
	ctx, cancel := step.WithGrace(ctx)
	defer cancel()
	if cell, err := t.store.Ask(ctx, t.name); err == nil {
		tx := t.store.Begin()
		cell.Delete(tx)
		_ = tx.Commit(ctx)
	}
}

// Until calls done until it says so, and tells the logger once if that takes long.
func Until(ctx context.Context, logger *slog.Logger, what string, done func() (bool, error)) error {
	for began, said := time.Now(), false; ; {
		if ended, err := done(); ended || err != nil {
			return err
		}
		waited := time.Since(began)
		if !said && waited > longWait {
			said = true
			logger.InfoContext(ctx, "waiting for "+what)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		case <-time.After(min(poll+waited/10, 10*poll)):
		}
	}
}

// Await posts an ask, and gives the follower's answer.
func Await(ctx context.Context, config *plan.Config, kind ledger.AskKind, ids []string) (answer ledger.Ask, _ error) {
	store := ledger.New(config.Ledger, config.Channel)
	ticket, lastHeld := New(store, kind, ids), time.Now()
	defer ticket.Withdraw(ctx)
	err := Until(ctx, config.Logger, "the follower to catch up", func() (_ bool, err error) {
		answer, err = ticket.Post(ctx)
		if err != nil || answer.Answered {
			return true, err
		}
		holder, err := store.Holder(ctx)
		if holder.Run != "" {
			lastHeld = time.Now()
		} else if err == nil && time.Since(lastHeld) > handover {
			err = eserr.ErrNotFollowed
		}
		return false, err
	})
	return answer, err
}

// Followed reports whether a follower holds the lease, has just given it up, or may be waiting for it.
func Followed(ctx context.Context, store *ledger.Store) (bool, error) {
	holder, err := store.Holder(ctx)
	if err != nil || holder.Operation == ledger.Follow {
		return err == nil, err
	}
	last, err := store.Follower(ctx)
	return err == nil && last.Exists() && (holder.Run != "" || time.Since(last.Value.Updated) < handover), err
}
