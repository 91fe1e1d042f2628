package adapter_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

const onlyA = `{"starship":{"properties":{"a":{}}}}`

func TestDeletingOneCopyKeepsAnEditOfAnotherShape(t *testing.T) {
	for name, edit := range map[string]func(*world, *channel){
		"in the thread":     func(w *world, _ *channel) { w.edit("1", `{"a":1,"b":2}`) },
		"in the other copy": func(w *world, _ *channel) { w.put("@bs/1", `{"b":2}`) },
		"and refreshed since": func(w *world, shop *channel) {
			w.edit("1", `{"a":1,"b":2}`)
			shop.soft().is(counts{Updated: 1, Skipped: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.add("1", "shop", `{"a":1,"b":1}`, "A", "B")
			shop := w.channel("shop", "@as:A, @bs:B", withShapes(t, `{"A":{"properties":{"a":{}}},"B":{"properties":{"b":{}}}}`))
			shop.refresh().is(counts{Created: 2})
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
