package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

const askPoll = 100 * time.Millisecond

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
		var (
			shortfall string
			err       error
		)
		if cell.Value.Wish == ledger.ForSearchable {
			shortfall, err = s.makeSearchable(ctx, cell.Value.IDs)
		}
		if err == nil {
			err = step.RetryContended(ctx, func() error { return s.store.Answer(ctx, cell.Key, shortfall) })
		}
		if err != nil {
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
