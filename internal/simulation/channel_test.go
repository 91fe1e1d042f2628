package simulation

import (
	"slices"
	"strings"

	"github.com/esthread/esthread/mapping"
)

// shape gives the document's field for each property that passes between the sides.
type shape struct {
	name   string
	fields map[string]string
}

// ofDocument is the document's values in the item's terms.
func (s shape) ofDocument(document values) values {
	if document == nil {
		return nil
	}
	shared := values{}
	for property, field := range s.fields {
		if value, has := document[field]; has {
			shared[property] = value
		}
	}
	return shared
}

func (s shape) ofItem(item values) values {
	if item == nil {
		return nil
	}
	shared := values{}
	for property := range s.fields {
		if value, has := item[property]; has {
			shared[property] = value
		}
	}
	return shared
}

// channel is what the oracle knows of a channel's settings.
type channel struct {
	name      string
	mirror    bool
	relations string
	control   string
	// filtered is the alias that has a filter, if any.
	filtered string
	// shapes is by index. Only a listed index has native documents.
	shapes map[string]shape
	listed map[string]bool
}

// record is a document's place, with the item that belongs there.
type record struct {
	at     mapping.Locator
	itemID string
	shape  shape
	native bool
	own    bool
}

// bornItems gives the owner of each item that a history can make in the thread.
var bornItems = map[string]string{"i0": "a", "i1": "b", "i2": "other", "i3": "other", "i4": "a"}

func ownerOf(itemID string) string {
	if channel, _, published := mapping.ParsePublishedID(itemID); published {
		return channel
	}
	return bornItems[itemID]
}

// isNativeID tells the ids under which users make documents from those of copies.
func isNativeID(id string) bool { return strings.HasPrefix(id, "d") }

func (c *channel) covers(at mapping.Locator) bool {
	_, has := c.shapes[at.Index]
	return has
}

func (c *channel) recordAt(at mapping.Locator) record {
	r := record{at: at, itemID: at.ID, shape: c.shapes[at.Index], native: !c.mirror && isNativeID(at.ID)}
	if r.native {
		r.itemID = mapping.PublishedID(c.name, at)
	}
	r.own = ownerOf(r.itemID) == c.name
	return r
}

func (c *channel) sees(s sides, itemID string) bool {
	item, exists := s.items[itemID]
	subscribed := func(to string) bool { return s.subscriptions[subscription{c.name, to}] }
	return exists && (item.Owner == c.name || subscribed(itemID) || slices.ContainsFunc(item.Shapes, subscribed))
}

// homes gives the places where an item's documents belong.
func (c *channel) homes(s sides, itemID string) []mapping.Locator {
	if !c.sees(s, itemID) {
		return nil
	}
	if publisher, at, published := mapping.ParsePublishedID(itemID); published && publisher == c.name {
		return []mapping.Locator{at}
	}
	var homes []mapping.Locator
	for _, name := range s.items[itemID].Shapes {
		homes = append(homes, mapping.Locator{Index: c.indexFor(name), ID: itemID})
	}
	return homes
}

// indexFor gives the first index of a shape, which takes its copies.
func (c *channel) indexFor(shapeName string) (first string) {
	for index, shape := range c.shapes {
		if shape.name == shapeName && (first == "" || index < first) {
			first = index
		}
	}
	return first
}

// ignores reports a native document's place in an index that is not listed.
func (c *channel) ignores(at mapping.Locator) bool { return isNativeID(at.ID) && !c.listed[at.Index] }

// live reports whether the record has an item that wants a document there.
func (c *channel) live(s sides, r record) bool { return slices.Contains(c.homes(s, r.itemID), r.at) }

// pair gives the record's two sides, in the item's terms. The item is nil unless it is live.
func (c *channel) pair(s sides, r record) (document, item values) {
	if c.live(s, r) {
		item = r.shape.ofItem(s.items[r.itemID].values)
	}
	return r.shape.ofDocument(s.documents[r.at]), item
}

// places gives every place that has a document or should have one.
func (c *channel) places(all ...sides) map[mapping.Locator]bool {
	places := map[mapping.Locator]bool{}
	for _, s := range all {
		for at := range s.documents {
			if c.covers(at) {
				places[at] = true
			}
		}
		for id := range s.items {
			for _, at := range c.homes(s, id) {
				places[at] = true
			}
		}
	}
	return places
}

// linkOf gives the link that an entry names, if the entry is this channel's business.
func (c *channel) linkOf(at mapping.Locator, entry relationEntry) (link mapping.Link, names bool) {
	if at.Index != c.relations || !c.covers(entry.Source) {
		return link, false
	}
	link = mapping.Link{Source: c.recordAt(entry.Source).itemID, Name: entry.Name, Target: entry.TargetItemID}
	if c.covers(entry.Target) {
		link.Target = c.recordAt(entry.Target).itemID
	}
	return link, link.Target != ""
}

// named gives the entries that name each link.
func (c *channel) named(s sides) map[mapping.Link][]mapping.Locator {
	named := map[mapping.Link][]mapping.Locator{}
	for at, entry := range s.relations {
		if link, names := c.linkOf(at, entry); names {
			named[link] = append(named[link], at)
		}
	}
	return named
}

// whole reports whether an item is seen here and has all of its documents.
func (c *channel) whole(s sides, itemID string) bool {
	homes := c.homes(s, itemID)
	return len(homes) > 0 && !slices.ContainsFunc(homes, func(at mapping.Locator) bool { return s.documents[at] == nil || s.pending(at) || c.ignores(at) })
}

// anchored reports whether no end of a link is missing, on either side or in any of its entries.
func (c *channel) anchored(s sides, link mapping.Link, entries []mapping.Locator) bool {
	stands := func(at mapping.Locator) bool { return !c.covers(at) || c.live(s, c.recordAt(at)) }
	return c.whole(s, link.Source) && c.whole(s, link.Target) && !slices.ContainsFunc(entries, func(at mapping.Locator) bool {
		return !stands(s.relations[at].Source) || !stands(s.relations[at].Target)
	})
}
