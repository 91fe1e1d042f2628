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
	w.do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3}}`)
	w.fill("@ships", 30)
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 30}).quietly()

	item := w.item(w.id("@ships/12"))
	assert.Equal(t, mapping.Item{
		ID: w.x("es:fleet:@ships:12"), Shapes: []string{"starship"}, Name: "12", Properties: json.RawMessage(`{"n":12}`),
		Owner: "fleet", Locator: mapping.Locator{Index: w.x("@ships"), ID: "12"}, Version: item.Version,
	}, item)
	for _, full := range []bool{false, true} {
		assert.Empty(t, fleet.publish(adapter.PublishOptions{Full: full}).is(counts{Unchanged: 30}).entries)
		assert.Equal(t, item, w.item(item.ID))
	}
	fleet.verify().is(counts{InSync: 30}).quietly()
	for _, request := range w.proxy.Requests() {
		assert.False(t, request.Is("", "_bulk") || request.Method == http.MethodPut, request.Path)
	}
}

func TestValuesStayExactInBothDirections(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"mappings":{"dynamic":false}}`)
	const values = `"n":9007199254740993,"d":1.10,"e":1e400,"z":-0,"null":null,"s":"","l":[],"o":{},"t":"<&\ud800\u00e9"`
	w.put("@ships/1", `{`+values+`}`)
	fleet, id := w.channel("fleet", "@ships"), w.id("@ships/1")
	fleet.publish().is(counts{Created: 1})
	assert.Equal(t, `{`+values+`}`, w.properties(id))

	w.remove("@ships/1")
	fleet.refresh().is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{` + values + `}`}, w.documents("@ships"))

	edited := `{` + strings.NewReplacer("993", "992", `"l":[]`, `"l":null`, `"null":null,`, "").Replace(values) + `}`
	w.edit(id, edited)
	assert.Equal(t, []verify.Difference{
		{Name: "n", Index: []byte("9007199254740993"), Thread: []byte("9007199254740992"), Moved: verify.Thread},
		{Name: "null", Index: []byte("null"), Moved: verify.Thread},
		{Name: "l", Index: []byte("[]"), Thread: []byte("null"), Moved: verify.Thread},
	}, fleet.verify().is(counts{Different: 1}).entries[0].Differences)
	fleet.soft().is(counts{Updated: 1})
	assert.Equal(t, sources{"1": edited}, w.documents("@ships"))
}

func TestAnotherSpellingIsNoChange(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.put("@ships/1", "{ \"b\": 1.0,\n \"\\u0061\": 10e-1 }")
	w.edit(id, `{"b":1,"a":1.00}`)
	fleet.publish().is(counts{Unchanged: 1})
	fleet.refresh().is(counts{Unchanged: 1})
	fleet.verify().is(counts{InSync: 1})
}

func TestAwkwardIDsAndRouting(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":3},"mappings":{"_routing":{"required":true}}}`)
	ids := []string{"a#b", "a/b", "a:b%3A", " ~é\n", strings.Repeat("€", 170)}
	for _, id := range ids {
		w.put("@ships/"+url.PathEscape(id)+"?routing=r", `{"a":1}`)
	}
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 5})
	for _, id := range ids {
		w.edit(w.id("@ships/"+id), `{"a":2}`)
	}
	w.remove("@ships/a%23b?routing=r")
	fleet.refresh().is(counts{Created: 1, Updated: 4})
	for _, id := range ids {
		assert.Contains(t, string(w.do(http.MethodGet, "/@ships/_doc/"+url.PathEscape(id)+"?routing=r", "")), `{"a":2}`)
	}
}

func TestEditsToDifferentPropertiesBothSurvive(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.put("@ships/1", `{"a":2,"b":1}`)
	w.edit(id, `{"a":1,"b":3}`)
	assert.Equal(t, verify.Both, fleet.verify().is(counts{Different: 1}).entries[0].Moved)

	fleet.soft().is(counts{Skipped: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":1}`}, w.documents("@ships"))
	fleet.refresh(adapter.RefreshOptions{Soft: true, Merge: true}).is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":3}`}, w.documents("@ships"))
	fleet.publish().is(counts{Updated: 1}).quietly()
	assert.Equal(t, `{"a":2,"b":3}`, w.properties(id))
}

func TestPublishLeavesAnItemsEditUnlessItOverwrites(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.edit(id, `{"a":1,"b":3,"c":4}`)
	fleet.publish().is(counts{Skipped: 1})
	logged := fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 1}).entries
	assert.Equal(t, `{"a":1,"b":1}`, w.properties(id))
	assert.Equal(t, []verify.Difference{
		{Name: "b", Index: []byte("1"), Thread: []byte("3"), Moved: verify.Thread, Overwritten: verify.Thread},
		{Name: "c", Thread: []byte("4"), Moved: verify.Thread, Overwritten: verify.Thread},
	}, logged[0].Differences)
}

