package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// batchSize is how many items a stream holds in memory. batchBytes ends a batch of large items early.
const (
	batchSize  = 1000
	batchBytes = 8 << 20
)

// Store is a thread in a SQL database, which several channels can share. Its methods are the host's
// own edits, each of which is made whole or not at all.
type Store struct {
	db *database
	// written is this store's last mark. It is used only while holding the database's turn.
	written mark
}

// Open returns the thread in a SQLite or PostgreSQL database, making or migrating its tables. Tables
// of a later release give eserr.ErrNewerFormat. A pool on a SQLite database in memory is limited to
// one connection, because another would not see the same data.
func Open(ctx context.Context, db *sql.DB) (*Store, error) {
	opened, err := openDatabase(ctx, db, threadPart)
	if err != nil {
		return nil, err
	}
	store := &Store{db: opened}
	var latest mark
	err = opened.read(ctx, func(s *session) (err error) {
		latest, err = latestMark(s)
		return err
	})
	if err == nil && latest.token == "" {
		// Even an empty thread needs a mark, to tell its cursors from another's.
		err = store.change(ctx, func(c *change) error { c.nextPlace(); return nil })
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

// Channel returns the thread as the named channel sees it.
func (s *Store) Channel(name string) *View {
	return &View{store: s, channel: name, audience: seenBy(s.db.dialect, name)}
}

// Put creates or replaces items and adds links, whose ends must exist by then. Other links stay.
func (s *Store) Put(ctx context.Context, items []mapping.Item, links ...mapping.Link) error {
	if err := storerule.CheckItems(items); err != nil {
		return err
	}
	items = lastOfEach(items, idOf)
	return s.change(ctx, func(c *change) error {
		old, err := lookUp(c.session, everyone, outline, mapped(items, idOf))
		if err != nil {
			return err
		}
		if err := c.putItems(items, old); err != nil {
			return err
		}
		ends, err := lookUp(c.session, everyone, outline, endsOf(links))
		if err != nil {
			return err
		}
		for _, link := range links {
			if err := storerule.CheckLink(link, ends.has(link.Source), ends.has(link.Target)); err != nil {
				return err
			}
		}
		return c.addLinks(links)
	})
}

// Set gives an item these properties, and leaves the rest of it alone. One with no value is removed. An
// unknown id gives eserr.ErrItemNotFound.
func (s *Store) Set(ctx context.Context, id string, properties ...mapping.Member) error {
	return s.change(ctx, func(c *change) error {
		found, err := lookUp(c.session, everyone, whole, []string{id})
		if err != nil || !found.has(id) {
			return cmp.Or(err, storerule.NotFound(id))
		}
		item := found[id].Item
		old, err := mapping.ParseObject(item.Properties)
		if err != nil {
			return fmt.Errorf("the properties of item %q are %w", id, err)
		}
		for _, property := range properties {
			if property.Value != nil && !json.Valid(property.Value) {
				return fmt.Errorf("%w: the value of %q is not JSON", eserr.ErrInvalid, property.Name)
			}
		}
		item.Properties = old.With(properties...).JSON()
		if err := storerule.CheckItems([]mapping.Item{item}); err != nil || storerule.SameContent(item, found[id].Item) {
			return err
		}
		return c.putItems([]mapping.Item{item}, found)
	})
}

// Shapes lists those that items have, in order. It reads every item.
func (s *Store) Shapes(ctx context.Context) (shapes []string, err error) {
	err = s.db.read(ctx, func(session *session) (err error) {
		shapes, err = session.shapes("SELECT DISTINCT shapes FROM esthread_items WHERE removed = 0")
		return err
	})
	return distinct(shapes), err
}

// Unlink removes links. One that does not exist is passed over.
func (s *Store) Unlink(ctx context.Context, links ...mapping.Link) error {
	return s.change(ctx, func(c *change) error { return c.removeLinks(links) })
}

// Delete deletes items with the links from and to them. An unknown id gives eserr.ErrItemNotFound.
func (s *Store) Delete(ctx context.Context, ids ...string) error {
	ids = distinct(ids)
	return s.change(ctx, func(c *change) error {
		found, err := lookUp(c.session, everyone, outline, ids)
		if err != nil {
			return err
		}
		if err := storerule.NotFound(slices.DeleteFunc(slices.Clone(ids), found.has)...); err != nil {
			return err
		}
		return c.deleteItems(ids)
	})
}

// Get returns an item, or eserr.ErrItemNotFound.
func (s *Store) Get(ctx context.Context, id string) (mapping.Item, error) {
	found, err := s.lookUp(ctx, everyone, []string{id})
	if err == nil && !found.has(id) {
		err = storerule.NotFound(id)
	}
	return found[id].Item, err
}

func (s *Store) lookUp(ctx context.Context, who audience, ids []string) (found lookups, err error) {
	err = s.db.read(ctx, func(session *session) (err error) {
		found, err = lookUp(session, who, whole, ids)
		return err
	})
	return found, err
}

// Links returns the links from an item, in order of name and target.
func (s *Store) Links(ctx context.Context, id string) (links []mapping.Link, err error) {
	err = s.db.read(ctx, func(session *session) (err error) {
		links, err = linksBy(session, "source", []string{id})
		return err
	})
	slices.SortFunc(links, storerule.CompareLinks)
	return links, err
}

// All streams every item in order of id; an error is the last pair. It holds no connection between
// pages, so the loop may write to the store, and the stream is no snapshot.
func (s *Store) All(ctx context.Context) iter.Seq2[mapping.Item, error] {
	return func(yield func(mapping.Item, error) bool) {
		for after, more := "", true; more; {
			var items []mapping.Item
			err := s.db.read(ctx, func(session *session) (err error) {
				items, more, err = listItems(session, everyone, after, batchSize)
				return err
			})
			if err != nil {
				yield(mapping.Item{}, err)
				return
			}
			for _, item := range items {
				if after = item.ID; !yield(item, nil) {
					return
				}
			}
		}
	}
}

func endsOf(links []mapping.Link) []string {
	var ids []string
	for _, link := range links {
		ids = append(ids, link.Source, link.Target)
	}
	return distinct(ids)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
