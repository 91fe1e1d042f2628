package follow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

const (
	// postEvery bounds how much a takeover repeats, and how old a status is.
	postEvery = 200 * time.Millisecond
	askPoll   = 100 * time.Millisecond
)

// board is what a shift and other processes tell each other through the ledger.
type board struct {
	ledger.Follower
	cell *ledger.Cell[ledger.Follower]
	// checkpoint is nil until a run of this shift has ended.
	checkpoint *ledger.Cell[ledger.Checkpoint]
	// borrowed says that the shift is a stand-in's, which does not know all that fails.
	borrowed      bool
	posted, asked time.Time
}

func (s *shift) openBoard(ctx context.Context) error {
	cell, err := s.store.Follower(ctx)
	if err != nil {
		return err
	}
	s.board = board{Follower: cell.Value, cell: cell}
	s.board.Work = ""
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
	if b.posted, b.Outage = time.Now(), s.outage; !b.borrowed {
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

func isOpen(cell *ledger.Cell[ledger.Ask]) bool {
	return !cell.Value.Answered && time.Now().Before(cell.Value.Expires)
}

func wantsTurn(cell *ledger.Cell[ledger.Ask]) bool {
	return isOpen(cell) && cell.Value.Wish == ledger.ForTurn
}

func wantsAnswer(cell *ledger.Cell[ledger.Ask]) bool {
	return isOpen(cell) && (cell.Value.Wish == ledger.ForCatchUp || cell.Value.Wish == ledger.ForSearchable)
}

// openAsks gives none if it has just looked. It clears away those of processes that have gone.
func (s *shift) openAsks(ctx context.Context) ([]*ledger.Cell[ledger.Ask], error) {
	if time.Since(s.board.asked) < askPoll {
		return nil, nil
	}
	s.board.asked = time.Now()
	asks, err := s.store.Asks(ctx)
	if err != nil {
		return nil, err
	}
	tx := s.store.Begin()
	for _, cell := range asks {
		if time.Since(cell.Value.Expires) > time.Minute {
			cell.Delete(tx)
		}
	}
	open := lists.Keep(asks, func(cell *ledger.Cell[ledger.Ask]) bool { return wantsTurn(cell) || wantsAnswer(cell) })
	return open, unlessContended(tx.Commit(ctx))
}

// unlessContended passes over an ask that its owner has just renewed or withdrawn.
func unlessContended(err error) error {
	if errors.Is(err, ledger.ErrContended) {
		return nil
	}
	return err
}

// answer is for asks that were read before the feed was, now that all of it is indexed.
func (s *shift) answer(ctx context.Context, asks []*ledger.Cell[ledger.Ask]) error {
	if len(asks) == 0 {
		return nil
	}
	// Whoever is answered may look at the status next.
	if err := s.post(ctx, true); err != nil {
		return err
	}
	for _, cell := range asks {
		answered := cell.Value
		answered.Answered = true
		if answered.Wish == ledger.ForSearchable {
			var err error
			answered.Shortfall, err = s.makeSearchable(ctx, answered.IDs)
			if err != nil {
				return err
			}
		}
		tx := s.store.Begin()
		cell.Set(tx, answered)
		if err := unlessContended(tx.Commit(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// makeSearchable says what of some items, or with none of all, a search will not find as it was committed.
func (s *shift) makeSearchable(ctx context.Context, ids []string) (shortfall string, _ error) {
	if err := s.session.Sides().Cluster.RefreshWritten(ctx); err != nil {
		return "", err
	}
	if failure, found := s.failures.among(ids); found {
		return fmt.Sprintf("item %q fails: %s", failure.ItemID, failure.Reason), nil
	}
	tallies, err := s.store.Tallies(ctx)
	if err != nil {
		return "", err
	}
	for index := range Held(tallies) {
		rows, err := s.store.Rows(ctx, lists.Map(ids, func(id string) mapping.Locator {
			if _, locator, native := mapping.ParsePublishedID(id); native && !s.config.Mirror() {
				return locator
			}
			return mapping.Locator{Index: index, ID: s.config.CopyID(id)}
		}))
		if err != nil || len(ids) == 0 || slices.ContainsFunc(rows, (*ledger.Row).Held) {
			return step.DeletesHeld(index).Error(), err
		}
	}
	return "", nil
}
