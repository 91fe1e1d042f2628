package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

func TestAnIndexDroppedFromIndicesKeepsItsItems(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 3)
	w.Fill("@planets", 2)
	w.Channel("fleet", "@ships, @planets").Publish().Is(counts{Created: 5})
	w.Edit(w.ID("@planets/0"), `{"n":7}`)

	narrower := w.Channel("fleet", "@ships")
	narrower.Publish().Is(counts{Unchanged: 3})
	narrower.Refresh().Is(counts{Unchanged: 3})
	assert.Equal(t, 5, w.ItemCount())
	w.Channel("fleet", "@ships, @planets").Soft().Is(counts{Unchanged: 4, Updated: 1})
}

func TestAnotherShapeInIndicesIsAddedToTheItems(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet()
	renamed := w.Channel("fleet", "@ships:vessel")
	assert.Equal(t, "shape", renamed.Verify().Is(counts{Different: 1}).Entries[0].Differences[0].Name)
	renamed.Refresh().Is(counts{Skipped: 1})
	renamed.Publish().Is(counts{Updated: 1})
	assert.Equal(t, []string{"starship", "vessel"}, w.Item(id).Shapes)
	renamed.Verify().Is(counts{InSync: 1})
}

func TestAMissingIndexDeletesNothing(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.Do(http.MethodDelete, "/@ships", "")
	for range 2 {
		fleet.Publish().Is(counts{Skipped: 1}).Says("does not exist, and is ignored")
	}
	fleet.Soft().Is(counts{Skipped: 1})
	fleet.Refresh().Is(counts{Created: 1}).Says("is made again")
	assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.Documents("@ships"))
}

func TestALostIndexThatANewItemBringsBackIsSaid(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.Do(http.MethodDelete, "/@ships", "")
	w.Add("born", "fleet", `{"a":2}`, "starship")
	fleet.Soft().Says("is made again").Says("guesses")
}

func TestAClosedIndexIsAnError(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	w.Do(http.MethodPost, "/@ships/_close", "")
	for _, closed := range []result{fleet.Publish(), fleet.Verify(), w.Channel("fleet", "@sh*").Publish()} {
		require.ErrorIs(t, closed.Err, eserr.ErrIndexClosed)
		assert.Contains(t, closed.Error, w.Expand("@ships"))
		assert.Equal(t, adapter.Failed, closed.State)
	}
	assert.Equal(t, 1, w.ItemCount())
}

func TestARecreatedIndexIsNotTrustedByItsSequenceNumbers(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Do(http.MethodDelete, "/@ships", "")
	w.Put("@ships/1", `{"a":2,"b":1}`)
	assert.Contains(t, fleet.Publish().Is(counts{Skipped: 1}).FullReason, w.Expand("@ships"))
	fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"a":2,"b":1}`, w.Properties(id))
}

func TestAnAliasSwapKeepsIdentities(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.Fill("@v1", 4)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 4})

	w.Do(http.MethodPut, "/@v2", `{"settings":{"number_of_shards":2}}`)
	w.Fill("@v2", 3)
	w.Do(http.MethodPost, "/_aliases", `{"actions":[{"remove":{"index":"@v1","alias":"@ships"}},{"add":{"index":"@v2","alias":"@ships"}}]}`)
	w.Edit(w.ID("@ships/0"), `{"n":9}`)
	fleet.Publish().Is(counts{Unchanged: 2, Skipped: 2})
	fleet.Refresh().Is(counts{Unchanged: 2, Updated: 1, Created: 1})
	assert.Equal(t, `{"n":9}`, w.Documents("@v2")["0"])
	assert.Equal(t, `{"n":0}`, w.Documents("@v1")["0"])

	w.Do(http.MethodDelete, "/@v2/_alias/@ships", "")
	fleet.Refresh().Is(counts{Skipped: 4}).Says("does not exist")
}

func TestOneIdentityFoundTwiceFailsAlone(t *testing.T) {
	w := newWorld(t)
	for _, index := range []string{"@old", "@new"} {
		w.Do(http.MethodPut, "/"+index, `{"aliases":{"@ships":{}}}`)
	}
	w.Fill("@old", 2)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 2})

	w.Put("@new/1", `{"n":5}`)
	fleet.Publish().Is(counts{Unchanged: 1, Failed: 1}).Says("exists twice")
	fleet.Publish(adapter.PublishOptions{Full: true}).Is(counts{Unchanged: 1, Failed: 1})
	w.Remove("@old/1")
	fleet.Publish().Is(counts{Unchanged: 1, Updated: 1})
}

func TestADocumentThatMovesToAnotherRoutingIsTheSameDocument(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":5}}`)
	fleet, _ := w.fleet()
	w.Remove("@ships/1")
	w.Put("@ships/1?routing=elsewhere", `{"a":1,"b":1}`)
	fleet.Refresh(adapter.RefreshOptions{Full: true}).Is(counts{Unchanged: 1})
	w.LoseLedger()
	w.Channel("fleet", "@ships:starship").Refresh().Is(counts{Unchanged: 1})
	assert.Len(t, w.Documents("@ships"), 1)
}

