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
	servertest.NeedElasticsearch(t, w.Server, 8, 0)
	w.Do(http.MethodPut, "/@ships", `{"mappings":{"properties":{"v":{"type":"dense_vector","dims":2}}}}`)
	w.Do(http.MethodPut, "/@ships/_doc/1", `{"n":1,"v":[0.5,2.5]}`)
	fleet, id := w.Channel("fleet", "@ships:starship"), w.ID("@ships/1")
	fleet.Publish().Is(counts{Created: 1}).Quietly()
	assert.JSONEq(t, `{"n":1,"v":[0.5,2.5]}`, string(w.Item(id).Properties))

	w.Edit(id, `{"n":2,"v":[0.123456789012,3]}`)
	fleet.Refresh().Is(counts{Updated: 1}).Quietly()
	fleet.Verify().Is(counts{InSync: 1}).Quietly()
	fleet.Publish().Is(counts{Unchanged: 1}).Quietly()
	assert.Equal(t, `{"n":2,"v":[0.123456789012,3]}`, string(w.Item(id).Properties))
}

func TestWhatSyntheticSourceMakesOfAValueIsNoEdit(t *testing.T) {
	w := newWorld(t)
	servertest.NeedElasticsearch(t, w.Server, 8, 17)
	w.Do(http.MethodPut, "/@ships", `{"settings":{"index.mapping.source.mode":"synthetic"},
		"mappings":{"properties":{"z":{"type":"keyword"},"at":{"type":"date"},"none":{"type":"keyword"}}}}`)
	w.Do(http.MethodPut, "/@ships/_doc/1", `{"z":"a"}`)
	fleet, id := w.Channel("fleet", "@ships:starship"), w.ID("@ships/1")
	fleet.Publish().Is(counts{Created: 1}).Quietly()

	const edited = `{"z":["b","a","a"],"at":"2026-01-01T00:00:00Z","none":null}`
	w.Edit(id, edited)
	fleet.Refresh().Is(counts{Updated: 1}).Quietly()
	fleet.Verify().Is(counts{InSync: 1}).Quietly()
	fleet.Refresh().Is(counts{Unchanged: 1}).Quietly()
	fleet.Publish().Is(counts{Unchanged: 1}).Quietly()
	assert.Equal(t, edited, string(w.Item(id).Properties))

	w.Do(http.MethodPut, "/@ships/_doc/1", `{"z":["a","c"],"at":"2026-01-01T00:00:00Z"}`)
	fleet.Publish().Is(counts{Updated: 1}).Quietly()
	assert.JSONEq(t, `{"z":["a","c"],"at":"2026-01-01T00:00:00Z","none":null}`, string(w.Item(id).Properties))
}

func TestANewItemForATimeSeriesIndexFailsAlone(t *testing.T) {
	w := newWorld(t)
	servertest.MakeTimeSeries(t, w.Server, w.Expand("@loads"))
	w.Do(http.MethodPost, "/@loads/_doc", `{"@timestamp":"2026-01-01T00:00:00Z","host":"a"}`)
	item := mapping.Item{ID: "new", Shapes: []string{"load"}, Owner: "plm", Properties: []byte(`{"@timestamp":"2026-01-01T00:00:00Z","host":"b"}`)}
	require.NoError(t, w.Store.Put(t.Context(), []mapping.Item{item}))
	w.Subscribe("fleet", "load")
	fleet := w.Channel("fleet", "@loads:load")
	assert.EqualValues(t, 1, fleet.Publish().Created)
	refreshed := fleet.Refresh().Is(counts{Failed: 1, Unchanged: 1})
	assert.Contains(t, fmt.Sprint(refreshed.Failures), "time_series mode")
}
