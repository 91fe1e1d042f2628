package sqlstore

import (
	"context"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// ListLinks implements [thread.Linker].
func (v *View) ListLinks(ctx context.Context, request thread.PageRequest) (page thread.LinkPage, err error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return page, err
	}
	statement := selectLinks + " WHERE l.removed = 0 AND (SELECT " + v.audience.condition +
		" FROM esthread_items i WHERE i.id = l.source) AND l.link_key > ? ORDER BY l.link_key LIMIT ?"
	err = v.store.db.read(ctx, func(s *session) error {
		page.Links = nil
		return s.query(statement, v.audience.with(request.Cursor, int64(request.Limit)), appendLink(&page.Links))
	})
	if len(page.Links) == request.Limit {
		page.Next = linkKey(page.Links[request.Limit-1])
	}
	return page, err
}

// GetLinks implements [thread.Linker].
func (v *View) GetLinks(ctx context.Context, links []mapping.Link) (statuses []thread.Status, err error) {
	err = v.store.db.snapshot(ctx, func(s *session) error {
		existing, err := linksBy(s, "link_key", mapped(links, linkKey))
		if err != nil {
			return err
		}
		sources, err := lookUp(s, v.audience, outline, distinct(mapped(existing, func(link mapping.Link) string { return link.Source })))
		exists := setOf(existing)
		statuses = mapped(links, func(link mapping.Link) thread.Status {
			if !exists[link] {
				return thread.Deleted
			}
			return sources.of(link.Source).Status
		})
		return err
	})
	return statuses, err
}

// ApplyLinks implements [thread.Linker]. Adding a link whose target does not exist is rejected.
func (v *View) ApplyLinks(ctx context.Context, request thread.ApplyLinksRequest) ([]thread.Result, error) {
	if len(request.Changes) == 0 {
		return nil, nil
	}
	linkOf := func(change thread.LinkChange) mapping.Link { return change.Link }
	results := make([]thread.Result, len(request.Changes))
	err := v.store.change(ctx, func(c *change) error {
		ends, err := lookUp(c.session, v.audience, outline, endsOf(mapped(request.Changes, linkOf)))
		if err != nil {
			return err
		}
		var accepted []thread.LinkChange
		for i, change := range request.Changes {
			err := storerule.CheckLinkChange(change, ends.of(change.Link.Source).Status, ends.of(change.Link.Target).Status)
			if err != nil {
				results[i] = storerule.Rejection(err)
				continue
			}
			results[i].Outcome = thread.Applied
			accepted = append(accepted, change)
		}
		var added, dropped []mapping.Link
		for _, change := range lastOfEach(accepted, linkOf) {
			if change.Remove {
				dropped = append(dropped, change.Link)
			} else {
				added = append(added, change.Link)
			}
		}
		first := c.seq
		if err := c.addLinks(added); err != nil {
			return err
		}
		if err := c.removeLinks(dropped); err != nil {
			return err
		}
		return c.filledBy(request.Origin, stretch{after: first, reach: c.seq})
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
