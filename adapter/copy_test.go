package adapter_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/verify"
)

func (w *world) at(index string) adapter.Endpoint {
	return adapter.Endpoint{Transport: w.Proxy, Index: w.Expand(index)}
}

func quickPair() adapter.PairOptions {
	return adapter.PairOptions{BatchSize: 7, Retry: &esretry.Policy{Retries: 5, Delay: time.Millisecond}, Logger: slog.New(slog.DiscardHandler)}
}

// copy takes an @ in names, schema and swap.
func (w *world) copy(from, to string, optional ...adapter.CopyOptions) result {
	options := append(optional, adapter.CopyOptions{})[0]
	options.PairOptions, options.Ledger, options.Swap = quickPair(), w.Ledger, w.Expand(options.Swap)
	return testworld.Logged(w, &options.Log, func() (adapter.Report, error) { return adapter.Copy(w.Context(), w.at(from), w.at(to), options) })
}

func (w *world) diff(a, b string) (report adapter.DiffReport) {
	w.Helper()
	report, err := adapter.Diff(w.Context(), w.at(a), w.at(b), adapter.DiffOptions{PairOptions: quickPair()})
	require.NoError(w, err)
	return report
}

// exactly gives each document's bytes, by its id and routing.
func (w *world) exactly(index string) sources {
	w.Helper()
	w.Do(http.MethodPost, "/"+index+"/_refresh", "")
	all := sources{}
	for _, hit := range servertest.Search(w, w.Server, w.Expand("/"+index+"/_search"), `{"size":10000}`) {
		all[hit.ID+" "+hit.Routing] = string(hit.Source)
	}
	return all
}

func (w *world) definition(index string) string {
	return string(w.Do(http.MethodGet, "/"+index+"?flat_settings", ""))
}

func TestACopyHasTheDefinitionAndEveryDocumentAsItIs(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}},"settings":{"number_of_shards":3,"refresh_interval":"7s","sort.field":"n",
		"analysis":{"analyzer":{"plain":{"tokenizer":"standard"}}}},
		"mappings":{"_meta":{"by":"us"},"properties":{"n":{"type":"long"},"text":{"type":"text","analyzer":"plain"},"x":{"enabled":false}}}}`)
	w.Fill("@a", 20)
	w.Put("@a/odd", `{ "x" : [1.0, 1e2, 12345678901234567890123, "\u00e9<"], "n":-0 }`)
	w.Put("@a/a%23%20é?routing=a%2Fb", `{}`)
	w.Do(http.MethodPut, "/@a/_block/write", "")

	w.copy("@a", "@b").Is(counts{Created: 22}).Quietly()
	assert.Equal(t, w.exactly("@a"), w.exactly("@b"))
	for _, part := range []string{`"index.number_of_shards":"3"`, `"7s"`, `"index.sort.field"`, `"analyzer":"plain"`, `"by":"us"`, `"aliases":{}`} {
		assert.Contains(t, w.definition("@b"), part)
	}
	assert.NotContains(t, w.definition("@b"), "blocks")
	found := w.diff("@a", "@b")
	assert.False(t, found.HasDifferences(), "%+v", found)
	assert.EqualValues(t, 22, found.InSync)
}

func TestASecondCopyMovesOnlyWhatHasChanged(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"settings":{"number_of_shards":3}}`)
	w.Fill("@a", 30)
	w.Put("@a/routed?routing=r", `{}`)
	w.Put("@a/lines", "{\n\"n\": 1\n}")
	w.copy("@a", "@b").Is(counts{Created: 32})
	assert.Empty(t, w.copy("@a", "@b").Is(counts{Unchanged: 32}).FullReason)

	w.Put("@a/1", `{"n":100}`)
	w.Put("@a/2", `{"n":2.0}`)
	w.Put("@a/3", `{"n":3}`)
	w.Put("@a/lines", "{\n\"n\": 1\n}")
	w.Remove("@a/4")
	w.Remove("@a/5")
	w.Put("@a/5?routing=elsewhere", `{"n":5}`)
	w.Remove("@a/routed?routing=r")
	w.Put("@a/routed", `{}`)
	w.Do(http.MethodPut, "/@a/_mapping", `{"properties":{"code":{"type":"ip"}}}`)
	w.Put("@a/new", `{"code":"10.0.0.1"}`)
	second := w.copy("@a", "@b").Is(counts{Created: 1, Updated: 4, Deleted: 1, Unchanged: 27})
	assert.Empty(t, second.FullReason)
	want := w.exactly("@a")
	want["lines "] = `{"n":1}`
	assert.Equal(t, want, w.exactly("@b"))
	assert.False(t, w.diff("@a", "@b").HasDifferences())
	at := slices.IndexFunc(second.Entries, func(entry verify.Entry) bool { return entry.ItemID == "1" })
	assert.Equal(t, []verify.Difference{{Name: "n", Index: []byte("100"), Thread: []byte("1"), Overwritten: verify.Thread}}, second.Entries[at].Differences)

	w.Put("@b/6", `{"n":0}`)
	w.Remove("@b/7")
	w.Put("@b/theirs", `{}`)
	assert.Contains(t, w.copy("@a", "@b").Is(counts{Created: 1, Updated: 1, Unchanged: 30}).FullReason, "other writes")
	want["theirs "] = `{}`
	assert.Equal(t, want, w.exactly("@b"))

	servertest.DeleteAll(t, w.Server, w.Expand("@a"))
	require.ErrorIs(t, w.copy("@a", "@b").Err, eserr.ErrMassDelete)
	w.copy("@a", "@b", adapter.CopyOptions{AllowMassDelete: true}).Is(counts{Deleted: 32})
}

