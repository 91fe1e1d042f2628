package sink_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
)

func TestEveryActionHasItsOutcome(t *testing.T) {
	r := newRig(t, sink.Config{})
	results := r.write(
		r.doc("a", `{"n":1}`), r.doc("a", `{"n":2}`),
		r.act(sink.Update, "a", `{"doc":{"m":3}}`), r.act(sink.Update, "a", `{"doc":{"m":3}}`),
		r.act(sink.Create, "a", `{}`), r.act(sink.Create, "b", `{}`),
		r.act(sink.Delete, "b", ""), r.act(sink.Delete, "c", ""), r.act(sink.Update, "c", `{"doc":{}}`),
	)
	assert.Equal(t, "created updated updated noop failed created deleted not_found failed", outcomes(results))
	assert.Equal(t, map[string]string{"a": `{"n":2,"m":3}`}, r.Stored())

	conflict := results[4]
	require.ErrorIs(t, conflict.Err, eserr.ErrConflict)
	require.ErrorContains(t, conflict.Err, fmt.Sprintf(`create "a" in %q`, r.Index))
	assert.True(t, conflict.BadItem)
	assert.False(t, conflict.MaybeApplied)
	assert.Equal(t, []int64{1, 1, 2}, []int64{results[1].SeqNo, results[1].PrimaryTerm, results[1].Version})
	assert.Empty(t, r.write())
}

func TestConditionsAndVersions(t *testing.T) {
	r := newRig(t, sink.Config{})
	first := r.write(r.doc("a", `{"n":1}`))[0]
	conditional := func(body string) sink.Item {
		item := r.doc("a", body)
		item.IfSeqNo, item.IfPrimaryTerm = first.SeqNo, first.PrimaryTerm
		return item
	}
	versioned := func(kind sink.VersionType, version int64, body string) sink.Item {
		item := r.doc("v", body)
		item.VersionType, item.Version = kind, version
		return item
	}
	results := r.write(conditional(`{"n":2}`), conditional(`{"n":3}`),
		versioned(sink.External, 5, `{"n":1}`), versioned(sink.External, 5, `{"n":2}`),
		versioned(sink.ExternalGTE, 5, `{"n":3}`), versioned(sink.ExternalGTE, 4, `{"n":4}`))
	assert.Equal(t, "updated failed created failed updated failed", outcomes(results))
	assert.Equal(t, map[string]string{"a": `{"n":2}`, "v": `{"n":3}`}, r.Stored())
}

func TestAliasRoutingAndOddIDs(t *testing.T) {
	r := newRig(t, sink.Config{Refresh: true})
	r.Do("PUT", "/"+r.Index, `{"aliases":{"`+r.Index+`-alias":{}},"mappings":{"_routing":{"required":true}}}`)
	const odd = "a#b/\"c\"\\\n\x01€"
	routed := sink.Item{Index: r.Index + "-alias", ID: odd, Routing: `r"1`, RequireAlias: true, Body: json.RawMessage(`{"n":9007199254740993.10}`)}
	notAlias := routed
	notAlias.Index, notAlias.ID = r.Index, "other"

	results := r.write(routed, r.doc("unrouted", `{}`), notAlias)
	assert.Equal(t, "created failed failed", outcomes(results))
	assert.Equal(t, r.Index, results[0].Index)
	require.ErrorContains(t, results[1].Err, "routing_missing_exception")
	require.ErrorIs(t, results[2].Err, eserr.ErrIndexNotFound)
	assert.Contains(t, string(r.Do("GET", "/"+r.Index+"/_search", "")), `"_routing":"r\"1"`, "Refresh makes it searchable")
	assert.Equal(t, map[string]string{odd: `{"n":9007199254740993.10}`}, r.Stored())
}

