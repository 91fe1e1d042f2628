package simulation

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// finished judges a run that has ended, however it did.
func (o *oracle) finished(a *account, after sides) {
	o.checkError(a, after)
	o.checkLosses(a)
	o.checkGuard(a)
	o.checkAlarms(a, after)
	o.noteMarks(a, after)
	switch {
	case a.kind == verifying:
		o.checkFindings(a)
	case a.dry:
	case a.channel.mirror:
		o.checkMirror(a, after)
	case a.overtaken, a.replaced:
		o.doubt(a.channel, a.before, after)
	default:
		o.checkRecords(a, after)
		if !a.channel.hidesAny(a.before, after) {
			o.checkLinks(a, after)
			return
		}
		for link := range o.linksOf(a.channel, a.before, after) {
			o.unsureLinks[channelLink{a.channel.name, link}] = true
		}
	}
}

// noteMarks forgets a mark as soon as a run may have seen the sides agree.
func (o *oracle) noteMarks(a *account, after sides) {
	maps.DeleteFunc(o.marked, func(at mapping.Locator, _ bool) bool {
		r := a.channel.recordAt(at)
		agree := func(s sides) bool { document, item := a.channel.pair(s, r); return document.equal(item) }
		moved := a.raced[r.itemID] || a.before.items[r.itemID].Version != after.items[r.itemID].Version
		return a.channel.covers(at) && (agree(a.before) || agree(after) || moved)
	})
	for _, at := range a.unrecorded {
		o.marked[at] = !a.overtaken
	}
}

func (a *account) covers(itemID string) bool { return a.only == "" || a.only == itemID }

// failsFor reports whether the run is partial, and a failure gives this reason.
func (a *account) failsFor(reason string) bool {
	return errors.Is(a.err, eserr.ErrPartial) && slices.ContainsFunc(a.report.Failures, func(failure string) bool { return strings.Contains(failure, reason) })
}

func (o *oracle) checkError(a *account, after sides) {
	stuck := len(o.stuck(a.channel, a.before))+len(o.stuck(a.channel, after)) > 0
	switch {
	case a.err == nil, a.excused:
	case errors.Is(a.err, eserr.ErrPartial) && stuck:
	case a.failsFor("an ingest pipeline") && (strays(a.before, after) || len(a.raced) > 0):
		o.tally["runs with misplaced writes"]++
	case a.failsFor("can vouch") && !a.orphans && o.forgetful[a.channel.name]:
	case a.failsFor("no item has the shape") && !a.allowDeletes:
	case a.kind == verifying && errors.Is(a.err, eserr.ErrInvalid) && (len(a.channel.listed) < len(a.channel.shapes) || a.channel.hidesAny(a.before, after)):
	case errors.Is(a.err, eserr.ErrMassDelete) && !a.allowDeletes:
		o.tally["mass deletes held"]++
		if len(a.deletes) > 0 {
			o.fail("guard", "the run refused a mass delete, yet deleted %v", a.deletes)
		}
	default:
		o.fail("finishes", "%s on %s failed with no cause: %v %q", a.kind, a.channel.name, a.err, a.report.Failures)
	}
}

func (o *oracle) checkGuard(a *account) {
	for index, deleted := range a.deletes {
		known := maps.Clone(a.channel.places(a.before))
		for at := range o.bases {
			known[at] = true
		}
		maps.DeleteFunc(known, func(at mapping.Locator, _ bool) bool { return at.Index != index })
		if deleted > 10 && 2*deleted > len(known) && !a.allowDeletes && a.kind != reset && len(a.raced) == 0 {
			o.fail("guard", "the run deleted %d of the %d records of %s", deleted, len(known), index)
		}
	}
}

func (o *oracle) checkLosses(a *account) {
	for _, l := range o.losses[a.channel.name] {
		if !slices.ContainsFunc(a.conflicts, l.keptBy) {
			o.fail("kept", "%s=%s of %s lost a conflict, and is not in the ledger", l.property, l.value, l.itemID)
		}
	}
}

