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
	w.Helper()
	w.Add("bolt", "plm", `{"a":1,"b":1}`, "@part")
	w.Subscribe("shop", "@part")
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{Created: 1}).Quietly()
	return shop
}

func (w *world) controlID(path string) string {
	index, id, _ := strings.Cut(w.Expand(path), "/")
	return control.EntryID(mapping.Locator{Index: index, ID: id})
}

func TestASubscribedItemBecomesACopyWithAControlEntry(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	assert.Equal(t, sources{"bolt": `{"a":1,"b":1}`}, w.Documents("@part"))
	id := w.controlID("@part/bolt")
	entry, err := control.Decode(id, json.RawMessage(w.Documents("@control")[id]))
	require.NoError(t, err)
	assert.Equal(t, control.Entry{
		Locator: mapping.Locator{Index: w.Expand("@part"), ID: "bolt"}, Channel: "shop", ItemID: "bolt", Shape: w.Expand("@part"), Owner: "plm",
	}, entry)
	shop.Verify().Is(counts{InSync: 1})
}

func TestIndicesForCopiesComeFromTheListTheShapeAndTheSettings(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@control", "")
	long := strings.Repeat("€", 171)
	w.Add(long, "shop", `{"a":"2020-01-01"}`, "@Spare Part", "tool")
	w.Add("second", "shop", `{"a":"no date"}`, "tool")
	shop := w.Channel("shop", "@tools:tool, @more-tools:tool", func(config *adapter.Config) { config.IndexSettings = []byte(`{"number_of_shards":2}`) })
	shop.Refresh().Is(counts{Created: 3})
	assert.Equal(t, sources{mapping.CopyID(long): `{"a":"2020-01-01"}`}, w.Documents("@spare_part"))
	assert.Len(t, w.Documents("@tools"), 2)
	assert.Contains(t, string(w.Do(http.MethodGet, "/@tools/_settings", "")), `"number_of_shards":"2"`)
	shop.Publish().Is(counts{Unchanged: 3})
}

func TestAnEditToACopyGoesBackToItsItem(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.Put("@part/bolt", `{"a":2,"b":1}`)
	shop.Publish().Is(counts{Updated: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.Properties("bolt"))
	assert.Equal(t, "plm", w.Item("bolt").Owner)

	w.Put("@part/bolt", `{"a":3,"b":1}`)
	w.Edit("bolt", `{"a":4,"b":1}`)
	shop.Publish().Is(counts{Skipped: 1, Conflicts: 1})
	shop.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, []string{"a thread 4"}, shop.Lost(), "it is listed once, as it ended")

	w.Remove("@part/bolt")
	shop.Publish().Is(counts{Skipped: 1})
	shop.Soft().Is(counts{Skipped: 1})
	shop.Refresh().Is(counts{Created: 1})
	assert.Equal(t, 1, w.ItemCount())
}

func TestACopyIsNeverPublishedAsANativeDocument(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.Put("@part/own", `{"a":1}`)
	w.Do(http.MethodPut, "/@part/_alias/@parts", "")
	w.Channel("fleet", "@parts").Publish().Is(counts{Created: 1})
	w.LoseLedger()
	w.Channel("shop", "@part").Publish().Is(counts{Created: 1, Unchanged: 1})
	assert.Equal(t, 3, w.ItemCount())
}

func TestEditsToTwoCopiesOfOneItemBothArrive(t *testing.T) {
	w := newWorld(t)
	w.Add("bolt", "shop", `{"a":1,"b":1}`, "@part", "@stock")
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{Created: 2})
	w.Put("@part/bolt", `{"a":2,"b":1}`)
	w.Put("@stock/bolt", `{"a":1,"b":2}`)
	shop.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{"bolt"}}}).Is(counts{Updated: 2}).Quietly()
	shop.Soft().Is(counts{Updated: 2})
	assert.Equal(t, sources{"bolt": `{"a":2,"b":2}`}, w.Documents("@part"))

	w.Drop("bolt")
	shop.Soft().Is(counts{Deleted: 2})
	assert.Empty(t, w.Documents("@*"))
}

func TestShapesThatShareAnIndexNameClash(t *testing.T) {
	w := newWorld(t)
	w.Add("1", "shop", `{}`, "@Part")
	w.Add("2", "shop", `{}`, "@part")
	w.Add("3", "shop", `{}`, "@Control")
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{Created: 1, Failed: 2}).Says(w.Expand(`shapes "@Part" and "@part" clash`)).Says("the channel's own index")
	for range 2 {
		shop.Refresh().Is(counts{Unchanged: 1, Failed: 2})
	}
	w.Drop("3")
	w.Channel("shop", "@lower:@part").Refresh().Is(counts{Unchanged: 1, Created: 1})

	config := w.Config("shop", "")
	config.Shapes = mapping.Shapes{"Part": {}, "part": {}}
	_, err := adapter.New(config)
	require.ErrorIs(t, err, eserr.ErrInvalid)
	assert.ErrorContains(t, err, `shapes "Part" and "part" clash`)
}

