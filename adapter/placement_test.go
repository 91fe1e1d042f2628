package adapter_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// In these the server does something other than it was asked.

func (w *world) pipe(index, processor string) {
	w.t.Helper()
	servertest.NeedModule(w.t, w.server, "ingest-common")
	w.do(http.MethodPut, "/_ingest/pipeline/@pipe", `{"processors":[`+processor+`]}`)
	w.t.Cleanup(func() { w.do(http.MethodDelete, "/_ingest/pipeline/@pipe", "") })
	w.do(http.MethodPut, "/"+index+"/_settings", `{"default_pipeline":"@pipe"}`)
}

func TestNoIndexTakesTheNameOfARemovedAlias(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@search":{}}}`)
	w.add("old", "site", `{}`, "product")
	mirror := w.channel("site", "@search:product", asMirror)
	mirror.refresh().is(counts{Created: 1})
	w.do(http.MethodDelete, "/@v1/_alias/@search", "")
	w.add("new", "site", `{}`, "product")
	for range 2 {
		mirror.refresh().is(counts{Skipped: 2}).says("was an alias")
	}

	w.do(http.MethodPut, "/@v1/_alias/@search", "")
	w.onFirstBulk(func(*faultproxy.Call) { w.do(http.MethodDelete, "/@v1/_alias/@search", "") })
	require.ErrorIs(t, mirror.refresh().err, eserr.ErrIndexNotFound)

	w.do(http.MethodPut, "/@v1/_alias/@search", "")
	mirror.refresh().is(counts{Created: 1, Unchanged: 1}).quietly()
}

func TestAnIndexThatTheServerMadeAgainIsAnError(t *testing.T) {
	w := newWorld(t)
	for n := range 4 {
		w.add(fmt.Sprint(n), "site", `{"n":1}`, "product")
	}
	mirror := w.channel("site", "@search:product", asMirror)
	mirror.refresh().is(counts{Created: 4})
	w.edit("0", `{"n":2}`)
	w.onFirstBulk(func(*faultproxy.Call) { w.do(http.MethodDelete, "/@search", "") })
	stopped := mirror.refresh()
	require.ErrorIs(t, stopped.err, eserr.ErrIndexChanged)
	assert.Contains(t, stopped.Error, "guessed mapping")

	w.do(http.MethodDelete, "/@search", "")
	mirror.refresh().is(counts{Created: 4}).says("is made again")
}

func TestADocumentThatAPipelineSendsElsewhereFailsItsItem(t *testing.T) {
	for name, processor := range map[string]string{
		"index": `{"date_index_name":{"field":"day","index_name_prefix":"@ships-","date_rounding":"M","date_formats":["yyyy-MM-dd"]}}`,
		"id":    `{"set":{"field":"_id","value":"{{day}}"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fleet, id := w.fleet()
			w.pipe("@ships", processor)
			w.add("born", "fleet", `{"day":"2020-01-02"}`, "starship")
			w.edit(id, `{"day":"2020-01-03"}`)
			for range 2 {
				failed := fleet.soft().is(counts{Failed: 2})
				for _, failure := range failed.Failures {
					assert.Contains(t, failure, "an ingest pipeline")
				}
				fleet.publish().is(counts{Skipped: 2})
			}
			assert.Equal(t, 2, w.itemCount())
			assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.documents("@ships*"))
		})
	}
}

func TestAMirrorWhoseWritesGoElsewhereDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.put("@search/a", `{"sku":"a"}`)
	w.pipe("@search", `{"set":{"field":"_id","value":"{{sku}}"}}`)
	w.add("1", "site", `{"sku":"a"}`, "product")
	mirror := w.channel("site", "@search:product", asMirror)
	for range 2 {
		mirror.refresh().is(counts{Failed: 2}).says("an ingest pipeline")
	}
	assert.Equal(t, sources{"a": `{"sku":"a"}`}, w.documents("@search"))
}

func TestADocumentIsFollowedToAnotherIndexOfItsAlias(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.add("born", "fleet", `{}`, "starship")
	mirror := w.channel("fleet", "@ships:starship", asMirror)
	w.onFirstBulk(func(*faultproxy.Call) { w.do(http.MethodPut, "/@v2", `{"aliases":{"@ships":{"is_write_index":true}}}`) })
	mirror.refresh().is(counts{Created: 1}).quietly()
	mirror.refresh().is(counts{Unchanged: 1}).quietly()
	assert.Len(t, w.documents("@v2"), 1)
}

func TestADocumentIsFollowedToTheRoutingThatItWasGiven(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"pipeline": func(w *world) {
			w.do(http.MethodPut, "/@v1/_alias/@ships", "")
			w.pipe("@v1", `{"set":{"field":"_routing","value":"north"}}`)
		},
		"alias": func(w *world) { w.do(http.MethodPut, "/@v1/_alias/@ships", `{"routing":"north"}`) },
		"alias that searches elsewhere": func(w *world) {
			w.do(http.MethodPut, "/@v1/_alias/@ships", `{"index_routing":"north","search_routing":"1"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.do(http.MethodPut, "/@v1", `{"settings":{"number_of_shards":5}}`)
			prepare(w)
			for _, id := range []string{"x", "y", "z"} {
				w.add(id, "fleet", `{"n":1}`, "starship")
			}
			fleet := w.channel("fleet", "@ships:starship")
			fleet.soft().is(counts{Created: 3}).quietly()
			fleet.publish().is(counts{Unchanged: 3}).quietly()
			w.edit("x", `{"n":2}`)
			w.drop("y")
			fleet.soft().is(counts{Updated: 1, Deleted: 1, Unchanged: 1}).quietly()
			fleet.verify().is(counts{InSync: 2}).quietly()
			assert.Equal(t, sources{"x": `{"n":2}`, "z": `{"n":1}`}, w.documents("@v1"))
		})
	}
}

