package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

// routings gives each document's routing by its id.
func (w *world) routings(index string) map[string]string {
	w.Helper()
	routings := map[string]string{}
	for _, hit := range servertest.Search(w, w.Server, w.Expand(index)+"/_search", `{"size":100}`) {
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
			w.KeepIn(sqlitetest.Open(t))
			w.Do(http.MethodPut, "/@orders", `{"settings":{"number_of_shards":3},"mappings":{"_routing":{"required":true}}}`)
			w.Add("1", "shop", `{"n":1}`, "order")
			w.Add("2", "shop", `{"n":1,"_routing":[]}`, "order")
			shop := w.Channel("shop", "@orders:order", mode)
			shop.Refresh().Is(counts{Failed: 2}).Says(`give the item the property "_routing"`).Says("neither text nor a number")

			w.Edit("1", `{"n":1,"_routing":"acme"}`)
			w.Edit("2", `{"n":1,"_routing":7}`)
			shop.Refresh().Is(counts{Created: 2}).Quietly()
			w.Edit("1", `{"n":2,"_routing":"acme"}`)
			shop.Refresh().Is(counts{Updated: 1, Unchanged: 1}).Quietly()
			shop.Verify().Is(counts{InSync: 2}).Quietly()
			assert.Equal(t, sources{"1": `{"n":2}`, "2": `{"n":1}`}, w.Documents("@orders"))
			assert.Equal(t, map[string]string{"1": "acme", "2": "7"}, w.routings("@orders"))

			w.Edit("1", `{"n":2,"_routing":"other"}`)
			shop.Verify().Is(counts{Different: 1, InSync: 1})
			if name == "mirror" {
				shop.Refresh().Is(counts{Updated: 1, Unchanged: 1}).Quietly()
			} else {
				shop.Refresh().Is(counts{Failed: 1, Unchanged: 1}).Says(`has the routing "acme"`)
				w.Remove("@orders/1?routing=acme")
				shop.Refresh().Is(counts{Created: 1, Unchanged: 1}).Quietly()
			}
			assert.Equal(t, "other", w.routings("@orders")["1"])
		})
	}
}

func TestAJoinChildGoesToItsParentsRouting(t *testing.T) {
	w := newWorld(t)
	servertest.NeedModule(t, w.Server, "parent-join")
	w.Do(http.MethodPut, "/@talk", `{"settings":{"number_of_shards":5},"mappings":{"properties":{
		"kind":{"type":"join","relations":{"question":"answer","answer":"vote"}}}}}`)
	w.Put("@talk/q1?routing=forum", `{"kind":"question"}`)
	fleet := w.Channel("fleet", "@talk:post")
	fleet.Publish().Is(counts{Created: 1})
	w.Add("a1", "fleet", `{"kind":{"name":"answer","parent":"q1"}}`, "post")
	w.Add("0-vote", "fleet", `{"kind":{"name":"vote","parent":"a2"}}`, "post")
	w.Add("a2", "fleet", `{"kind":{"name":"answer","parent":"q2"}}`, "post")
	w.Add("q2", "fleet", `{"kind":{"name":"question"}}`, "post")
	w.Add("loop", "fleet", `{"kind":{"name":"answer","parent":"loop"}}`, "post")
	fleet.Soft().Is(counts{Created: 4, Failed: 1, Unchanged: 1}).Says("its parents form a circle")
	w.Drop("loop")
	assert.Equal(t, map[string]string{"q1": "forum", "a1": "forum", "q2": "", "a2": "q2", "0-vote": "q2"}, w.routings("@talk"))
	fleet.Publish().Is(counts{Unchanged: 5}).Quietly()

	w.Edit("a1", `{"kind":{"name":"answer","parent":"q2"}}`)
	fleet.Soft().Is(counts{Failed: 1, Unchanged: 4}).Says(`has the routing "forum"`)
}
