package reconcile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// outcome is what a plan comes to.
type outcome struct {
	action   decide.Action
	conflict bool
	// written is the source or the properties, byte for byte.
	written string
	// reason and failure are parts of those texts.
	reason, failure string
}

var (
	nothing         = outcome{}
	agrees          = outcome{action: decide.Agree}
	leaves          = outcome{action: decide.Leave}
	forgets         = outcome{action: decide.Forget}
	deletesItem     = outcome{action: decide.DeleteItem}
	deletesDocument = outcome{action: decide.DeleteDocument}
)

func createsItem(text string) outcome { return outcome{action: decide.CreateItem, written: text} }
func writesItem(text string) outcome  { return outcome{action: decide.WriteItem, written: text} }
func createsDocument(text string) outcome {
	return outcome{action: decide.CreateDocument, written: text}
}
func writesDocument(text string) outcome  { return outcome{action: decide.WriteDocument, written: text} }
func leavesBecause(reason string) outcome { return outcome{action: decide.Leave, reason: reason} }
func fails(failure string) outcome        { return outcome{failure: failure} }

func inConflict(o outcome) outcome {
	o.conflict = true
	return o
}

func (want outcome) assert(t *testing.T, p *reconcile.Planned) {
	t.Helper()
	assertError(t, want.failure, p.Failure)
	assert.Equal(t, want.action, p.Action(), "action")
	assert.Equal(t, want.conflict, p.Intent().Conflict, "conflict")
	assert.Contains(t, p.Decision.Reason, want.reason)
	written := p.NewSource
	if p.NewItem != nil {
		written = p.NewItem.Properties
	}
	assert.Equal(t, want.written, string(written))
}

type planCase struct {
	name    string
	given   event
	request plan.Request
	want    outcome
}

func checkPlans(t *testing.T, cases []planCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			_, p := newWorld(t, c.given).planned(c.request)
			c.want.assert(t, p)
		})
	}
}

func TestWhatIsWritten(t *testing.T) {
	const exact = `{"big":9007199254740993,"fine":0.10000000000000000001,"null":null,"text":"","list":[],"object":{}}`
	editedApart := all(document(`{"a":2,"b":1}`), item(`{"a":1,"b":3}`))
	renamed := declared(`{"properties":{"a":{"field":"a_field"}}}`)
	checkPlans(t, []planCase{
		{"exact values into the thread", document(exact), publish, createsItem(exact)},
		{"exact values into the index", subscribed(exact), soft, createsDocument(exact)},
		{"another spelling", all(published, document(`{ "b":1.0, "a":1e0 }`)), publish, agrees},
		{"a removed field", all(published, document(`{"b":1}`)), publish, writesItem(`{"b":1}`)},
		{"a removed property", all(published, item(`{"b":1}`)), soft, writesDocument(`{"b":1}`)},
		{"a null in its place", all(published, item(`{"a":null,"b":1}`)), soft, writesDocument(`{"a":null,"b":1}`)},
		{"only the document's edit", all(published, editedApart), publish, writesItem(`{"a":2,"b":3}`)},
		{"only the item's edit", all(published, editedApart), merge, writesDocument(`{"a":2,"b":3}`)},
		{"nothing beside an unpublished edit", all(published, editedApart), soft, leaves},
		{"all of the item", all(published, editedApart), hard, writesDocument(`{"a":1,"b":3}`)},
		{"all of the document", all(published, editedApart), overwrite, writesItem(`{"a":2,"b":1}`)},
		{"only the shape", all(onlyA, document(`{"a":1,"b":1}`)), publish, createsItem(`{"a":1}`)},
		{"beside other fields", all(onlyA, published, item(`{"a":2}`)), hard, writesDocument(`{"a":2,"b":1}`)},
		{
			"beside other properties", all(onlyA, published, item(`{"a":1,"c":1}`), document(`{"a":2}`)),
			publish, writesItem(`{"a":2,"c":1}`),
		},
		{"under the property's name", all(renamed, document(`{"a_field":1}`)), publish, createsItem(`{"a":1}`)},
		{"under the field's name", all(renamed, subscribed(`{"a":1}`)), hard, createsDocument(`{"a_field":1}`)},
		{"a field that entered the shape", all(onlyA, published, undeclared), publish, writesItem(`{"a":1,"b":1}`)},
		{"which no refresh erases", all(onlyA, published, undeclared), hard, leaves},
		{"over an edit, in a mirror", all(mirrored, editedApart), hard, writesDocument(`{"a":1,"b":3}`)},
		{"nothing out of scope", all(published, editedApart, unlisted), hard, nothing},
		{"nothing to a twin", all(published, editedApart, twin), hard, fails("exists twice")},
	})
}

