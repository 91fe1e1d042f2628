package adapter_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// relate writes an entry as a person would: any id, no names, into an index with dynamic mapping.
func (w *world) relate(id, from, name, to string) {
	w.t.Helper()
	locator := func(path string) string {
		index, id, _ := strings.Cut(path, "/")
		return fmt.Sprintf(`{"index":%q,"elasticsearchId":%q}`, index, id)
	}
	w.put("@relations/"+id, fmt.Sprintf(`{"sourceLocator":%s,"relationExternalName":%q,"targetLocator":%s}`, locator(from), name, locator(to)))
}

func (w *world) entries() (entries []relations.Entry) {
	w.t.Helper()
	for id, source := range w.documents("@relations") {
		entry, err := relations.Decode(id, json.RawMessage(source))
		require.NoError(w.t, err)
		entries = append(entries, entry)
	}
	return entries
}

func (w *world) links(source string) []mapping.Link {
	w.t.Helper()
	links, err := w.store.Links(w.t.Context(), source)
	require.NoError(w.t, err)
	return links
}

func (w *world) link(source, name, target string) mapping.Link {
	w.t.Helper()
	link := mapping.Link{Source: source, Name: name, Target: target}
	require.NoError(w.t, w.store.Put(w.t.Context(), nil, link))
	return link
}

// linkedFleet has two ships and a planet, and the link from ship 0 to the planet published.
func (w *world) linkedFleet() (*channel, mapping.Link) {
	w.t.Helper()
	w.fill("@ships", 2)
	w.fill("@planets", 1)
	w.relate("by-hand", "@ships/0", "Orbits", "@planets/0")
	fleet := w.channel("fleet", "@ships:starship, @planets:planet")
	fleet.publish(adapter.PublishOptions{DryRun: true}).is(counts{Created: 3}, counts{Created: 1})
	fleet.publish().is(counts{Created: 3}, counts{Created: 1}).quietly()
	link := mapping.Link{Source: w.id("@ships/0"), Name: "Orbits", Target: w.id("@planets/0")}
	require.Equal(w.t, []mapping.Link{link}, w.links(link.Source))
	return fleet, link
}

var three, threeInSync = counts{Unchanged: 3}, counts{InSync: 3}

func TestALinkExistsWhileAnyEntryNamesIt(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.relate("duplicate", "@ships/0", "Orbits", "@planets/0")
	fleet.verify().is(threeInSync, counts{InSync: 1})
	w.remove("@relations/by-hand")
	fleet.verify().is(threeInSync, counts{InSync: 1})
	fleet.publish().is(three, counts{Unchanged: 1})

	w.remove("@relations/duplicate")
	assert.True(t, fleet.verify().is(threeInSync, counts{OnlyInThread: 1}).HasDifferences())
	fleet.soft().is(three, counts{Skipped: 1})
	fleet.publish().is(three, counts{Deleted: 1})
	assert.Empty(t, w.links(link.Source))
}

func TestDeletingALinkDeletesAllOfItsEntries(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.relate("duplicate", "@ships/0", "Orbits", "@planets/0")
	require.NoError(t, w.store.Unlink(t.Context(), link))
	fleet.verify().is(threeInSync, counts{OnlyInIndex: 1})
	fleet.publish().is(three, counts{Skipped: 1})
	assert.Len(t, fleet.soft().is(three, counts{Deleted: 1}).entries, 2)
	assert.Empty(t, w.entries())
	fleet.publish().is(three)
}

func TestARefreshWritesEntriesAndKeepsTheirNamesTrue(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.add("droid", "fleet", `{}`, "@droid", "@cargo")
	w.link(id, "Contains", "droid")
	fleet.refresh(adapter.RefreshOptions{DryRun: true}).is(counts{Created: 2, Unchanged: 1}, counts{Created: 1})
	fleet.refresh().is(counts{Created: 2, Unchanged: 1}, counts{Created: 1}).quietly()
	want := relations.Entry{
		SourceName: "1", SourceLocator: mapping.Locator{Index: w.x("@ships"), ID: "1"}, SourceShape: "starship", RelationExternalName: "Contains",
		TargetName: "droid", TargetLocator: mapping.Locator{Index: w.x("@droid"), ID: "droid"},
		TargetOwnership: relations.Ownership{Owner: "fleet", Type: "UNKNOWN", Status: "UNKNOWN", DataSourceType: "ELASTICSEARCH"},
		Channel:         "fleet", SourceItemID: id, TargetItemID: "droid",
	}
	assert.Equal(t, []relations.Entry{want}, w.entries())
	fleet.publish().is(three, counts{Unchanged: 1})

	droid := w.item("droid")
	droid.Name, want.TargetName = "R2", "R2"
	require.NoError(t, w.store.Put(t.Context(), []mapping.Item{droid}))
	assert.Empty(t, fleet.publish().is(three, counts{Unchanged: 1}).FullReason)
	fleet.refresh().is(three, counts{Updated: 1})
	assert.Equal(t, []relations.Entry{want}, w.entries())

	w.relate("other-copy", "@ships/1", "Contains", "@cargo/droid")
	fleet.publish().is(three, counts{Unchanged: 1})
}