func TestACopyThatCannotWorkIsRefusedBeforeAnythingChanges(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{},"@part":{"filter":{"term":{"n":1}}}}}`)
	w.Fill("@a", 3)
	w.Put("@taken/1", `{"theirs":true}`)
	w.Do(http.MethodPut, "/@empty", "")
	w.Do(http.MethodPut, "/@blind", `{"mappings":{"_source":{"enabled":false}}}`)
	schema := func(text string) adapter.CopyOptions { return adapter.CopyOptions{Schema: json.RawMessage(text)} }
	before := w.definition("@*")
	for _, bad := range []struct {
		from, to string
		options  adapter.CopyOptions
		says     string
	}{
		{"@a", "@a", adapter.CopyOptions{}, "is the source"},
		{"@a", "@name", adapter.CopyOptions{Merge: true}, "is the source"},
		{"@name", "@a", adapter.CopyOptions{Merge: true}, "is the source"},
		{"@a*", "@a2", adapter.CopyOptions{}, "would be among"},
		{"@a", "@taken", adapter.CopyOptions{}, "holds 1 documents"},
		{"@a", "@empty", schema(`{"mappings":{}}`), "cannot be given the schema"},
		{"@blind", "@b", adapter.CopyOptions{}, "_source disabled"},
		{"@missing", "@b", adapter.CopyOptions{}, "index not found"},
		{"@a", "@B*", adapter.CopyOptions{}, "the target"},
		{"@a", "@b", schema(`{"mappings":{"properties":{"n":{"type":"nonsense"}}}}`), "nonsense"},
		{"@a", "@b", schema(`{"settings":{"nonsense":1}}`), "unknown setting"},
		{"@a", "@b", schema(`{"mappings":{"_source":{"enabled":false}}}`), "disables _source"},
		{"@a", "@b", schema(`{"mapping":{}}`), `only "settings" and "mappings"`},
		{"@a", "@b", adapter.CopyOptions{Query: json.RawMessage(`{"nonsense":{}}`)}, "nonsense"},
		{"@a", "@b", adapter.CopyOptions{Swap: "@taken"}, "has to lead to"},
		{"@a", "@b", adapter.CopyOptions{Swap: "@other"}, "there is no alias"},
		{"@a", "@b", adapter.CopyOptions{Swap: "@a"}, "--take-over"},
		{"@part", "@b", adapter.CopyOptions{Swap: "@name"}, "copied whole"},
		{"@a", "@b", adapter.CopyOptions{Swap: "@name", Query: json.RawMessage(`{"match_all":{}}`)}, "copied whole"},
	} {
		refused := w.copy(bad.from, bad.to, bad.options)
		require.ErrorContains(t, refused.Err, bad.says)
		assert.Equal(t, adapter.Failed, refused.State)
	}
	assert.JSONEq(t, before, w.definition("@*"))

	w.copy("@a", "@taken", adapter.CopyOptions{Merge: true}).Is(counts{Created: 2, Updated: 1}).Says("keeps its own mapping")
	w.copy("@a", "@empty").Is(counts{Created: 3})
	w.copy("@a", "@b", schema(`{"mappings":`+asKeyword+`}`)).Is(counts{Created: 3}).Quietly()
	assert.Contains(t, w.definition("@b"), `"n":{"type":"keyword"}`)
	require.ErrorContains(t, w.copy("@a", "@b", schema(`{"mappings":`+asDouble+`}`)).Err, "not made with this schema")
}

func TestACopyNamesTheDocumentsThatItCannotMove(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"settings":{"number_of_shards":5},"mappings":`+asKeyword+`}`)
	w.Put("@a/text", `{"n":"seven"}`)
	w.Put("@a/fine", `{"n":"7"}`)
	for _, routing := range []string{"1", "2", "3"} {
		w.Put("@a/twice?routing="+routing, `{}`)
	}
	for range 2 {
		first := w.copy("@a", "@b", adapter.CopyOptions{Schema: json.RawMessage(`{"mappings":` + asNumber + `}`)})
		require.ErrorIs(t, first.Err, eserr.ErrPartial)
		first.Says(`document "text"`).Says("exists twice")
	}
	assert.Equal(t, `{"n":"7"}`, w.Source("@b/fine"))
}

