package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

func TestAnIndexDroppedFromIndicesKeepsItsItems(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 3)
	w.fill("@planets", 2)
	w.channel("fleet", "@ships, @planets").publish().is(counts{Created: 5})
	w.edit(w.id("@planets/0"), `{"n":7}`)

	narrower := w.channel("fleet", "@ships")
	narrower.publish().is(counts{Unchanged: 3})
	narrower.refresh().is(counts{Unchanged: 3})
	assert.Equal(t, 5, w.itemCount())
	w.channel("fleet", "@ships, @planets").soft().is(counts{Unchanged: 4, Updated: 1})
}

func TestAnotherShapeInIndicesIsAddedToTheItems(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	renamed := w.channel("fleet", "@ships:vessel")
	assert.Equal(t, "shape", renamed.verify().is(counts{Different: 1}).entries[0].Differences[0].Name)
	renamed.refresh().is(counts{Skipped: 1})
	renamed.publish().is(counts{Updated: 1})
	assert.Equal(t, []string{"starship", "vessel"}, w.item(id).Shapes)
	renamed.verify().is(counts{InSync: 1})
}

func TestAMissingIndexDeletesNothing(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.do(http.MethodDelete, "/@ships", "")
	for range 2 {
		fleet.publish().is(counts{Skipped: 1}).says("does not exist, and is ignored")
	}
	fleet.soft().is(counts{Skipped: 1})
	fleet.refresh().is(counts{Created: 1}).says("is made again")
	assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.documents("@ships"))
}

func TestAClosedIndexIsAnError(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.do(http.MethodPost, "/@ships/_close", "")
	for _, closed := range []result{fleet.publish(), fleet.verify(), w.channel("fleet", "@sh*").publish()} {
		require.ErrorIs(t, closed.err, eserr.ErrIndexClosed)
		assert.Contains(t, closed.Error, w.x("@ships"))
		assert.Equal(t, adapter.Failed, closed.State)
	}
	assert.Equal(t, 1, w.itemCount())
}

func TestARecreatedIndexIsNotTrustedByItsSequenceNumbers(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.do(http.MethodDelete, "/@ships", "")
	w.put("@ships/1", `{"a":2,"b":1}`)
	assert.Contains(t, fleet.publish().is(counts{Skipped: 1}).FullReason, w.x("@ships"))
	fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.properties(id))
}

func TestAnAliasSwapKeepsIdentities(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.fill("@v1", 4)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 4})

	w.do(http.MethodPut, "/@v2", `{"settings":{"number_of_shards":2}}`)
	w.fill("@v2", 3)
	w.do(http.MethodPost, "/_aliases", `{"actions":[{"remove":{"index":"@v1","alias":"@ships"}},{"add":{"index":"@v2","alias":"@ships"}}]}`)
	w.edit(w.id("@ships/0"), `{"n":9}`)
	fleet.publish().is(counts{Unchanged: 2, Skipped: 2})
	fleet.refresh().is(counts{Unchanged: 2, Updated: 1, Created: 1})
	assert.Equal(t, `{"n":9}`, w.documents("@v2")["0"])
	assert.Equal(t, `{"n":0}`, w.documents("@v1")["0"])

	w.do(http.MethodDelete, "/@v2/_alias/@ships", "")
	fleet.refresh().is(counts{Skipped: 4}).says("does not exist")
}

func TestOneIdentityFoundTwiceFailsAlone(t *testing.T) {
	w := newWorld(t)
	for _, index := range []string{"@old", "@new"} {
		w.do(http.MethodPut, "/"+index, `{"aliases":{"@ships":{}}}`)
	}
	w.fill("@old", 2)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 2})

	w.put("@new/1", `{"n":5}`)
	fleet.publish().is(counts{Unchanged: 1, Failed: 1}).says("exists twice")
	fleet.publish(adapter.PublishOptions{Full: true}).is(counts{Unchanged: 1, Failed: 1})
	w.remove("@old/1")
	fleet.publish().is(counts{Unchanged: 1, Updated: 1})
}

func TestADocumentThatMovesToAnotherRoutingIsTheSameDocument(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":5}}`)
	fleet, _ := w.fleet()
	w.remove("@ships/1")
	w.put("@ships/1?routing=elsewhere", `{"a":1,"b":1}`)
	fleet.refresh(adapter.RefreshOptions{Full: true}).is(counts{Unchanged: 1})
	w.loseLedger()
	w.channel("fleet", "@ships:starship").refresh().is(counts{Unchanged: 1})
	assert.Len(t, w.documents("@ships"), 1)
}

