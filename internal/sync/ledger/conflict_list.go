package ledger

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/mapping"
)

// Listed is a conflict as a person is shown it. Each operation that passes over a conflict keeps an account
// of its own, and the last one stands for them all.
type Listed struct {
	Conflict
	// IDs are those of the accounts that it stands for, its own among them.
	IDs []string
	// Open says that nothing was overwritten, and that no run has found the sides in step since.
	Open bool
}

// Overwrote reports whether the loser's value was replaced, and not merely passed over. A publish writes
// only the thread, and any other operation only the index.
func (c Conflict) Overwrote() bool { return (c.Operation == "publish") == (c.Loser == "thread") }

// Values gives what the index and the thread had. Either is empty where that side had nothing.
func (c Conflict) Values() (index, thread string) {
	if c.Loser == "index" {
		return c.Lost, c.Kept
	}
	return c.Kept, c.Lost
}

// IsOfLink reports whether the conflict is over a link, and not over a record.
func (c Conflict) IsOfLink() bool { return c.Link != mapping.Link{} }

// Conflicts streams the listed conflicts, a page of whole items at a time.
func (s *Store) Conflicts(ctx context.Context, pageSize int) iter.Seq2[[]Listed, error] {
	return func(yield func([]Listed, error) bool) {
		var stored []Conflict
		for page, more := (Page{Limit: pageSize}), true; more; {
			cells, err := scanCells[Conflict](ctx, s, keysConflict, page)
			for _, cell := range cells {
				stored, page.After = append(stored, cell.Value), cell.Key
			}
			whole := len(stored)
			if more = len(cells) == pageSize; more {
				// The last item may go on in the next page.
				whole = slices.IndexFunc(stored, func(c Conflict) bool { return c.ItemID == stored[len(stored)-1].ItemID })
			}
			listed := listOf(stored[:whole])
			if err == nil {
				err = s.markOpen(ctx, listed)
			}
			if !yield(listed, err) || err != nil {
				return
			}
			stored = stored[whole:]
		}
	}
}

// Accounts adds to the ids of listed conflicts those that they stand for.
func (s *Store) Accounts(ctx context.Context, ids []string) ([]string, error) {
	all, given := slices.Clone(ids), lists.Set(ids)
	items := lists.Map(ids, func(id string) string { return id[:strings.IndexByte(id, '/')+1] })
	for _, item := range lists.Keep(lists.Distinct(items), func(item string) bool { return item != "" }) {
		cells, err := allCells[Conflict](ctx, s, keysConflict+item)
		if err != nil {
			return nil, err
		}
		for _, listed := range listOf(lists.Map(cells, func(cell *Cell[Conflict]) Conflict { return cell.Value })) {
			if given[listed.ID()] {
				all = append(all, listed.IDs...)
			}
		}
	}
	return lists.Distinct(all), nil
}

// listOf orders conflicts by item, place and time. One that overwrote nothing gives way to the next of its place.
func listOf(stored []Conflict) (listed []Listed) {
	byPlace := func(a, b Conflict) int {
		return cmp.Or(
			cmp.Compare(keyPart(a.ItemID)+"/", keyPart(b.ItemID)+"/"), cmp.Compare(a.Link.Name, b.Link.Name),
			cmp.Compare(a.Link.Target, b.Link.Target), cmp.Compare(a.Locator.Index, b.Locator.Index),
			cmp.Compare(a.Locator.ID, b.Locator.ID), cmp.Compare(a.Property, b.Property))
	}
	slices.SortStableFunc(stored, func(a, b Conflict) int { return cmp.Or(byPlace(a, b), a.Time.Compare(b.Time)) })
	var ids []string
	for i, conflict := range stored {
		ids = append(ids, conflict.ID())
		if conflict.Overwrote() || i+1 == len(stored) || byPlace(conflict, stored[i+1]) != 0 {
			listed, ids = append(listed, Listed{Conflict: conflict, IDs: ids}), nil
		}
	}
	return listed
}

// markOpen goes by the records. A run meets all that is still in conflict in one, so an older account is closed.
func (s *Store) markOpen(ctx context.Context, listed []Listed) error {
	lastMet := map[mapping.Locator]int64{}
	for _, l := range listed {
		lastMet[l.Locator] = max(lastMet[l.Locator], l.Time.UnixNano())
	}
	var passedOver []*Listed
	for i, l := range listed {
		if !l.Overwrote() && !l.IsOfLink() && l.Time.UnixNano() == lastMet[l.Locator] {
			passedOver = append(passedOver, &listed[i])
		}
	}
	rows, err := s.Rows(ctx, lists.Map(passedOver, func(l *Listed) mapping.Locator { return l.Locator }))
	for i, row := range rows {
		passedOver[i].Open = row.Exists() && row.Standing == Unsettled
	}
	return err
}
