package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// violation is a broken promise.
type violation struct {
	// form is the detail without its particulars.
	check, form, detail string
}

// oracle judges a history from outside: by the two sides, the item log and the list of conflicts.
type oracle struct {
	channels []*channel
	broken   *violation

	// bases is what each record must have agreed on. After a fault that could be either of two things, and
	// the record is unsure until a run finds its sides equal. Only the checks on writes apply meanwhile.
	bases  map[mapping.Locator]agreement
	unsure map[mapping.Locator]bool
	// linkBases holds the entries that named a link when the sides last agreed.
	linkBases   map[channelLink][]mapping.Locator
	unsureLinks map[channelLink]bool

	// held has every value that a record's side has ever had.
	held map[heldValue]bool
	// hadRest and itemHadRest have the records whose document, or item, has ever held a value outside the shape.
	hadRest, itemHadRest map[mapping.Locator]bool
	// handled has the documents that a user wrote since a channel last did.
	handled map[mapping.Locator]bool
	// marked has the records that a run wrote and then died before its next write to the ledger.
	marked map[mapping.Locator]bool
	// unlinked has each link's entries that a user removed or rewrote, and everLinked all links that ever existed.
	unlinked   map[channelLink][]mapping.Locator
	everLinked map[mapping.Link]bool
	// losses must stay in each channel's list of conflicts.
	losses map[string][]loss

	alarms
	tally tally
}

type channelLink struct {
	channel string
	mapping.Link
}

type heldValue struct {
	at              mapping.Locator
	side            verify.Side
	property, value string
}

// loss is an overwritten value that the other side never had.
type loss struct {
	record
	property, value string
}

// tally counts what histories have met, to show that the checks had something to judge.
type tally map[string]int

func (t tally) add(other tally) {
	for name, count := range other {
		t[name] += count
	}
}

func newOracle(channels []*channel) *oracle {
	return &oracle{
		alarms: newAlarms(), channels: channels, bases: map[mapping.Locator]agreement{}, unsure: map[mapping.Locator]bool{},
		linkBases: map[channelLink][]mapping.Locator{}, unsureLinks: map[channelLink]bool{},
		held: map[heldValue]bool{}, handled: map[mapping.Locator]bool{},
		hadRest: map[mapping.Locator]bool{}, itemHadRest: map[mapping.Locator]bool{},
		marked:   map[mapping.Locator]bool{},
		unlinked: map[channelLink][]mapping.Locator{}, everLinked: map[mapping.Link]bool{}, losses: map[string][]loss{}, tally: tally{},
	}
}

func (o *oracle) fail(check, format string, arguments ...any) {
	if o.broken == nil {
		o.broken = &violation{check, format, fmt.Sprintf(format, arguments...)}
	}
}

// account is all that the oracle is told of one run.
type account struct {
	operation
	channel *channel
	before  sides
	// missing has the channel's indices that did not exist at the start.
	missing map[string]bool
	logged  []verify.Entry
	// raced has the items, and racedLinks the links, that someone else changed on either side meanwhile.
	raced      map[string]bool
	racedLinks map[mapping.Link]bool
	// disturbed says that a fault struck, and excused that it was one which may fail the run.
	disturbed, excused bool
	// unanswered says that a fault struck after which the run may not know what a call did.
	unanswered, versionless bool
	// wrote has the records of which the run changed a side, and hidByRun is the oracle's at the start.
	wrote    []mapping.Locator
	hidByRun map[mapping.Locator]bool
	// overtaken says that the run was paused until another could take its lease.
	overtaken bool
	// replaced says that an index was dropped or recreated during the run.
	replaced bool
	// deletes counts by index.
	deletes map[string]int
	// unrecorded has the records that the run has written since it last wrote to the ledger.
	unrecorded []mapping.Locator

	report    adapter.Report
	err       error
	conflicts []adapter.Conflict
}

func newAccount(c *channel, o operation, before sides) *account {
	return &account{
		operation: o, channel: c, before: before,
		missing: map[string]bool{}, raced: map[string]bool{}, racedLinks: map[mapping.Link]bool{}, deletes: map[string]int{},
	}
}

// changed takes note of one atomic change, made by a run or, if that is nil, by a user.
func (o *oracle) changed(by *account, running []*account, before, after sides) {
	if by != nil {
		o.checkWrite(by, before, after)
	}
	for _, c := range o.channels {
		o.remember(c, by == nil, before, after)
		o.noteAuthors(c, by, running, before, after)
	}
	for _, run := range running {
		if run != by {
			run.noteRace(before, after)
		}
	}
}

