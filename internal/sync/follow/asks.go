package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// Most asks follow a commit, so an idle mirror looks for them less often.
const askPoll, idleAskPoll = 100 * time.Millisecond, 400 * time.Millisecond

func wantsTurn(cell *ledger.Cell[ledger.Ask]) bool {
	return cell.Value.Kind == ledger.ForTurn && time.Now().Before(cell.Value.Expires)
}

func wantsSearchable(cell *ledger.Cell[ledger.Ask]) bool {
	return cell.Value.Kind == ledger.ForSearchable
}

func wantsAnswer(cell *ledger.Cell[ledger.Ask]) bool {
	return !cell.Value.Answered && (cell.Value.Kind == ledger.ForCatchUp || wantsSearchable(cell))
}

// openAsks gives none if it has just looked. It clears away those of processes that have gone.
func (s *shift) openAsks(ctx context.Context) ([]*ledger.Cell[ledger.Ask], error) {
	if since := time.Since(s.board.asked); since < askPoll || since < idleAskPoll && s.feed.idle() {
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
	var (
		unsearchable string
		err          error
	)
	if s.feed.live() && slices.ContainsFunc(asks, wantsSearchable) {
		unsearchable, err = s.refresh(ctx)
	}
	if errors.Is(err, eserr.ErrIndexChanged) {
		s.feed.skipped, s.nextRun = true, time.Time{}
		return nil
	}
	if err == nil {
		err = s.post(ctx, true) // Whoever is answered may look at the status next.
	}
	for i := 0; err == nil && i < len(asks); i++ {
		err = s.answerOne(ctx, asks[i], unsearchable)
	}
	return err
}

// refresh makes the fresh changes searchable, or says why they may not be. It fails if an index has gone.
func (s *shift) refresh(ctx context.Context) (unsearchable string, _ error) {
	cluster := s.session.Sides().Cluster
	for _, planned := range lists.Keep(s.plan.Indices, func(index plan.Index) bool { return !index.Standby }) {
		index, err := cluster.Index(ctx, planned.Name)
		if err != nil {
			return "", err
		}
		done, err := cluster.TryRefresh(ctx, index.Name)
		if err := cmp.Or(err, cluster.Confirm(ctx, planned.Called())); err != nil {
			return "", err
		}
		if !done && !index.Missing() {
			unsearchable = fmt.Sprintf("%q was written, and not refreshed: that takes the privilege maintenance", index.Name)
		}
	}
	return unsearchable, nil
}

func (s *shift) answerOne(ctx context.Context, cell *ledger.Cell[ledger.Ask], unsearchable string) (err error) {
	var shortfall string
	if wantsSearchable(cell) {
		shortfall, err = s.shortfall(ctx, cell.Value.IDs)
		shortfall = cmp.Or(shortfall, unsearchable)
	}
	if err != nil {
		return err
	}
	return step.RetryContended(ctx, func() error { return s.store.Answer(ctx, cell.Key, shortfall) })
}

// shortfall says which of some items, or with none of all, is not indexed as it was committed.
func (s *shift) shortfall(ctx context.Context, ids []string) (string, error) {
	if failure, found := s.failures.among(ids); found {
		return fmt.Sprintf("item %q fails: %s", failure.ItemID, failure.Reason), nil
	}
	if s.failures.overflows() {
		return fmt.Sprintf("more than %d items fail", mostTracked), nil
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
			return step.DeletesHeld(s.called(index)).Error(), err
		}
	}
	return "", nil
}

func (s *shift) called(index string) string {
	if s.plan == nil {
		return index
	}
	return cmp.Or(s.plan.Index(index).Called(), index)
}