func TestMatchingTokensSpareTheComparison(t *testing.T) {
	// No side changes without a new version, so this edit shows only if the plan compares.
	editedUnseen := func(w *world) { w.found.Documents[0].Source = json.RawMessage(`{"a":2,"b":1}`) }
	unversioned := func(w *world) { w.item.Version = "" }
	noGeneration := func(w *world) { w.target.Indices[0].UUID = "" }
	compared := writesItem(`{"a":2,"b":1}`)
	checkPlans(t, []planCase{
		{"both match", all(published, editedUnseen), publish, agrees},
		{"a new document", all(published, document(`{"a":2,"b":1}`)), publish, compared},
		{"a new item", all(published, item(`{"a":1,"b":1}`), editedUnseen), publish, compared},
		{"no versions", all(published, unversioned, ran(publish), editedUnseen), publish, compared},
		{"no generation", all(noGeneration, published, editedUnseen), publish, compared},
		{"another declaration", all(published, onlyA, editedUnseen), publish, compared},
		{"a broken history", all(published, threadBroke, editedUnseen), publish, compared},
		{"a mark", all(published, marked, editedUnseen), publish, inConflict(compared)},
	})
}

func TestADeleteYieldsToAnEditOutsideTheShape(t *testing.T) {
	fieldEdited, propertyAdded := document(`{"a":1,"b":2}`), item(`{"a":1,"c":1}`)
	ownCopy := all(onlyA, subscribed(`{"a":1}`), ownedBy(channel), ran(hard))
	checkPlans(t, []planCase{
		{"a document that is as it was", all(onlyA, published, itemDeleted), soft, deletesDocument},
		{"an edited document", all(onlyA, published, fieldEdited, itemDeleted), soft, inConflict(leaves)},
		{"once that was seen", all(onlyA, published, fieldEdited, ran(soft), itemDeleted), soft, deletesDocument},
		{"a removed field", all(published, document(`{"a":1}`), itemDeleted), soft, inConflict(leaves)},
		{"an item that is as it was", all(onlyA, published, documentDeleted), publish, deletesItem},
		{"an edited item", all(onlyA, published, propertyAdded, documentDeleted), publish, inConflict(leaves)},
		{
			"a copy's, seen by a publish", all(ownCopy, propertyAdded, ran(publish), documentDeleted),
			publish, inConflict(leaves),
		},
		{"a copy's, seen by a refresh", all(ownCopy, propertyAdded, ran(soft), documentDeleted), publish, deletesItem},
	})
}

func TestAMissingIndexIsNoDelete(t *testing.T) {
	const agreed = `{"a":1,"b":1}`
	noIndex, noAlias := leavesBecause("its index is missing"), leavesBecause("its alias is missing")
	madeAgain := func(w *world) { w.target.Indices = []catalog.Index{{Name: "ships", UUID: "second", Shards: 1}} }
	checkPlans(t, []planCase{
		{"only the document is missing", all(published, documentDeleted), publish, deletesItem},
		{"a publish", all(published, indexMissing), publish, noIndex},
		{"a publish with overwrite", all(published, indexMissing), overwrite, noIndex},
		{"an edited item is no conflict", all(published, item(`{}`), indexMissing), publish, noIndex},
		{"a soft refresh", all(published, indexMissing), soft, leaves},
		{"a hard refresh", all(published, indexMissing), hard, createsDocument(agreed)},
		{"a new copy", all(indexMissing, subscribed(agreed)), soft, createsDocument(agreed)},
		{"the run that has made it again", all(published, indexMissing, madeAgain), soft, leaves},
		{"an alias that the record shows", all(alias, published, indexMissing), hard, noIndex},
		{"an alias that the plan knows", all(indexMissing, aliasRemembered, subscribed(agreed)), hard, noAlias},
	})
}