func (o *oracle) remember(c *channel, byUser bool, before, after sides) {
	for at := range c.places(after) {
		r := c.recordAt(at)
		document, item := c.pair(after, r)
		for property := range r.shape.fields {
			if document != nil {
				o.held[heldValue{at, verify.Index, property, document[property]}] = true
			}
			if item != nil {
				o.held[heldValue{at, verify.Thread, property, item[property]}] = true
			}
		}
		o.hadRest[at] = o.hadRest[at] || len(document) < len(after.documents[at])
		o.itemHadRest[at] = o.itemHadRest[at] || item != nil && len(item) < len(after.items[r.itemID].values)
		if !before.documents[at].equal(after.documents[at]) {
			o.handled[at] = byUser
		}
	}
	for link := range after.links {
		o.everLinked[link] = true
	}
	for at, entry := range before.relations {
		if link, names := c.linkOf(at, entry); names && byUser && after.relations[at] != entry {
			o.unlinked[channelLink{c.name, link}] = append(o.unlinked[channelLink{c.name, link}], at)
		}
	}
}

func (a *account) noteRace(before, after sides) {
	c := a.channel
	for at := range c.places(before, after) {
		r := c.recordAt(at)
		if !before.documents[at].equal(after.documents[at]) || c.live(before, r) != c.live(after, r) ||
			before.items[r.itemID].Version != after.items[r.itemID].Version {
			a.raced[r.itemID] = true
		}
	}
	for _, id := range keysOf(before.items, after.items) {
		a.raced[id] = a.raced[id] || before.items[id].Version != after.items[id].Version
	}
	for _, link := range keysOf(before.links, after.links) {
		a.racedLinks[link] = a.racedLinks[link] || before.links[link] != after.links[link]
	}
	for _, s := range []sides{before, after} {
		for at, entry := range s.relations {
			if link, names := c.linkOf(at, entry); names && before.relations[at] != after.relations[at] {
				a.racedLinks[link] = true
			}
		}
	}
}

// lostLedger leaves a channel with no bases and no conflicts.
func (o *oracle) lostLedger(c *channel, now sides) {
	o.blur(c, c.covers, now)
	o.forgetful[c.name] = true
	maps.DeleteFunc(o.bases, func(at mapping.Locator, _ agreement) bool { return c.covers(at) })
	maps.DeleteFunc(o.unsure, func(at mapping.Locator, _ bool) bool { return c.covers(at) })
	maps.DeleteFunc(o.marked, func(at mapping.Locator, _ bool) bool { return c.covers(at) })
	maps.DeleteFunc(o.linkBases, func(link channelLink, _ []mapping.Locator) bool { return link.channel == c.name })
	maps.DeleteFunc(o.unsureLinks, func(link channelLink, _ bool) bool { return link.channel == c.name })
	delete(o.losses, c.name)
}

// reshaped is for an index whose shape has gained or lost a property.
func (o *oracle) reshaped(c *channel, index string, now sides) {
	o.blur(c, func(at mapping.Locator) bool { return at.Index == index }, now)
	for _, at := range slices.Concat(keysOf(o.bases), keysOf(c.places(now))) {
		if at.Index == index {
			o.unsure[at] = true
			delete(o.marked, at)
		}
	}
	o.remember(c, true, now, now)
}

// doubt is for a channel whose ledger is in a state that the oracle cannot know.
func (o *oracle) doubt(c *channel, all ...sides) {
	maps.DeleteFunc(o.marked, func(at mapping.Locator, _ bool) bool { return c.covers(at) })
	for at := range c.places(all...) {
		o.unsure[at] = true
	}
	for at := range o.bases {
		o.unsure[at] = o.unsure[at] || c.covers(at)
	}
	for link := range o.linksOf(c, all...) {
		o.unsureLinks[channelLink{c.name, link}] = true
	}
}

// linksOf gives every link that a side has, or that the oracle remembers.
func (o *oracle) linksOf(c *channel, all ...sides) map[mapping.Link]bool {
	links := map[mapping.Link]bool{}
	for _, s := range all {
		for link := range s.links {
			links[link] = true
		}
		for link := range c.named(s) {
			links[link] = true
		}
	}
	for _, link := range slices.Concat(keysOf(o.linkBases), keysOf(o.unsureLinks)) {
		if link.channel == c.name {
			links[link.Link] = true
		}
	}
	return links
}

// stuck gives the documents that a user wrote under a pending control entry. They may be someone
// else's, so each is an item failure until a person steps in.
func (o *oracle) stuck(c *channel, s sides) []mapping.Locator {
	return slices.DeleteFunc(keysOf(s.documents), func(at mapping.Locator) bool { return !c.covers(at) || !o.handled[at] || !s.pending(at) })
}

// spoiled reports whether an entry that used to name a link is now malformed or dangling. Nothing is
// deleted because of such an entry, so the link waits until it is put right.
func (o *oracle) spoiled(c *channel, s sides, link mapping.Link) bool {
	return slices.ContainsFunc(o.unlinked[channelLink{c.name, link}], func(at mapping.Locator) bool {
		entry, exists := s.relations[at]
		return exists && (s.documents[entry.Source] == nil || s.documents[entry.Target] == nil || c.ignores(entry.Source) || c.ignores(entry.Target))
	})
}
