package threadtest

import (
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// Store is a thread in memory, which several channels can share. Its methods are the host's own
// edits, each of which is made whole or not at all.
type Store struct {
	// name tells this store's versions and cursors from another's.
	name string

	mutex         sync.Mutex
	items         map[string]mapping.Item
	links         map[mapping.Link]bool
	subscriptions map[subscription]bool
	feed          []subject
}

// subscription is to one id or to one shape.
type subscription struct{ channel, id, shape string }

// subject is an item's id or a link, with the origin of the request that wrote it.
type subject struct {
	id     string
	link   mapping.Link
	origin string
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{
		name:          rand.Text(),
		items:         map[string]mapping.Item{},
		links:         map[mapping.Link]bool{},
		subscriptions: map[subscription]bool{},
	}
}

// Channel returns the thread as the named channel sees it.
func (s *Store) Channel(name string) *View { return &View{store: s, channel: name} }

// Put creates or replaces items and adds links, whose ends must exist by then. Other links stay.
func (s *Store) Put(ctx context.Context, items []mapping.Item, links ...mapping.Link) error {
	if err := storerule.CheckItems(items); err != nil {
		return err
	}
	exists := func(id string) bool {
		return s.has(id) || slices.ContainsFunc(items, func(item mapping.Item) bool { return item.ID == id })
	}
	return locked(ctx, &s.mutex, func() error {
		for _, link := range links {
			if err := storerule.CheckLink(link, exists(link.Source), exists(link.Target)); err != nil {
				return err
			}
		}
		for _, item := range items {
			s.put(item)
		}
		for _, link := range links {
			s.setLink(link, true)
		}
		return nil
	})
}

// Unlink removes links. One that does not exist is passed over.
func (s *Store) Unlink(ctx context.Context, links ...mapping.Link) error {
	return locked(ctx, &s.mutex, func() error {
		for _, link := range links {
			s.setLink(link, false)
		}
		return nil
	})
}

// Delete deletes items with the links from and to them. An unknown id gives eserr.ErrItemNotFound.
func (s *Store) Delete(ctx context.Context, ids ...string) error {
	return locked(ctx, &s.mutex, func() error {
		if err := storerule.NotFound(slices.DeleteFunc(slices.Clone(ids), s.has)...); err != nil {
			return err
		}
		for _, id := range ids {
			s.delete(id)
		}
		return nil
	})
}

// Get returns an item, or eserr.ErrItemNotFound.
func (s *Store) Get(ctx context.Context, id string) (item mapping.Item, err error) {
	err = locked(ctx, &s.mutex, func() error {
		if !s.has(id) {
			return storerule.NotFound(id)
		}
		item = clone(s.items[id])
		return nil
	})
	return item, err
}

// Links returns the links from an item, in order of name and target.
func (s *Store) Links(ctx context.Context, id string) (links []mapping.Link, err error) {
	err = locked(ctx, &s.mutex, func() error {
		links = s.linksWhere(func(link mapping.Link) bool { return link.Source == id })
		return nil
	})
	return links, err
}

// All streams every item in order of id. The loop may write to the store.
func (s *Store) All(ctx context.Context) iter.Seq2[mapping.Item, error] {
	return func(yield func(mapping.Item, error) bool) {
		var items map[string]mapping.Item
		if err := locked(ctx, &s.mutex, func() error { items = maps.Clone(s.items); return nil }); err != nil {
			yield(mapping.Item{}, err)
			return
		}
		for _, id := range slices.Sorted(maps.Keys(items)) {
			if !yield(clone(items[id]), nil) {
				return
			}
		}
	}
}

// Subscribe lets a channel see the items with these ids, now or once they exist.
func (s *Store) Subscribe(ctx context.Context, channel string, ids ...string) error {
	return s.subscribe(ctx, channel, ids, nil, true)
}

// Unsubscribe ends what [Store.Subscribe] began. A subscription to the item's shape still holds.
func (s *Store) Unsubscribe(ctx context.Context, channel string, ids ...string) error {
	return s.subscribe(ctx, channel, ids, nil, false)
}

// SubscribeShapes lets a channel see every item that has one of the shapes.
func (s *Store) SubscribeShapes(ctx context.Context, channel string, shapes ...string) error {
	return s.subscribe(ctx, channel, nil, shapes, true)
}

// UnsubscribeShapes ends what [Store.SubscribeShapes] began.
func (s *Store) UnsubscribeShapes(ctx context.Context, channel string, shapes ...string) error {
	return s.subscribe(ctx, channel, nil, shapes, false)
}

func (s *Store) subscribe(ctx context.Context, channel string, ids, shapes []string, on bool) error {
	return locked(ctx, &s.mutex, func() error {
		before := s.seenBy(channel)
		for _, id := range ids {
			s.subscriptions[subscription{channel: channel, id: id}] = on
		}
		for _, shape := range shapes {
			s.subscriptions[subscription{channel: channel, shape: shape}] = on
		}
		after := s.seenBy(channel)
		for _, id := range slices.Sorted(maps.Keys(s.items)) {
			if before[id] != after[id] {
				s.feed = append(s.feed, subject{id: id})
				s.announceLinksFrom(id)
			}
		}
		return nil
	})
}

func (s *Store) seenBy(channel string) map[string]bool {
	seen := map[string]bool{}
	for id, item := range s.items {
		if s.sees(channel, item) {
			seen[id] = true
		}
	}
	return seen
}

func (s *Store) sees(channel string, item mapping.Item) bool {
	return item.Owner == channel || s.subscriptions[subscription{channel: channel, id: item.ID}] ||
		slices.ContainsFunc(item.Shapes, func(shape string) bool {
			return s.subscriptions[subscription{channel: channel, shape: shape}]
		})
}

func (s *Store) has(id string) bool {
	_, exists := s.items[id]
	return exists
}

func (s *Store) put(item mapping.Item) mapping.Item {
	s.feed = append(s.feed, subject{id: item.ID})
	if old, exists := s.items[item.ID]; exists && !storerule.SameAudience(old, item) {
		s.announceLinksFrom(item.ID)
	}
	item.Version = s.position(len(s.feed))
	item.Properties = storerule.Properties(item)
	s.items[item.ID] = clone(item)
	return clone(item)
}

func (s *Store) delete(id string) {
	delete(s.items, id)
	s.feed = append(s.feed, subject{id: id})
	for _, link := range s.linksWhere(func(link mapping.Link) bool { return link.Source == id || link.Target == id }) {
		s.setLink(link, false)
	}
}

func (s *Store) setLink(link mapping.Link, exists bool) {
	if s.links[link] != exists {
		s.links[link] = exists
		s.feed = append(s.feed, subject{link: link})
	}
}

func (s *Store) announceLinksFrom(id string) {
	for _, link := range s.linksWhere(func(link mapping.Link) bool { return link.Source == id }) {
		s.feed = append(s.feed, subject{link: link})
	}
}

func (s *Store) linksWhere(wanted func(mapping.Link) bool) []mapping.Link {
	var links []mapping.Link
	for link, exists := range s.links {
		if exists && wanted(link) {
			links = append(links, link)
		}
	}
	slices.SortFunc(links, storerule.CompareLinks)
	return links
}

func (s *Store) position(offset int) string { return s.name + strconv.Itoa(offset) }

func locked(ctx context.Context, mutex *sync.Mutex, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	mutex.Lock()
	defer mutex.Unlock()
	return do()
}

func clone(item mapping.Item) mapping.Item {
	item.Shapes = slices.Clone(item.Shapes)
	item.Properties = slices.Clone(item.Properties)
	return item
}