func TestTheLosingValueIsKeptUntilCleared(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.put("@ships/1", `{"a":2,"b":1}`)
	w.edit(id, `{"a":9007199254740993,"b":1}`)
	for range 2 {
		assert.Equal(t, adapter.Warnings, fleet.soft().is(counts{Skipped: 1, Conflicts: 1}).State)
	}
	fleet.publish().is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.properties(id))
	assert.Equal(t, []string{"a thread 9007199254740993"}, fleet.lost())

	w.put("@ships/1", `{"a":2,"b":5}`)
	w.edit(id, `{"a":2,"b":6}`)
	fleet.refresh().is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, sources{"1": `{"a":2,"b":6}`}, w.documents("@ships"))
	for conflict, err := range fleet.Conflicts(t.Context()) {
		require.NoError(t, err)
		if conflict.Property == "a" {
			require.NoError(t, fleet.ClearConflicts(t.Context(), conflict.ID))
		}
	}
	assert.Equal(t, []string{"b index 5"}, fleet.lost())
}

func TestDeletedDocument(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.remove("@ships/1")
	assert.Equal(t, verify.Index, fleet.verify().is(counts{OnlyInThread: 1}).entries[0].Moved)
	fleet.soft().is(counts{Skipped: 1})
	logged := fleet.publish().is(counts{Deleted: 1}).entries
	assert.Equal(t, id, logged[0].Item.ID)
	assert.Equal(t, `{"a":1,"b":1}`, string(logged[0].Item.Properties))
	assert.Zero(t, w.itemCount())
	fleet.refresh().is(counts{})
}

func TestItemDeletedWhileNothingRuns(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.drop(id)
	fleet.verify().is(counts{OnlyInIndex: 1})
	fleet.publish().is(counts{Skipped: 1})
	assert.Equal(t, `{"a":1,"b":1}`, string(fleet.soft().is(counts{Deleted: 1}).entries[0].Document))
	assert.Empty(t, w.documents("@ships"))
	fleet.publish().is(counts{})
}

func TestADeleteNeverBeatsAnEditOutsideAHardRefresh(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.remove("@ships/1")
	w.edit(id, `{"a":2}`)
	fleet.publish().is(counts{Skipped: 1, Conflicts: 1})
	fleet.soft().is(counts{Created: 1})
	assert.Equal(t, sources{"1": `{"a":2}`}, w.documents("@ships"))

	w.drop(id)
	w.put("@ships/1", `{"a":3}`)
	fleet.soft().is(counts{Skipped: 1, Conflicts: 1})
	fleet.refresh().is(counts{Skipped: 1})
	fleet.publish().is(counts{Created: 1})

	w.drop(id)
	w.put("@ships/1", `{"a":4}`)
	fleet.publish().is(counts{Created: 1, Conflicts: 1})
	assert.Equal(t, `{"a":4}`, w.properties(id))
}

func TestLosingTheLedgerMakesNoDuplicates(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 10)
	w.add("born", "fleet", `{"n":1}`, "starship")
	w.add("far", "fleet", `{"n":1}`, "@unlisted")
	fleet := w.channel("fleet", "@ships:starship")
	fleet.publish().is(counts{Created: 10, Skipped: 2})
	fleet.refresh().is(counts{Created: 2, Unchanged: 10})

	w.put("@ships/3", `{"n":33}`)
	w.loseLedger()
	fleet = w.channel("fleet", "@ships:starship")
	fleet.verify().is(counts{InSync: 11, Different: 1})
	fleet.publish().is(counts{Unchanged: 11, Updated: 1, Conflicts: 1})
	assert.Equal(t, 12, w.itemCount())
	assert.Equal(t, []string{"n thread 3"}, fleet.lost())
}