func (l loss) keptBy(conflict adapter.Conflict) bool {
	if conflict.ItemID != l.itemID || conflict.Property != "" {
		return conflict.ItemID == l.itemID && conflict.Property == l.property && string(conflict.Lost) == l.value
	}
	whole := parseValues(conflict.Lost)
	return whole[l.property] == l.value || whole[l.shape.fields[l.property]] == l.value ||
		parseValues([]byte(whole["properties"]))[l.property] == l.value
}

// checkRecords holds each record whose base is known to the tables in docs/sync.md.
func (o *oracle) checkRecords(a *account, after sides) {
	c := a.channel
	places := c.places(a.before, after)
	for _, at := range slices.Concat(keysOf(o.bases), keysOf(o.unsure)) {
		if c.covers(at) {
			places[at] = true
		}
	}
	// Several documents of one item change it in turn, in an order that the rules leave open.
	movers := map[string][]mapping.Locator{}
	for at := range places {
		r := c.recordAt(at)
		document, item := c.pair(a.before, r)
		mayRestoreItem := item == nil && document != nil && o.hadRest[at]
		if a.kind == publish && (item != nil || r.own) && (o.unsure[at] || mayRestoreItem || (document != nil || o.bases[at] != nil) && (document == nil || o.bases[at].edited(r.shape, document))) {
			movers[r.itemID] = append(movers[r.itemID], at)
		}
	}
	for _, at := range keysOf(places) {
		if r := c.recordAt(at); a.covers(r.itemID) {
			o.checkRecord(a, r, after, slices.ContainsFunc(movers[r.itemID], func(other mapping.Locator) bool { return other != at }))
		}
	}
}

func (o *oracle) checkRecord(a *account, r record, after sides, siblingMoved bool) {
	c := a.channel
	was := standing{base: o.bases[r.at]}
	was.document, was.item = c.pair(a.before, r)
	document, item := c.pair(after, r)
	_, itemExists := a.before.items[r.itemID]

	want := byTheTables(a.operation, r, was, itemExists)
	switch {
	case c.ignores(r.at):
		want = verdict{standing: was}
	case a.missing[r.at.Index] && a.kind == publish:
		want = verdict{standing: was, open: was.item == nil && was.base != nil}
	case a.missing[r.at.Index] && (a.kind == softRefresh && (r.native || was.base != nil) || was.item == nil && was.base != nil):
		want.open = true
	case was.item != nil && want.item == nil:
		// An edit outside the shape, or to another copy, counts too. The oracle keeps no base for those.
		want.open = len(c.homes(a.before, r.itemID)) > 1 || o.itemHadRest[r.at]
	case was.document != nil && was.item == nil && was.base != nil && a.kind != hardRefresh && a.kind != reset:
		want.open = want.open || o.hadRest[r.at]
	}
	doubted := o.unsure[r.at] || want.open || siblingMoved || a.raced[r.itemID] || a.before.pending(r.at) || a.outOfSight(r.at)
	if doubted {
		_, itemStays := after.items[r.itemID]
		agreed := document.equal(item) && (item != nil || !itemStays && !a.missing[r.at.Index]) && !after.pending(r.at) && !c.ignores(r.at) && !a.outOfSight(r.at)
		o.settle(r, item, agreed && a.err == nil && a.kind != reset && !a.raced[r.itemID] && !siblingMoved)
		return
	}

	o.tally["records held to the tables"]++
	done := document.equal(want.document) && item.equal(want.item)
	untouched := document.equal(was.document) && item.equal(was.item)
	if !done && (a.err == nil || !untouched) {
		o.fail("table", "%s of %s: document %v, item %v and base %v must give %v and %v, and gave %v and %v",
			a.kind, r.at, was.document, was.item, was.base, want.document, want.item, document, item)
	}
	if a.err != nil {
		o.unsure[r.at] = !untouched || !done || !maps.Equal(was.base, want.base)
		return
	}
	o.checkConflicts(a, r, was, want)
	if o.bases[r.at] = want.base; want.base == nil {
		delete(o.bases, r.at)
	}
}

