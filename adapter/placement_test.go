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
	w.Helper()
	servertest.MakePipeline(w, w.Server, w.Expand("@pipe"), processor)
	w.Do(http.MethodPut, "/"+index+"/_settings", `{"default_pipeline":"@pipe"}`)
}

func TestNoIndexTakesTheNameOfARemovedAlias(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@search":{}}}`)
	w.Add("old", "site", `{}`, "product")
	mirror := w.Channel("site", "@search:product", asMirror)
	mirror.Refresh().Is(counts{Created: 1})
	w.Do(http.MethodDelete, "/@v1/_alias/@search", "")
	w.Add("new", "site", `{}`, "product")
	for range 2 {
		mirror.Refresh().Is(counts{Skipped: 2}).Says("was an alias")
	}

	w.Do(http.MethodPut, "/@v1/_alias/@search", "")
	w.OnFirstBulk(func(*faultproxy.Call) { w.Do(http.MethodDelete, "/@v1/_alias/@search", "") })
	require.ErrorIs(t, mirror.Refresh().Err, eserr.ErrIndexNotFound)

	w.Do(http.MethodPut, "/@v1/_alias/@search", "")
	mirror.Refresh().Is(counts{Created: 1, Unchanged: 1}).Quietly()
}

func TestAnIndexThatTheServerMadeAgainIsAnError(t *testing.T) {
	w := newWorld(t)
	for n := range 4 {
		w.Add(fmt.Sprint(n), "site", `{"n":1}`, "product")
	}
	mirror := w.Channel("site", "@search:product", asMirror)
	mirror.Refresh().Is(counts{Created: 4})
	w.Edit("0", `{"n":2}`)
	w.OnFirstBulk(func(*faultproxy.Call) { w.Do(http.MethodDelete, "/@search", "") })
	stopped := mirror.Refresh()
	require.ErrorIs(t, stopped.Err, eserr.ErrIndexChanged)
	assert.Contains(t, stopped.Error, "guessed mapping")

	w.Do(http.MethodDelete, "/@search", "")
	mirror.Refresh().Is(counts{Created: 4}).Says("is made again")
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
			w.Add("born", "fleet", `{"day":"2020-01-02"}`, "starship")
			w.Edit(id, `{"day":"2020-01-03"}`)
			for range 2 {
				failed := fleet.Soft().Is(counts{Failed: 2})
				for _, failure := range failed.Failures {
					assert.Contains(t, failure, "an ingest pipeline")
				}
				fleet.Publish().Is(counts{Skipped: 2})
			}
			assert.Equal(t, 2, w.ItemCount())
			assert.Equal(t, sources{"1": `{"a":1,"b":1}`}, w.Documents("@ships*"))
		})
	}
}

func TestAMirrorWhoseWritesGoElsewhereDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.Put("@search/a", `{"sku":"a"}`)
	w.pipe("@search", `{"set":{"field":"_id","value":"{{sku}}"}}`)
	w.Add("1", "site", `{"sku":"a"}`, "product")
	mirror := w.Channel("site", "@search:product", asMirror)
	for range 2 {
		mirror.Refresh().Is(counts{Failed: 2}).Says("an ingest pipeline")
	}
	assert.Equal(t, sources{"a": `{"sku":"a"}`}, w.Documents("@search"))
}

func TestADocumentIsFollowedToAnotherIndexOfItsAlias(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.Add("born", "fleet", `{}`, "starship")
	mirror := w.Channel("fleet", "@ships:starship", asMirror)
	w.OnFirstBulk(func(*faultproxy.Call) { w.Do(http.MethodPut, "/@v2", `{"aliases":{"@ships":{"is_write_index":true}}}`) })
	mirror.Refresh().Is(counts{Created: 1}).Quietly()
	mirror.Refresh().Is(counts{Unchanged: 1}).Quietly()
	assert.Len(t, w.Documents("@v2"), 1)
}

