package adapter_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func TestPublishMakesItemsAndWritesNothingToTheCluster(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3}}`)
	w.Fill("@ships", 30)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 30}).Quietly()

	item := w.Item(w.ID("@ships/12"))
	assert.Equal(t, mapping.Item{
		ID: w.Expand("es:fleet:@ships:12"), Shapes: []string{"starship"}, Name: "12", Properties: json.RawMessage(`{"n":12}`),
		Owner: "fleet", Locator: mapping.Locator{Index: w.Expand("@ships"), ID: "12"}, Version: item.Version,
	}, item)
	for _, full := range []bool{false, true} {
		assert.Empty(t, fleet.Publish(adapter.PublishOptions{Full: full}).Is(counts{Unchanged: 30}).Entries)
		assert.Equal(t, item, w.Item(item.ID))
	}
	fleet.Verify().Is(counts{InSync: 30}).Quietly()
	for _, request := range w.Proxy.Requests() {
		assert.False(t, request.Is("", "_bulk") || request.Method == http.MethodPut, request.Path)
	}
}

func TestValuesStayExactInBothDirections(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"mappings":{"dynamic":false}}`)
	const values = `"n":9007199254740993,"d":1.10,"e":1e400,"z":-0,"null":null,"s":"","l":[],"o":{},"t":"<&\ud800\u00e9"`
	w.Put("@ships/1", `{`+values+`}`)
	fleet, id := w.Channel("fleet", "@ships"), w.ID("@ships/1")
	fleet.Publish().Is(counts{Created: 1})
	assert.Equal(t, `{`+values+`}`, w.Properties(id))

	w.Remove("@ships/1")
	fleet.Refresh().Is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{` + values + `}`}, w.Documents("@ships"))

	edited := `{` + strings.NewReplacer("993", "992", `"l":[]`, `"l":null`, `"null":null,`, "").Replace(values) + `}`
	w.Edit(id, edited)
	assert.Equal(t, []verify.Difference{
		{Name: "n", Index: []byte("9007199254740993"), Thread: []byte("9007199254740992"), Moved: verify.Thread},
		{Name: "null", Index: []byte("null"), Moved: verify.Thread},
		{Name: "l", Index: []byte("[]"), Thread: []byte("null"), Moved: verify.Thread},
	}, fleet.Verify().Is(counts{Different: 1}).Entries[0].Differences)
	fleet.Soft().Is(counts{Updated: 1})
	assert.Equal(t, sources{"1": edited}, w.Documents("@ships"))
}

func TestAnotherSpellingIsNoChange(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", "{ \"b\": 1.0,\n \"\\u0061\": 10e-1 }")
	w.Edit(id, `{"b":1,"a":1.00}`)
	fleet.Publish().Is(counts{Unchanged: 1})
	fleet.Refresh().Is(counts{Unchanged: 1})
	fleet.Verify().Is(counts{InSync: 1})
}

func TestAwkwardIDsAndRouting(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3},"mappings":{"_routing":{"required":true}}}`)
	ids := []string{"a#b", "a/b", "a:b%3A", " ~é\n", strings.Repeat("€", 170)}
	for _, id := range ids {
		w.Put("@ships/"+url.PathEscape(id)+"?routing=r", `{"a":1}`)
	}
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 5})
	for _, id := range ids {
		w.Edit(w.ID("@ships/"+id), `{"a":2}`)
	}
	w.Remove("@ships/a%23b?routing=r")
	fleet.Refresh().Is(counts{Created: 1, Updated: 4})
	for _, id := range ids {
		assert.Contains(t, string(w.Do(http.MethodGet, "/@ships/_doc/"+url.PathEscape(id)+"?routing=r", "")), `{"a":2}`)
	}
}

func TestEditsToDifferentPropertiesBothSurvive(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"a":1,"b":3}`)
	assert.Equal(t, verify.Both, fleet.Verify().Is(counts{Different: 1}).Entries[0].Moved)

	fleet.Soft().Is(counts{Skipped: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.Documents("@ships"))
	fleet.Refresh(adapter.RefreshOptions{Soft: true, Merge: true}).Is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":3}`}, w.Documents("@ships"))
	fleet.Publish().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, `{"a":2,"b":3}`, w.Properties(id))
}

