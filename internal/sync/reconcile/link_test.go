package reconcile_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
	"github.com/esthread/esthread/verify"
)

var (
	moon   = mapping.Locator{Index: "ships", ID: "moon"}
	orbits = mapping.Link{Source: nativeID, Name: "Orbits", Target: "es:fleet:ships:moon"}
	// upToDate is the entry that the channel writes for that link.
	upToDate = relations.Entry{
		Channel: channel, RelationExternalName: "Orbits",
		SourceLocator: locator, SourceItemID: orbits.Source, SourceName: "Red Five", SourceShape: "starship",
		TargetLocator: moon, TargetItemID: orbits.Target, TargetName: "Yavin 4",
		TargetOwnership: relations.Ownership{Owner: "yard", Channel: channel},
	}
)

// linkWorld is both sides of the link orbits. It begins with both ends, and with neither link nor entry.
type linkWorld struct {
	*world
	reconcile.ObservedLink
	homes map[string]plan.Home
}

type linkEvents []func(*linkWorld)

func newLinkWorld(t *testing.T, history linkEvents) *linkWorld {
	w := &linkWorld{world: newWorld(t), homes: map[string]plan.Home{
		orbits.Source: {Locator: locator, Shape: "starship"}, orbits.Target: {Locator: moon, Shape: "starship"},
	}}
	rows, err := w.store.LinkRows(t.Context(), []mapping.Link{orbits})
	require.NoError(t, err)
	w.Row, w.Status = rows[0], thread.Deleted
	w.Source.Status, w.Source.Item = thread.Found, mapping.Item{ID: orbits.Source, Name: "Red Five", Owner: channel}
	w.Target.Status, w.Target.Item = thread.Found, mapping.Item{ID: orbits.Target, Name: "Yavin 4", Owner: "yard"}
	w.plan.Relations = &plan.Index{Name: "links"}
	for _, happen := range history {
		happen(w)
	}
	return w
}

func (w *linkWorld) plannedLink(request plan.Request) (*reconcile.Rules, *reconcile.PlannedLink) {
	rules := w.rules(request)
	l := rules.WithEntries(rules.PlanLink(&w.ObservedLink), w.homes)
	if l.Action() == decide.CreateDocument {
		l.Writes[0].Entry = reconcile.Candidate{Row: w.rowOf(mapping.Locator{Index: "links", ID: "new"})}
	}
	return rules, l
}

// entry has the source {"id":ID}, and two ends that were never published.
func (w *linkWorld) entry(id string, content relations.Entry) *reconcile.Entry {
	end := &reconcile.Observed{Own: true}
	end.Row = w.row
	e := &reconcile.Entry{Content: content, Link: orbits, Source: end, Target: end}
	e.Row = w.rowOf(mapping.Locator{Index: "links", ID: id})
	e.Documents = []side.Document{{Token: ledger.Token{Term: 1}, Source: json.RawMessage(`{"id":"` + id + `"}`)}}
	return e
}

func hostsEntry(id string) func(*linkWorld) {
	return func(w *linkWorld) {
		w.Naming = append(w.Naming, w.entry(id, relations.Entry{SourceLocator: locator, TargetLocator: moon}))
	}
}

func stuckEntry(problem error) func(*linkWorld) {
	return func(w *linkWorld) {
		e := w.entry("stuck", relations.Entry{})
		e.Problem, e.Foreign = problem, problem == nil
		w.Stuck = append(w.Stuck, e)
	}
}

var (
	anEntry        = hostsEntry("host")
	malformedEntry = stuckEntry(errBroken)
	danglingEntry  = stuckEntry(reconcile.Dangling("targetLocator", moon, "does not exist"))
	foreignEntry   = stuckEntry(nil)
)

func ourEntry(w *linkWorld)         { w.Naming = append(w.Naming, w.entry("ours", upToDate)) }
func inThread(w *linkWorld)         { w.Status = thread.Found }
func agreedBefore(w *linkWorld)     { w.Row.Value.HasBase = true }
func linkMarked(w *linkWorld)       { w.Row.Value.Marked = true }
func linkMarkSurvives(w *linkWorld) { w.marks.Links = map[mapping.Link]bool{orbits: true} }
func anothersSource(w *linkWorld)   { w.Source.Item.Owner = "yard" }
func sourceEnded(w *linkWorld)      { w.Source = thread.Lookup{Status: thread.Unsubscribed} }
func sourceUnlisted(w *linkWorld)   { unlisted(w.world) }
func sourceHomeless(w *linkWorld)   { delete(w.homes, orbits.Source) }
func targetHomeless(w *linkWorld)   { delete(w.homes, orbits.Target) }
func targetDeleted(w *linkWorld)    { w.Target = thread.Lookup{Status: thread.Deleted} }
func targetRenamed(w *linkWorld)    { w.Target.Item.Name = "Endor" }
func targetElsewhere(w *linkWorld)  { w.Naming[0].Target = nil }
func targetUnlocated(w *linkWorld)  { w.Naming[0].Content.TargetLocator = mapping.Locator{} }
func entriesMissing(w *linkWorld)   { w.plan.Relations.Missing = true }
func entriesReplaced(w *linkWorld)  { w.plan.Breaks.Links = true }

