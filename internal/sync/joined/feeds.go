package joined

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
)

// feeds has a cursor that is a JSON object with each reader's, by shape.
type feeds struct {
	readers
	feeds map[string]thread.Feed
}

func cursorsIn(cursor string) map[string]string {
	cursors := map[string]string{}
	_ = json.Unmarshal([]byte(cursor), &cursors) // Any other text has none.
	return cursors
}

func (f feeds) Changes(ctx context.Context, request thread.ChangesRequest) (all thread.ChangePage, _ error) {
	cursors := cursorsIn(request.Cursor)
	for i, shape := range f.shapes {
		if request.Cursor != "" && cursors[shape] == "" {
			return thread.ChangePage{Expired: true, Why: fmt.Sprintf("the reader of %q is new", shape)}, nil
		}
		// Each leaves room for those after it, so that none waits behind another's backlog.
		room := request.Limit - len(all.Items)
		share := max(room/(len(f.shapes)-i), 1)
		page, err := f.feeds[shape].Changes(ctx, thread.ChangesRequest{Cursor: cursors[shape], Limit: share})
		if err == nil {
			err = side.CheckCursor(page.Cursor)
		}
		if err != nil || page.Expired {
			return page, err
		}
		if len(page.Items) > room {
			all.More = true // It was asked only whether it has expired.
			continue
		}
		for _, changed := range page.Items {
			all.Items = append(all.Items, thread.Changed{ID: plan.JoinedID(shape, changed.ID), Version: changed.Version})
		}
		cursors[shape], all.More = page.Cursor, all.More || page.More
	}
	text, err := json.Marshal(cursors)
	all.Cursor = string(text)
	return all, err
}

func (f feeds) Trim(ctx context.Context, channel, cursor string) (err error) {
	cursors := cursorsIn(cursor)
	for shape, feed := range f.feeds {
		if trimmer, trims := feed.(thread.Trimmer); trims && (cursor == "" || cursors[shape] != "") {
			err = errors.Join(err, trimmer.Trim(ctx, channel, cursors[shape]))
		}
	}
	return err
}

func (f feeds) Backlog(ctx context.Context, cursor string) (all thread.Backlog, _ error) {
	for shape, own := range cursorsIn(cursor) {
		backlog, err := side.Backlog(ctx, f.feeds[shape], own)
		if err != nil {
			return all, err
		}
		all.Changes, all.Age = all.Changes+backlog.Changes, max(all.Age, backlog.Age)
	}
	return all, nil
}
