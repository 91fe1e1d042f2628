package threadtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// View is a [Store] as one channel sees it. To test without links or a feed, embed it in a struct
// as a [thread.Thread].
type View struct {
	store   *Store
	channel string
}

// List implements [thread.Reader].
func (v *View) List(ctx context.Context, request thread.PageRequest) (page thread.Page, err error) {
	err = v.paged(ctx, request, func() error {
		for _, id := range slices.Sorted(maps.Keys(v.store.seenBy(v.channel))) {
			if len(page.Items) == request.Limit {
				page.Next = page.Items[request.Limit-1].ID
				break
			}
			if id > request.Cursor {
				page.Items = append(page.Items, clone(v.store.items[id]))
			}
		}
		return nil
	})
	return page, err
}

// Get implements [thread.Reader].
func (v *View) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	return answerEach(ctx, v.store, ids, v.lookup)
}

// Apply implements [thread.Thread].
func (v *View) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	return answerEach(ctx, v.store, request.Changes, func(change thread.Change) thread.Result {
		if err := storerule.CheckChange(change); err != nil {
			return storerule.Rejection(err)
		}
		if !storerule.Holds(change.Before, v.lookup(change.ID())) {
			return thread.Result{Outcome: thread.Stale}
		}
		if change.After == nil {
			v.store.delete(change.ID())
			return thread.Result{Outcome: thread.Applied}
		}
		place := len(v.store.feed)
		stored := v.store.put(*change.After)
		v.store.feed[place].origin = request.Origin
		return thread.Result{Outcome: thread.Applied, Item: stored}
	})
}

// ListLinks implements [thread.Linker].
func (v *View) ListLinks(ctx context.Context, request thread.PageRequest) (page thread.LinkPage, err error) {
	err = v.paged(ctx, request, func() error {
		var after mapping.Link
		if request.Cursor != "" && json.Unmarshal([]byte(request.Cursor), &after) != nil {
			return fmt.Errorf("%w: %q is no cursor of a listing of links", eserr.ErrInvalid, request.Cursor)
		}
		page.Links = v.store.linksWhere(func(link mapping.Link) bool {
			return storerule.CompareLinks(link, after) > 0 && v.status(link.Source) == thread.Found
		})
		if len(page.Links) <= request.Limit {
			return nil
		}
		page.Links = page.Links[:request.Limit]
		next, err := json.Marshal(page.Links[request.Limit-1])
		page.Next = string(next)
		return err
	})
	return page, err
}

// GetLinks implements [thread.Linker].
func (v *View) GetLinks(ctx context.Context, links []mapping.Link) ([]thread.Status, error) {
	return answerEach(ctx, v.store, links, func(link mapping.Link) thread.Status {
		if !v.store.links[link] {
			return thread.Deleted
		}
		return v.status(link.Source)
	})
}

// ApplyLinks implements [thread.Linker]. Adding a link whose target does not exist is rejected.
func (v *View) ApplyLinks(ctx context.Context, request thread.ApplyLinksRequest) ([]thread.Result, error) {
	return answerEach(ctx, v.store, request.Changes, func(change thread.LinkChange) thread.Result {
		if err := storerule.CheckLinkChange(change, v.status(change.Link.Source), v.status(change.Link.Target)); err != nil {
			return storerule.Rejection(err)
		}
		place := len(v.store.feed)
		if v.store.setLink(change.Link, !change.Remove); len(v.store.feed) > place {
			v.store.feed[place].origin = request.Origin
		}
		return thread.Result{Outcome: thread.Applied}
	})
}

// Changes implements [thread.Feed].
func (v *View) Changes(ctx context.Context, request thread.ChangesRequest) (page thread.ChangePage, err error) {
	err = v.paged(ctx, thread.PageRequest{Limit: request.Limit}, func() error {
		feed := v.store.feed
		if request.Cursor == "" {
			page.Cursor = v.store.position(len(feed))
			return nil
		}
		digits, ours := strings.CutPrefix(request.Cursor, v.store.name)
		start, malformed := strconv.Atoi(digits)
		page.Expired = !ours || malformed != nil || start < 0 || start > len(feed)
		if page.Expired {
			return nil
		}
		end := start + min(request.Limit, len(feed)-start)
		for _, changed := range feed[start:end] {
			switch {
			case changed.origin != "" && changed.origin == request.Except:
			case changed.id == "":
				page.Links = append(page.Links, changed.link)
			default:
				page.Items = append(page.Items, thread.Changed{ID: changed.id, Version: v.lookup(changed.id).Item.Version})
			}
		}
		page.Cursor, page.More = v.store.position(end), end < len(feed)
		return nil
	})
	return page, err
}

func (v *View) status(id string) thread.Status {
	item, exists := v.store.items[id]
	switch {
	case !exists:
		return thread.Deleted
	case !v.store.sees(v.channel, item):
		return thread.Unsubscribed
	}
	return thread.Found
}

func (v *View) lookup(id string) thread.Lookup {
	if status := v.status(id); status != thread.Found {
		return thread.Lookup{Status: status}
	}
	return thread.Lookup{Status: thread.Found, Item: clone(v.store.items[id])}
}

func (v *View) paged(ctx context.Context, request thread.PageRequest, read func() error) error {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return err
	}
	return locked(ctx, &v.store.mutex, read)
}

func answerEach[Q, A any](ctx context.Context, store *Store, questions []Q, answer func(Q) A) (answers []A, err error) {
	err = locked(ctx, &store.mutex, func() error {
		for _, question := range questions {
			answers = append(answers, answer(question))
		}
		return nil
	})
	return answers, err
}
