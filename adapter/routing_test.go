package adapter_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// routings gives each document's routing by its id.
func (w *world) routings(index string) map[string]string {
	w.t.Helper()
	var reply struct {
		Hits struct {
			Hits []struct {
				ID      string `json:"_id"`
				Routing string `json:"_routing"`
			}
		}
	}
	require.NoError(w.t, json.Unmarshal(w.do(http.MethodGet, "/"+index+"/_search?size=100", ""), &reply))
	routings := map[string]string{}
	for _, hit := range reply.Hits.Hits {
		routings[hit.ID] = hit.Routing
	}
	return routings
}

func TestAnItemCanCarryARouting(t *testing.T) {
	for name, mode := range map[string]func(*adapter.Config){
		"two-way": func(*adapter.Config) {}, "mirror": asMirror, "declared": withShapes(t, `{"order":{"properties":{"n":{}}}}`),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.keepIn(openSQLite(t))
			w.do(http.MethodPut, "/@orders", `{"settings":{"number_of_shards":3},"mappings":{"_routing":{"required":true}}}`)
			w.add("1", "shop", `{"n":1}`, "order")
			w.add("2", "shop", `{"n":1,"_routing":[]}`, "order")
			shop := w.channel("shop", "@orders:order", mode)
			shop.refresh().is(counts{Failed: 2}).says(`give the item the property "_routing"`).says("neither text nor a number")

			w.edit("1", `{"n":1,"_routing":"acme"}`)
			w.edit("2", `{"n":1,"_routing":7}`)
			shop.refresh().is(counts{Created: 2}).quietly()
			w.edit("1", `{"n":2,"_routing":"acme"}`)
			shop.refresh().is(counts{Updated: 1, Unchanged: 1}).quietly()
			shop.verify().is(counts{InSync: 2}).quietly()
			assert.Equal(t, sources{"1": `{"n":2}`, "2": `{"n":1}`}, w.documents("@orders"))
			assert.Equal(t, map[string]string{"1": "acme", "2": "7"}, w.routings("@orders"))

			w.edit("1", `{"n":2,"_routing":"other"}`)
			shop.refresh().is(counts{Failed: 1, Unchanged: 1}).says(`has the routing "acme"`)
			shop.verify().is(counts{Different: 1, InSync: 1})
			w.remove("@orders/1?routing=acme")
			shop.refresh().is(counts{Created: 1, Unchanged: 1}).quietly()
			assert.Equal(t, "other", w.routings("@orders")["1"])
		})
	}
}

func TestAJoinChildGoesToItsParentsRouting(t *testing.T) {
	w := newWorld(t)
	servertest.NeedModule(t, w.server, "parent-join")
	w.do(http.MethodPut, "/@talk", `{"settings":{"number_of_shards":5},"mappings":{"properties":{
		"kind":{"type":"join","relations":{"question":"answer","answer":"vote"}}}}}`)
	w.put("@talk/q1?routing=forum", `{"kind":"question"}`)
	fleet := w.channel("fleet", "@talk:post")
	fleet.publish().is(counts{Created: 1})
	w.add("a1", "fleet", `{"kind":{"name":"answer","parent":"q1"}}`, "post")
	w.add("0-vote", "fleet", `{"kind":{"name":"vote","parent":"a2"}}`, "post")
	w.add("a2", "fleet", `{"kind":{"name":"answer","parent":"q2"}}`, "post")
	w.add("q2", "fleet", `{"kind":{"name":"question"}}`, "post")
	w.add("loop", "fleet", `{"kind":{"name":"answer","parent":"loop"}}`, "post")
	fleet.soft().is(counts{Created: 4, Failed: 1, Unchanged: 1}).says("its parents form a circle")
	w.drop("loop")
	assert.Equal(t, map[string]string{"q1": "forum", "a1": "forum", "q2": "", "a2": "q2", "0-vote": "q2"}, w.routings("@talk"))
	fleet.publish().is(counts{Unchanged: 5}).quietly()

	w.edit("a1", `{"kind":{"name":"answer","parent":"q2"}}`)
	fleet.soft().is(counts{Failed: 1, Unchanged: 4}).says(`has the routing "forum"`)
}