func TestPipelines(t *testing.T) {
	r := newRig(t, sink.Config{})
	servertest.MakePipeline(t, r.Server, r.Index,
		`{"drop":{"if":"ctx.n == 2"}},{"fail":{"if":"ctx.n == 3","message":"three"}},{"set":{"field":"n","value":0}}`)
	var items []sink.Item
	for _, n := range []string{"1", "2", "3", "4"} {
		item := r.doc(n, `{"n":`+n+`}`)
		item.Pipeline = r.Index
		items = append(items, item)
	}
	items[3].Pipeline += "-missing"

	results := r.write(items...)
	assert.Equal(t, "created failed failed failed", outcomes(results))
	require.ErrorIs(t, results[1].Err, sink.ErrDiscarded)
	require.ErrorContains(t, results[2].Err, "three")
	assert.Equal(t, []bool{true, true, false}, []bool{results[1].BadItem, results[2].BadItem, results[3].BadItem})
	assert.False(t, results[2].MaybeApplied)
	assert.Len(t, r.sentIDs(), 1, "a pipeline's 500 is final")
	assert.Equal(t, map[string]string{"1": `{"n":0}`}, r.Stored())
}

func TestShuffledAnswersReachTheirOwnItems(t *testing.T) {
	client := newClient(t, sink.Config{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
		return respond(200, `{"items":[
			{"index":{"_id":"renamed","status":201,"result":"created"}},
			{"index":{"_id":"\"d","status":400,"error":{"type":"illegal_argument_exception","reason":"pipeline with id [p] does not exist"}}},
			{"index":{"_id":"b","status":200,"result":"noop"}},
			{"index":{"_id":"renamed too","status":500,"error":{"type":"fail_processor_exception","reason":"of c"}}},
			{"index":{"_id":"e","status":400,"error":{"type":"mapper_parsing_exception","reason":"of e"}}}]}`)
	})})
	results := client.Write(t.Context(), anyDoc("a"), anyDoc("b"), anyDoc("c"), anyDoc(`"d`), anyDoc("e"))
	assert.Equal(t, "created failed failed failed failed", outcomes(results))
	require.ErrorIs(t, results[1].Err, sink.ErrDiscarded)
	require.ErrorContains(t, results[2].Err, "of c")
	require.ErrorContains(t, results[3].Err, "does not exist")
	assert.False(t, results[3].BadItem)
	require.ErrorContains(t, results[4].Err, "of e")
}

func TestFailureStoreIsNoSuccess(t *testing.T) {
	client := newClient(t, sink.Config{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
		return respond(200, `{"items":[{"create":{"_index":".fs-i-1","status":201,"result":"created","failure_store":"used"}}]}`)
	})})
	result := client.Write(t.Context(), anyDoc("a"))[0]
	require.ErrorIs(t, result.Err, sink.ErrDiscarded)
	assert.Equal(t, sink.Failed, result.Outcome)
}

func TestMappingErrorFailsAlone(t *testing.T) {
	r := newRig(t, sink.Config{})
	results := r.write(r.doc("1", `{"n":1}`), r.doc("2", `{"n":"x"}`))
	assert.Equal(t, "created failed", outcomes(results))
	require.ErrorContains(t, results[1].Err, "failed to parse field [n]")
	assert.True(t, results[1].BadItem)
	assert.Equal(t, map[string]string{"1": `{"n":1}`}, r.Stored())
}

