package adapter_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
)

// shop is a subscription-only channel with a copy of the item "bolt", which another system owns.
func (w *world) shop() *channel {
	w.t.Helper()
	w.add("bolt", "plm", `{"a":1,"b":1}`, "@part")
	w.subscribe("shop", "@part")
	shop := w.channel("shop", "")
	shop.refresh().is(counts{Created: 1}).quietly()
	return shop
}

func (w *world) controlID(path string) string {
	index, id, _ := strings.Cut(w.x(path), "/")
	return control.EntryID(mapping.Locator{Index: index, ID: id})
}

func TestASubscribedItemBecomesACopyWithAControlEntry(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	assert.Equal(t, sources{"bolt": `{"a":1,"b":1}`}, w.documents("@part"))
	id := w.controlID("@part/bolt")
	entry, err := control.Decode(id, json.RawMessage(w.documents("@control")[id]))
	require.NoError(t, err)
	assert.Equal(t, control.Entry{
		Locator: mapping.Locator{Index: w.x("@part"), ID: "bolt"}, Channel: "shop", ItemID: "bolt", Shape: w.x("@part"), Owner: "plm",
	}, entry)
	shop.verify().is(counts{InSync: 1})
}

func TestIndicesForCopiesComeFromTheListTheShapeAndTheSettings(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@control", "")
	long := strings.Repeat("€", 171)
	w.add(long, "shop", `{"a":"2020-01-01"}`, "@Spare Part", "tool")
	w.add("second", "shop", `{"a":"no date"}`, "tool")
	shop := w.channel("shop", "@tools:tool, @more-tools:tool", func(config *adapter.Config) { config.IndexSettings = []byte(`{"number_of_shards":2}`) })
	shop.refresh().is(counts{Created: 3})
	assert.Equal(t, sources{mapping.CopyID(long): `{"a":"2020-01-01"}`}, w.documents("@spare_part"))
	assert.Len(t, w.documents("@tools"), 2)
	assert.Contains(t, string(w.do(http.MethodGet, "/@tools/_settings", "")), `"number_of_shards":"2"`)
	shop.publish().is(counts{Unchanged: 3})
}

func TestAnEditToACopyGoesBackToItsItem(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.put("@part/bolt", `{"a":2,"b":1}`)
	shop.publish().is(counts{Updated: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.properties("bolt"))
	assert.Equal(t, "plm", w.item("bolt").Owner)

	w.put("@part/bolt", `{"a":3,"b":1}`)
	w.edit("bolt", `{"a":4,"b":1}`)
	shop.publish().is(counts{Skipped: 1, Conflicts: 1})
	shop.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 1, Conflicts: 1})
	assert.ElementsMatch(t, []string{"a index 3", "a thread 4"}, shop.lost())

	w.remove("@part/bolt")
	shop.publish().is(counts{Skipped: 1})
	shop.soft().is(counts{Skipped: 1})
	shop.refresh().is(counts{Created: 1})
	assert.Equal(t, 1, w.itemCount())
}

func TestACopyIsNeverPublishedAsANativeDocument(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.put("@part/own", `{"a":1}`)
	w.do(http.MethodPut, "/@part/_alias/@parts", "")
	w.channel("fleet", "@parts").publish().is(counts{Created: 1})
	w.loseLedger()
	w.channel("shop", "@part").publish().is(counts{Created: 1, Unchanged: 1})
	assert.Equal(t, 3, w.itemCount())
}

func TestEditsToTwoCopiesOfOneItemBothArrive(t *testing.T) {
	w := newWorld(t)
	w.add("bolt", "shop", `{"a":1,"b":1}`, "@part", "@stock")
	shop := w.channel("shop", "")
	shop.refresh().is(counts{Created: 2})
	w.put("@part/bolt", `{"a":2,"b":1}`)
	w.put("@stock/bolt", `{"a":1,"b":2}`)
	shop.publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{"bolt"}}}).is(counts{Updated: 2}).quietly()
	shop.soft().is(counts{Updated: 2})
	assert.Equal(t, sources{"bolt": `{"a":2,"b":2}`}, w.documents("@part"))

	w.drop("bolt")
	shop.soft().is(counts{Deleted: 2})
	assert.Empty(t, w.documents("@*"))
}

func TestShapesThatShareAnIndexNameClash(t *testing.T) {
	w := newWorld(t)
	w.add("1", "shop", `{}`, "@Part")
	w.add("2", "shop", `{}`, "@part")
	w.add("3", "shop", `{}`, "@Control")
	shop := w.channel("shop", "")
	shop.refresh().is(counts{Created: 1, Failed: 2}).says(w.x(`shapes "@Part" and "@part" clash`)).says("the channel's own index")
	for range 2 {
		shop.refresh().is(counts{Unchanged: 1, Failed: 2})
	}
	w.drop("3")
	w.channel("shop", "@lower:@part").refresh().is(counts{Unchanged: 1, Created: 1})

	config := w.config("shop", "")
	config.Shapes = mapping.Shapes{"Part": {}, "part": {}}
	_, err := adapter.New(config)
	require.ErrorIs(t, err, eserr.ErrInvalid)
	assert.ErrorContains(t, err, `shapes "Part" and "part" clash`)
}