func TestADocumentThatOurOwnWriteTookOutOfAnAliasStaysInStep(t *testing.T) {
	for name, mode := range map[string]func(*adapter.Config){"two-way": func(*adapter.Config) {}, "mirror": asMirror} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.do(http.MethodPut, "/@all", `{"mappings":{"properties":{"state":{"type":"keyword"}}},"aliases":{"@live":{"filter":{"term":{"state":"live"}}}}}`)
			w.add("page", "site", `{"state":"live"}`, "page")
			site := w.channel("site", "@live:page", mode)
			site.refresh().is(counts{Created: 1})
			w.edit("page", `{"state":"draft"}`)
			site.refresh().is(counts{Updated: 1})
			site.refresh().is(counts{Unchanged: 1})
			w.edit("page", `{"state":"live"}`)
			site.verify().is(counts{Different: 1})
			site.refresh().is(counts{Updated: 1}).quietly()
			assert.Equal(t, sources{"page": `{"state":"live"}`}, w.documents("@live"))

			w.add("idea", "site", `{"state":"draft"}`, "page")
			site.refresh().is(counts{Created: 1, Unchanged: 1})
			w.drop("idea")
			site.refresh().is(counts{Deleted: 1, Unchanged: 1})
			assert.Len(t, w.documents("@all"), 1)
		})
	}
}

func TestWhatAPipelineAddsIsNotWrittenAwayAgainAndAgain(t *testing.T) {
	for name, c := range map[string]struct {
		mode func(*adapter.Config)
		idle counts
	}{"two-way": {func(*adapter.Config) {}, counts{Skipped: 1}}, "mirror": {asMirror, counts{Unchanged: 1}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.do(http.MethodPut, "/@search", "")
			w.pipe("@search", `{"set":{"field":"seen","value":true}}`)
			w.add("1", "site", `{"n":1}`, "product")
			site := w.channel("site", "@search:product", c.mode)
			site.refresh().is(counts{Created: 1})
			for _, change := range []func(){func() { w.edit("1", `{"n":2}`) }, func() { w.put("@search/1", `{"n":3}`) }} {
				for _, full := range []bool{false, true, false} {
					site.refresh(adapter.RefreshOptions{Full: full}).is(c.idle).quietly()
				}
				change()
				site.refresh().is(counts{Updated: 1}).quietly()
				assert.JSONEq(t, `{"n":2,"seen":true}`, w.documents("@search")["1"])
			}
			if name == "mirror" {
				site.verify().is(counts{InSync: 1})
			}
		})
	}
}
