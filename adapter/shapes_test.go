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
	w.add("1", "shop", properties, "part")
	w.add("2", "shop", `{"json":{"a":{"b":1}},"decimal":1,"built":null}`, "part")
	shop := w.channel("shop", "@parts:part", withShapes(t, `{"part":{"properties":{
		"text":{"type":"text"},"keyword":{"type":"keyword"},"integer":{"type":"integer"},"decimal":{"type":"decimal"},
		"boolean":{"type":"boolean"},"built":{"type":"timestamp","field":"built_at"},"json":{"type":"json"},
		"html":{"type":"html"},"binary":{"type":"binary"}}}}`))
	shop.refresh().is(counts{Created: 2})
	assert.Contains(t, string(w.do(http.MethodGet, "/@parts/_mapping", "")), `"built_at":{"type":"date"}`)
	assert.Contains(t, string(w.do(http.MethodGet, "/@parts/_count?q=integer:9007199254740993", "")), `"count":1`)

	w.put("@parts/1", `{"text":"edited","keyword":"K","integer":9007199254740993,"decimal":0.1,"boolean":false,`+
		`"built_at":1577836800000,"json":[1,{"a":"b"},"c"],"html":"<b>&amp;</b>","binary":"AAE="}`)
	assert.Len(t, shop.verify().is(counts{InSync: 1, Different: 1}).entries, 2)
	shop.publish().is(counts{Updated: 1, Unchanged: 1})
	assert.Equal(t, `{"text":"edited"`+properties[len(`{"text":"a b"`):], w.properties("1"))
	shop.verify().is(counts{InSync: 2})
}

func TestAValueThatDoesNotFitFailsItsItem(t *testing.T) {
	w := newWorld(t)
	w.put("@ships/1", `{"crew":"1"}`)
	w.put("@ships/2", `{"crew":2}`)
	fleet := w.channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"properties":{"crew":{"type":"integer"}}}}`))
	fleet.publish().is(counts{Created: 1, Failed: 1}).says(`property "crew": "1" does not fit the type integer`)
	w.remove("@ships/1")
	w.edit(w.id("@ships/2"), `{"crew":2.5}`)
	fleet.refresh().is(counts{Failed: 1}).says(`property "crew"`)

	w.edit(w.id("@ships/2"), `{"crew":2}`)
	w.put("@ships/2", `{"crew":"many"}`)
	fleet.refresh().is(counts{Updated: 1})
}

func TestFieldsOutsideAShapeAreNeitherReadNorErased(t *testing.T) {
	w := newWorld(t)
	w.put("@ships/1", `{"secret":1.10,"title":"X-wing","built_at":"1977-05-25"}`)
	fleet, id := w.channel("fleet", "@ships:starship", withShapes(t,
		`{"starship": {"name": "title", "properties": {"built": {"type": "timestamp", "field": "built_at"}}}}`)), w.id("@ships/1")
	fleet.publish().is(counts{Created: 1})
	assert.Equal(t, "X-wing", w.item(id).Name)
	assert.Equal(t, `{"title":"X-wing","built":"1977-05-25"}`, w.properties(id))

	w.edit(id, `{"title":"X-wing","built":"1980-05-21","note":1}`)
	fleet.refresh().is(counts{Updated: 1})
	assert.Equal(t, sources{"1": `{"secret":1.10,"title":"X-wing","built_at":"1980-05-21"}`}, w.documents("@ships"))
	w.put("@ships/1", `{"secret":2,"title":"Y-wing","built_at":"1980-05-21"}`)
	fleet.publish().is(counts{Updated: 1})
	assert.Equal(t, "Y-wing", w.item(id).Name)
	assert.Equal(t, `{"title":"Y-wing","built":"1980-05-21","note":1}`, w.properties(id))
}

func TestChangingAShapeErasesNothing(t *testing.T) {
	w := newWorld(t)
	_, id := w.fleet(withShapes(t, `{"starship":{"properties":{"a":{}}}}`))
	w.edit(id, `{"a":1,"c":3}`)

	wider := w.channel("fleet", "@ships:starship")
	wider.refresh().is(counts{Updated: 1}).says(`the shape "starship" was declared and no longer is`)
	assert.Equal(t, sources{"1": `{"a":1,"b":1,"c":3}`}, w.documents("@ships"))
	wider.refresh().is(counts{Skipped: 1})
	wider.publish().is(counts{Updated: 1}).quietly()

	renamed := w.channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"name":"bee","properties":{"bee":{"field":"b"}}}}`))
	renamed.refresh().is(counts{Skipped: 1})
	renamed.publish().is(counts{Updated: 1}).quietly()
	assert.Equal(t, `{"a":1,"c":3,"b":1,"bee":1}`, w.properties(id))
	assert.Equal(t, sources{"1": `{"a":1,"b":1,"c":3}`}, w.documents("@ships"))
}
