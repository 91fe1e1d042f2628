package reconcile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
)

// serverMade is what a pipeline has made of the last write, which its reply does not show.
func serverMade(text string) event {
	return func(w *world) { w.found.Documents[0].Source = json.RawMessage(text) }
}

// keptAs is a thread that stores these properties. What it has altered within the shape is named.
func keptAs(properties, altered string) answer {
	return func(w *world, a *reconcile.Applied) {
		kept := *a.NewItem
		kept.Properties = json.RawMessage(properties)
		a.WroteItem(side.ItemWritten{Fate: side.Applied, Item: w.storeItem(kept), Altered: altered})
	}
}

func TestTheRecordAfterEachFate(t *testing.T) {
	const edit = `{"a":2,"b":1}`
	writes := map[string]struct {
		given   event
		request plan.Request
		planned outcome
	}{
		"item":     {document(edit), publish, writesItem(edit)},
		"document": {item(edit), soft, writesDocument(edit)},
	}
	for written, write := range writes {
		for _, c := range []struct {
			name           string
			reply          answer
			inSync, marked bool
			failure        string
			// next is what the same request then comes to.
			next outcome
		}{
			{name: "applied", reply: stored, inSync: true, next: agrees},
			{
				name: "lost", reply: unapplied(side.Lost, errBroken),
				marked: true, failure: "broken", next: inConflict(write.planned),
			},
			{name: "raced", reply: unapplied(side.Raced, nil), next: write.planned},
			{name: "refused", reply: unapplied(side.Refused, errBroken), failure: "broken", next: write.planned},
		} {
			t.Run(written+" "+c.name, func(t *testing.T) {
				w := newWorld(t, published, write.given)
				base := w.row.Base
				assertError(t, c.failure, w.run(write.request, c.reply).Err)

				assert.Equal(t, c.marked, w.row.Marked)
				assert.Equal(t, w.plan.Run, w.row.Run)
				if c.inSync {
					assert.Equal(t, ledger.InSync, w.row.Standing)
					assert.NotEqual(t, base, w.row.Base)
					assert.Equal(t, w.found.Documents[0].Token, w.row.DocumentToken)
					assert.Equal(t, w.item.Version, w.row.ItemToken)
				} else {
					assert.Equal(t, ledger.Unsettled, w.row.Standing)
					assert.Equal(t, base, w.row.Base)
					assert.Empty(t, w.row.ItemToken)
				}
				_, next := w.planned(write.request)
				c.next.assert(t, next)
			})
		}
	}
}

func TestALostRaceIsNoFailure(t *testing.T) {
	assert.NoError(t, newWorld(t, published, item(`{}`)).run(hard, unapplied(side.Raced, eserr.ErrConflict)).Err)
}

func TestWhenNothingIsLeftOfARecord(t *testing.T) {
	strangers := all(document(`{}`), controlledBy("navy"))
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		reply   answer
		removed bool
	}{
		{"a deleted item", all(published, documentDeleted), publish, stored, true},
		{"a deleted document", all(published, itemDeleted), hard, stored, true},
		{"a delete that was lost", all(published, itemDeleted), hard, unapplied(side.Lost, errBroken), false},
		{"a delete that raced", all(published, itemDeleted), hard, unapplied(side.Raced, nil), false},
		{"both sides gone", all(published, itemDeleted, documentDeleted), publish, nil, true},
		{"a get that failed", all(published, itemDeleted, unreadable(errBroken)), publish, nil, false},
		{"a stranger, which has to be counted", strangers, publish, nil, false},
		{"a stranger that has gone", all(strangers, ran(publish), documentDeleted), publish, nil, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			w.run(c.request, c.reply)
			assert.Equal(t, c.removed, !w.row.Exists())
		})
	}
}

