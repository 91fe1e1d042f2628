package simulation

import (
	"maps"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// alarms is what the oracle needs to tell a conflict or a warning with a cause from one without.
type alarms struct {
	// authored has the properties that were written on a side other than by copying the record's other side.
	authored map[heldValue]bool
	// blurred has the records that may have lost their base, or had a write whose fate cannot be told.
	blurred map[mapping.Locator]bool
	// interrupted has the channels whose last writing run may have left a mark.
	interrupted map[string]bool
	// brokenIndices has those whose history ever broke, and older the untouched documents that a break set back.
	brokenIndices map[string]bool
	older         map[mapping.Locator]bool
	// sinceRollback has the documents that users have written, for each index that was last broken by a rollback.
	sinceRollback map[string][]mapping.Locator
	// hidByRun has the documents that a channel is sure to know it took out of an alias.
	hidByRun map[mapping.Locator]bool
	// forgetful has the channels that may have copies which their ledger does not know.
	forgetful map[string]bool
}

func newAlarms() alarms {
	return alarms{
		authored: map[heldValue]bool{}, blurred: map[mapping.Locator]bool{}, interrupted: map[string]bool{},
		brokenIndices: map[string]bool{}, older: map[mapping.Locator]bool{}, hidByRun: map[mapping.Locator]bool{}, forgetful: map[string]bool{},
		sinceRollback: map[string][]mapping.Locator{},
	}
}

// noteAuthors takes note of one change, for one channel.
func (o *oracle) noteAuthors(c *channel, by *account, running []*account, before, after sides) {
	own := by != nil && by.channel == c
	faulted := o.interrupted[c.name] || slices.ContainsFunc(running, func(a *account) bool { return a.channel == c && a.unanswered })
	for at := range c.places(before, after) {
		r := c.recordAt(at)
		was, is := before.items[r.itemID], after.items[r.itemID]
		written := !before.documents[at].equal(after.documents[at])
		if written {
			o.hidByRun[at] = own && c.hides(after, at)
		}
		if written || is.ID == "" {
			delete(o.older, at)
		}
		if !written && was.Version == is.Version {
			continue
		}
		deleted := written && after.documents[at] == nil || was.ID != "" && is.ID == ""
		o.blurred[at] = o.blurred[at] || faulted || deleted
		if own {
			by.wrote = append(by.wrote, at)
		}
		for property, field := range r.shape.fields {
			if !own && before.documents[at][field] != after.documents[at][field] {
				o.authored[heldValue{at: at, side: verify.Index, property: property}] = true
			}
			if was.values[property] != is.values[property] && (!own || len(is.Shapes) > 1) {
				o.authored[heldValue{at: at, side: verify.Thread, property: property}] = true
			}
		}
	}
}

// blur is for the records of some indices, when their bases are no longer to be relied on.
func (o *oracle) blur(c *channel, concerns func(mapping.Locator) bool, all ...sides) {
	for at := range c.places(all...) {
		o.blurred[at] = o.blurred[at] || concerns(at)
	}
	maps.DeleteFunc(o.older, func(at mapping.Locator, _ bool) bool { return concerns(at) })
	maps.DeleteFunc(o.hidByRun, func(at mapping.Locator, _ bool) bool { return concerns(at) })
}

// broke is for an index that was replaced or rolled back.
func (o *oracle) broke(index string, before, after sides) {
	o.brokenIndices[index] = true
	delete(o.sinceRollback, index)
	o.tally["broken histories"]++
	concerns := func(at mapping.Locator) bool { return at.Index == index }
	for _, c := range o.channels {
		o.blur(c, concerns, before, after)
	}
	for _, c := range o.channels {
		for _, at := range slices.Concat(keysOf(o.bases), keysOf(c.places(before, after))) {
			if !concerns(at) || !c.covers(at) {
				continue
			}
			r := c.recordAt(at)
			was, is := r.shape.ofDocument(before.documents[at]), r.shape.ofDocument(after.documents[at])
			if base := o.bases[at]; base != nil && !o.unsure[at] && was != nil && !base.edited(r.shape, was) && !was.equal(is) {
				o.older[at] = true
			}
			o.unsure[at] = true
			delete(o.marked, at)
		}
		for link := range o.linksOf(c, before, after) {
			key := channelLink{c.name, link}
			o.unsureLinks[key] = o.unsureLinks[key] || index == c.relations
		}
	}
}

// usedNumber is for a user's write, even one that changes nothing. After a rollback, one that leaves no
// document behind it can pass for the delete of a document that was lost.
func (o *oracle) usedNumber(at mapping.Locator, deletes bool, now sides) {
	written, rolledBack := o.sinceRollback[at.Index]
	if !rolledBack {
		return
	}
	if o.sinceRollback[at.Index] = append(written, at); len(written) > 0 && (deletes || slices.Contains(written[1:], at)) {
		maps.DeleteFunc(o.older, func(lost mapping.Locator, _ bool) bool { return lost.Index == at.Index && now.documents[lost] == nil })
	}
}

// checkHistory judges a write to the item of a record whose document a break has set back.
func (o *oracle) checkHistory(a *account, r record) {
	if !o.older[r.at] {
		return
	}
	if delete(o.older, r.at); !a.overwrite {
		o.fail("history", "%s was set back by a break in its index's history, and that was published", r.at)
	}
}

// checkAlarms demands a cause for each conflict over a property, and for each warning of a break.
func (o *oracle) checkAlarms(a *account, after sides) {
	c := a.channel
	for _, entry := range a.logged {
		for _, d := range entry.Differences {
			at := entry.Locator
			if !d.Conflict || o.blurred[at] {
				continue
			}
			o.tally["conflicts held to their authors"]++
			if !o.authored[heldValue{at: at, side: verify.Index, property: d.Name}] || !o.authored[heldValue{at: at, side: verify.Thread, property: d.Name}] {
				o.fail("alarm", "%s reports a conflict over %s of %s, which only one side ever wrote", a.kind, d.Name, at)
			}
		}
	}
	for _, warning := range a.report.Warnings {
		named := func(index string) bool { return strings.Contains(warning, `"`+index+`"`) }
		if strings.Contains(warning, "not taken for edits") && !slices.ContainsFunc(keysOf(o.brokenIndices), named) {
			o.fail("alarm", "no history has broken, yet %s warns: %s", a.kind, warning)
		}
	}
	if a.dry || a.kind == verifying {
		return
	}
	if a.kind == publish && a.err == nil && a.only == "" && !a.overwrite {
		for at := range o.older {
			if c.covers(at) {
				o.tally["older documents passed over"]++
			}
		}
	}
	if o.interrupted[c.name] = a.unanswered; !a.unanswered {
		return
	}
	// Without versions, nothing shows that a write to an item never landed.
	touched := func(at mapping.Locator) bool {
		return c.covers(at) && (a.versionless || slices.Contains(a.wrote, at) || a.raced[c.recordAt(at).itemID])
	}
	for at := range c.places(a.before, after) {
		if touched(at) {
			o.blurred[at] = true
			delete(o.hidByRun, at)
		}
	}
	o.forgetful[c.name] = o.forgetful[c.name] || a.overtaken
}

// hides reports a document that the channel's alias leaves out.
func (c *channel) hides(s sides, at mapping.Locator) bool {
	return at.Index == c.filtered && s.documents[at]["x"] == hidden
}

func (c *channel) hidesAny(all ...sides) bool {
	return slices.ContainsFunc(all, func(s sides) bool {
		return slices.ContainsFunc(keysOf(s.documents), func(at mapping.Locator) bool { return c.hides(s, at) })
	})
}

// outOfSight reports a hidden document that the channel may be leaving alone.
func (a *account) outOfSight(at mapping.Locator) bool {
	return a.channel.hides(a.before, at) && !a.hidByRun[at]
}

// strays reports whether a pipeline would send something that the channel has to write elsewhere.
func strays(all ...sides) bool {
	astray := func(v values) bool { return slices.Contains(slices.Collect(maps.Values(v)), memserver.Astray) }
	return slices.ContainsFunc(all, func(s sides) bool {
		return slices.ContainsFunc(keysOf(s.items), func(id string) bool { return astray(s.items[id].values) }) ||
			slices.ContainsFunc(keysOf(s.documents), func(at mapping.Locator) bool { return astray(s.documents[at]) })
	})
}
