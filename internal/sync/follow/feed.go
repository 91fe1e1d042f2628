package follow

import (
	"cmp"
	"context"
	"time"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/pipeline"
	"github.com/esthread/esthread/internal/sync/plan"
)

const (
	// The feed is polled quickly for a while after a change.
	busyPoll, idlePoll, staysBusy = 5 * time.Millisecond, 70 * time.Millisecond, 2 * time.Second
	// mostFreshPages is how much of the feed one round takes. More is a backlog, which is left to a run.
	mostFreshPages = 5
	trimEvery      = time.Second
)

func takesFresh(config *plan.Config) bool { return config.Mirror() && config.Feed != nil }

// feed is where a mirror stands in its thread's changes.
type feed struct {
	// head is where fresh changes are read. It is empty while the feed cannot be trusted.
	head string
	// covered is the cursor up to which all is indexed, or will be by the run under way. It stays behind once
	// the head has skipped something.
	covered string
	// skipped says that changes before the head are left to the next run, and owed that the run under way has some.
	skipped, owed bool
	// running says that the checkpoint is a run's to write.
	running bool
	// surveyed says that the ledger knows every document.
	surveyed bool

	changed, trimmed time.Time
	trimmedTo        string
}

func (f *feed) live() bool { return f.head != "" }

func (f *feed) caughtUp() bool { return f.live() && !f.skipped && !f.owed }

func (f *feed) idle() bool { return f.live() && time.Since(f.changed) > staysBusy }

func (f *feed) pause() time.Duration {
	switch {
	case f.idle():
		return idlePoll
	case time.Since(f.changed) < busyPoll:
		return 0
	}
	return busyPoll
}

func (f *feed) beginRun() {
	f.covered, f.owed, f.skipped, f.running = f.head, f.skipped, false, true
}

// openFeed reads on from the checkpoint, unless there is none or much lies after it.
func (s *shift) openFeed(ctx context.Context) error {
	checkpoint, err := s.store.Checkpoint(ctx)
	if err != nil {
		return err
	}
	s.feed.head = checkpoint.Value.Feed
	if !s.feed.live() {
		return s.skipAhead(ctx)
	}
	// What earlier runs have left may fail, which only the first run shows.
	s.feed.skipped, err = s.store.AnyLeft(ctx)
	if err == nil {
		_, _, err = s.readFeed(ctx)
	}
	return err
}

// skipAhead leaves all that has changed to a run. A feed that cannot answer for its own present is blind, and
// the channel is then compared at the interval.
func (s *shift) skipAhead(ctx context.Context) error {
	present, err := s.session.Sides().Thread.Present(ctx)
	if err != nil {
		return err
	}
	return s.skipTo(ctx, present)
}

func (s *shift) skipTo(ctx context.Context, present string) error {
	probe, err := s.session.Sides().Thread.Changes(ctx, thread.ChangesRequest{Cursor: present, Limit: 1})
	if probe.Expired {
		s.config.Logger.WarnContext(ctx, "the feed tells of no changes, so everything is compared at an interval",
			"reason", probe.Why)
		present = ""
	}
	s.feed.head, s.feed.skipped, s.nextRun = present, true, time.Time{}
	return err
}

// readFeed gives what lies after the head, and the cursor after that. If that is too much, it gives the first
// page and no cursor, and has skipped the rest.
func (s *shift) readFeed(ctx context.Context) (ids []string, cursor string, _ error) {
	var (
		firstPage int
		present   string
	)
	cursor = s.feed.head
	for pages := range mostFreshPages {
		request := thread.ChangesRequest{Cursor: cursor, Limit: s.config.BatchSize}
		page, err := s.session.Sides().Thread.Changes(ctx, request)
		if err != nil {
			return nil, "", err
		}
		if page.Expired || page.Cursor == "" {
			s.logger.InfoContext(ctx, "the feed has expired, so everything is compared", "reason", page.Why)
			s.full = true
			return nil, "", s.skipAhead(ctx)
		}
		for _, changed := range page.Items {
			ids = append(ids, changed.ID)
		}
		cursor = page.Cursor
		if !page.More {
			return ids, cursor, nil
		}
		if pages == 0 {
			// Taken after the other pages, it would leave to the run what is committed while they are read.
			firstPage = len(ids)
			present, err = s.session.Sides().Thread.Present(ctx)
		}
		if err != nil {
			return nil, "", err
		}
	}
	return ids[:firstPage], "", s.skipTo(ctx, present)
}

// serve is one round: the fresh changes, the failed items that are due, and the answer to those who asked before.
func (s *shift) serve(ctx context.Context, asks []*ledger.Cell[ledger.Ask], land pipeline.Land) error {
	ids, cursor, err := s.readFeed(ctx)
	if err != nil {
		return err
	}
	due := s.failures.due()
	ids = lists.SortedDistinct(append(ids, due[:min(len(due), s.config.BatchSize)]...))
	switch {
	case len(asks) > 0 && s.feed.caughtUp():
		err = land()
	case len(ids) > 0:
		err = land(lists.Map(ids, s.config.CopyID)...)
	}
	if err != nil {
		return err
	}
	if len(ids) > 0 {
		planned := *s.plan
		planned.Surveyed = s.feed.surveyed
		result, err := s.session.Fresh(ctx, planned, s.following, ids, cursor != "")
		s.options.Count(ctx, result.Records)
		if err != nil {
			return err
		}
		if err := s.conclude(ctx, ids); err != nil {
			return err
		}
		s.feed.changed = time.Now()
	}
	s.feed.head = cmp.Or(cursor, s.feed.head)
	if !s.feed.skipped {
		s.feed.covered = s.feed.head
	}
	if !s.feed.caughtUp() {
		return nil
	}
	return s.answer(ctx, asks)
}

func (s *shift) interlude(ctx context.Context, planned *plan.Plan, land pipeline.Land) error {
	first := s.plan != planned
	if first {
		s.plan, s.feed.surveyed = planned, planned.Delta
		s.feed.owed = s.feed.owed || !planned.Delta && !planned.Routine
		s.board.Work = "comparing everything"
		if planned.Delta {
			s.board.Work = "catching up"
		}
		s.board.Work = cmp.Or(s.task, s.board.Work)
	}
	if !s.feed.live() {
		return nil
	}
	asks, err := s.openAsks(ctx)
	if err == nil {
		err = s.serve(ctx, lists.Keep(asks, wantsAnswer), land)
	}
	if err != nil {
		return err
	}
	if !first {
		s.noteRecovery(ctx) // A batch has gone through.
	}
	return s.post(ctx, false)
}

// endRun sets the checkpoint to where this follower stands, since the run's own cursor may have been trimmed.
func (s *shift) endRun(ctx context.Context) error {
	s.feed.running, s.feed.owed, s.feed.surveyed, s.feed.changed = false, false, true, time.Now()
	checkpoint, err := s.store.Checkpoint(ctx)
	if err != nil {
		return err
	}
	s.board.checkpoint, s.board.Cursor = checkpoint, s.feed.covered
	s.board.asked = time.Time{} // No turn was given during the run.
	s.watch, err = newWatch(checkpoint.Value)
	return cmp.Or(err, s.post(ctx, true))
}

// trim waits while a delta run may yet read the feed from the checkpoint.
func (s *shift) trim(ctx context.Context) error {
	f := &s.feed
	if f.covered == f.trimmedTo || time.Since(f.trimmed) < trimEvery || f.running && (s.plan == nil || s.plan.Delta) {
		return nil
	}
	f.trimmed, f.trimmedTo = time.Now(), f.covered
	return s.session.Sides().Thread.Trim(ctx, f.covered)
}