func TestACopyWithAQueryKeepsJustWhatMatches(t *testing.T) {
	w := newWorld(t)
	w.Fill("@a", 10)
	small := adapter.CopyOptions{Query: json.RawMessage(`{"range":{"n":{"lt":3}}}`)}
	w.copy("@a", "@b", small).Is(counts{Created: 3})
	w.Put("@a/0", `{"n":50}`)
	w.Put("@a/9", `{"n":1}`)
	w.Put("@a/1", `{"n":2}`)
	w.copy("@a", "@b", small).Is(counts{Created: 1, Updated: 1, Deleted: 1, Unchanged: 1})
	assert.Equal(t, sources{"1": `{"n":2}`, "2": `{"n":2}`, "9": `{"n":1}`}, w.Documents("@b"))
	w.copy("@a", "@b").Is(counts{Created: 7, Unchanged: 3})
}

func TestAnEmptyIndexAndSeveralBehindAnAliasAreCopied(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a1", `{"aliases":{"@all":{}},"mappings":{"properties":{"n":{"type":"long"},"o":{"properties":{"a":{"type":"ip"}}}}}}`)
	w.copy("@a1", "@empty").Is(counts{}).Quietly()
	assert.False(t, w.diff("@a1", "@empty").HasDifferences())

	w.Do(http.MethodPut, "/@a2", `{"aliases":{"@all":{}},"mappings":{"properties":{"n":{"type":"keyword"},"o":{"properties":{"b":{"type":"date"}}}}}}`)
	w.Put("@a1/1", `{"n":1}`)
	w.Put("@a2/2", `{"n":2}`)
	w.copy("@all", "@b").Is(counts{Created: 2}).Says(`the field "n" is mapped in another way`)
	assert.Contains(t, w.definition("@b"), `{"n":{"type":"keyword"},"o":{"properties":{"a":{"type":"ip"},"b":{"type":"date"}}}}`)
}

func TestAWildcardIsOneSourceWithOneSetOfIDs(t *testing.T) {
	w := newWorld(t)
	for _, path := range []string{"@logs1/moves", "@logs1/goes", "@logs2/stays"} {
		w.Put(path, `{}`)
	}
	w.copy("@logs*", "@b").Is(counts{Created: 3})
	assert.False(t, w.diff("@logs*", "@b").HasDifferences())
	w.Remove("@logs1/moves")
	w.Put("@logs3/moves", `{}`)
	w.copy("@logs*", "@b").Is(counts{Unchanged: 3})
	w.Do(http.MethodDelete, "/@logs1", "")
	w.copy("@logs*", "@b").Is(counts{Deleted: 1, Unchanged: 2})
	w.Put("@logs3/stays", `{"twin":true}`)
	w.copy("@logs*", "@b").Is(counts{Failed: 1, Unchanged: 1}).Says("exists twice")
	assert.Equal(t, sources{"moves": `{}`, "stays": `{}`}, w.Documents("@b"))
}