func TestWhatBecomesOfALink(t *testing.T) {
	var (
		links, unlinks  = outcome{action: decide.CreateItem}, deletesItem
		enters, removes = outcome{action: decide.CreateDocument}, outcome{action: decide.DeleteDocument}
		rewrites        = outcome{action: decide.WriteDocument}
		warns           = outcome{reason: "an end that is missing"}
	)
	for _, c := range []struct {
		name                string
		given               linkEvents
		publish, soft, hard outcome
	}{
		{"on both sides", linkEvents{anEntry, inThread}, agrees, agrees, agrees},
		{"on neither", linkEvents{agreedBefore}, forgets, forgets, forgets},
		{"a new entry", linkEvents{anEntry}, links, leaves, leaves},
		{"a new entry of a subscribed source", linkEvents{anEntry, anothersSource}, links, leaves, leaves},
		{"a new link", linkEvents{inThread}, leaves, enters, enters},
		{"a deleted entry", linkEvents{agreedBefore, inThread}, unlinks, leaves, enters},
		{
			"a deleted entry of a subscribed source", linkEvents{agreedBefore, inThread, anothersSource},
			leaves, leaves, enters,
		},
		{"a link that its owner removed", linkEvents{agreedBefore, anEntry, anothersSource}, leaves, removes, removes},
		{"an ended subscription", linkEvents{agreedBefore, anEntry, sourceEnded}, leaves, leaves, leaves},
		{"a mark", linkEvents{agreedBefore, inThread, linkMarked}, inConflict(unlinks), leaves, enters},
		{"a surviving mark", linkEvents{agreedBefore, inThread, linkMarkSurvives}, inConflict(unlinks), leaves, enters},
		{
			"a missing index", linkEvents{agreedBefore, inThread, entriesMissing, entriesReplaced},
			leaves, leaves, enters,
		},
		{"a replaced index", linkEvents{agreedBefore, inThread, entriesReplaced}, leaves, enters, enters},
		{"a malformed entry", linkEvents{agreedBefore, inThread, malformedEntry}, nothing, nothing, nothing},
		{"a sound entry beside it", linkEvents{inThread, malformedEntry, anEntry}, agrees, agrees, agrees},
		{"an entry that is now another's", linkEvents{agreedBefore, inThread, foreignEntry}, nothing, nothing, nothing},
		{"a source out of scope", linkEvents{agreedBefore, inThread, sourceUnlisted}, nothing, nothing, nothing},
		{"a source with no document", linkEvents{inThread, sourceHomeless}, leaves, leaves, leaves},
		{"a target with no item", linkEvents{anEntry, targetDeleted}, warns, leaves, leaves},
		{"a target with no document either", linkEvents{anEntry, targetDeleted, targetElsewhere}, warns, warns, warns},
		{"our entry, up to date", linkEvents{ourEntry, inThread}, agrees, agrees, agrees},
		{"our entry, with an old name", linkEvents{ourEntry, inThread, targetRenamed}, agrees, rewrites, rewrites},
	} {
		t.Run(c.name, func(t *testing.T) {
			wants := map[plan.Operation]outcome{plan.Publish: c.publish, plan.SoftRefresh: c.soft, plan.Refresh: c.hard}
			for operation, want := range wants {
				_, l := newLinkWorld(t, c.given).plannedLink(plan.Request{Operation: operation})
				intent := l.Intents()[0]
				assert.Equal(t, want.action, l.Action(), operation)
				assert.Equal(t, want.conflict, intent.Conflict, operation)
				assert.Equal(t, want == warns, intent.Outcome == verify.Warning, operation)
				assert.Contains(t, intent.Reason, want.reason, operation)
			}
		})
	}
}

func TestADryRunCountsOnTheItemsThatItWouldHavePublished(t *testing.T) {
	_, l := newLinkWorld(t, linkEvents{anEntry, targetDeleted}).plannedLink(dry(publish))
	assert.Equal(t, decide.CreateItem, l.Action())
}

