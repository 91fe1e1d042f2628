package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/servertest"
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