// settle ends the doubt about a record if its sides are known to have been found equal.
func (o *oracle) settle(r record, both values, agreed bool) {
	delete(o.bases, r.at)
	if o.unsure[r.at] = true; agreed {
		delete(o.unsure, r.at)
		if both != nil {
			o.bases[r.at] = agreeOn(r.shape, both)
		}
	}
}

func (o *oracle) checkConflicts(a *account, r record, was standing, want verdict) {
	for _, property := range want.conflicts {
		o.tally["conflicts foreseen"]++
		if !slices.ContainsFunc(a.conflicts, func(c adapter.Conflict) bool { return c.ItemID == r.itemID && c.Property == property }) {
			o.fail("conflict", "%s of %s: the conflict over %q is not in the ledger", a.kind, r.at, property)
		}
	}
	reported := slices.ContainsFunc(a.logged, func(entry verify.Entry) bool { return entry.Locator == r.at && entry.Conflict })
	// The tables do not say whether undoing a delete, or deleting an edit, is a conflict.
	optional := a.disturbed || a.kind == reset || a.kind == hardRefresh && (was.document == nil) != (was.item == nil) && was.base != nil
	if foreseen := len(want.conflicts) > 0; reported != foreseen && (foreseen || !optional) {
		o.fail("conflict", "%s of %s: document %v, item %v and base %v have the conflicts %q, but the log says %t",
			a.kind, r.at, was.document, was.item, was.base, want.conflicts, reported)
	}
}

func (o *oracle) checkLinks(a *account, after sides) {
	c := a.channel
	namedBefore, namedAfter := c.named(a.before), c.named(after)
	for _, link := range keysOf(o.linksOf(c, a.before, after)) {
		key := channelLink{c.name, link}
		base, based := o.linkBases[key]
		was, is := namedBefore[link], namedAfter[link]
		inIndex, inThread := len(is) > 0, after.links[link]
		raced := a.racedLinks[link] || a.raced[link.Source] || a.raced[link.Target]
		anchored := c.anchored(after, link, is)
		steady := anchored && c.anchored(a.before, link, was)
		if !a.covers(link.Source) || a.kind == reset {
			o.unsureLinks[key] = o.unsureLinks[key] || based && (!steady || raced) || len(was) != len(is)
			continue
		}
		// An entry that is new, for a link that the thread has lost, is both an edit and a create.
		open := len(was) == 0 && (o.spoiled(c, a.before, link) || o.spoiled(c, after, link)) || based && (!steady || a.missing[c.relations] ||
			!a.before.links[link] && slices.ContainsFunc(was, func(at mapping.Locator) bool { return !slices.Contains(base, at) }))
		if !o.unsureLinks[key] && !open && !raced && a.err == nil {
			if !anchored {
				// A publish can make the link and then delete an end, which takes the link with it.
				passed := a.kind == publish && o.everLinked[link] && a.before.items[link.Source].ID != "" && a.before.items[link.Target].ID != ""
				o.unsureLinks[key] = (inIndex || len(was) > 0) && (inThread || a.before.links[link] || passed)
				continue
			}
			o.tally["links held to the table"]++
			wantIndex, wantThread := linkByTheTable(a.operation, ownerOf(link.Source) == c.name, based, len(was) > 0, a.before.links[link])
			if inIndex != wantIndex || inThread != wantThread {
				o.fail("link table", "%s of %v on %s: in index %t, in thread %t and based %t must give %t and %t, and gave %t and %t",
					a.kind, link, c.name, len(was) > 0, a.before.links[link], based, wantIndex, wantThread, inIndex, inThread)
			}
			if inIndex != inThread {
				continue
			}
		}
		delete(o.linkBases, key)
		agreed := inIndex == inThread && (inIndex || !a.missing[c.relations] && !o.spoiled(c, after, link))
		if o.unsureLinks[key] = true; anchored && agreed && !raced && a.err == nil {
			if delete(o.unsureLinks, key); inIndex {
				o.linkBases[key] = is
			}
		}
	}
}