func TestTheEntriesThatALinkWrites(t *testing.T) {
	renamed, unlocated := upToDate, upToDate
	renamed.TargetName, unlocated.TargetLocator = "Endor", mapping.Locator{}
	// A nil entry is deleted.
	type entries map[string]*relations.Entry
	for _, c := range []struct {
		name       string
		given      linkEvents
		needsHomes bool
		want       entries
	}{
		{"a new one", linkEvents{inThread}, true, entries{"new": &upToDate}},
		{"for a target with no document", linkEvents{inThread, targetHomeless}, true, entries{"new": &unlocated}},
		{"once that has one", linkEvents{inThread, ourEntry, targetUnlocated}, true, entries{"ours": &upToDate}},
		{
			"none of the host's", linkEvents{inThread, anEntry, ourEntry, targetRenamed},
			false, entries{"ours": &renamed},
		},
		{"all, in a delete", linkEvents{agreedBefore, anEntry, ourEntry}, false, entries{"host": nil, "ours": nil}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, got := newLinkWorld(t, c.given), entries{}
			rules, l := w.plannedLink(hard)
			for _, write := range l.Writes {
				got[write.Entry.Locator().ID] = write.Content
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.needsHomes, rules.NeedsHomes(rules.PlanLink(&w.ObservedLink)))
		})
	}
}

func TestWhichDocumentCanNameAnItem(t *testing.T) {
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		want    bool
	}{
		{"its copy", copied, hard, true},
		{"a stranger in its place", published, hard, false},
		{"a copy that was never made", all(), hard, false},
		{"one that a dry run would make", all(), dry(soft), true},
		{"a deleted copy, which a soft refresh leaves", all(copied, documentDeleted, ran(soft)), dry(soft), false},
		{"and a hard one would restore", all(copied, documentDeleted, ran(soft)), dry(hard), true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			assert.Equal(t, c.want, w.rules(c.request).CanName(copyID, plan.Home{Locator: locator}, &w.row.Record))
		})
	}
}

func TestTheLogIsToldOfEveryEntryThatGoes(t *testing.T) {
	_, l := newLinkWorld(t, linkEvents{agreedBefore, anEntry, ourEntry}).plannedLink(hard)
	assert.Equal(t, []string{`deleted host {"id":"host"}`, `deleted ours {"id":"ours"}`},
		lists.Map(l.Intents(), func(e verify.Entry) string {
			return string(e.Outcome) + " " + e.Locator.ID + " " + string(e.Document)
		}))
	assert.Equal(t, []verify.Entry{{}}, l.Postpone().Intents(), "nothing while the delete waits")
}

func TestWhatAVerifyFindsOfALink(t *testing.T) {
	for _, c := range []struct {
		name    string
		given   linkEvents
		outcome verify.Outcome
		moved   verify.Side
		differs bool
	}{
		{"both sides", linkEvents{anEntry, inThread}, verify.InSync, "", false},
		{"a new entry", linkEvents{anEntry}, verify.OnlyInIndex, verify.Index, true},
		{"a deleted entry", linkEvents{agreedBefore, inThread}, verify.OnlyInThread, verify.Index, true},
		{"a removed link", linkEvents{agreedBefore, anEntry}, verify.OnlyInIndex, verify.Thread, true},
		{"no target", linkEvents{anEntry, targetDeleted, targetElsewhere}, verify.Warning, "", false},
		{"a malformed entry, which has its own warning", linkEvents{inThread, malformedEntry}, "", "", false},
		{"out of scope", linkEvents{inThread, sourceUnlisted}, "", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, l := newLinkWorld(t, c.given).plannedLink(verifying)
			finding, differs := l.Finding()
			assert.Equal(t, c.outcome, finding.Outcome)
			assert.Equal(t, c.moved, finding.Moved)
			assert.Equal(t, c.differs, differs)
			assert.Zero(t, l.Action())
		})
	}
}

