package adapter_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

func TestAVectorSurvivesARoundTrip(t *testing.T) {
	w := newWorld(t)
	servertest.NeedElasticsearch(t, w.server, 8, 0)
	w.do(http.MethodPut, "/@ships", `{"mappings":{"properties":{"v":{"type":"dense_vector","dims":2}}}}`)
	w.do(http.MethodPut, "/@ships/_doc/1", `{"n":1,"v":[0.5,2.5]}`)
	fleet, id := w.channel("fleet", "@ships:starship"), w.id("@ships/1")
	fleet.publish().is(counts{Created: 1}).quietly()
	assert.JSONEq(t, `{"n":1,"v":[0.5,2.5]}`, string(w.item(id).Properties))

	w.edit(id, `{"n":2,"v":[0.123456789012,3]}`)
	fleet.refresh().is(counts{Updated: 1}).quietly()
	fleet.verify().is(counts{InSync: 1}).quietly()
	fleet.publish().is(counts{Unchanged: 1}).quietly()
	assert.Equal(t, `{"n":2,"v":[0.123456789012,3]}`, string(w.item(id).Properties))
}

func TestWhatSyntheticSourceMakesOfAValueIsNoEdit(t *testing.T) {
	w := newWorld(t)
	servertest.NeedElasticsearch(t, w.server, 8, 17)
	w.do(http.MethodPut, "/@ships", `{"settings":{"index.mapping.source.mode":"synthetic"},
		"mappings":{"properties":{"z":{"type":"keyword"},"at":{"type":"date"},"none":{"type":"keyword"}}}}`)
	w.do(http.MethodPut, "/@ships/_doc/1", `{"z":"a"}`)
	fleet, id := w.channel("fleet", "@ships:starship"), w.id("@ships/1")
	fleet.publish().is(counts{Created: 1}).quietly()

	const edited = `{"z":["b","a","a"],"at":"2026-01-01T00:00:00Z","none":null}`
	w.edit(id, edited)
	fleet.refresh().is(counts{Updated: 1}).quietly()
	fleet.verify().is(counts{InSync: 1}).quietly()
	fleet.refresh().is(counts{Unchanged: 1}).quietly()
	fleet.publish().is(counts{Unchanged: 1}).quietly()
	assert.Equal(t, edited, string(w.item(id).Properties))

	w.do(http.MethodPut, "/@ships/_doc/1", `{"z":["a","c"],"at":"2026-01-01T00:00:00Z"}`)
	fleet.publish().is(counts{Updated: 1}).quietly()
	assert.JSONEq(t, `{"z":["a","c"],"at":"2026-01-01T00:00:00Z","none":null}`, string(w.item(id).Properties))
}

func TestANewItemForATimeSeriesIndexFailsAlone(t *testing.T) {
	w := newWorld(t)
	servertest.MakeTimeSeries(t, w.server, w.x("@loads"))
	w.do(http.MethodPost, "/@loads/_doc", `{"\u0040timestamp":"2026-01-01T00:00:00Z","host":"a"}`)
	item := mapping.Item{ID: "new", Shapes: []string{"load"}, Owner: "plm", Properties: []byte(`{"@timestamp":"2026-01-01T00:00:00Z","host":"b"}`)}
	require.NoError(t, w.store.Put(t.Context(), []mapping.Item{item}))
	w.subscribe("fleet", "load")
	fleet := w.channel("fleet", "@loads:load")
	assert.EqualValues(t, 1, fleet.publish().Created)
	refreshed := fleet.refresh().is(counts{Failed: 1, Unchanged: 1})
	assert.Contains(t, fmt.Sprint(refreshed.Failures), "time_series mode")
}