func TestAPostponedDeleteWaitsWithItsBase(t *testing.T) {
	w := newWorld(t, published, documentDeleted)
	rules, p := w.planned(publish)
	held := p.Postpone()
	assert.Zero(t, held.Action())
	assert.Zero(t, held.Intent())
	deletesItem.assert(t, p)

	a := reconcile.Unapplied(held)
	require.False(t, a.Removed())
	record := rules.Record(a)
	assert.True(t, record.Doomed)
	assert.Equal(t, w.plan.Run, record.Run)
	assert.Equal(t, ledger.Unsettled, record.Standing)
	assert.Equal(t, w.row.Base, record.Base)

	refused := reconcile.Unapplied(p.Fail(errBroken))
	fails("broken").assert(t, refused.Planned)
	assert.False(t, rules.Record(refused).Doomed)
}

func TestTheRecordWhereNothingIsWritten(t *testing.T) {
	type summary struct {
		standing                       ledger.Standing
		base, present, token, isMarked bool
	}
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		want    summary
	}{
		{"an edit that waits for a publish", document(`{}`), soft, summary{base: true, present: true}},
		{"an edit that waits for a refresh", item(`{}`), publish, summary{base: true, present: true, token: true}},
		{"a deleted document", documentDeleted, soft, summary{base: true}},
		{"an edit against a delete", all(item(`{}`), documentDeleted), publish, summary{}},
		{"a get that told nothing", unreadable(errBroken), publish, summary{base: true, present: true}},
		{
			"an index that is no longer listed", unlisted,
			hard, summary{standing: ledger.Ignored, base: true, present: true},
		},
		{"a document outside its alias", hidden, hard, summary{standing: ledger.Ignored, base: true}},
		{
			"a mark, until the sides agree", all(marked, document(`{}`)),
			soft, summary{base: true, present: true, isMarked: true},
		},
		{
			"a mark, once they do", marked,
			soft, summary{standing: ledger.InSync, base: true, present: true, token: true},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, published, c.given)
			require.False(t, w.run(c.request, nil).Action().Writes())
			got := w.row
			hasBase, hasToken := got.Base != nil, !got.DocumentToken.IsZero()
			assert.Equal(t, c.want, summary{got.Standing, hasBase, got.Present, hasToken, got.Marked})
		})
	}
}

func TestOnlyARecordThatIsInSyncIsNotWrittenAgain(t *testing.T) {
	w := newWorld(t, published)
	before := w.row.Record
	w.run(publish, nil)
	assert.Equal(t, before, w.row.Record)

	all(item(`{}`), ran(publish), ran(publish))(w)
	assert.Equal(t, w.plan.Run, w.row.Run, "or the run would meet it a second time")
}

func TestBothPlacesOfATwinAreRecorded(t *testing.T) {
	w := newWorld(t, published, twin)
	w.run(publish, nil)
	assert.Equal(t, []ledger.Place{w.found.Documents[0].Place, w.found.Documents[1].Place}, w.row.Places())
}

func TestAMirrorRemembersTheShapeThatItMirroredUnder(t *testing.T) {
	w := newWorld(t, mirrored, listedAs("mistyped"))
	w.run(hard, unapplied(side.Refused, errBroken))
	assert.Equal(t, "starship", w.row.Shape)
}

func TestTheBaseMovesOnlyWhereTheSidesAgree(t *testing.T) {
	editedApart := all(published, document(`{"a":2,"b":1}`), item(`{"a":1,"b":3}`))
	checkPlans(t, []planCase{
		{"the item's edit is still one", all(editedApart, ran(publish)), soft, writesDocument(`{"a":2,"b":3}`)},
		{"the document's edit is still one", all(editedApart, ran(merge)), publish, writesItem(`{"a":2,"b":3}`)},
		{
			"a conflict is still one", all(published, document(`{"a":2}`), item(`{"a":3}`), ran(soft)),
			soft, inConflict(leaves),
		},
		{
			"a return to an old value is an edit", all(editedApart, ran(overwrite), item(`{"a":1}`)),
			soft, writesDocument(`{"a":1}`),
		},
	})
}

