// Package joined makes one thread of a mirror's several readers.
package joined

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/mapping"
)

// Reader gives each item the shape of its reader, and an id that begins with it. One reader stays as it is.
// The result has a feed if every reader has.
func Reader(byShape map[string]thread.Reader) thread.Reader {
	r := readers{shapes: lists.SortedKeys(byShape), byShape: maps.Clone(byShape)}
	if len(r.shapes) == 1 {
		return byShape[r.shapes[0]]
	}
	f := feeds{readers: r, feeds: map[string]thread.Feed{}}
	for shape, reader := range byShape {
		feed, has := reader.(thread.Feed)
		if !has {
			return r
		}
		f.feeds[shape] = feed
	}
	return f
}

type readers struct {
	shapes  []string
	byShape map[string]thread.Reader
}

func qualified(shape string, item mapping.Item) mapping.Item {
	item.ID, item.Shapes = plan.JoinedID(shape, item.ID), []string{shape}
	return item
}

// List goes through one reader after another. Its cursor is that reader's, after its shape.
func (r readers) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	shape, cursor := plan.SplitID(cmp.Or(request.Cursor, plan.JoinedID(r.shapes[0], "")))
	at := slices.Index(r.shapes, shape)
	if at < 0 {
		return thread.Page{}, fmt.Errorf("%w: the cursor %q is of no reader", eserr.ErrInvalid, request.Cursor)
	}
	page, err := r.byShape[shape].List(ctx, thread.PageRequest{Cursor: cursor, Limit: request.Limit})
	page.Items = lists.Map(page.Items, func(item mapping.Item) mapping.Item { return qualified(shape, item) })
	switch {
	case page.Next != "":
		page.Next = plan.JoinedID(shape, page.Next)
	case at+1 < len(r.shapes):
		page.Next = plan.JoinedID(r.shapes[at+1], "")
	}
	return page, err
}

func (r readers) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	all := slices.Repeat([]thread.Lookup{{Status: thread.Deleted}}, len(ids))
	positions, own := map[string][]int{}, map[string][]string{}
	for i, itemID := range ids {
		shape, id := plan.SplitID(itemID)
		positions[shape], own[shape] = append(positions[shape], i), append(own[shape], id)
	}
	for _, shape := range lists.Keep(r.shapes, func(shape string) bool { return len(own[shape]) > 0 }) {
		lookups, err := r.byShape[shape].Get(ctx, own[shape])
		if err == nil && len(lookups) != len(own[shape]) {
			err = fmt.Errorf("the reader of %q gave %d answers for %d", shape, len(lookups), len(own[shape]))
		}
		if err != nil {
			return nil, err
		}
		for n, lookup := range lookups {
			if lookup.Status == thread.Found {
				lookup.Item = qualified(shape, lookup.Item)
			}
			all[positions[shape][n]] = lookup
		}
	}
	return all, nil
}
