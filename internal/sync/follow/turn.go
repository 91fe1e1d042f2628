package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ask"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/step"
)

// TakeTurn carries out a writing operation once the lease is free, and has any follower make way. A mirror's
// whole refresh takes that follower's fresh changes too, so that they do not wait for it.
func TakeTurn(
	ctx context.Context, config plan.Config, request plan.Request, observer run.Observer,
) (result report.Result, _ error) {
	standsIn := false
	err := awaitTurn(ctx, &config, func(followed bool, begin func()) error {
		standsIn = standsIn || followed && takesFresh(&config) && !request.Limited()
		if standsIn {
			return tryStandIn(ctx, config, begin, func(ctx context.Context, turn *Turn) (err error) {
				result, err = turn.s.run(ctx, request, observer)
				return err
			})
		}
		session, err := run.Open(config)
		if err != nil {
			return err
		}
		return session.Hold(ctx, string(request.Name()), func(ctx context.Context) (err error) {
			begin()
			result, err = session.Run(ctx, request, run.Hooks{Observer: observer})
			return err
		})
	})
	return result, err
}

// awaitTurn tries until the lease is free. A try calls begin once it has that.
func awaitTurn(ctx context.Context, config *plan.Config, try func(followed bool, begin func()) error) error {
	store := ledger.New(config.Ledger, config.Channel)
	ticket := ask.New(store, ledger.ForTurn, nil)
	defer ticket.Withdraw(ctx)
	what := fmt.Sprintf("the channel's other operation to end, which takes up to %v if it was killed", config.Lease)
	return ask.Until(ctx, config.Logger, what, func() (bool, error) {
		followed, err := ask.Followed(ctx, store)
		if err != nil {
			return false, err
		}
		began := false
		err = try(followed, func() { began = true; ticket.Withdraw(ctx) })
		if began || !errors.Is(err, eserr.ErrBusy) {
			return true, err
		}
		_, err = ticket.Post(ctx)
		return false, err
	})
}

// Turn is a shift that another operation of a mirror works, in the place of any follower.
type Turn struct{ s *shift }

// StandIn waits for the lease, and keeps it while work lasts.
func StandIn(ctx context.Context, config plan.Config, work func(context.Context, *Turn) error) error {
	return awaitTurn(ctx, &config, func(_ bool, begin func()) error { return tryStandIn(ctx, config, begin, work) })
}

func tryStandIn(ctx context.Context, config plan.Config, begin func(), work func(context.Context, *Turn) error) error {
	f, err := newFollower(config, Options{
		Interval: DefaultInterval,
		Account: func(ctx context.Context, _ plan.Request, work func(context.Context) (report.Result, error)) error {
			_, err := work(ctx)
			return err
		},
		Count: func(context.Context, report.Counts) {},
	})
	if err != nil {
		return err
	}
	return f.session.Hold(ctx, ledger.Follow, func(ctx context.Context) error {
		begin()
		s := f.newShift()
		defer s.signOff(ctx)
		if err := cmp.Or(s.resumeGuard(ctx), s.begin(ctx)); err != nil {
			return err
		}
		return work(ctx, &Turn{s})
	})
}

// Sides gives the connections.
func (t *Turn) Sides() step.Sides { return t.s.session.Sides() }

// Store is fenced.
func (t *Turn) Store() *ledger.Store { return t.s.store }

// Tell says what the turn is for, in the status.
func (t *Turn) Tell(ctx context.Context, task string) {
	t.s.task, t.s.board.Work = task, task
	_ = t.s.post(ctx, true) // The operation's own next commit meets the same failure.
}

// Refresh is a hard one, with fresh changes between its batches.
func (t *Turn) Refresh(ctx context.Context, request plan.Request, observer run.Observer) (report.Result, error) {
	s := t.s
	if takesFresh(s.config) && !s.feed.live() {
		if err := s.skipAhead(ctx); err != nil {
			return report.Result{}, err
		}
	}
	request.Operation, request.Full, s.full = plan.Refresh, request.Full || s.full, false
	return s.run(ctx, request, observer)
}

// Fill compares one generation whole, while all get fresh changes. With no feed, all are compared.
func (t *Turn) Fill(ctx context.Context, index string, observer run.Observer) (report.Result, error) {
	s := t.s
	if !s.feed.live() {
		return t.Refresh(ctx, plan.Request{Full: true}, observer)
	}
	request := plan.Request{Operation: plan.Refresh, Only: index}
	result, err := s.session.Run(ctx, request, run.Hooks{Observer: observer, Interlude: s.interlude})
	// The run has written the checkpoint, which the next one takes up.
	s.board.checkpoint, s.nextRun = nil, time.Time{}
	return result, err
}

// Beside follows on another goroutine while work lasts. It gives no turn to others.
func (t *Turn) Beside(ctx context.Context, work func(context.Context) error) (err error) {
	working, stop := context.WithCancel(ctx)
	failure := make(chan error, 1)
	defer func() {
		stop()
		err = cmp.Or(<-failure, err)
	}()
	go func() {
		var err error
		for err == nil && working.Err() == nil {
			err = t.round(ctx)
		}
		stop()
		failure <- err
	}()
	return work(working)
}

func (t *Turn) round(ctx context.Context) error {
	asks, err := t.s.openAsks(ctx)
	if err != nil {
		return err
	}
	return t.s.round(ctx, lists.Keep(asks, wantsAnswer))
}

var errNeverCatchesUp = errors.New("changes come in faster than they are indexed")

// Advance brings a generation up to the present, and holds the writes to the others of its name. It then shows
// all that they do. They get the same changes in the next round.
func (t *Turn) Advance(ctx context.Context, index string, request plan.Request) error {
	const mostTries = 10
	s := t.s
	for range mostTries {
		if !s.feed.live() {
			request.Operation, request.Only = plan.Refresh, index
			_, err := s.session.Run(ctx, request, run.Hooks{})
			return UnlessItemsFailed(err)
		}
		if _, err := t.Refresh(ctx, request, nil); UnlessItemsFailed(err) != nil {
			return err
		}
		if !s.feed.caughtUp() {
			continue
		}
		ids, cursor, err := s.readFeed(ctx)
		if err != nil {
			return err
		}
		if cursor == "" {
			continue
		}
		alone, listed := *s.plan, s.plan.Index(index).Listed
		alone.Indices = lists.Keep(alone.Indices, func(x plan.Index) bool { return x.Listed != listed || x.Name == index })
		_, err = s.session.Fresh(ctx, alone, s.following, lists.SortedDistinct(ids), true)
		return err
	}
	return errNeverCatchesUp
}

// UnlessItemsFailed passes over single items, which the ledger has, and not over the delete guard.
func UnlessItemsFailed(err error) error {
	if errors.Is(err, eserr.ErrPartial) && !errors.Is(err, eserr.ErrMassDelete) {
		return nil
	}
	return err
}
