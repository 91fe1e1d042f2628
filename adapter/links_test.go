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
	w.Helper()
	locator := func(path string) string {
		index, id, _ := strings.Cut(path, "/")
		return fmt.Sprintf(`{"index":%q,"elasticsearchId":%q}`, index, id)
	}
	w.Put("@relations/"+id, fmt.Sprintf(`{"sourceLocator":%s,"relationExternalName":%q,"targetLocator":%s}`, locator(from), name, locator(to)))
}

func (w *world) entries() (entries []relations.Entry) {
	w.Helper()
	for id, source := range w.Documents("@relations") {
		entry, err := relations.Decode(id, json.RawMessage(source))
		require.NoError(w, err)
		entries = append(entries, entry)
	}
	return entries
}

func (w *world) links(source string) []mapping.Link {
	w.Helper()
	links, err := w.Store.Links(w.Context(), source)
	require.NoError(w, err)
	return links
}

func (w *world) link(source, name, target string) mapping.Link {
	w.Helper()
	link := mapping.Link{Source: source, Name: name, Target: target}
	require.NoError(w, w.Store.Put(w.Context(), nil, link))
	return link
}

// linkedFleet has two ships and a planet, and the link from ship 0 to the planet published.
func (w *world) linkedFleet() (*channel, mapping.Link) {
	w.Helper()
	w.Fill("@ships", 2)
	w.Fill("@planets", 1)
	w.relate("by-hand", "@ships/0", "Orbits", "@planets/0")
	fleet := w.Channel("fleet", "@ships:starship, @planets:planet")
	fleet.Publish(adapter.PublishOptions{DryRun: true}).Is(counts{Created: 3}, counts{Created: 1})
	fleet.Publish().Is(counts{Created: 3}, counts{Created: 1}).Quietly()
	link := mapping.Link{Source: w.ID("@ships/0"), Name: "Orbits", Target: w.ID("@planets/0")}
	require.Equal(w, []mapping.Link{link}, w.links(link.Source))
	return fleet, link
}

var three, threeInSync = counts{Unchanged: 3}, counts{InSync: 3}

func TestALinkExistsWhileAnyEntryNamesIt(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.relate("duplicate", "@ships/0", "Orbits", "@planets/0")
	fleet.Verify().Is(threeInSync, counts{InSync: 1})
	w.Remove("@relations/by-hand")
	fleet.Verify().Is(threeInSync, counts{InSync: 1})
	fleet.Publish().Is(three, counts{Unchanged: 1})

	w.Remove("@relations/duplicate")
	assert.True(t, fleet.Verify().Is(threeInSync, counts{OnlyInThread: 1}).HasDifferences())
	fleet.Soft().Is(three, counts{Skipped: 1})
	fleet.Publish().Is(three, counts{Deleted: 1})
	assert.Empty(t, w.links(link.Source))
}

func TestDeletingALinkDeletesAllOfItsEntries(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.relate("duplicate", "@ships/0", "Orbits", "@planets/0")
	require.NoError(t, w.Store.Unlink(t.Context(), link))
	fleet.Verify().Is(threeInSync, counts{OnlyInIndex: 1})
	fleet.Publish().Is(three, counts{Skipped: 1})
	assert.Len(t, fleet.Soft().Is(three, counts{Deleted: 1}).Entries, 2)
	assert.Empty(t, w.entries())
	fleet.Publish().Is(three)
}

func TestARefreshWritesEntriesAndKeepsTheirNamesTrue(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Add("droid", "fleet", `{}`, "@droid", "@cargo")
	w.link(id, "Contains", "droid")
	fleet.Refresh(adapter.RefreshOptions{DryRun: true}).Is(counts{Created: 2, Unchanged: 1}, counts{Created: 1})
	fleet.Refresh().Is(counts{Created: 2, Unchanged: 1}, counts{Created: 1}).Quietly()
	want := relations.Entry{
		SourceName: "1", SourceLocator: mapping.Locator{Index: w.Expand("@ships"), ID: "1"}, SourceShape: "starship", RelationExternalName: "Contains",
		TargetName: "droid", TargetLocator: mapping.Locator{Index: w.Expand("@droid"), ID: "droid"},
		TargetOwnership: relations.Ownership{Owner: "fleet", Type: "UNKNOWN", Status: "UNKNOWN", DataSourceType: "ELASTICSEARCH"},
		Channel:         "fleet", SourceItemID: id, TargetItemID: "droid",
	}
	assert.Equal(t, []relations.Entry{want}, w.entries())
	fleet.Publish().Is(three, counts{Unchanged: 1})

	droid := w.Item("droid")
	droid.Name, want.TargetName = "R2", "R2"
	require.NoError(t, w.Store.Put(t.Context(), []mapping.Item{droid}))
	assert.Empty(t, fleet.Publish().Is(three, counts{Unchanged: 1}).FullReason)
	fleet.Refresh().Is(three, counts{Updated: 1})
	assert.Equal(t, []relations.Entry{want}, w.entries())

	w.relate("other-copy", "@ships/1", "Contains", "@cargo/droid")
	fleet.Publish().Is(three, counts{Unchanged: 1})
}

func TestAnEntryEditedInPlaceIsAnotherLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Remove("@relations/by-hand")
	fleet.Refresh().Is(three, counts{Created: 1})
	w.relate(linkindex.EntryID("fleet", link, 0), "@ships/0", "Orbits", "@ships/1")
	fleet.Refresh().Is(three, counts{Created: 1, Skipped: 1})
	fleet.Publish().Is(three, counts{Created: 1, Unchanged: 1})
	assert.Len(t, w.entries(), 2)

	w.relate(linkindex.EntryID("fleet", link, 1), "@ships/0", "Left", "@planets/0")
	fleet.Publish().Is(three, counts{Created: 1, Deleted: 1, Unchanged: 1})
}

