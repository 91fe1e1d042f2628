package simulation

import (
	"slices"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// checkWrite judges one write of a run as it happens. These checks hold under every fault.
func (o *oracle) checkWrite(a *account, before, after sides) {
	if a.dry || a.kind == verifying {
		if changes := difference("before", before.lines(), "after", after.lines()); changes != "" {
			o.fail("rights", "a run that only looks has written:%s", changes)
		}
	}
	for _, at := range keysOf(before.documents, after.documents) {
		if !before.documents[at].equal(after.documents[at]) {
			o.checkDocumentWrite(a, at, before, after)
		}
	}
	for _, id := range keysOf(before.items, after.items) {
		if before.items[id].Version != after.items[id].Version {
			o.checkItemWrite(a, id, before, after)
		}
	}
	o.checkLinkWrites(a, before, after)
	o.checkEntryWrites(a, before, after)
}

func (o *oracle) checkDocumentWrite(a *account, at mapping.Locator, before, after sides) {
	c, r := a.channel, a.channel.recordAt(at)
	old, written := before.documents[at], after.documents[at]
	o.tally["writes to documents"]++
	if !c.covers(at) || c.ignores(at) || a.kind == publish || a.kind == reset && (r.native || written != nil || r.own && c.live(a.before, r) && !a.raced[r.itemID]) || a.only != "" && a.only != r.itemID {
		o.fail("rights", "%s wrote the document %s", a.kind, at)
	}
	if _, claimed := before.claim(at); !claimed && !r.native && !c.mirror && !a.overtaken {
		o.fail("order", "the copy %s was written while it had no control entry", at)
	}
	if old == nil && !c.live(a.before, r) && !a.raced[r.itemID] {
		o.fail("duplicate", "the new document %s belongs to no item", at)
	}
	if old != nil && before.pending(at) && o.handled[at] && !o.heldByItem(r, old) {
		o.fail("rights", "%s may be someone else's, under its pending control entry, and was written", at)
	}
	if written == nil {
		a.deletes[at.Index]++
	}
	o.checkMarked(a, r, old == nil)
	for _, field := range keysOf(old, written) {
		property := ""
		for name, its := range r.shape.fields {
			if its == field {
				property = name
			}
		}
		switch {
		case old[field] == written[field]:
		case property == "" && written != nil:
			o.fail("scope", "%s of %s is outside the shape, and went from %s to %s", field, at, old[field], written[field])
		default:
			o.checkReplacement(a, []record{r}, replacement{verify.Index, r.itemID, property, field, old[field], written[field], written == nil})
		}
	}
}

// checkMarked demands a conflict for a write to a record whose last write was never recorded. A create
// replaces no value, and needs none.
func (o *oracle) checkMarked(a *account, r record, creates bool) {
	if creates {
		delete(o.marked, r.at)
	}
	if a.unrecorded = append(a.unrecorded, r.at); !o.marked[r.at] || a.channel.mirror || a.raced[r.itemID] || a.overtaken {
		return
	}
	o.tally["writes over a surviving mark"]++
	if !slices.ContainsFunc(a.logged, func(entry verify.Entry) bool { return entry.Locator == r.at && entry.Conflict }) {
		o.fail("mark", "a crash left the mark on %s, and the next write to it is not reported as a conflict", r.at)
	}
	delete(o.marked, r.at)
}

func (o *oracle) heldByItem(r record, document values) bool {
	for property, field := range r.shape.fields {
		if !o.held[heldValue{r.at, verify.Thread, property, document[field]}] {
			return false
		}
	}
	return true
}

func (o *oracle) checkItemWrite(a *account, id string, before, after sides) {
	c, old, written := a.channel, before.items[id].values, after.items[id].values
	o.tally["writes to items"]++
	var records []record
	for _, at := range keysOf(c.places(a.before, before, after)) {
		if r := c.recordAt(at); r.itemID == id && (c.live(before, r) || old == nil) {
			records = append(records, r)
		}
	}
	switch {
	case a.kind != publish || a.only != "" && a.only != id:
		o.fail("rights", "%s wrote the item %s", a.kind, id)
	case len(records) == 0 || c.ignores(records[0].at):
		o.fail("duplicate", "the item %s stands for no document that may be published", id)
	case (old == nil || written == nil) && !records[0].own:
		o.fail("rights", "channel %s created or deleted %s, which it does not own", c.name, id)
	case written != nil && after.items[id].Owner != ownerOf(id), old != nil && written != nil && !slices.Equal(before.items[id].Shapes, after.items[id].Shapes):
		o.fail("rights", "the owner or the shapes of %s changed", id)
	case written == nil:
		a.deletes[records[0].at.Index]++
		if !a.raced[id] && !slices.ContainsFunc(records, func(r record) bool { return a.before.documents[r.at] == nil && !a.missing[r.at.Index] }) {
			o.fail("delete", "%s was deleted, though none of its documents is gone from an index that exists", id)
		}
	}
	if len(records) == 1 {
		o.checkMarked(a, records[0], old == nil)
		o.checkHistory(a, records[0])
	}
	for _, property := range keysOf(old, written) {
		carriers := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.shape.fields[property] == "" })
		switch {
		case old[property] == written[property]:
		case len(carriers) == 0 && written != nil:
			o.fail("scope", "%s of %s is outside the shape, and went from %s to %s", property, id, old[property], written[property])
		default:
			o.checkReplacement(a, carriers, replacement{verify.Thread, id, property, "", old[property], written[property], written == nil})
		}
	}
}