func TestPublishLeavesAnItemsEditUnlessItOverwrites(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":1,"b":3,"c":4}`)
	fleet.Publish().Is(counts{Skipped: 1})
	logged := fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 1}).Entries
	assert.Equal(t, `{"a":1,"b":1}`, w.Properties(id))
	assert.Equal(t, []verify.Difference{
		{Name: "b", Index: []byte("1"), Thread: []byte("3"), Moved: verify.Thread, Overwritten: verify.Thread},
		{Name: "c", Thread: []byte("4"), Moved: verify.Thread, Overwritten: verify.Thread},
	}, logged[0].Differences)
}

func TestTheLosingValueIsKeptUntilCleared(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"a":9007199254740993,"b":1}`)
	for range 2 {
		assert.Equal(t, adapter.Warnings, fleet.Soft().Is(counts{Skipped: 1, Conflicts: 1}).State)
	}
	fleet.Publish().Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.Properties(id))
	assert.Equal(t, []string{"a thread 9007199254740993"}, fleet.Lost())

	w.Put("@ships/1", `{"a":2,"b":5}`)
	w.Edit(id, `{"a":2,"b":6}`)
	fleet.Refresh().Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":6}`}, w.Documents("@ships"))
	for conflict, err := range fleet.Conflicts(t.Context()) {
		require.NoError(t, err)
		if conflict.Property == "a" {
			require.NoError(t, fleet.ClearConflicts(t.Context(), conflict.ID))
		}
	}
	assert.Equal(t, []string{"b index 5"}, fleet.Lost())
}

func TestDeletedDocument(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Remove("@ships/1")
	assert.Equal(t, verify.Index, fleet.Verify().Is(counts{OnlyInThread: 1}).Entries[0].Moved)
	fleet.Soft().Is(counts{Skipped: 1})
	logged := fleet.Publish().Is(counts{Deleted: 1}).Entries
	assert.Equal(t, id, logged[0].Item.ID)
	assert.Equal(t, `{"a":1,"b":1}`, string(logged[0].Item.Properties))
	assert.Zero(t, w.ItemCount())
	fleet.Refresh().Is(counts{})
}

func TestItemDeletedWhileNothingRuns(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Drop(id)
	fleet.Verify().Is(counts{OnlyInIndex: 1})
	fleet.Publish().Is(counts{Skipped: 1})
	assert.Equal(t, `{"a":1,"b":1}`, string(fleet.Soft().Is(counts{Deleted: 1}).Entries[0].Document))
	assert.Empty(t, w.Documents("@ships"))
	fleet.Publish().Is(counts{})
}

func TestADeleteNeverBeatsAnEditOutsideAHardRefresh(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Remove("@ships/1")
	w.Edit(id, `{"a":2}`)
	fleet.Publish().Is(counts{Skipped: 1, Conflicts: 1})
	fleet.Soft().Is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{"a":2}`}, w.Documents("@ships"))

	w.Drop(id)
	w.Put("@ships/1", `{"a":3}`)
	fleet.Soft().Is(counts{Skipped: 1, Conflicts: 1})
	fleet.Refresh().Is(counts{Skipped: 1})
	fleet.Publish().Is(counts{Created: 1})

	w.Drop(id)
	w.Put("@ships/1", `{"a":4}`)
	fleet.Publish().Is(counts{Created: 1, Conflicts: 1})
	assert.Equal(t, `{"a":4}`, w.Properties(id))
}

func TestLosingTheLedgerMakesNoDuplicates(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 10)
	w.Add("born", "fleet", `{"n":1}`, "starship")
	w.Add("far", "fleet", `{"n":1}`, "@unlisted")
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Publish().Is(counts{Created: 10, Skipped: 2})
	fleet.Refresh().Is(counts{Created: 2, Unchanged: 10})

	w.Put("@ships/3", `{"n":33}`)
	w.LoseLedger()
	fleet = w.Channel("fleet", "@ships:starship")
	fleet.Verify().Is(counts{InSync: 11, Different: 1})
	fleet.Publish().Is(counts{Unchanged: 11, Updated: 1, Conflicts: 1})
	assert.Equal(t, 12, w.ItemCount())
	assert.Equal(t, []string{"n thread 3"}, fleet.Lost())
}
