package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
)

// shift is one hold of the lease.
type shift struct {
	*follower
	store     *ledger.Store
	following *plan.Following
	board     board
	feed      feed
	watch     watch
	// plan is that of the last run, or of the one under way.
	plan *plan.Plan
	// nextRun is when one is due, and full says that it has to compare everything.
	nextRun time.Time
	full    bool
	// task is what another operation does with this shift, for the status.
	task string
}

// never is later than any shift lasts.
var never = time.Unix(1<<40, 0)

func (f *follower) newShift() *shift {
	s := &shift{follower: f, store: f.session.Store()}
	s.following = &plan.Following{Peak: s.guard.peak, Resting: f.failures.resting}
	return s
}

// work ends with nil when another operation wants its turn. It waits out a failure, but leaves the lease to
// others now and then, who may not share it.
func (s *shift) work(ctx context.Context) error {
	defer s.signOff(ctx)
	if err := s.resumeGuard(ctx); err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		err := s.keepUp(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, eserr.ErrBusy) || isFinal(err) {
			return err
		}
		if s.outage == "" {
			pauses.Reset()
		}
		s.noteOutage(ctx, err)
		// Without the ledger, the lease could not be given up, and would keep this replica waiting too.
		if s.postOutage(ctx) == nil && pauses.GetElapsedTime() > s.config.Lease {
			return err
		}
		sleep(ctx, pauses.NextBackOff())
	}
}

func (s *shift) resumeGuard(ctx context.Context) error {
	tallies, err := s.store.Tallies(ctx)
	s.guard.resume(Held(tallies))
	return err
}

// keepUp begins from what the ledger holds, as after a crash.
func (s *shift) keepUp(ctx context.Context) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		asks, err := s.openAsks(ctx)
		if err != nil || slices.ContainsFunc(asks, wantsTurn) {
			return err
		}
		if err := s.round(ctx, asks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *shift) round(ctx context.Context, asks []*ledger.Cell[ledger.Ask]) error {
	pause, err := s.next(ctx, asks)
	if err != nil {
		return err
	}
	s.noteRecovery(ctx)
	if err := s.post(ctx, false); err != nil {
		return err
	}
	sleep(ctx, pause)
	return nil
}

func (s *shift) begin(ctx context.Context) error {
	s.nextRun, s.feed = time.Time{}, feed{}
	if err := s.openBoard(ctx); err != nil {
		return err
	}
	// An outage that another replica has said lasts until this one gets on.
	s.outage = cmp.Or(s.outage, s.board.Outage)
	if !takesFresh(s.config) {
		return nil
	}
	return s.openFeed(ctx)
}

// next does what is due, and says how long nothing else will be.
func (s *shift) next(ctx context.Context, asks []*ledger.Cell[ledger.Ask]) (pause time.Duration, _ error) {
	if every := s.options.RepairEvery; every > 0 && time.Since(s.board.Compared) > every {
		s.nextRun, s.full = time.Time{}, true
	}
	s.following.Reviewed = s.guard.review()
	if s.following.Reviewed != "" {
		s.nextRun = time.Time{}
	}
	switch {
	case time.Now().After(s.nextRun) || !s.feed.live() && len(asks) > 0:
		if err := s.catchUp(ctx); err != nil {
			return 0, err
		}
		// Even if it has fallen behind again, the run covered all that came before these.
		return 0, s.answer(ctx, asks)
	case !s.feed.live():
		return min(askPoll, time.Until(s.nextRun)), nil
	}
	if err := s.serve(ctx, asks, pipeline.NothingUnderWay); err != nil {
		return 0, err
	}
	return s.feed.pause(), s.glance(ctx)
}

// catchUp is the channel's ordinary runs.
func (s *shift) catchUp(ctx context.Context) error {
	if takesFresh(s.config) && !s.feed.live() {
		if err := s.skipAhead(ctx); err != nil {
			return err
		}
	}
	requests := []plan.Request{{Operation: plan.Refresh, Full: s.full}}
	if !s.config.Mirror() {
		requests = []plan.Request{
			{Operation: plan.Publish, Full: s.full}, {Operation: plan.SoftRefresh, Merge: s.options.Merge},
		}
	}
	s.nextRun, s.full = never, false
	tried := s.failures.due()
	for _, request := range requests {
		request.Following = s.following
		err := s.options.Account(ctx, request, func(ctx context.Context) (report.Result, error) {
			return s.run(ctx, request, nil)
		})
		if err != nil && !errors.Is(err, eserr.ErrPartial) {
			return err
		}
	}
	s.failures.recount()
	if err := s.conclude(ctx, tried); err != nil {
		return err
	}
	s.board.informed = true
	if !s.feed.live() {
		s.runBy(time.Now().Add(s.options.Interval))
		s.board.Behind = time.Time{}
	}
	return s.post(ctx, true)
}

func (s *shift) runBy(latest time.Time) {
	if latest.Before(s.nextRun) {
		s.nextRun = latest
	}
}

// conclude takes note of what has failed since the last call, and of which of some items no longer do.
func (s *shift) conclude(ctx context.Context, tried []string) error {
	news := s.failures.conclude(tried)
	for _, failure := range news.failed[:min(len(news.failed), mostQuoted)] {
		s.config.Logger.WarnContext(ctx, "an item fails, and is tried again", "item", failure.ItemID, "error", failure.Reason)
	}
	for _, warning := range news.warnings {
		s.config.Logger.WarnContext(ctx, warning)
	}
	if s.failures.overflows() {
		s.runBy(time.Now().Add(longestRest))
	}
	if len(news.warnings)+len(s.guard.held) == 0 {
		return nil
	}
	gap := burstGap
	if !s.feed.live() {
		gap += s.options.Interval
	}
	tallies, err := s.store.Tallies(ctx)
	s.guard.note(Held(tallies), gap)
	return err
}

// run carries out an operation, with fresh changes between its batches if the feed is live.
func (s *shift) run(ctx context.Context, request plan.Request, observer run.Observer) (report.Result, error) {
	hooks := run.Hooks{Observer: observer}
	if s.feed.live() {
		s.feed.beginRun()
		request.BesideFresh, hooks.Interlude = true, s.interlude
	} else if observer == nil {
		hooks.Observer = s.tellIfLong(ctx)
	}
	result, err := s.session.Run(ctx, request, hooks)
	if err != nil && !errors.Is(err, eserr.ErrPartial) {
		return result, err
	}
	if result.FullReason != "" || s.board.Compared.IsZero() {
		s.board.Compared = time.Now().UTC()
	}
	s.board.Work = s.task
	if hooks.Interlude != nil {
		if err := s.endRun(ctx); err != nil {
			return result, err
		}
	}
	return result, err
}