// replacement is one value giving way to another. Either may be "", for none.
type replacement struct {
	side                    verify.Side
	itemID, property, field string
	old, written            string
	deleted                 bool
}

func (o *oracle) checkReplacement(a *account, records []record, x replacement) {
	other := verify.Index
	if x.side == verify.Index {
		other = verify.Thread
	}
	held := func(side verify.Side, value string) bool {
		return slices.ContainsFunc(records, func(r record) bool { return o.held[heldValue{r.at, side, x.property, value}] })
	}
	if x.written != "" && !held(other, x.written) {
		o.fail("exact", "%s of %s became %s in the %s, which the other side never had", x.property, x.itemID, x.written, x.side)
	}
	if x.old == "" {
		return
	}
	if !slices.ContainsFunc(a.logged, x.toldBy) {
		o.fail("logged", "%s=%s of %s left the %s before the log had it", x.property, x.old, x.itemID, x.side)
	}
	if a.channel.mirror || x.property == "" || len(records) == 0 || held(other, x.old) {
		return
	}
	// The value was an edit that the other side never saw. An operation that was asked to undo edits
	// only logs it, unless the other side has changed too.
	undoes := a.kind == hardRefresh || a.overwrite
	switch {
	case a.kind == softRefresh:
		o.fail("soft", "a soft refresh undid the edit %s=%s of %s", x.property, x.old, records[0].at)
	case !undoes || !x.deleted && x.written != "" && !held(x.side, x.written):
		o.losses[a.channel.name] = append(o.losses[a.channel.name], loss{records[0], x.property, x.old})
		o.tally["losing values"]++
	}
}

func (x replacement) toldBy(entry verify.Entry) bool {
	if entry.ItemID != x.itemID || entry.Link != (mapping.Link{}) || entry.Written != x.side {
		return false
	}
	for _, d := range entry.Differences {
		if d.Name == x.property && (x.side == verify.Index && string(d.Index) == x.old || x.side == verify.Thread && string(d.Thread) == x.old) {
			return true
		}
	}
	if x.side == verify.Index {
		return parseValues(entry.Document)[x.field] == x.old
	}
	return entry.Item != nil && parseValues(entry.Item.Properties)[x.property] == x.old
}

func (a *account) loggedDelete(link mapping.Link, at mapping.Locator) bool {
	return slices.ContainsFunc(a.logged, func(entry verify.Entry) bool {
		return entry.Outcome == verify.Deleted && (entry.Link == link || entry.Locator == at && at.ID != "")
	})
}

func (o *oracle) checkLinkWrites(a *account, before, after sides) {
	for _, link := range keysOf(before.links, after.links) {
		_, hasSource := after.items[link.Source]
		_, hasTarget := after.items[link.Target]
		if before.links[link] == after.links[link] || !hasSource || !hasTarget {
			continue // The thread itself removes the links of a deleted item.
		}
		o.tally["writes to links"]++
		switch {
		case a.kind != publish || a.only != "" && a.only != link.Source:
			o.fail("rights", "%s wrote the link %v", a.kind, link)
		case after.links[link]:
			if len(a.channel.named(a.before)[link]) == 0 && !a.racedLinks[link] {
				o.fail("duplicate", "no entry names the new link %v", link)
			}
		case ownerOf(link.Source) != a.channel.name:
			o.fail("rights", "channel %s removed the subscribed link %v", a.channel.name, link)
		case len(o.unlinked[channelLink{a.channel.name, link}]) == 0 || a.missing[a.channel.relations] && !a.disturbed:
			o.fail("delete", "the link %v was removed, though no one removed an entry for it from an index that exists", link)
		case !a.loggedDelete(link, mapping.Locator{}):
			o.fail("logged", "the link %v was removed before the log had it", link)
		}
	}
}

func (o *oracle) checkEntryWrites(a *account, before, after sides) {
	c := a.channel
	for _, at := range keysOf(before.relations, after.relations) {
		old, existed := before.relations[at]
		written, exists := after.relations[at]
		if old == written && existed == exists {
			continue
		}
		o.tally["writes to entries"]++
		oldLink, ours := c.linkOf(at, old)
		link, names := c.linkOf(at, written)
		switch {
		case a.kind == publish || c.mirror || existed && !ours || exists && !names:
			o.fail("rights", "%s on %s changed the entry %s from %+v to %+v", a.kind, c.name, at, old, written)
		case existed && exists && oldLink != link:
			o.fail("logged", "the entry %s for %v was overwritten by one for %v", at, oldLink, link)
		case exists:
			if !a.before.links[link] && !a.racedLinks[link] {
				o.fail("duplicate", "the thread has no link for the new entry %+v", written)
			}
			if len(c.named(after)[link]) > 1 && !existed && !a.racedLinks[link] && c.anchored(before, link, c.named(before)[link]) {
				o.fail("duplicate", "the link %v had an entry already", link)
			}
		case !a.loggedDelete(oldLink, at):
			o.fail("logged", "the entry %s for %v was deleted before the log had it", at, oldLink)
		case a.kind == reset:
		case !o.everLinked[oldLink], a.before.links[oldLink] && !a.racedLinks[oldLink] && c.live(a.before, c.recordAt(old.Source)) &&
			!a.raced[oldLink.Source] && len(c.named(after)[oldLink]) == 0:
			o.fail("delete", "the entry %s was deleted, though no one removed the link %v", at, oldLink)
		}
	}
}