func TestACopyNeverTakesSomeoneElsesDocument(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.subscribe("rival", "@part")
	w.put("@part/nut", `{"mine":true}`)
	w.add("nut", "plm", `{"a":1}`, "@part")
	rival := w.channel("rival", "")
	for range 3 {
		rival.refresh().is(counts{Failed: 2}).says(`claimed by the channel "shop"`).says("already has its id")
	}
	assert.Equal(t, `{"mine":true}`, w.documents("@part")["nut"])
	w.remove("@part/nut")
	rival.refresh().is(counts{Created: 1, Failed: 1})
}

func TestADocumentUnderAPendingEntryStaysUntouched(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.add("nut", "plm", `{"a":1}`, "@part")
	w.onFirstBulk(func(*faultproxy.Call) { w.put("@part/nut", `{"mine":true}`) })
	shop.refresh().is(counts{Unchanged: 1, Failed: 1}).says("may be someone else's")
	shop.publish().is(counts{Unchanged: 1, Failed: 1})
	shop.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: 1, Failed: 1})
	assert.Equal(t, sources{"nut": `{"mine":true}`}, w.documents("@part"))
}

func TestADamagedControlEntryFailsItsDocumentAndDeletesNothing(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	id := w.controlID("@part/bolt")
	w.put("@control/"+id, `{"formatVersion":1,"channel":"shop","locator":{"index":"@part","elasticsearchId":"bolt"}}`)
	shop.verify().is(counts{Failed: 1}).says(id).says("itemId")
	w.unsubscribe("shop", "@part")
	shop.reset().is(counts{Failed: 1}).says(id)
	assert.Len(t, w.documents("@part"), 1)
}

func TestALostControlIndexIsRebuilt(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	shop.refresh().is(counts{Unchanged: 1})
	w.do(http.MethodDelete, "/@control", "")
	assert.Equal(t, "control", shop.verify().is(counts{Different: 1}).entries[0].Differences[0].Name)
	shop.refresh().is(counts{Unchanged: 1})
	shop.verify().is(counts{InSync: 1})

	w.add("bolt", "erp", `{"a":1,"b":1}`, "@part")
	assert.Equal(t, "ownership", shop.verify().is(counts{Different: 1}).entries[0].Differences[0].Name)
	shop.refresh().is(counts{Unchanged: 1})
	shop.verify().is(counts{InSync: 1})
}

func TestOnlyResetRemovesTheCopiesOfEndedSubscriptions(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"stays", "deleted", "reshaped"} {
		w.add(id, "plm", `{}`, "@part", "unseen")
	}
	w.add("unsubscribed", "plm", `{"a":1}`, "@tool")
	w.add("own", "shop", `{}`, "@part")
	w.put("@part/native", `{}`)
	w.subscribe("shop", "@part", "@tool")
	shop := w.channel("shop", "@part, @other:unseen")
	shop.refresh().is(counts{Created: 8, Skipped: 1})

	w.drop("deleted")
	w.add("reshaped", "plm", `{}`, "@part")
	w.unsubscribe("shop", "@tool")
	w.put("@tool/unsubscribed", `{"a":2}`)
	shop.publish().is(counts{Created: 1, Unchanged: 4, Skipped: 4})
	shop.refresh().is(counts{Unchanged: 5, Skipped: 4})
	for _, dryRun := range []bool{true, false} {
		shop.reset(adapter.ResetOptions{DryRun: dryRun}).is(counts{Deleted: 4, Conflicts: 1, Unchanged: 4})
	}
	assert.Equal(t, []string{`index {"a":2}`}, shop.lost())
	assert.Len(t, w.documents("@control"), 4)
	shop.verify().is(counts{InSync: 5})

	w.loseLedger()
	shop = w.channel("shop", "@part, @other:unseen")
	shop.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: 3, Unchanged: 1})
	assert.Equal(t, sources{"native": `{}`, "own": `{}`}, w.documents("@part,@other,@tool"))
	shop.soft().is(counts{Created: 3, Unchanged: 2})
}

func TestCopiesFollowAShapeToAnotherIndexAndTheOldOnesStay(t *testing.T) {
	w := newWorld(t)
	w.shop()
	moved := w.channel("shop", "@catalogue:@part")
	w.edit("bolt", `{"a":2}`)
	moved.refresh().is(counts{Created: 1}).says(w.x(`now go into "@catalogue", and those in "@part" are left`))
	moved.refresh().is(counts{Unchanged: 1}).quietly()
	assert.Equal(t, sources{"bolt": `{"a":1,"b":1}`}, w.documents("@part"))
	moved.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: 2})
}
