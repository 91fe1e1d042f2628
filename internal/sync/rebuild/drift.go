package rebuild

import (
	"cmp"
	"context"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/follow"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
)

// The new generation has been compared with the thread. The others have had only what the feed named, and may
// lack a change that it missed. Their records show that, and cost far less to read than their documents.

// mostDrifted is how many such items are looked at one by one. With more, everything is compared.
const mostDrifted = 10_000

// drifted lists the items whose records in an index are not as in the new generation. It may name more.
func drifted(ctx context.Context, store *ledger.Store, index, next string) (ids []string, _ error) {
	ours, theirs := &rowReader{store: store, index: index}, &rowReader{store: store, index: next}
	for len(ids) <= mostDrifted {
		old, oldErr := ours.peek(ctx)
		verified, newErr := theirs.peek(ctx)
		if err := cmp.Or(oldErr, newErr); err != nil || old == nil && verified == nil {
			return ids, err
		}
		switch {
		case verified == nil || old != nil && old.Order() < verified.Order():
			ids = append(ids, ours.take().ItemID)
		case old == nil || verified.Order() < old.Order():
			ids = append(ids, theirs.take().ItemID)
		case !agree(ours.take(), theirs.take()):
			ids = append(ids, verified.ItemID)
		}
	}
	return ids, nil
}

func agree(a, b *ledger.Row) bool {
	return a.Base != nil && b.Base != nil && slices.Equal(a.Base.Properties, b.Base.Properties) &&
		a.Place.Routing == b.Place.Routing
}

// rowReader gives an index's records one at a time.
type rowReader struct {
	store        *ledger.Store
	index, after string
	page         []*ledger.Row
	ended        bool
}

// peek gives nil at the end.
func (r *rowReader) peek(ctx context.Context) (_ *ledger.Row, err error) {
	const pageSize = 2000
	if len(r.page) == 0 && !r.ended {
		r.page, err = r.store.ScanRows(ctx, r.index, ledger.Page{After: r.after, Limit: pageSize})
		r.ended = len(r.page) < pageSize
	}
	if err != nil || len(r.page) == 0 {
		return nil, err
	}
	return r.page[0], nil
}

func (r *rowReader) take() *ledger.Row {
	row := r.page[0]
	r.page, r.after = r.page[1:], row.Key
	return row
}

// mendOthers has the next run bring the other generations level, so that the delete guard sees what a swap
// would drop, and a rollback brings back nothing old.
func (o *operation) mendOthers(ctx context.Context, name, next string) error {
	store := o.turn.Store()
	lineage, err := store.Lineage(ctx, name)
	if err != nil {
		return err
	}
	var ids []string
	err = o.turn.Beside(ctx, func(ctx context.Context) error {
		for _, other := range lists.Keep(lineage.Value.Generations, isComplete) {
			more, err := drifted(ctx, store, other.Index, next)
			if err != nil {
				return err
			}
			ids = append(ids, more...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(ids) > mostDrifted {
		_, err := o.turn.Refresh(ctx, plan.Request{AllowMassDelete: o.AllowMassDelete, Full: true}, nil)
		return follow.UnlessItemsFailed(err)
	}
	tx := store.Begin()
	if err := store.Queue(ctx, tx, lists.Keep(ids, func(id string) bool { return id != "" })); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