func TestACopyNeverTakesSomeoneElsesDocument(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.Subscribe("rival", "@part")
	w.Put("@part/nut", `{"mine":true}`)
	w.Add("nut", "plm", `{"a":1}`, "@part")
	rival := w.Channel("rival", "")
	for range 3 {
		rival.Refresh().Is(counts{Failed: 2}).Says(`claimed by the channel "shop"`).Says("already has its id")
	}
	assert.Equal(t, `{"mine":true}`, w.Documents("@part")["nut"])
	w.Remove("@part/nut")
	rival.Refresh().Is(counts{Created: 1, Failed: 1})
}

func TestADocumentUnderAPendingEntryStaysUntouched(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	w.Add("nut", "plm", `{"a":1}`, "@part")
	w.OnFirstBulk(func(*faultproxy.Call) { w.Put("@part/nut", `{"mine":true}`) })
	shop.Refresh().Is(counts{Unchanged: 1, Failed: 1}).Says("may be someone else's")
	shop.Publish().Is(counts{Unchanged: 1, Failed: 1})
	shop.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: 1, Failed: 1})
	assert.Equal(t, sources{"nut": `{"mine":true}`}, w.Documents("@part"))
}

func TestADamagedControlEntryFailsItsDocumentAndDeletesNothing(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	id := w.controlID("@part/bolt")
	w.Put("@control/"+id, `{"formatVersion":1,"channel":"shop","locator":{"index":"@part","elasticsearchId":"bolt"}}`)
	shop.Verify().Is(counts{Failed: 1}).Says(id).Says("itemId")
	w.Unsubscribe("shop", "@part")
	shop.Reset().Is(counts{Failed: 1}).Says(id)
	assert.Len(t, w.Documents("@part"), 1)
}

func TestALostControlIndexIsRebuilt(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	shop.Refresh().Is(counts{Unchanged: 1})
	w.Do(http.MethodDelete, "/@control", "")
	assert.Equal(t, "control", shop.Verify().Is(counts{Different: 1}).Entries[0].Differences[0].Name)
	shop.Refresh().Is(counts{Unchanged: 1})
	shop.Verify().Is(counts{InSync: 1})

	w.Add("bolt", "erp", `{"a":1,"b":1}`, "@part")
	assert.Equal(t, "ownership", shop.Verify().Is(counts{Different: 1}).Entries[0].Differences[0].Name)
	shop.Refresh().Is(counts{Unchanged: 1})
	shop.Verify().Is(counts{InSync: 1})
}

func TestOnlyResetRemovesTheCopiesOfEndedSubscriptions(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"stays", "deleted", "reshaped"} {
		w.Add(id, "plm", `{}`, "@part", "unseen")
	}
	w.Add("unsubscribed", "plm", `{"a":1}`, "@tool")
	w.Add("own", "shop", `{}`, "@part")
	w.Put("@part/native", `{}`)
	w.Subscribe("shop", "@part", "@tool")
	shop := w.Channel("shop", "@part, @other:unseen")
	shop.Refresh().Is(counts{Created: 8, Skipped: 1})

	w.Drop("deleted")
	w.Add("reshaped", "plm", `{}`, "@part")
	w.Unsubscribe("shop", "@tool")
	w.Put("@tool/unsubscribed", `{"a":2}`)
	shop.Publish().Is(counts{Created: 1, Unchanged: 4, Skipped: 4})
	shop.Refresh().Is(counts{Unchanged: 5, Skipped: 4})
	for _, dryRun := range []bool{true, false} {
		shop.Reset(adapter.ResetOptions{DryRun: dryRun}).Is(counts{Deleted: 4, Conflicts: 1, Unchanged: 4})
	}
	assert.Equal(t, []string{`index {"a":2}`}, shop.Lost())
	assert.Len(t, w.Documents("@control"), 4)
	shop.Verify().Is(counts{InSync: 5})

	w.LoseLedger()
	shop = w.Channel("shop", "@part, @other:unseen")
	shop.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: 3, Unchanged: 1})
	assert.Equal(t, sources{"native": `{}`, "own": `{}`}, w.Documents("@part,@other,@tool"))
	shop.Soft().Is(counts{Created: 3, Unchanged: 2})
}

func TestCopiesFollowAShapeToAnotherIndexAndTheOldOnesStay(t *testing.T) {
	w := newWorld(t)
	w.shop()
	moved := w.Channel("shop", "@catalogue:@part")
	w.Edit("bolt", `{"a":2}`)
	moved.Refresh().Is(counts{Created: 1}).Says(w.Expand(`now go into "@catalogue", and those in "@part" are left`))
	moved.Refresh().Is(counts{Unchanged: 1}).Quietly()
	assert.Equal(t, sources{"bolt": `{"a":1,"b":1}`}, w.Documents("@part"))
	moved.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: 2})
}