func TestAnEntryWaitsForAMissingEnd(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Remove("@planets/0")
	fleet.Publish().Is(counts{Unchanged: 2, Deleted: 1}).Says(`document "by-hand"`).Says("targetLocator")
	fleet.Refresh().Is(counts{Unchanged: 2}).Says("waits for an end")
	assert.Len(t, w.entries(), 1)

	w.Put("@planets/0", `{"n":0}`)
	fleet.Publish().Is(counts{Unchanged: 2, Created: 1}, counts{Created: 1}).Quietly()
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
}

func TestDeletingAnItemTakesItsEntriesWithItsDocument(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Drop(link.Target)
	fleet.Soft().Is(counts{Unchanged: 2, Deleted: 1}, counts{Deleted: 1}).Quietly()
	assert.Empty(t, w.entries())
}

func TestABadEntryIsNamedAndDeletesNothing(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Put("@relations/by-hand", `{"sourceLocator":{"index":"@ships"}}`)
	w.relate("typo", "@shps/0", "Orbits", "@planets/0")
	w.Fill("@theirs", 1)
	w.relate("theirs", "@theirs/0", "Orbits", "@planets/0")
	for _, run := range []result{fleet.Publish(), fleet.Refresh()} {
		run.Is(three).Says(`"by-hand"`).Says("sourceLocator.elasticsearchId").Says(`"typo"`)
		assert.Len(t, run.Warnings, 2)
	}
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	assert.Len(t, w.Documents("@relations"), 3)
}

func TestNarrowingIndicesOrLosingTheRelationsIndexDeletesNoLink(t *testing.T) {
	w := newWorld(t)
	fleet, link := w.linkedFleet()
	w.Channel("fleet", "@planets:planet").Publish().Is(counts{Unchanged: 1})
	w.Channel("fleet", "@ships:starship").Publish().Is(counts{Unchanged: 2})
	fleet.Publish().Is(three, counts{Unchanged: 1})
	w.Do(http.MethodDelete, "/@relations", "")
	fleet.Publish().Is(three, counts{Skipped: 1})
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	fleet.Refresh().Is(three, counts{Created: 1})
}

func TestALinkToAnItemWithNoDocumentHereSurvives(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Add("yard", "plm", `{}`, "@yard")
	link := w.link(id, "BuiltAt", "yard")
	fleet.Refresh().Is(counts{Unchanged: 1}, counts{Created: 1}).Quietly()
	assert.Zero(t, w.entries()[0].TargetLocator)
	w.LoseLedger()
	fleet = w.Channel("fleet", "@ships:starship")
	fleet.Verify().Is(counts{InSync: 1}, counts{InSync: 1})
	fleet.Publish().Is(counts{Unchanged: 1}, counts{Unchanged: 1}).Quietly()

	w.Subscribe("fleet", "@yard")
	fleet.Refresh().Is(counts{Unchanged: 1, Created: 1}, counts{Updated: 1})
	assert.Equal(t, "yard", w.entries()[0].TargetLocator.ID)

	w.Unsubscribe("fleet", "@yard")
	fleet.Reset().Is(counts{Deleted: 1}, counts{Deleted: 1})
	fleet.Publish().Is(counts{Unchanged: 1}, counts{Skipped: 1})
	fleet.Soft().Is(counts{Unchanged: 1}, counts{Created: 1})
	assert.Equal(t, []mapping.Link{link}, w.links(id))
}

func TestLinksOfSubscribedItems(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.Add("nut", "plm", `{}`, "@part")
	fits := w.link("bolt", "Fits", "nut")
	two := counts{Unchanged: 2}
	shop.Soft().Is(counts{Unchanged: 1, Created: 1}, counts{Created: 1})

	w.Remove("@relations/" + linkindex.EntryID("shop", fits, 0))
	w.relate("back", "@part/nut", "Holds", "@part/bolt")
	shop.Publish().Is(two, counts{Created: 1, Skipped: 1})
	shop.Refresh().Is(two, counts{Created: 1, Unchanged: 1})
	require.NoError(t, w.Store.Unlink(t.Context(), fits))
	shop.Soft().Is(two, counts{Deleted: 1, Unchanged: 1})

	w.Unsubscribe("shop", "@part")
	shop.Refresh().Is(counts{Skipped: 2}, counts{Skipped: 1})
	shop.Reset().Is(counts{Deleted: 2}, counts{Deleted: 1})
	assert.Empty(t, w.Documents("@*"))
	shop.Publish().Is(counts{}).Quietly()
	assert.Len(t, w.links("nut"), 1)
}

func TestTheGuardCoversLinks(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	for n := range 11 {
		w.link(id, fmt.Sprint(n), id)
	}
	fleet.Refresh().Is(counts{Unchanged: 1}, counts{Created: 11})
	servertest.DeleteAll(t, w.Server, w.Expand("@relations"))
	require.ErrorIs(t, fleet.Publish().Is(counts{Unchanged: 1}, counts{Failed: 11}).Err, eserr.ErrMassDelete)
	assert.Len(t, w.links(id), 11)
}

func TestAnEntryGetsItsTargetsNewNameAfterARunThatNeverReachedIt(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Add("droid", "fleet", `{}`, "@droid")
	w.link(id, "Contains", "droid")
	fleet.Refresh()
	droid := w.Item("droid")
	droid.Name = "R2"
	require.NoError(t, w.Store.Put(t.Context(), []mapping.Item{droid}))
	fleet.Refresh(adapter.RefreshOptions{Options: adapter.Options{IDs: []string{"droid"}}})
	fleet.Refresh()
	require.Len(t, w.entries(), 1)
	assert.Equal(t, "R2", w.entries()[0].TargetName)
}