func TestInvalidItemsFailAloneUnsent(t *testing.T) {
	r := newRig(t, sink.Config{MaxItemBytes: 100})
	changed := func(change func(*sink.Item)) sink.Item {
		item := r.doc("x", `{}`)
		change(&item)
		return item
	}
	cases := []struct {
		item   sink.Item
		reason string
	}{
		{r.doc(strings.Repeat("€", 171), `{}`), "the id has 513 bytes"},
		{r.doc("\xff", `{}`), "id is not UTF-8"},
		{r.doc("x", `{"n":1`), "not JSON"},
		{r.doc("x", `{"n":1 /* c */}`), "not JSON"},
		{r.doc("x", "{}\n{}"), "not JSON"},
		{r.doc("x", "{\"s\":\"a\nb\"}"), "not JSON"},
		{r.doc("x", `[1]`), "array, not an object"},
		{r.doc("x", ``), "empty"},
		{r.doc("x", `{"s":"`+strings.Repeat("x", 93)+`"}`), "101 bytes, and the limit is 100"},
		{r.act(sink.Delete, "", ""), "needs an id"},
		{r.act(sink.Delete, "x", "{}"), "no body"},
		{r.act(9, "x", "{}"), "no such action"},
		{changed(func(i *sink.Item) { i.Index = "" }), "no index"},
		{changed(func(i *sink.Item) { i.Routing = "\xff" }), "not UTF-8"},
		{changed(func(i *sink.Item) { i.IfSeqNo = 3 }), "needs IfPrimaryTerm"},
		{changed(func(i *sink.Item) { i.Version = 3 }), "needs a VersionType"},
		{changed(func(i *sink.Item) { i.VersionType = 3 }), "no such version type"},
		{changed(func(i *sink.Item) { i.Version, i.VersionType = -1, sink.External }), "negative"},
		{changed(func(i *sink.Item) { i.IfPrimaryTerm, i.VersionType = 1, sink.External }), "both"},
		{changed(func(i *sink.Item) { i.Action, i.IfPrimaryTerm = sink.Create, 1 }), "a create cannot"},
		{changed(func(i *sink.Item) { i.Action, i.VersionType = sink.Update, sink.External }), "an update cannot"},
		{changed(func(i *sink.Item) { i.IgnoreExisting = true }), "only a create"},
	}
	longest := strings.Repeat("x", 512)
	items := []sink.Item{r.doc(longest, `{}`)}
	for _, c := range cases {
		items = append(items, c.item)
	}
	results := r.write(items...)
	for i, c := range cases {
		require.ErrorContains(t, results[i+1].Err, c.reason)
		assert.True(t, results[i+1].BadItem, c.reason)
	}
	assert.Equal(t, []string{longest}, r.sentIDs())
	assert.Len(t, r.Stored(), 1)
}

func TestItemThatFailsTheWholeRequestFailsAlone(t *testing.T) {
	r := newRig(t, sink.Config{})
	results := r.write(r.doc("1", `{}`), r.doc("2", `{}`), r.act(sink.Update, "3", `{"nonsense":1}`), r.doc("4", `{}`))
	assert.Equal(t, "created created failed created", outcomes(results))
	require.ErrorContains(t, results[2].Err, `update "3"`)
	require.ErrorContains(t, results[2].Err, "nonsense")
}

func TestIndentedDocument(t *testing.T) {
	r := newRig(t, sink.Config{})
	assert.Equal(t, "created created", outcomes(r.write(r.doc("1", "{\r\n  \"s\": \"a <b>\",\n  \"n\": 1.10\n}\n"), r.doc("2", `{ "n": 2 }`))))
	assert.Equal(t, map[string]string{"1": `{"s":"a <b>","n":1.10}`, "2": `{ "n": 2 }`}, r.Stored())
}

func TestSameEventTwiceIntoADataStream(t *testing.T) {
	r := newRig(t, sink.Config{})
	servertest.DeclareStream(t, r.Server, r.Index)
	const body = `{"@timestamp":"2026-01-01T00:00:00Z"}`
	event := r.act(sink.Create, "e", body)
	tolerant := event
	tolerant.IgnoreExisting = true

	results := r.write(event, event, tolerant, r.doc("", body))
	assert.Equal(t, "created already_applied noop created", outcomes(results))
	assert.Equal(t, map[string]string{"e": body, results[3].ID: body}, r.Stored())
}

