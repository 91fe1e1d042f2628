package sqlstore

import (
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// View is a [Store] as one channel sees it: a [thread.Thread], [thread.Linker] and [thread.Feed].
type View struct {
	store    *Store
	audience audience
}

// List implements [thread.Reader].
func (v *View) List(ctx context.Context, request thread.PageRequest) (page thread.Page, err error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return page, err
	}
	err = v.store.db.read(ctx, func(s *session) (err error) {
		page.Items, err = listItems(s, v.audience, request.Cursor, request.Limit)
		return err
	})
	if len(page.Items) == request.Limit {
		page.Next = page.Items[request.Limit-1].ID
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
	err := v.store.change(ctx, func(c *change) error {
		current, err := lookUp(c.session, v.audience, columns, ids)
		if err != nil {
			return err
		}
		puts := make([]mapping.Item, 0, len(ids))
		var putResults []*thread.Result
		var deletes []string
		for i, change := range request.Changes {
			switch result := &results[i]; {
			case result.Outcome == thread.Rejected:
			case !storerule.Holds(change.Before, current.of(change.ID())):
				result.Outcome = thread.Stale
			case change.After == nil:
				deletes = append(deletes, change.ID())
			default:
				puts, putResults = append(puts, *change.After), append(putResults, result)
			}
		}
		if err := c.putItems(puts, current); err != nil {
			return err
		}
		for i, item := range puts {
			item.Shapes, item.Properties = slices.Clone(item.Shapes), slices.Clone(item.Properties)
			putResults[i].Item = item
		}
		return c.deleteItems(deletes)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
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
