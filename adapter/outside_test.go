package adapter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

const onlyA = `{"starship":{"properties":{"a":{}}}}`

// twoCopies has the own item "1", with a copy of its property a in @as, and one of b in @bs.
func (w *world) twoCopies() *channel {
	w.Helper()
	w.Add("1", "shop", `{"a":1,"b":1}`, "A", "B")
	shop := w.Channel("shop", "@as:A, @bs:B", withShapes(w, `{"A":{"properties":{"a":{}}},"B":{"properties":{"b":{}}}}`))
	shop.Refresh().Is(counts{Created: 2})
	return shop
}

func TestDeletingOneCopyKeepsAnEditOfAnotherShape(t *testing.T) {
	for name, edit := range map[string]func(*world, *channel){
		"in the thread":     func(w *world, _ *channel) { w.Edit("1", `{"a":1,"b":2}`) },
		"in the other copy": func(w *world, _ *channel) { w.Put("@bs/1", `{"b":2}`) },
		"and published since": func(w *world, shop *channel) {
			w.Edit("1", `{"a":1,"b":2}`)
			w.Put("@as/1", `{"a":1}`)
			shop.Publish().Is(counts{Unchanged: 1, Skipped: 1})
			w.Remove("@as/1")
		},
		"and refreshed since": func(w *world, shop *channel) {
			w.Edit("1", `{"a":1,"b":2}`)
			shop.Soft().Is(counts{Updated: 1, Skipped: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop := w.twoCopies()
			w.Remove("@as/1")
			edit(w, shop)

			report := shop.Publish()
			assert.NoError(t, report.Err)
			assert.Equal(t, [2]int64{0, 1}, [2]int64{report.Deleted, report.Conflicts})
			assert.Equal(t, `{"a":1,"b":2}`, w.Properties("1"))
			assert.NoError(t, shop.Soft().Err)
			assert.Equal(t, sources{"1": `{"a":1}`}, w.Documents("@as"))
			assert.Equal(t, sources{"1": `{"b":2}`}, w.Documents("@bs"))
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
					w.Put("@"+order[0]+"s/1", `{"`+order[0]+`":2}`)
					shop.Publish(adapter.PublishOptions{Full: full}).Is(counts{Updated: 1, Unchanged: 1})
					if refreshed {
						shop.Refresh(adapter.RefreshOptions{Soft: true, Full: full}).Is(counts{Unchanged: 2})
					}
					w.Remove("@" + order[1] + "s/1")
					report := shop.Publish()
					assert.Equal(t, want, [2]int64{report.Deleted, report.Conflicts})
				})
			}
		}
	}
}

func TestWhatAPipelineAddsOutsideTheShapeIsNoEdit(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet(withShapes(t, onlyA))
	w.pipe("@ships", `{"set":{"field":"seen","value":true}}`)
	w.Edit(id, `{"a":2}`)
	fleet.Soft().Is(counts{Updated: 1})
	assert.Contains(t, w.Documents("@ships")["1"], `"seen":true`)
	w.Drop(id)
	fleet.Soft().Is(counts{Deleted: 1}).Quietly()
}

func TestADeleteYieldsToAnEditOutsideTheShape(t *testing.T) {
	t.Run("of the item", func(t *testing.T) {
		w := newWorld(t)
		fleet, id := w.fleet(withShapes(t, onlyA))
		w.Edit(id, `{"a":1,"note":"new"}`)
		w.Remove("@ships/1")
		fleet.Publish().Is(counts{Skipped: 1, Conflicts: 1})
		assert.Equal(t, `{"a":1,"note":"new"}`, w.Properties(id))
	})
	t.Run("of the document", func(t *testing.T) {
		w := newWorld(t)
		fleet, id := w.fleet(withShapes(t, onlyA))
		w.Put("@ships/1", `{"a":1,"b":2}`)
		w.Drop(id)
		fleet.Soft().Is(counts{Skipped: 1, Conflicts: 1})
		assert.Equal(t, sources{"1": `{"a":1,"b":2}`}, w.Documents("@ships"))
	})
	t.Run("of a copy that is reset", func(t *testing.T) {
		w := newWorld(t)
		w.Add("1", "yard", `{"a":1}`, "starship")
		w.Subscribe("shop", "starship")
		shop := w.Channel("shop", "@copies:starship", withShapes(t, onlyA))
		shop.Refresh().Is(counts{Created: 1})
		w.Put("@copies/1", `{"a":1,"b":2}`)
		shop.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: 1, Conflicts: 1})
		assert.Equal(t, []string{`index {"a":1,"b":2}`}, shop.Lost())
	})
}

func TestAnEditOutsideTheShapeThatARunHasSeenHoldsUpNoDelete(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/2", `{"a":1,"b":1,"c":1}`)
	w.Put("@ships/1", `{"a":1,"b":1}`)
	fleet := w.Channel("fleet", "@ships:starship", withShapes(t, onlyA))
	fleet.Publish().Is(counts{Created: 2})
	w.Edit(w.ID("@ships/1"), `{"a":1,"note":"new"}`)
	w.Put("@ships/2", `{"a":1,"b":2,"c":1}`)
	fleet.Publish().Is(counts{Unchanged: 2})

	w.Remove("@ships/1")
	w.Put("@ships/2", `{"c":1,"a":1,"b":2.0}`)
	w.Drop(w.ID("@ships/2"))
	fleet.Publish().Is(counts{Deleted: 1, Skipped: 1}).Quietly()
	fleet.Soft().Is(counts{Deleted: 1}).Quietly()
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
	assert.Equal(t, `{"a":1,"stored":true}`, w.Properties(id))
	w.Remove("@ships/1")
	fleet.Publish().Is(counts{Deleted: 1}).Quietly()
}