func TestFaultsOfAWholeIndexAreNotTheItems(t *testing.T) {
	r := newRig(t, sink.Config{})
	for suffix, settings := range map[string]string{"": `{"blocks.write":true}`, "-closed": `{}`} {
		r.Do("PUT", "/"+r.Index+suffix, `{"settings":`+settings+`}`)
	}
	r.Do("POST", "/"+r.Index+"-closed/_close", "")
	for suffix, want := range map[string]error{"": eserr.ErrForbidden, "-closed": eserr.ErrIndexClosed} {
		item := r.doc("a", `{}`)
		item.Index += suffix
		result := r.write(item)[0]
		require.ErrorIs(t, result.Err, want)
		assert.False(t, result.BadItem)
	}
}

func TestLargeWriteKeepsOrderAndLimits(t *testing.T) {
	r := newRig(t, sink.Config{BatchItems: 40, BatchBytes: 8000, Workers: 3})
	var items []sink.Item
	want := map[string]string{}
	for n := range 600 {
		item := r.doc(strconv.Itoa(n%50), fmt.Sprintf(`{"n":%d,"s":%q}`, n, strings.Repeat("x", n%7*n%200)))
		item.Tag, want[item.ID] = int64(n), string(item.Body)
		items = append(items, item)
	}
	r.OnBulk(func(_ int, call *faultproxy.Call) {
		assert.LessOrEqual(t, len(call.Body), 8000)
		assert.LessOrEqual(t, len(splitBulk(call.Body)), 40)
	})
	for n, result := range r.write(items...) {
		require.NoError(t, result.Err)
		require.Equal(t, int64(n), result.Tag)
		require.Equal(t, int64(n/50+1), result.Version)
	}
	assert.Equal(t, want, r.Stored())
}

func TestNonsenseSettingsAreRefused(t *testing.T) {
	transport := transportFunc(acceptAll)
	for name, config := range map[string]sink.Config{
		"Transport":      {},
		"BatchItems":     {Transport: transport, BatchItems: -1},
		"BatchBytes":     {Transport: transport, BatchBytes: -1},
		"MaxItemBytes":   {Transport: transport, MaxItemBytes: -1},
		"Workers":        {Transport: transport, Workers: 1 << 20},
		"RetryDelay":     {Transport: transport, RetryDelay: -1},
		"RequestTimeout": {Transport: transport, RequestTimeout: -1},
		"ReadBack":       {Transport: transport, ReadBack: 7},
	} {
		_, err := sink.NewClient(config)
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, name)
	}
	_, err := newClient(t, sink.Config{Transport: transport}).NewWriter(t.Context(), sink.WriterConfig{FlushInterval: -1})
	require.ErrorIs(t, err, eserr.ErrInvalid)
}

func TestEnsureIndex(t *testing.T) {
	r := newRig(t, sink.Config{})
	body := json.RawMessage(`{"mappings":{"properties":{"at":{"type":"geo_point"}}},"aliases":{"` + r.Index + `-alias":{}}}`)
	ensure := func(name string, body json.RawMessage) bool {
		created, err := r.client.EnsureIndex(t.Context(), name, body)
		require.NoError(t, err)
		return created
	}
	assert.True(t, ensure(r.Index, body))
	assert.Contains(t, string(r.Do("GET", "/"+r.Index+"/_mapping", "")), "geo_point")
	assert.False(t, ensure(r.Index, nil))
	assert.False(t, ensure(r.Index+"-alias", nil))

	for name, body := range map[string]string{"": "", "_all": "", r.Index + "*": "", r.Index + "-UP": "", r.Index + "-a": "{", r.Index + "-b": `{"setings":{}}`} {
		_, err := r.client.EnsureIndex(t.Context(), name, json.RawMessage(body))
		require.ErrorIs(t, err, eserr.ErrInvalid, name)
	}

	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Method == http.MethodPut {
			call.Forward()
			call.Forward()
		}
	})
	assert.False(t, ensure(r.Index+"-50%", nil), "a repeat on the way is no error")
	r.Do("GET", "/"+r.Index+"-50%25", "")
}
