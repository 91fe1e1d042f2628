package adapter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	w := newWorld(t)
	const properties = `{"text":"a b","keyword":"K","integer":9007199254740993,"decimal":0.10,"boolean":false,` +
		`"built":"2020-01-01T01:00:00+01:00","json":[1,{"a":"b"},"c"],"html":"<b>&amp;</b>","binary":"AAE="}`
	w.Add("1", "shop", properties, "part")
	w.Add("2", "shop", `{"json":{"a":{"b":1}},"decimal":1,"built":null}`, "part")
	shop := w.Channel("shop", "@parts:part", withShapes(t, `{"part":{"properties":{
		"text":{"type":"text"},"keyword":{"type":"keyword"},"integer":{"type":"integer"},"decimal":{"type":"decimal"},
		"boolean":{"type":"boolean"},"built":{"type":"timestamp","field":"built_at"},"json":{"type":"json"},
		"html":{"type":"html"},"binary":{"type":"binary"}}}}`))
	shop.Refresh().Is(counts{Created: 2})
	assert.Contains(t, string(w.Do(http.MethodGet, "/@parts/_mapping", "")), `"built_at":{"type":"date"}`)
	assert.Contains(t, string(w.Do(http.MethodGet, "/@parts/_count?q=integer:9007199254740993", "")), `"count":1`)

	w.Put("@parts/1", `{"text":"edited","keyword":"K","integer":9007199254740993,"decimal":0.1,"boolean":false,`+
		`"built_at":1577836800000,"json":[1,{"a":"b"},"c"],"html":"<b>&amp;</b>","binary":"AAE="}`)
	assert.Len(t, shop.Verify().Is(counts{InSync: 1, Different: 1}).Entries, 2)
	shop.Publish().Is(counts{Updated: 1, Unchanged: 1})
	assert.Equal(t, `{"text":"edited"`+properties[len(`{"text":"a b"`):], w.Properties("1"))
	shop.Verify().Is(counts{InSync: 2})
}

func TestAValueThatDoesNotFitFailsItsItem(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/1", `{"crew":"1"}`)
	w.Put("@ships/2", `{"crew":2}`)
	fleet := w.Channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"properties":{"crew":{"type":"integer"}}}}`))
	fleet.Publish().Is(counts{Created: 1, Failed: 1}).Says(`property "crew": "1" does not fit the type integer`)
	w.Remove("@ships/1")
	w.Edit(w.ID("@ships/2"), `{"crew":2.5}`)
	fleet.Refresh().Is(counts{Failed: 1}).Says(`property "crew"`)

	w.Edit(w.ID("@ships/2"), `{"crew":2}`)
	w.Put("@ships/2", `{"crew":"many"}`)
	fleet.Refresh().Is(counts{Updated: 1})
}

func TestFieldsOutsideAShapeAreNeitherReadNorErased(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/1", `{"secret":1.10,"title":"X-wing","built_at":"1977-05-25"}`)
	fleet, id := w.Channel("fleet", "@ships:starship", withShapes(t,
		`{"starship": {"name": "title", "properties": {"built": {"type": "timestamp", "field": "built_at"}}}}`)), w.ID("@ships/1")
	fleet.Publish().Is(counts{Created: 1})
	assert.Equal(t, "X-wing", w.Item(id).Name)
	assert.Equal(t, `{"title":"X-wing","built":"1977-05-25"}`, w.Properties(id))

	w.Edit(id, `{"title":"X-wing","built":"1980-05-21","note":1}`)
	fleet.Refresh().Is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"secret":1.10,"title":"X-wing","built_at":"1980-05-21"}`}, w.Documents("@ships"))
	w.Put("@ships/1", `{"secret":2,"title":"Y-wing","built_at":"1980-05-21"}`)
	fleet.Publish().Is(counts{Updated: 1})
	assert.Equal(t, "Y-wing", w.Item(id).Name)
	assert.Equal(t, `{"title":"Y-wing","built":"1980-05-21","note":1}`, w.Properties(id))
}

func TestChangingAShapeErasesNothing(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet(withShapes(t, `{"starship":{"properties":{"a":{}}}}`))
	w.Edit(id, `{"a":1,"c":3}`)

	wider := w.Channel("fleet", "@ships:starship")
	wider.Refresh().Is(counts{Updated: 1}).Says(`the shape "starship" was declared and no longer is`)
	assert.Equal(t, sources{"1": `{"a":1,"b":1,"c":3}`}, w.Documents("@ships"))
	wider.Refresh().Is(counts{Skipped: 1})
	wider.Publish().Is(counts{Updated: 1}).Quietly()

	renamed := w.Channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"name":"bee","properties":{"bee":{"field":"b"}}}}`))
	renamed.Refresh().Is(counts{Skipped: 1})
	renamed.Publish().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, `{"a":1,"c":3,"b":1,"bee":1}`, w.Properties(id))
	assert.Equal(t, sources{"1": `{"a":1,"b":1,"c":3}`}, w.Documents("@ships"))
}