func TestADataStreamIsCopiedToAStreamOrToAnIndex(t *testing.T) {
	w := newWorld(t)
	servertest.DeclareStream(t, w.Server, w.Expand("@logs"))
	servertest.DeclareStream(t, w.Server, w.Expand("@stream"))
	add := func(id string) {
		w.Do(http.MethodPut, "/@logs/_create/"+id, `{"@timestamp":"2020-01-01T00:00:00Z","n`+id+`":1}`)
	}
	add("1")
	w.Do(http.MethodPost, "/@logs/_rollover", "")
	add("2")
	w.copy("@logs", "@stream").Is(counts{Created: 2}).Says("is a data stream")
	w.copy("@logs", "@plain").Is(counts{Created: 2}).Says("is a plain index")

	add("3")
	w.Do(http.MethodPost, "/@stream/_rollover", "")
	w.Remove(servertest.Search(t, w.Server, w.Expand("/@logs/_search?q=_id:1"), `{}`)[0].Index + "/1")
	for _, target := range []string{"@stream", "@plain"} {
		w.copy("@logs", target).Is(counts{Created: 1, Deleted: 1, Unchanged: 1})
		assert.Equal(t, w.exactly("@logs"), w.exactly(target))
		assert.EqualValues(t, 2, w.diff("@logs", target).InSync)
	}
}

func TestPipelinesDoNotRewriteACopyAndServeApplicationsAfterItsSwap(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"first", "last"} {
		servertest.MakePipeline(t, w.Server, w.Expand("@"+name), `{"append":{"field":"seen","value":"`+name+`"}}`)
	}
	w.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}},"settings":{"default_pipeline":"@first","final_pipeline":"@last"}}`)
	w.Put("@name/1", `{}`)
	w.copy("@a", "@plain").Is(counts{Created: 1}).Says("index.final_pipeline")
	assert.Equal(t, w.exactly("@a"), w.exactly("@plain"))

	w.Do(http.MethodPut, "/@piped", `{"settings":{"final_pipeline":"@last"}}`)
	w.copy("@a", "@piped").Is(counts{Created: 1}).Says("may rewrite what is copied")
	w.copy("@a", "@piped").Is(counts{Unchanged: 1})

	w.copy("@a", "@b", adapter.CopyOptions{Swap: "@name"}).Is(counts{Created: 1, Unchanged: 1}).Quietly()
	w.Put("@name/2", `{}`)
	assert.Equal(t, sources{"1": `{"seen":["first","last"]}`, "2": `{"seen":["first","last"]}`}, w.Documents("@b"))
	w.copy("@b", "@c", adapter.CopyOptions{Swap: "@name", Schema: json.RawMessage(`{"settings":{}}`)}).Says("has no index.final_pipeline")
}

func TestACopyFollowsThroughAnOutageUntilItIsStopped(t *testing.T) {
	w := newWorld(t)
	w.Fill("@a", 3)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var writing atomic.Bool
	w.OnBulk(func(int, *faultproxy.Call) { writing.Store(true) })
	ended := make(chan error, 1)
	go func() {
		_, err := adapter.Copy(ctx, w.at("@a"), w.at("@b"), adapter.CopyOptions{PairOptions: quickPair(), Ledger: w.Ledger, Follow: true})
		ended <- err
	}()
	// A search fails while the target's shards are starting.
	require.Eventually(t, writing.Load, testworld.Patience, 10*time.Millisecond)
	settles := func() {
		require.Eventually(t, func() bool { return maps.Equal(w.Documents("@a"), w.Documents("@b*")) }, testworld.Patience, 50*time.Millisecond)
	}
	settles()
	w.Put("@a/1", `{"n":7}`)
	settles()
	var refused atomic.Int32
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if refused.Add(1) < 8 {
			call.Reset()
		}
	})
	w.Remove("@a/2")
	settles()
	// A second change shows that the run which met the outage has been followed by a whole one.
	w.Put("@a/1", `{"n":8}`)
	settles()
	stop()
	require.NoError(t, <-ended)
}

func TestASchemaThatLeavesAFieldToAWorseGuessIsTold(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@old", `{"mappings":{"properties":{"a":{"type":"long"},"amount":{"type":"double"},"n":{"type":"long"}}}}`)
	report := w.succeeds(adapter.Copy(t.Context(), adapter.Endpoint{Transport: w.Server, Index: w.Expand("@old")}, adapter.Endpoint{Index: w.Expand("@new")},
		adapter.CopyOptions{Ledger: w.Ledger, Schema: []byte(`{"mappings":` + asKeyword + `}`)}))
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], "and lack amount (double): ")
}