func TestADocumentIsFollowedToTheRoutingThatItWasGiven(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"pipeline": func(w *world) {
			w.Do(http.MethodPut, "/@v1/_alias/@ships", "")
			w.pipe("@v1", `{"set":{"field":"_routing","value":"north"}}`)
		},
		"alias": func(w *world) { w.Do(http.MethodPut, "/@v1/_alias/@ships", `{"routing":"north"}`) },
		"alias that searches elsewhere": func(w *world) {
			w.Do(http.MethodPut, "/@v1/_alias/@ships", `{"index_routing":"north","search_routing":"1"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@v1", `{"settings":{"number_of_shards":5}}`)
			prepare(w)
			for _, id := range []string{"x", "y", "z"} {
				w.Add(id, "fleet", `{"n":1}`, "starship")
			}
			fleet := w.Channel("fleet", "@ships:starship")
			fleet.Soft().Is(counts{Created: 3}).Quietly()
			fleet.Publish().Is(counts{Unchanged: 3}).Quietly()
			w.Edit("x", `{"n":2}`)
			w.Drop("y")
			fleet.Soft().Is(counts{Updated: 1, Deleted: 1, Unchanged: 1}).Quietly()
			fleet.Verify().Is(counts{InSync: 2}).Quietly()
			assert.Equal(t, sources{"x": `{"n":2}`, "z": `{"n":1}`}, w.Documents("@v1"))
		})
	}
}

func TestADocumentThatOurOwnWriteTookOutOfAnAliasStaysInStep(t *testing.T) {
	for name, mode := range map[string]func(*adapter.Config){"two-way": func(*adapter.Config) {}, "mirror": asMirror} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@all", `{"mappings":{"properties":{"state":{"type":"keyword"}}},"aliases":{"@live":{"filter":{"term":{"state":"live"}}}}}`)
			w.Add("page", "site", `{"state":"live"}`, "page")
			site := w.Channel("site", "@live:page", mode)
			site.Refresh().Is(counts{Created: 1})
			w.Edit("page", `{"state":"draft"}`)
			site.Refresh().Is(counts{Updated: 1})
			site.Refresh().Is(counts{Unchanged: 1})
			w.Edit("page", `{"state":"live"}`)
			site.Verify().Is(counts{Different: 1})
			site.Refresh().Is(counts{Updated: 1}).Quietly()
			assert.Equal(t, sources{"page": `{"state":"live"}`}, w.Documents("@live"))

			w.Add("idea", "site", `{"state":"draft"}`, "page")
			site.Refresh().Is(counts{Created: 1, Unchanged: 1})
			w.Drop("idea")
			site.Refresh().Is(counts{Deleted: 1, Unchanged: 1})
			assert.Len(t, w.Documents("@all"), 1)
		})
	}
}

const (
	stateField = `"mappings":{"properties":{"state":{"type":"keyword"}}}`
	onlyLive   = `"filter":{"term":{"state":"live"}}`
)

// draftBehindAnAlias has a native page that a refresh took out of "@live".
func (w *world) draftBehindAnAlias() (site *channel, page string) {
	w.Helper()
	w.Do(http.MethodPut, "/@v1", `{`+stateField+`,"aliases":{"@live":{`+onlyLive+`}}}`)
	w.Put("@v1/page", `{"state":"live"}`)
	site, page = w.Channel("fleet", "@live:page"), w.ID("@live/page")
	site.Publish().Is(counts{Created: 1})
	w.Edit(page, `{"state":"draft"}`)
	site.Soft().Is(counts{Updated: 1})
	return site, page
}

func TestADocumentThatOurOwnWriteHidStaysInStepThroughAReindex(t *testing.T) {
	w := newWorld(t)
	site, page := w.draftBehindAnAlias()
	w.Do(http.MethodPut, "/@v2", `{`+stateField+`}`)
	w.Put("@v2/other", `{}`)
	w.Put("@v2/page", `{"state":"draft"}`)
	w.Do(http.MethodPost, "/_aliases", `{"actions":[{"remove":{"index":"@v1","alias":"@live"}},{"add":{"index":"@v2","alias":"@live",`+onlyLive+`}}]}`)
	w.Edit(page, `{"state":"live"}`)
	site.Publish().Is(counts{Skipped: 1}).Quietly()
	site.Soft().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, sources{"page": `{"state":"live"}`}, w.Documents("@live"))
}

func TestAnEditThatAnAliasKeepsFromItsDocumentIsSaid(t *testing.T) {
	const stranded = "hides documents whose items"
	w := newWorld(t)
	site, page := w.draftBehindAnAlias()
	w.Put("@v1/page", `{"state":"draft","views":1}`)
	site.Soft().Is(counts{}).Quietly()
	w.Edit(page, `{"state":"live"}`)
	site.Soft().Is(counts{Skipped: 1}).Says(stranded)
	site.Refresh().Is(counts{Skipped: 1}).Says(stranded)

	w.LoseLedger()
	site = w.Channel("fleet", "@live:page")
	for range 2 {
		site.Soft().Is(counts{Skipped: 1}).Says(stranded)
	}

	w.Put("@v1/page", `{"state":"live"}`)
	site.Soft().Is(counts{Unchanged: 1}).Quietly()
}

func TestWhatAPipelineAddsIsNotWrittenAwayAgainAndAgain(t *testing.T) {
	for name, c := range map[string]struct {
		mode func(*adapter.Config)
		idle counts
	}{"two-way": {func(*adapter.Config) {}, counts{Skipped: 1}}, "mirror": {asMirror, counts{Unchanged: 1}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@search", "")
			w.pipe("@search", `{"set":{"field":"seen","value":true}}`)
			w.Add("1", "site", `{"n":1}`, "product")
			site := w.Channel("site", "@search:product", c.mode)
			site.Refresh().Is(counts{Created: 1})
			for _, change := range []func(){func() { w.Edit("1", `{"n":2}`) }, func() { w.Put("@search/1", `{"n":3}`) }} {
				for _, full := range []bool{false, true, false} {
					site.Refresh(adapter.RefreshOptions{Full: full}).Is(c.idle).Quietly()
				}
				change()
				site.Refresh().Is(counts{Updated: 1}).Quietly()
				assert.JSONEq(t, `{"n":2,"seen":true}`, w.Documents("@search")["1"])
			}
			if name == "mirror" {
				site.Verify().Is(counts{InSync: 1})
			}
		})
	}
}