func TestABrokenHistoryIsNoEdit(t *testing.T) {
	olderCopy := all(published, indexReplaced, document(`{"a":0,"b":1}`))
	checkPlans(t, []planCase{
		{"a publish", olderCopy, publish, leavesBecause("history broke")},
		{"a later publish", all(olderCopy, ran(publish)), publish, leavesBecause("history broke")},
		{"with overwrite", olderCopy, overwrite, inConflict(writesItem(`{"a":0,"b":1}`))},
		{"a hard refresh", olderCopy, hard, inConflict(writesDocument(`{"a":1,"b":1}`))},
		{"an edit once it is settled", all(olderCopy, ran(hard), document(`{"a":2}`)), publish, writesItem(`{"a":2}`)},
		{"a missing document", all(published, indexReplaced), publish, leavesBecause("history broke")},
		{"a missing item", all(published, threadBroke, itemDeleted), publish, createsItem(`{"a":1,"b":1}`)},
	})
}

func TestAPublishRepairsAnOwnItem(t *testing.T) {
	titled := declared(`{"name":"title"}`)
	named := func(name string) event { return itemChanged(func(item *mapping.Item) { item.Name = name }) }
	for _, c := range []struct {
		name       string
		given      event
		wantName   string
		wantShapes []string
	}{
		{"shape", shaped("wreck"), copyID, []string{"wreck", "starship"}},
		{"shape, after the listing changed", listedAs("wreck"), copyID, []string{"starship", "wreck"}},
		{"locator", itemChanged(func(item *mapping.Item) { item.Locator.ID = "other" }), copyID, []string{"starship"}},
		{"name", titled, "Red Five", []string{"starship"}},
		{"shape, and not a name that was chosen", all(titled, named("Mine"), shaped()), "Mine", []string{"starship"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			const text = `{"title":"Red Five"}`
			w := newWorld(t, document(text), ran(publish), c.given)
			leavesBecause("a publish puts it right").assert(t, w.run(hard, stored).Planned)
			assert.Equal(t, ledger.Unsettled, w.row.Standing)

			writesItem(text).assert(t, w.run(publish, stored).Planned)
			assert.Equal(t, c.wantName, w.item.Name)
			assert.Equal(t, c.wantShapes, w.item.Shapes)
			assert.Equal(t, locator, w.item.Locator)
			assert.Equal(t, ledger.InSync, w.row.Standing)
		})
	}
	checkPlans(t, []planCase{{"not another's", all(published, shaped("wreck"), ownedBy("yard")), publish, agrees}})
}

func TestANewItemIsNamedAndOwned(t *testing.T) {
	_, p := newWorld(t, declared(`{"name":"title"}`), document(`{"title":"Red Five"}`)).planned(publish)
	assert.Equal(t, &mapping.Item{
		ID: nativeID, Name: "Red Five", Shapes: []string{"starship"}, Owner: channel, Locator: locator,
		Properties: json.RawMessage(`{"title":"Red Five"}`),
	}, p.NewItem)
}

func TestAMisfitFailsUnlessItIsDoneAwayWith(t *testing.T) {
	const misfit = `{"a":"12"}`
	typed, failed := all(onlyA, published), fails(`property "a"`)
	checkPlans(t, []planCase{
		{"in a new document", all(onlyA, document(misfit)), publish, failed},
		{"in a new item", all(onlyA, subscribed(misfit)), hard, failed},
		{"to be published", all(typed, document(misfit)), publish, failed},
		{"to be left", all(typed, document(misfit)), soft, failed},
		{"to be refreshed", all(typed, item(misfit)), hard, failed},
		{"overwritten in the index", all(typed, document(misfit)), hard, writesDocument(`{"a":1}`)},
		{"overwritten in the thread", all(typed, item(misfit)), overwrite, writesItem(`{"a":1}`)},
		{"deleted", all(typed, document(misfit), itemDeleted), hard, deletesDocument},
		{"in an ended copy", all(onlyA, copied, document(misfit), unsubscribed), hard, leaves},
	})
}