func TestAnEntryEditedInPlaceIsAnotherLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.remove("@relations/by-hand")
	fleet.refresh().is(three, counts{Created: 1})
	w.relate(linkindex.EntryID("fleet", link, 0), "@ships/0", "Orbits", "@ships/1")
	fleet.refresh().is(three, counts{Created: 1, Skipped: 1})
	fleet.publish().is(three, counts{Created: 1, Unchanged: 1})
	assert.Len(t, w.entries(), 2)

	w.relate(linkindex.EntryID("fleet", link, 1), "@ships/0", "Left", "@planets/0")
	fleet.publish().is(three, counts{Created: 1, Deleted: 1, Unchanged: 1})
}

func TestAnEntryWaitsForAMissingEnd(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.remove("@planets/0")
	fleet.publish().is(counts{Unchanged: 2, Deleted: 1}).says(`document "by-hand"`).says("targetLocator")
	fleet.refresh().is(counts{Unchanged: 2}).says("waits for an end")
	assert.Len(t, w.entries(), 1)

	w.put("@planets/0", `{"n":0}`)
	fleet.publish().is(counts{Unchanged: 2, Created: 1}, counts{Created: 1}).quietly()
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
}

func TestDeletingAnItemTakesItsEntriesWithItsDocument(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.drop(link.Target)
	fleet.soft().is(counts{Unchanged: 2, Deleted: 1}, counts{Deleted: 1}).quietly()
	assert.Empty(t, w.entries())
}

func TestABadEntryIsNamedAndDeletesNothing(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.put("@relations/by-hand", `{"sourceLocator":{"index":"@ships"}}`)
	w.relate("typo", "@shps/0", "Orbits", "@planets/0")
	w.fill("@theirs", 1)
	w.relate("theirs", "@theirs/0", "Orbits", "@planets/0")
	for _, run := range []result{fleet.publish(), fleet.refresh()} {
		run.is(three).says(`"by-hand"`).says("sourceLocator.elasticsearchId").says(`"typo"`)
		assert.Len(t, run.Warnings, 2)
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	assert.Len(t, w.documents("@relations"), 3)
}

func TestNarrowingIndicesOrLosingTheRelationsIndexDeletesNoLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.channel("fleet", "@planets:planet").publish().is(counts{Unchanged: 1})
	w.channel("fleet", "@ships:starship").publish().is(counts{Unchanged: 2})
	fleet.publish().is(three, counts{Unchanged: 1})
	w.do(http.MethodDelete, "/@relations", "")
	fleet.publish().is(three, counts{Skipped: 1})
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	fleet.refresh().is(three, counts{Created: 1})
}

func TestALinkToAnItemWithNoDocumentHereSurvives(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.add("yard", "plm", `{}`, "@yard")
	link := w.link(id, "BuiltAt", "yard")
	fleet.refresh().is(counts{Unchanged: 1}, counts{Created: 1}).quietly()
	assert.Zero(t, w.entries()[0].TargetLocator)
	w.loseLedger()
	fleet = w.channel("fleet", "@ships:starship")
	fleet.verify().is(counts{InSync: 1}, counts{InSync: 1})
	fleet.publish().is(counts{Unchanged: 1}, counts{Unchanged: 1}).quietly()

	w.subscribe("fleet", "@yard")
	fleet.refresh().is(counts{Unchanged: 1, Created: 1}, counts{Updated: 1})
	assert.Equal(t, "yard", w.entries()[0].TargetLocator.ID)

	w.unsubscribe("fleet", "@yard")
	fleet.reset().is(counts{Deleted: 1}, counts{Deleted: 1})
	fleet.publish().is(counts{Unchanged: 1}, counts{Skipped: 1})
	fleet.soft().is(counts{Unchanged: 1}, counts{Created: 1})
	assert.Equal(t, []mapping.Link{link}, w.links(id))
}

func TestLinksOfSubscribedItems(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.add("nut", "plm", `{}`, "@part")
	fits := w.link("bolt", "Fits", "nut")
	two := counts{Unchanged: 2}
	shop.soft().is(counts{Unchanged: 1, Created: 1}, counts{Created: 1})

	w.remove("@relations/" + linkindex.EntryID("shop", fits, 0))
	w.relate("back", "@part/nut", "Holds", "@part/bolt")
	shop.publish().is(two, counts{Created: 1, Skipped: 1})
	shop.refresh().is(two, counts{Created: 1, Unchanged: 1})
	require.NoError(t, w.store.Unlink(t.Context(), fits))
	shop.soft().is(two, counts{Deleted: 1, Unchanged: 1})

	w.unsubscribe("shop", "@part")
	shop.refresh().is(counts{Skipped: 2}, counts{Skipped: 1})
	shop.reset().is(counts{Deleted: 2}, counts{Deleted: 1})
	assert.Empty(t, w.documents("@*"))
	shop.publish().is(counts{}).quietly()
	assert.Len(t, w.links("nut"), 1)
}

func TestTheGuardCoversLinks(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	for n := range 11 {
		w.link(id, fmt.Sprint(n), id)
	}
	fleet.refresh().is(counts{Unchanged: 1}, counts{Created: 11})
	servertest.DeleteAll(t, w.server, w.x("@relations"))
	require.ErrorIs(t, fleet.publish().is(counts{Unchanged: 1}, counts{Failed: 11}).err, eserr.ErrMassDelete)
	assert.Len(t, w.links(id), 11)
}