func TestWhatTheThreadMakesOfAWrite(t *testing.T) {
	altering := keptAs(`{"a":1.2}`, `the property "a"`)
	w := newWorld(t, document(`{"a":1.23}`))
	assert.ErrorContains(t, w.run(publish, altering).Unsure, `the property "a"`)
	assert.Equal(t, ledger.Unsettled, w.row.Standing)

	checkPlans(t, []planCase{
		{
			"an altered value overwrites only as a conflict", all(document(`{"a":1.23}`), answered(publish, altering)),
			soft, inConflict(writesDocument(`{"a":1.2}`)),
		},
		{
			"an addition outside the shape is no edit",
			all(onlyA, document(`{"a":1}`), answered(publish, keptAs(`{"a":1,"stamp":1}`, "")), documentDeleted),
			publish, deletesItem,
		},
	})
}

func TestWhatAPipelineMakesOfAWrite(t *testing.T) {
	const made = `{"a":2,"b":1,"added":1}`
	rewritten := all(piped, published, item(`{"a":2,"b":1}`), ran(hard), serverMade(made))
	checkPlans(t, []planCase{
		{"a publish takes it", rewritten, publish, writesItem(made)},
		{"a refresh does not write the same again", rewritten, hard, leavesBecause("the server changed")},
		{"nor does the next", all(rewritten, ran(hard)), hard, leavesBecause("the server changed")},
		{"but it writes an item's edit", all(rewritten, item(`{"a":3}`)), hard, writesDocument(`{"a":3}`)},
		{"and undoes someone's edit", all(rewritten, document(made)), hard, writesDocument(`{"a":2,"b":1}`)},
		{"outside the shape it is no edit", all(onlyA, rewritten, itemDeleted), soft, deletesDocument},
		{"a mirror lets it be", all(piped, mirrored, serverMade(made), item(`{"a":1,"b":1}`)), hard, agrees},
	})
}

func TestARoundedValueStandsForTheExactOne(t *testing.T) {
	const exact, inexact = `{"v":[0.123456789012],"a":1}`, `{"v":[0.12345679],"a":1}`
	rounded := all(rounding, subscribed(exact), answered(hard, storedAs(inexact)), unclaimed)
	// With a new version of the item, the sides are compared.
	compared := all(rounded, item(exact))
	checkPlans(t, []planCase{
		{"it is no edit", compared, publish, agrees},
		{"nor is it written again", compared, hard, agrees},
		{"nor after further runs", all(compared, ran(publish), item(exact)), overwrite, agrees},
		{
			"an edit beside it leaves the item exact", all(rounded, document(`{"v":[0.12345679],"a":2}`)),
			publish, writesItem(`{"v":[0.123456789012],"a":2}`),
		},
		{
			"an edit of it is published", all(rounded, document(`{"v":[0.5],"a":1}`)),
			publish, writesItem(`{"v":[0.5],"a":1}`),
		},
		{
			"the item's edit is no conflict", all(rounded, item(`{"v":[0.5],"a":1}`)),
			soft, writesDocument(`{"v":[0.5],"a":1}`),
		},
		{"the item may take the rounded value", all(rounded, item(inexact)), soft, agrees},
		{
			"what was published from it is agreed",
			all(rounded, document(`{"v":[0.5],"a":1}`), ran(publish), item(exact)), soft, writesDocument(exact),
		},
		{"a reset has no edit to keep", all(rounded, unsubscribed), reset, deletesDocument},
	})
}

func TestACopysControlEntry(t *testing.T) {
	rules, p := newWorld(t, subscribed(`{"a":1}`)).planned(hard)
	a := reconcile.Unapplied(p)
	want := control.Entry{Locator: locator, Channel: channel, ItemID: copyID, Shape: "starship", Owner: "yard"}
	assert.Equal(t, &want, rules.ConfirmedEntry(a))
	assert.True(t, rules.PendingEntry(a).Pending)

	rules, p = newWorld(t, copied, itemDeleted).planned(hard)
	assert.Equal(t, &want, rules.ConfirmedEntry(reconcile.Unapplied(p)), "it keeps the owner of an item that has gone")
}