func TestAnUnconfirmedCopyMayBeAStrangers(t *testing.T) {
	crashed, stranger := all(subscribed(`{"a":1}`), interrupted), fails("never confirmed")
	checkPlans(t, []planCase{
		{"never made", crashed, hard, createsDocument(`{"a":1}`)},
		{"as it was sent", all(crashed, document(`{"a":1}`)), hard, agrees},
		{
			"as it was sent, of an item that has changed", all(crashed, document(`{"a":1}`), item(`{"a":2}`)),
			hard, inConflict(writesDocument(`{"a":2}`)),
		},
		{"not as sent, but as the item is", all(crashed, document(`{"a":2}`), item(`{"a":2}`)), hard, agrees},
		{"neither, to a refresh", all(crashed, document(`{"a":3}`)), hard, stranger},
		{"neither, to a publish", all(crashed, document(`{"a":3}`)), overwrite, stranger},
		{"neither, to a reset", all(crashed, document(`{"a":3}`), unsubscribed), reset, stranger},
		{"empty, with no item", all(crashed, document(`{}`), itemDeleted), hard, stranger},
	})
}

func TestAWriteThatCouldDoHarmIsRefused(t *testing.T) {
	excluding := all(indexIs(catalog.Index{SourceFiltered: true}), published)
	stream := all(indexIs(catalog.Index{DataStream: "ships"}), published)
	checkPlans(t, []planCase{
		{"to a source with excludes", all(excluding, item(`{}`)), hard, fails("excludes fields")},
		{"but not a delete there", all(excluding, itemDeleted), hard, deletesDocument},
		{"a delete in a data stream", all(stream, itemDeleted), hard, fails("data stream")},
		{"but not a publish from it", all(stream, document(`{}`)), publish, writesItem(`{}`)},
	})
}

func TestRouting(t *testing.T) {
	wants := func(routing string) event { return item(`{"a":1,"b":1,"_routing":` + routing + `}`) }
	checkPlans(t, []planCase{
		{"is no field", all(sharded, subscribed(`{"a":1,"_routing":"r"}`)), hard, createsDocument(`{"a":1}`)},
		{"where it is", all(sharded, published, routed("r", `{"a":1,"b":1}`), wants(`"r"`)), hard, agrees},
		{"by its id, which is the default", all(sharded, published, wants(`"x-wing"`)), hard, agrees},
		{"elsewhere", all(sharded, published, wants(`"r"`)), hard, fails(`has the routing "" and needs "r"`)},
		{"elsewhere, to a publish", all(sharded, published, wants(`"r"`)), publish, agrees},
		{"elsewhere, after a publish", all(sharded, published, wants(`"r"`), ran(publish)), soft, fails("needs")},
		{"elsewhere in a single shard", all(published, wants(`"r"`)), hard, agrees},
		{"of another type", all(sharded, published, wants(`["r"]`)), hard, fails("neither text nor a number")},
	})
	for value, want := range map[string]string{`"r"`: "r", `9007199254740993`: "9007199254740993", `null`: ""} {
		_, p := newWorld(t, sharded, subscribed(`{"_routing":`+value+`}`)).planned(hard)
		assert.Equal(t, want, p.Routing)
	}
}

var (
	joined = indexIs(catalog.Index{Shards: 3, JoinField: "kin"})
	child  = subscribed(`{"kin":{"name":"child","parent":"mother"}}`)
)