func (o *oracle) checkMirror(a *account, after sides) {
	for _, at := range keysOf(a.channel.places(after)) {
		r := a.channel.recordAt(at)
		if document, item := a.channel.pair(after, r); a.err == nil && a.covers(r.itemID) && !a.raced[r.itemID] && !a.outOfSight(at) {
			if o.tally["mirrored records"]++; !document.equal(item) {
				o.fail("mirror", "after a refresh, %s is %v and its item %v", at, document, item)
			}
		}
	}
}

// checkFindings compares what a verify says of each record with what is there.
func (o *oracle) checkFindings(a *account) {
	c := a.channel
	for _, at := range keysOf(c.places(a.before)) {
		r := c.recordAt(at)
		document, item := c.pair(a.before, r)
		ignored := a.outOfSight(at) || a.missing[at.Index] || c.ignores(at) || item == nil && !r.native && !c.mirror
		if a.err != nil || !a.covers(r.itemID) || a.raced[r.itemID] || a.before.pending(at) || ignored {
			continue
		}
		want := verify.Different
		switch {
		case document == nil:
			want = verify.OnlyInThread
		case item == nil:
			want = verify.OnlyInIndex
		case document.equal(item):
			want = verify.InSync
		}
		var found []verify.Outcome
		for _, entry := range a.logged {
			if entry.Locator == at {
				found = append(found, entry.Outcome)
			}
		}
		if a.disturbed {
			found = slices.Compact(found) // The log's own call may be the one that was repeated.
		}
		if o.tally["findings"]++; !slices.Equal(found, []verify.Outcome{want}) {
			o.fail("verify", "%s is %v and its item %v, and verify found %v", at, document, item, found)
		}
	}
}

func (o *oracle) settled(s sides) bool {
	trial := *o
	for _, c := range o.channels {
		trial.checkSettled(c, s)
	}
	return trial.broken == nil
}

// checkSettled judges the sides after rounds of runs without faults.
func (o *oracle) checkSettled(c *channel, s sides) {
	for _, at := range keysOf(c.places(s)) {
		r := c.recordAt(at)
		document, item := c.pair(s, r)
		if entry, claimed := s.claim(at); claimed == (r.native || c.mirror) || entry.Pending {
			o.fail("converges", "the control entry of %s is %+v", at, entry)
		}
		if !document.equal(item) && !c.ignores(at) {
			o.fail("converges", "%s is %v and its item %v", at, document, item)
		}
	}
	for _, entry := range s.control {
		if entry.Channel == c.name && s.documents[entry.Locator] == nil {
			o.fail("converges", "the control entry of %s has no document", entry.Locator)
		}
	}
	named := c.named(s)
	for _, link := range keysOf(o.linksOf(c, s)) {
		entries := named[link]
		// An entry needs no document for its target, if it names the item.
		byItem := s.items[link.Target].ID != "" && slices.ContainsFunc(entries, func(at mapping.Locator) bool {
			entry := s.relations[at]
			return entry.Target.ID == "" && s.documents[entry.Source] != nil && c.whole(s, link.Source)
		})
		switch {
		case c.mirror, o.spoiled(c, s, link):
		case s.links[link] && c.whole(s, link.Source) && len(entries) == 0:
			o.fail("converges", "the link %v has no entry on %s", link, c.name)
		case !s.links[link] && len(entries) > 0 && (byItem || c.anchored(s, link, entries)):
			o.fail("converges", "the entries %v on %s have no link %v", entries, c.name, link)
		}
	}
}
