package reconcile_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

var errBroken = errors.New("it is broken")

// assertError wants no error for an empty text.
func assertError(t *testing.T, text string, err error) {
	t.Helper()
	if text == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, text)
	}
}

func TestWhoseADocumentIs(t *testing.T) {
	type identity struct {
		role                   ledger.Role
		itemID, shape          string
		controlled, outOfScope bool
	}
	var (
		native     = identity{role: ledger.Native, itemID: nativeID, shape: "starship"}
		leftAlone  = identity{role: ledger.Native, itemID: nativeID, shape: "starship", outOfScope: true}
		ourCopy    = identity{role: ledger.Copy, itemID: copyID, shape: "starship", controlled: true}
		mirrorCopy = identity{role: ledger.Copy, itemID: copyID, shape: "starship"}
		foreign    = identity{role: ledger.Foreign, outOfScope: true}
	)
	const taken, claimed = "already has its id", `claimed by the channel "navy"`
	some, wanted := document(`{}`), subscribed(`{}`)
	ofAnotherItem := func(w *world) { w.control.ItemID = "y-wing" }

	for _, c := range []struct {
		name            string
		given           event
		want            identity
		denied, problem string
	}{
		{name: "in a listed index", given: some, want: native},
		{name: "in an index that is not listed", given: all(unlisted, some), want: foreign},
		{name: "published, and no longer listed", given: all(published, unlisted), want: leftAlone},
		{name: "published, whatever a control entry says", given: all(published, controlledBy("navy")), want: native},
		{name: "with our control entry and no record", given: all(some, controlledBy(channel)), want: ourCopy},
		{name: "a copy that has lost its control entry", given: all(copied, controlLost), want: ourCopy},
		{name: "another channel's copy", given: all(some, controlledBy("navy")), want: foreign},
		{
			name: "our copy under another's entry", given: all(copied, controlledBy("navy")),
			want: ourCopy, problem: claimed,
		},

		{name: "claimed, and free", given: wanted, want: ourCopy},
		{name: "claimed, and a new document", given: all(some, wanted), want: native, denied: taken},
		{name: "claimed, and published", given: all(published, documentDeleted, wanted), want: native, denied: taken},
		{name: "claimed, and a stranger", given: all(unlisted, some, wanted), want: foreign, denied: taken},
		{
			name: "claimed, and reserved by another", given: all(wanted, controlledBy("navy")),
			want: foreign, denied: claimed,
		},
		{
			name: "claimed, and another item's copy", given: all(wanted, controlledBy(channel), ofAnotherItem),
			want: identity{role: ledger.Copy, itemID: "y-wing", shape: "starship", controlled: true}, denied: taken,
		},

		{name: "found twice", given: all(some, twin), want: native, problem: "exists twice"},
		{name: "unreadable", given: all(published, unreadable(errBroken)), want: native, problem: "broken"},
		{
			name: "new, with an unreadable control entry", given: all(some, controlUnreadable(errBroken)),
			problem: "broken",
		},
		{
			name: "a copy with such an entry", given: all(copied, controlUnreadable(errBroken)),
			want: ourCopy, problem: "broken",
		},
		{name: "outside an alias's filter", given: all(filteredAlias, published, hidden), want: leftAlone},

		{name: "in a mirror", given: all(mirror, some), want: mirrorCopy},
		{name: "in a mirror, and claimed", given: all(mirror, some, wanted), want: mirrorCopy},
		{
			name: "in a mirror whose listing has changed", given: all(mirrored, listedAs("wreck")),
			want: identity{role: ledger.Copy, itemID: copyID, shape: "wreck"},
		},
		{
			name:  "in a mirror, for an item whose id is too long to be the document's",
			given: all(mirror, wanted, func(w *world) { w.claim.ItemID = "a long id" }),
			want:  identity{role: ledger.Copy, itemID: "a long id", shape: "starship"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			got := w.rules(publish).Identify(w.candidate(), w.control)
			assert.Equal(t, c.want, identity{got.Role, got.ItemID, got.Shape.Name, got.Controlled, got.OutOfScope})
			assertError(t, c.denied, got.Denied)
			assertError(t, c.problem, got.Problem)
		})
	}
}

func TestADenialFailsTheItemThatClaimed(t *testing.T) {
	w := newWorld(t, published, subscribed(`{}`))
	denial := w.observe(w.rules(hard)).Denial()
	assert.Equal(t, verify.Failed, denial.Outcome)
	assert.Equal(t, copyID, denial.ItemID)
	assert.Equal(t, locator, denial.Locator)
}

func TestADocumentThatOurOwnWriteHidStaysInStep(t *testing.T) {
	hiddenByUs := all(item(`{"a":2}`), ran(hard), hidden)
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		inStep  bool
	}{
		{"by our write", hiddenByUs, publish, true},
		{"by our write, some runs ago", all(hiddenByUs, ran(publish), ran(hard)), publish, true},
		{"by our write, and edited since", all(hiddenByUs, document(`{"a":3}`)), hard, false},
		{"by an edit", all(document(`{"a":2}`), hidden), hard, false},
		{"by a narrower filter", hidden, hard, false},
		{"perhaps by a crashed run, to a refresh", all(marked, document(`{"a":2}`), hidden), soft, true},
		{"perhaps by a crashed run, to a dry one", all(markSurvives, document(`{"a":2}`), hidden), dry(hard), true},
		{"perhaps by a crashed run, to a publish", all(marked, document(`{"a":2}`), hidden), publish, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, filteredAlias, published, c.given)
			assert.Equal(t, c.inStep, !w.observe(w.rules(c.request)).OutOfScope)
		})
	}
}