func TestWhenAChildNeedsItsParentsRouting(t *testing.T) {
	for _, c := range []struct {
		name   string
		given  event
		parent string
	}{
		{"a new child", child, "mother"},
		{"a parent", subscribed(`{"kin":"parent"}`), ""},
		{"a routing of its own", subscribed(`{"kin":{"parent":"mother"},"_routing":"r"}`), ""},
		{"the same parent", all(child, ran(hard), item(`{"kin":{"name":"child","parent":"mother"},"a":1}`)), ""},
		{"another parent", all(child, ran(hard), item(`{"kin":{"name":"child","parent":7}}`)), "7"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, p := newWorld(t, joined, c.given).planned(hard)
			assert.Equal(t, c.parent, p.NewParent())
		})
	}
}

func TestAChildIsRoutedAsItsAncestor(t *testing.T) {
	at := func(routing string) side.Found {
		return side.Found{Documents: []side.Document{{Place: ledger.Place{Routing: routing}}}}
	}
	const alsoAChild = `{"kin":{"parent":"grandmother"}}`
	for _, c := range []struct {
		name                   string
		found                  side.Found
		properties             string
		routing, next, failure string
	}{
		{name: "a routed document", found: at("r"), properties: `{"_routing":"other"}`, routing: "r"},
		{name: "a plain document", found: at(""), properties: alsoAChild, routing: "mother"},
		{name: "an item with a routing", properties: `{"_routing":"r","kin":{"parent":"grandmother"}}`, routing: "r"},
		{name: "an item with a parent", properties: alsoAChild, next: "grandmother"},
		{name: "neither", routing: "mother"},
		{name: "a get that failed", found: side.Found{Err: errBroken}, properties: alsoAChild, failure: "broken"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, p := newWorld(t, joined, child).planned(hard)
			got, next := p.RoutedBy("mother", c.found, mapping.Item{Properties: json.RawMessage(c.properties)})
			assert.Equal(t, c.routing, got.Routing)
			assert.Equal(t, c.next, next)
			assertError(t, c.failure, got.Failure)
			assert.Empty(t, p.Routing, "the plan that was given is as it was")
		})
	}
}

func TestWhatNeedsASecondLook(t *testing.T) {
	edited := all(published, document(`{"a":2,"b":1}`))
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		want    bool
	}{
		{"an edit that a get found", edited, publish, false},
		{"an edit that a scan saw", all(edited, scanned), publish, true},
		{"the same, though it would be left", all(edited, scanned), soft, true},
		{"a scan of the recorded version", all(published, scanned), publish, false},
		{"a scan of the agreed values", all(published, document(`{"a":1,"b":1}`), scanned), publish, false},
		{"a document to be written", all(published, item(`{}`), scanned), hard, true},
		{"an item's edit that is left", all(published, item(`{}`), scanned), publish, false},
		{"a new document", all(document(`{}`), scanned), publish, false},
		{"a new document under a mark", all(document(`{}`), marked, scanned), publish, true},
		{"both sides and no base", all(published, ledgerLost, scanned), publish, true},
		{"a mirror's document with no item", all(mirror, document(`{}`), scanned), hard, true},
		{"a failure", all(onlyA, document(`{"a":"x"}`), scanned), publish, true},
		{"out of scope", all(edited, unlisted, scanned), verifying, false},
		{"a verify that finds no difference", all(published, scanned), verifying, false},
		{"a verify that finds one, even by a get", edited, verifying, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules, p := newWorld(t, c.given).planned(c.request)
			assert.Equal(t, c.want, rules.NeedsSecondLook(p))
		})
	}
}

func TestAMarkNamesTheVersionThatAWriteReplaces(t *testing.T) {
	var mark ledger.Mark
	add := func(request plan.Request, history ...event) *world {
		w := newWorld(t, history...)
		_, p := w.planned(request)
		require.True(t, p.Action().Writes())
		p.AddTo(&mark)
		return w
	}
	add(publish, document(`{}`))
	replacedItem := add(publish, published, document(`{}`)).item
	replaced := add(hard, published, item(`{}`)).found.Documents[0]
	add(hard, published, documentDeleted)

	assert.Len(t, mark.Documents, 4)
	assert.Equal(t, []ledger.Target{
		{Document: 1, ItemID: nativeID, ItemToken: replacedItem.Version},
		{Document: 2, Place: replaced.Place, Token: replaced.Token},
	}, mark.Targets)
}
