package follow

import (
	"context"
	"reflect"
	"time"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// postEvery bounds how much a takeover repeats, and how old a status is.
const postEvery = 200 * time.Millisecond

// board is what a shift and other processes tell each other through the ledger.
type board struct {
	ledger.Follower
	cell *ledger.Cell[ledger.Follower]
	// checkpoint is nil until a run of this shift has ended.
	checkpoint *ledger.Cell[ledger.Checkpoint]
	// informed says that a run has shown this shift all that fails.
	informed      bool
	posted, asked time.Time
}

func (s *shift) openBoard(ctx context.Context) error {
	cell, err := s.store.Follower(ctx)
	if err != nil {
		return err
	}
	s.board = board{Follower: cell.Value, cell: cell}
	s.board.Work = ""
	s.board.Indices = lists.Map(s.config.Indices, func(binding mapping.Binding) string { return binding.Index })
	s.board.fallBehind()
	return nil
}

func (b *board) fallBehind() {
	if b.Behind.IsZero() {
		b.Behind = time.Now().UTC()
	}
}

// post stores the follower's state and its cursor, if they have changed.
func (s *shift) post(ctx context.Context, atOnce bool) error {
	b, f := &s.board, &s.feed
	if !atOnce && time.Since(b.posted) < postEvery {
		return nil
	}
	if f.caughtUp() {
		b.Cursor, b.Behind = f.covered, time.Time{}
	} else if f.live() {
		b.fallBehind()
	}
	b.posted, b.Outage = time.Now(), s.outage
	if b.informed {
		b.Failing, b.Failures = s.failures.summary()
	}
	tx := s.store.Begin()
	if b.checkpoint != nil && !f.running && b.checkpoint.Value.Feed != f.covered {
		moved := b.checkpoint.Value
		moved.Feed, moved.Reached, moved.Behind = f.covered, "", true
		b.checkpoint.Set(tx, moved)
	}
	if !reflect.DeepEqual(b.Follower, b.cell.Value) {
		b.Updated = time.Now().UTC()
		b.cell.Set(tx, b.Follower)
	}
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	return s.trim(ctx)
}

// tellIfLong has the status show a lag during a run that takes no fresh changes, and spares a short one that write.
func (s *shift) tellIfLong(ctx context.Context) run.Observer {
	began := time.Now()
	return func(*plan.Plan, plan.Stage, report.Result) {
		if s.board.Behind.IsZero() && time.Since(began) > time.Second {
			s.board.Behind = began.UTC()
			_ = s.post(ctx, true) // The run's own next commit meets the same failure.
		}
	}
}

// amend changes the stored state, whatever became of this shift's last commit.
func (s *shift) amend(ctx context.Context, change func(*board)) error {
	if err := s.openBoard(ctx); err != nil {
		return err
	}
	change(&s.board)
	s.board.Updated = time.Now().UTC()
	tx := s.store.Begin()
	s.board.cell.Set(tx, s.board.Follower)
	return tx.Commit(ctx)
}

func (s *shift) postOutage(ctx context.Context) error {
	return s.amend(ctx, func(b *board) { b.Outage = s.outage })
}

// signOff spares the next holder some repeats, so a failure of it costs nothing.
func (s *shift) signOff(ctx context.Context) {
	ctx, cancel := step.WithGrace(ctx)
	defer cancel()
	if s.outage == "" && s.board.cell != nil {
		_ = s.post(ctx, true)
	}
	_ = s.postOutage(ctx)
}