func TestTheStateOfAnItem(t *testing.T) {
	type state struct {
		item            decide.ItemState
		own, outOfScope bool
	}
	const present, deleted, ended = decide.ItemPresent, decide.ItemDeleted, decide.ItemEnded
	ownCopy := all(subscribed(`{}`), ownedBy(channel), ran(hard), unclaimed)
	shapeSentElsewhere := func(w *world) {
		unlisted(w)
		w.config.Indices = mapping.Indices{{Index: "hangar", Shape: "starship"}}
	}
	for _, c := range []struct {
		name  string
		given event
		want  state
	}{
		{"published", published, state{item: present, own: true}},
		{"published, and given away", all(published, ownedBy("yard")), state{item: present}},
		{"never published", document(`{}`), state{item: deleted, own: true}},
		{"published, and deleted", all(published, itemDeleted), state{item: deleted, own: true}},
		{"given away, and deleted", all(published, ownedBy("yard"), ran(publish), itemDeleted), state{item: deleted}},
		{"subscribed", copied, state{item: present}},
		{"no longer subscribed", all(copied, unsubscribed), state{item: ended}},
		{"deleted by its owner", all(copied, itemDeleted), state{item: deleted}},
		{"own, born in the thread, and deleted", all(ownCopy, itemDeleted), state{item: deleted, own: true}},
		{
			"the same, with only the control entry left", all(ownCopy, itemDeleted, ledgerLost),
			state{item: deleted, own: true},
		},
		{"another's, with only the control entry left", all(copied, itemDeleted, ledgerLost), state{item: deleted}},
		{"with a further shape", all(copied, shaped("wreck", "starship")), state{item: present}},
		{"without the copy's shape", all(copied, shaped("wreck")), state{item: ended}},
		{
			"with a shape that now goes elsewhere", all(copied, shapeSentElsewhere),
			state{item: present, outOfScope: true},
		},
		{"of a stranger's document", all(document(`{}`), controlledBy("navy")), state{outOfScope: true}},
		{"mirrored", mirrored, state{item: present}},
		{"mirrored, without the index's shape", all(mirrored, shaped("wreck")), state{item: ended}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			got := w.observe(w.rules(hard))
			assert.Equal(t, c.want, state{got.ItemState, got.Own, got.OutOfScope})
			assert.Equal(t, c.want.item == present, got.Item() != nil)
		})
	}
}

func TestWhichSidesAreRewound(t *testing.T) {
	older := func(w *world) { w.found.Documents[0].Token.SeqNo-- }
	intactThrough := func(offset int64) event {
		return func(w *world) { w.plan.Breaks.Intact = map[string]int64{"ships": w.row.DocumentToken.SeqNo + offset} }
	}
	for _, c := range []struct {
		name  string
		given event
		want  decide.Sides
	}{
		{"after an edit", all(published, document(`{}`)), 0},
		{"in a replaced index", all(published, indexReplaced), decide.IndexSide},
		{"where a get finds an older version", all(published, older), decide.IndexSide},
		{"where a scan does, which may trail", all(published, older, scanned), 0},
		{"among the writes that an index lost", all(published, intactThrough(-1)), decide.IndexSide},
		{"before those", all(published, intactThrough(0)), 0},
		{"in a restored thread", all(published, threadBroke), decide.ThreadSide},
		{"after both breaks", all(published, threadBroke, indexReplaced), decide.IndexSide | decide.ThreadSide},
		{"with no base", all(document(`{}`), threadBroke), 0},
		{"in a mirror", all(mirrored, threadBroke, indexReplaced), 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			assert.Equal(t, c.want, w.observe(w.rules(publish)).Rewound)
		})
	}
}

func TestASightingInAReplacedIndexKeepsTheBreak(t *testing.T) {
	w := newWorld(t, published, indexReplaced, document(`{}`))
	place := w.found.Documents[0].Place
	record := w.rules(publish).Sighted(w.row, w.index(), []ledger.Place{place})
	assert.Equal(t, decide.IndexSide, record.Base.Rewound)
	assert.Equal(t, ledger.Unsettled, record.Standing)
	assert.Contains(t, record.Places(), place)
	assert.Zero(t, w.row.Base.Rewound, "the row is as it was read")
}

func TestForgottenSettingsAreWarnedOf(t *testing.T) {
	for _, c := range []struct {
		name    string
		given   event
		warning string
	}{
		{"the same declaration", all(onlyA, published), ""},
		{"a new declaration", all(published, onlyA), ""},
		{"a lost declaration", all(onlyA, published, undeclared), "was declared and no longer is"},
		{"another shape", all(published, listedAs("wreck")), `had the shape "starship" and now has "wreck"`},
		{"an index that is left alone", all(onlyA, published, undeclared, unlisted), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, p := newWorld(t, c.given).planned(publish)
			if c.warning == "" {
				assert.Empty(t, p.ShapeWarnings())
				return
			}
			require.Len(t, p.ShapeWarnings(), 1)
			assert.Contains(t, p.ShapeWarnings()[0], c.warning)
		})
	}
}
