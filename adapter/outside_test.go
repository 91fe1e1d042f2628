package adapter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

const onlyA = `{"starship":{"properties":{"a":{}}}}`

// twoCopies has the own item "1", with a copy of its property a in @as, and one of b in @bs.
func (w *world) twoCopies() *channel {
	w.t.Helper()
	w.add("1", "shop", `{"a":1,"b":1}`, "A", "B")
	shop := w.channel("shop", "@as:A, @bs:B", withShapes(w.t, `{"A":{"properties":{"a":{}}},"B":{"properties":{"b":{}}}}`))
	shop.refresh().is(counts{Created: 2})
	return shop
}

func TestDeletingOneCopyKeepsAnEditOfAnotherShape(t *testing.T) {
	for name, edit := range map[string]func(*world, *channel){
		"in the thread":     func(w *world, _ *channel) { w.edit("1", `{"a":1,"b":2}`) },
		"in the other copy": func(w *world, _ *channel) { w.put("@bs/1", `{"b":2}`) },
		"and published since": func(w *world, shop *channel) {
			w.edit("1", `{"a":1,"b":2}`)
			w.put("@as/1", `{"a":1}`)
			shop.publish().is(counts{Unchanged: 1, Skipped: 1})
			w.remove("@as/1")
		},
		"and refreshed since": func(w *world, shop *channel) {
			w.edit("1", `{"a":1,"b":2}`)
			shop.soft().is(counts{Updated: 1, Skipped: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop := w.twoCopies()
			w.remove("@as/1")
			edit(w, shop)

			report := shop.publish()
			assert.NoError(t, report.err)
			assert.Equal(t, [2]int64{0, 1}, [2]int64{report.Deleted, report.Conflicts})
			assert.Equal(t, `{"a":1,"b":2}`, w.properties("1"))
			assert.NoError(t, shop.soft().err)
			assert.Equal(t, sources{"1": `{"a":1}`}, w.documents("@as"))
			assert.Equal(t, sources{"1": `{"b":2}`}, w.documents("@bs"))
		})
	}
}

func TestAnEditOfAnotherCopyHoldsUpADeleteUntilARefresh(t *testing.T) {
	for _, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
		for _, full := range []bool{false, true} {
			for refreshed, want := range map[bool][2]int64{false: {0, 1}, true: {1, 0}} {
				t.Run(fmt.Sprintf("edit %s, full %t, refreshed %t", order[0], full, refreshed), func(t *testing.T) {
					w := newWorld(t)
					shop := w.twoCopies()
					w.put("@"+order[0]+"s/1", `{"`+order[0]+`":2}`)
					shop.publish(adapter.PublishOptions{Full: full}).is(counts{Updated: 1, Unchanged: 1})
					if refreshed {
						shop.refresh(adapter.RefreshOptions{Soft: true, Full: full}).is(counts{Unchanged: 2})
					}
					w.remove("@" + order[1] + "s/1")
					report := shop.publish()
					assert.Equal(t, want, [2]int64{report.Deleted, report.Conflicts})
				})
			}
		}
	}
}

func TestWhatAPipelineAddsOutsideTheShapeIsNoEdit(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "ingest-common")
	w := newWorld(t)
	fleet, id := w.fleet(withShapes(t, onlyA))
	w.do(http.MethodPut, "/_ingest/pipeline/@stamp", `{"processors":[{"set":{"field":"seen","value":true}}]}`)
	t.Cleanup(func() { w.do(http.MethodDelete, "/_ingest/pipeline/@stamp", "") })
	w.do(http.MethodPut, "/@ships/_settings", `{"default_pipeline":"@stamp"}`)
	w.edit(id, `{"a":2}`)
	fleet.soft().is(counts{Updated: 1})
	assert.Contains(t, w.documents("@ships")["1"], `"seen":true`)
	w.drop(id)
	fleet.soft().is(counts{Deleted: 1}).quietly()
}

func TestADeleteYieldsToAnEditOutsideTheShape(t *testing.T) {
	t.Run("of the item", func(t *testing.T) {
		w := newWorld(t)
		fleet, id := w.fleet(withShapes(t, onlyA))
		w.edit(id, `{"a":1,"note":"new"}`)
		w.remove("@ships/1")
		fleet.publish().is(counts{Skipped: 1, Conflicts: 1})
		assert.Equal(t, `{"a":1,"note":"new"}`, w.properties(id))
	})
	t.Run("of the document", func(t *testing.T) {
		w := newWorld(t)
		fleet, id := w.fleet(withShapes(t, onlyA))
		w.put("@ships/1", `{"a":1,"b":2}`)
		w.drop(id)
		fleet.soft().is(counts{Skipped: 1, Conflicts: 1})
		assert.Equal(t, sources{"1": `{"a":1,"b":2}`}, w.documents("@ships"))
	})
	t.Run("of a copy that is reset", func(t *testing.T) {
		w := newWorld(t)
		w.add("1", "yard", `{"a":1}`, "starship")
		w.subscribe("shop", "starship")
		shop := w.channel("shop", "@copies:starship", withShapes(t, onlyA))
		shop.refresh().is(counts{Created: 1})
		w.put("@copies/1", `{"a":1,"b":2}`)
		shop.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: 1, Conflicts: 1})
		assert.Equal(t, []string{`index {"a":1,"b":2}`}, shop.lost())
	})
}

func TestAnEditOutsideTheShapeThatARunHasSeenHoldsUpNoDelete(t *testing.T) {
	w := newWorld(t)
	w.put("@ships/2", `{"a":1,"b":1,"c":1}`)
	w.put("@ships/1", `{"a":1,"b":1}`)
	fleet := w.channel("fleet", "@ships:starship", withShapes(t, onlyA))
	fleet.publish().is(counts{Created: 2})
	w.edit(w.id("@ships/1"), `{"a":1,"note":"new"}`)
	w.put("@ships/2", `{"a":1,"b":2,"c":1}`)
	fleet.publish().is(counts{Unchanged: 2})

	w.remove("@ships/1")
	w.put("@ships/2", `{"c":1,"a":1,"b":2.0}`)
	w.drop(w.id("@ships/2"))
	fleet.publish().is(counts{Deleted: 1, Skipped: 1}).quietly()
	fleet.soft().is(counts{Deleted: 1}).quietly()
}

// stamping is a host that adds a property of its own to every item that it stores.
type stamping struct{ thread.Thread }

func (s stamping) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	for i, change := range request.Changes {
		if change.After != nil {
			stamped := *change.After
			properties, _ := mapping.ParseObject(stamped.Properties)
			stamped.Properties = append(properties, mapping.Member{Name: "stored", Value: json.RawMessage("true")}).JSON()
			request.Changes[i].After = &stamped
		}
	}
	return s.Thread.Apply(ctx, request)
}

func TestWhatTheHostAddsOutsideTheShapeIsNoEdit(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet(withShapes(t, onlyA), func(config *adapter.Config) { config.Thread = stamping{config.Thread} })
	assert.Equal(t, `{"a":1,"stored":true}`, w.properties(id))
	w.remove("@ships/1")
	fleet.publish().is(counts{Deleted: 1}).quietly()
}