func TestTheRecordOfALink(t *testing.T) {
	type record = ledger.LinkRecord
	rewound := func(w *linkWorld) { w.Row.Value.Rewound = decide.IndexSide }
	host, fresh, stuck := []string{"host"}, []string{"new"}, []string{"stuck"}
	for _, c := range []struct {
		name    string
		given   linkEvents
		request plan.Request
		fate    side.Fate
		// want is nil if nothing is left.
		want *record
	}{
		{
			"agreed after doubt", linkEvents{agreedBefore, anEntry, inThread, linkMarked, rewound}, publish, 0,
			&record{Entries: host, HasBase: true, Standing: ledger.InSync},
		},
		{
			"published", linkEvents{anEntry},
			publish, side.Applied, &record{Entries: host, HasBase: true, Standing: ledger.InSync},
		},
		{
			"entered", linkEvents{inThread},
			hard, side.Applied, &record{Entries: fresh, HasBase: true, Standing: ledger.InSync},
		},
		{
			"lost, so that its entry may exist", linkEvents{inThread},
			hard, side.Lost, &record{Entries: fresh, Marked: true},
		},
		{"raced", linkEvents{inThread}, hard, side.Raced, &record{Entries: fresh}},
		{"refused", linkEvents{inThread}, hard, side.Refused, &record{}},
		{"deleted", linkEvents{agreedBefore, anEntry}, hard, side.Applied, nil},
		{
			"a refused delete", linkEvents{agreedBefore, anEntry},
			hard, side.Refused, &record{Entries: host, HasBase: true},
		},
		{"forgotten", linkEvents{agreedBefore}, hard, 0, nil},
		{
			"left in doubt", linkEvents{agreedBefore, inThread, linkMarked, rewound}, publish, 0,
			&record{HasBase: true, Marked: true, Rewound: decide.IndexSide},
		},
		{
			"a target with no document is looked at again", linkEvents{inThread, targetHomeless}, hard, side.Applied,
			&record{Entries: fresh, HasBase: true},
		},
		{
			"an old name waits for a refresh", linkEvents{inThread, ourEntry, targetRenamed}, publish, 0,
			&record{Entries: []string{"ours"}, HasBase: true},
		},
		{
			"malformed", linkEvents{agreedBefore, inThread, malformedEntry},
			hard, 0, &record{Entries: stuck, HasBase: true},
		},
		{
			"dangling, to start afresh", linkEvents{agreedBefore, inThread, danglingEntry},
			hard, 0, &record{Entries: stuck},
		},
		{
			"out of scope", linkEvents{agreedBefore, inThread, sourceUnlisted}, hard, 0,
			&record{HasBase: true, Standing: ledger.Ignored},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newLinkWorld(t, c.given)
			rules, l := w.plannedLink(c.request)
			require.Equal(t, c.fate != 0, l.Action().Writes())
			written := slices.Repeat([]side.Written{{Fate: c.fate}}, len(l.Writes))
			a := &reconcile.AppliedLink{PlannedLink: l, Fate: c.fate, Written: written}
			require.Equal(t, c.want == nil, a.Removed())
			if c.want == nil {
				return
			}
			c.want.Link = orbits
			if c.want.Standing == ledger.Unsettled {
				c.want.Run = w.plan.Run
			}
			assert.Equal(t, *c.want, rules.LinkRecord(a))
		})
	}
}

func TestAPostponedLinkWaitsWithItsBase(t *testing.T) {
	w := newLinkWorld(t, linkEvents{agreedBefore, inThread})
	rules, l := w.plannedLink(publish)
	a := &reconcile.AppliedLink{PlannedLink: l.Postpone()}
	assert.Zero(t, a.Action())
	assert.False(t, a.Removed())
	assert.Equal(t, ledger.LinkRecord{Link: orbits, HasBase: true, Doomed: true, Run: w.plan.Run}, rules.LinkRecord(a))
}

func TestTheItemAtTheEndOfAnEntry(t *testing.T) {
	for _, c := range []struct {
		name                  string
		given                 event
		request               plan.Request
		hint, itemID, problem string
	}{
		{"a native document, whatever the hint", published, publish, copyID, nativeID, ""},
		{"a copy", copied, publish, "", copyID, ""},
		{"another channel's copy", all(document(`{}`), controlledBy("navy")), publish, "", copyID, ""},
		{"a stranger", all(unlisted, document(`{}`)), publish, "", "", "is not this channel's"},
		{"a twin", all(published, twin), publish, "", nativeID, "cannot be used"},
		{"no document, and a hint that fits", all(), publish, copyID, copyID, "does not exist"},
		{"no document, and one that does not", all(), publish, "y-wing", nativeID, "does not exist"},
		{"one that a dry run would have restored", all(published, documentDeleted), dry(hard), "", nativeID, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			rules := w.rules(c.request)
			itemID, problem := rules.ItemAt(w.observe(rules), "sourceLocator", c.hint)
			assert.Equal(t, c.itemID, itemID)
			assertError(t, c.problem, problem)
		})
	}
}

func TestAnEntrysRecordKeepsTheLastLinkThatItNamed(t *testing.T) {
	e := newLinkWorld(t, nil).entry("host", upToDate)
	sound := e.Record()
	assert.Equal(t, ledger.Record{
		Locator: e.Locator(), Role: ledger.Entry, Standing: ledger.Ignored, Present: true,
		DocumentToken: e.Document().Token, Link: orbits,
	}, sound)

	e.Row.Record, e.Link, e.Problem = sound, mapping.Link{}, errBroken
	assert.Equal(t, ledger.Record{Locator: e.Locator(), Role: ledger.Entry, Present: true, Link: orbits}, e.Record())
}