func TestAPatternPublishesEachIndexUnderItsOwnName(t *testing.T) {
	w := newWorld(t)
	w.fill("@log-a", 2)
	w.fill("@log-b", 1)
	w.do(http.MethodPut, "/@control", "")
	fleet := w.channel("fleet", "@*")
	fleet.publish().is(counts{Created: 3}).quietly()
	assert.Equal(t, []string{w.x("@log-b")}, w.item(w.id("@log-b/0")).Shapes)

	w.do(http.MethodDelete, "/@log-a", "")
	w.fill("@log-c", 1)
	assert.Empty(t, fleet.publish().is(counts{Created: 1, Unchanged: 1}).FullReason)
	fleet.refresh().is(counts{Unchanged: 2})
	assert.Equal(t, 4, w.itemCount())
}

func TestADocumentThatLeavesAFilteredAliasIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.fill("@all", 4)
	w.do(http.MethodPut, "/@all/_alias/@small", `{"filter":{"range":{"n":{"lt":2}}}}`)
	fleet := w.channel("fleet", "@small")
	fleet.publish().is(counts{Created: 2})
	w.put("@all/0", `{"n":50}`)
	fleet.publish().is(counts{Unchanged: 1})
	fleet.refresh().is(counts{Unchanged: 1})
	assert.Equal(t, `{"n":0}`, w.properties(w.id("@small/0")))
	assert.Equal(t, `{"n":50}`, w.documents("@all")["0"])
}

func TestAWriteThatWouldDropAnExcludedFieldIsRefused(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"mappings":{"_source":{"excludes":["v"]}}}`)
	w.put("@ships/1", `{"t":"x","v":[1,2]}`)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 1})
	w.edit(w.id("@ships/1"), `{"t":"y"}`)
	fleet.refresh().is(counts{Failed: 1}).says("excludes fields from _source")
	assert.Contains(t, string(w.do(http.MethodGet, "/@ships/_count?q=v:2", "")), `"count":1`)
}

func TestAnIndexWithoutSourceIsAnError(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"mappings":{"_source":{"enabled":false}}}`)
	w.put("@ships/1", `{"a":1}`)
	require.ErrorContains(t, w.channel("fleet", "@ships").publish().err, w.x(`"@ships" has _source disabled`))
	assert.Zero(t, w.itemCount())
}

func TestADataStreamIsPublishedAndNeverWrittenBack(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "data-streams")
	w := newWorld(t)
	w.do(http.MethodPut, "/_index_template/@stream", `{"index_patterns":["@stream"],"data_stream":{}}`)
	t.Cleanup(func() {
		w.do(http.MethodDelete, "/_data_stream/@stream", "")
		w.do(http.MethodDelete, "/_index_template/@stream", "")
	})
	const event = `{"\u0040timestamp":"2020-01-01"}`
	w.do(http.MethodPut, "/@stream/_create/1", event)
	w.do(http.MethodPost, "/@stream/_rollover", "")
	w.do(http.MethodPut, "/@stream/_create/2", event)
	fleet := w.channel("fleet", "@stream")
	fleet.publish().is(counts{Created: 2})
	w.edit(w.id("@stream/1"), `{}`)
	fleet.refresh().is(counts{Unchanged: 1, Failed: 1}).says("it is a data stream")
}

func TestWhatAPipelineAddsComesBackWithTheNextPublish(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "ingest-common")
	w := newWorld(t)
	fleet, id := w.fleet()
	w.do(http.MethodPut, "/_ingest/pipeline/@stamp", `{"processors":[{"set":{"field":"seen","value":true}}]}`)
	t.Cleanup(func() { w.do(http.MethodDelete, "/_ingest/pipeline/@stamp", "") })
	w.do(http.MethodPut, "/@ships/_settings", `{"default_pipeline":"@stamp"}`)
	w.edit(id, `{"a":2,"b":1}`)
	fleet.soft().is(counts{Updated: 1})
	fleet.publish().is(counts{Updated: 1})
	assert.Equal(t, `{"a":2,"b":1,"seen":true}`, w.properties(id))
}