func TestAPatternPublishesEachIndexUnderItsOwnName(t *testing.T) {
	w := newWorld(t)
	w.Fill("@log-a", 2)
	w.Fill("@log-b", 1)
	w.Do(http.MethodPut, "/@control", "")
	fleet := w.Channel("fleet", "@*")
	fleet.Publish().Is(counts{Created: 3}).Quietly()
	assert.Equal(t, []string{w.Expand("@log-b")}, w.Item(w.ID("@log-b/0")).Shapes)

	w.Do(http.MethodDelete, "/@log-a", "")
	w.Fill("@log-c", 1)
	assert.Empty(t, fleet.Publish().Is(counts{Created: 1, Unchanged: 1}).FullReason)
	fleet.Refresh().Is(counts{Unchanged: 2})
	assert.Equal(t, 4, w.ItemCount())
}

func TestADocumentThatLeavesAFilteredAliasIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.Fill("@all", 4)
	w.Do(http.MethodPut, "/@all/_alias/@small", `{"filter":{"range":{"n":{"lt":2}}}}`)
	fleet := w.Channel("fleet", "@small")
	fleet.Publish().Is(counts{Created: 2})
	w.Put("@all/0", `{"n":50}`)
	fleet.Publish().Is(counts{Unchanged: 1})
	fleet.Refresh().Is(counts{Unchanged: 1})
	assert.Equal(t, `{"n":0}`, w.Properties(w.ID("@small/0")))
	assert.Equal(t, `{"n":50}`, w.Documents("@all")["0"])
}

func TestAWriteThatWouldDropAnExcludedFieldIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"mappings":{"_source":{"excludes":["v"]}}}`)
	w.Put("@ships/1", `{"t":"x","v":[1,2]}`)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 1})
	w.Edit(w.ID("@ships/1"), `{"t":"y"}`)
	fleet.Refresh().Is(counts{Failed: 1}).Says("excludes fields from _source")
	assert.Contains(t, string(w.Do(http.MethodGet, "/@ships/_count?q=v:2", "")), `"count":1`)
}

func TestAnIndexWithoutSourceIsAnError(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"mappings":{"_source":{"enabled":false}}}`)
	w.Put("@ships/1", `{"a":1}`)
	require.ErrorContains(t, w.Channel("fleet", "@ships").Publish().Err, w.Expand(`"@ships" has _source disabled`))
	assert.Zero(t, w.ItemCount())
}

func TestADataStreamIsPublishedAndNeverWrittenBack(t *testing.T) {
	w := newWorld(t)
	servertest.DeclareStream(t, w.Server, w.Expand("@stream"))
	const event = `{"@timestamp":"2020-01-01"}`
	w.Do(http.MethodPut, "/@stream/_create/1", event)
	w.Do(http.MethodPost, "/@stream/_rollover", "")
	w.Do(http.MethodPut, "/@stream/_create/2", event)
	fleet := w.Channel("fleet", "@stream")
	fleet.Publish().Is(counts{Created: 2})
	w.Edit(w.ID("@stream/1"), `{}`)
	fleet.Refresh().Is(counts{Unchanged: 1, Failed: 1}).Says("it is a data stream")
}

func TestWhatAPipelineAddsComesBackWithTheNextPublish(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.pipe("@ships", `{"set":{"field":"seen","value":true}}`)
	w.Edit(id, `{"a":2,"b":1}`)
	fleet.Soft().Is(counts{Updated: 1})
	fleet.Publish().Is(counts{Updated: 1})
	assert.Equal(t, `{"a":2,"b":1,"seen":true}`, w.Properties(id))
}
