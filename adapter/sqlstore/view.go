package sqlstore

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// View is a [Store] as one channel sees it: a [thread.Thread], [thread.Linker] and [thread.Feed].
type View struct {
	store    *Store
	channel  string
	audience audience
}

// List implements [thread.Reader].
func (v *View) List(ctx context.Context, request thread.PageRequest) (page thread.Page, err error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return page, err
	}
	var more bool
	err = v.store.db.read(ctx, func(s *session) (err error) {
		page.Items, more, err = listItems(s, v.audience, request.Cursor, request.Limit)
		return err
	})
	if more {
		page.Next = page.Items[len(page.Items)-1].ID
	}
	return page, err
}

// Get implements [thread.Reader].
func (v *View) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	found, err := v.store.lookUp(ctx, v.audience, ids)
	if err != nil {
		return nil, err
	}
	return mapped(ids, found.of), nil
}

// Apply implements [thread.Thread]. The changes that hold are made in one transaction.
func (v *View) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	results := make([]thread.Result, len(request.Changes))
	ids, columns := screen(request.Changes, results)
	if len(ids) == 0 {
		return results, nil
	}
	apply := func(current func(*change) (lookups, error)) error {
		return v.store.change(ctx, func(c *change) error {
			found, err := current(c)
			if err != nil {
				return err
			}
			return c.apply(request, found, results)
		})
	}
	err := errTaken
	if !slices.ContainsFunc(request.Changes, func(change thread.Change) bool { return change.Before != nil }) {
		err = apply(func(*change) (lookups, error) { return nil, nil })
	}
	if errors.Is(err, errTaken) {
		err = apply(func(c *change) (lookups, error) { return lookUp(c.session, v.audience, columns, ids) })
	}
	if err != nil {
		return nil, err
	}
	return results, nil
}

// apply makes the changes that hold. With nil for the current items it expects every id to be new, and
// fails with errTaken if one is not.
func (c *change) apply(request thread.ApplyRequest, current lookups, results []thread.Result) (err error) {
	var (
		putters []int
		deletes []string
	)
	for i, change := range request.Changes {
		switch {
		case results[i].Outcome == thread.Rejected:
		case !storerule.Holds(change.Before, current.of(change.ID())):
			results[i] = thread.Result{Outcome: thread.Stale}
		case change.After == nil:
			deletes = append(deletes, change.ID())
		default:
			putters = append(putters, i)
		}
	}
	// In the order of their ids, new rows fill the index page by page.
	slices.SortFunc(putters, func(a, b int) int { return strings.Compare(request.Changes[a].After.ID, request.Changes[b].After.ID) })
	puts := mapped(putters, func(i int) mapping.Item { return *request.Changes[i].After })
	filled := stretch{after: c.seq, reach: c.seq + int64(len(puts))}
	if current == nil {
		err = c.insertNew(itemTable, c.itemCells(puts))
	} else {
		err = c.putItems(puts, current)
	}
	if err != nil {
		return err
	}
	for n, item := range puts {
		item.Shapes, item.Properties = slices.Clone(item.Shapes), slices.Clone(item.Properties)
		results[putters[n]].Item = item
	}
	if err := c.filledBy(request.Origin, filled); err != nil {
		return err
	}
	return c.deleteItems(deletes)
}

// screen rejects the changes that can never be made and marks the others as applied. It returns
// their ids, and how much of an item their conditions need.
func screen(changes []thread.Change, results []thread.Result) (ids []string, columns detail) {
	columns = outline
	named := make(map[string]bool, len(changes))
	for i, change := range changes {
		err := storerule.CheckChange(change)
		if err == nil && named[change.ID()] {
			err = errors.New("the request names the item twice")
		}
		if err != nil {
			results[i] = storerule.Rejection(err)
			continue
		}
		results[i].Outcome, named[change.ID()] = thread.Applied, true
		ids = append(ids, change.ID())
		if change.Before != nil && change.Before.Version == "" {
			columns = whole
		}
	}
	return ids, columns
}
