package source_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

func TestBuildNamesWhatIsWrong(t *testing.T) {
	_, err := source.NewBuilder[int]().Build()
	require.ErrorIs(t, err, eserr.ErrInvalid)
	require.ErrorContains(t, err, "ClientFn, SearchRequestFn, MapToItemFn")
	_, err = builderFor(nil, source.Request{}).SearchRequestFn(nil).Build()
	require.EqualError(t, err, "invalid input: the source needs SearchRequestFn")

	b := func() *source.Builder[source.Hit] { return builderFor(nil, source.Request{}) }
	for want, builder := range map[string]*source.Builder[source.Hit]{
		"retries is negative":          b().Retries(-1),
		"retry delay is negative":      b().RetryDelay(-1),
		"keep-alive is 60ns":           b().ScrollKeepAlive(60),
		"page size is negative":        b().PageSize(-1),
		"limit on a reply is negative": b().MaxReplyBytes(-1),
		"parallelism is negative":      b().Parallelism(-1),
		"needs EnableSlicing":          b().Parallelism(4),
		"no member 2 in a group of 2":  b().Group(source.Group{Member: 2, Size: 2}),
		"need EnableCoLocatedReading":  b().Group(source.Group{Nodes: []string{"a"}}),
		"a node for each of the 2":     b().Group(source.Group{Size: 2}).EnableCoLocatedReading(),
		"is a share already":           b().Group(source.Group{Size: 2}).Partitions(nil),
	} {
		_, err := builder.Build()
		require.ErrorIs(t, err, eserr.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestEveryWayToDivideGivesEachDocumentOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 200)
	f.create(f.Index+"-b", 2)
	f.Do("PUT", "/"+f.Index+"-unmapped", `{"settings":{"number_of_replicas":0}}`)
	want := append(f.fill(f.Index+"-b", 200, 260), f.ids...)
	random := rand.New(rand.NewPCG(3, 3))
	for range 16 {
		members, pageSize, parallelism := 1+random.IntN(4), 7+random.IntN(90), random.IntN(4)
		scroll, slicing, byDoc := random.IntN(2) == 0, random.IntN(2) == 0, random.IntN(3) == 0
		request := source.Request{Indices: []string{f.Index + "*"}}
		if byDoc {
			request.Body = json.RawMessage(`{"sort":"_doc"}`)
		}
		var got []string
		for member := range members {
			builder := builderFor(f.Proxy, request).PageSize(pageSize).Group(source.Group{Member: member, Size: members})
			if scroll {
				builder.EnableScroll()
			}
			if slicing {
				builder.EnableSlicing().Parallelism(parallelism)
			}
			share := f.readIDs(builder)
			require.True(t, members == 1 || len(share) < len(want), "one member of %d read everything", members)
			got = append(got, share...)
		}
		require.ElementsMatch(t, want, got, "members %d, page %d, scroll %t, slicing %t by %d, _doc %t",
			members, pageSize, scroll, slicing, parallelism, byDoc)
	}
	assert.Zero(t, f.openContexts())
}

func TestSlicingReadsShardsAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 20)
	meeting := make(chan struct{})
	f.onPages(func(int, *faultproxy.Call) {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		}
	})
	assert.ElementsMatch(t, f.ids, f.readIDs(f.builder("").EnableSlicing().Parallelism(2)))
}

func TestTheSearchIsHonoured(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 60)
	for name, paging := range pagings {
		t.Run(name, func(t *testing.T) {
			f := f.view(t)
			hits, err := f.read(paging(f.builder(`{"query":{"term":{"parity":"odd"}},"_source":["n"],"size":4,"docvalue_fields":["parity"]}`)))
			require.NoError(t, err)
			require.ElementsMatch(t, numbers(1, 60, 2), idsOf(hits))
			assert.Equal(t, `{"n":`+hits[0].ID+`}`, string(hits[0].Source))
			assert.JSONEq(t, `{"parity":["odd"]}`, string(hits[0].Fields))
			assert.Equal(t, f.Index, hits[0].Index)
			assert.EqualValues(t, 1, hits[0].PrimaryTerm)
			assert.GreaterOrEqual(t, f.requests(isPage), 8, "size is the size of a page")

			hits, err = f.read(paging(f.builder(`{"_source":false}`)))
			require.NoError(t, err)
			require.Len(t, hits, 60)
			assert.Nil(t, hits[0].Source)

			descending := slices.Clone(f.ids)
			slices.Reverse(descending)
			assert.Equal(t, descending, f.readIDs(paging(f.builder(`{"sort":{"n":"desc"}}`)).PageSize(7)))
			assert.Empty(t, f.readIDs(paging(f.builder(`{"query":{"match_none":{}}}`))))
		})
	}
}

func TestTiesOnTheSortKeyLoseNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 10)
	assert.ElementsMatch(t, numbers(0, 10, 2), f.readIDs(f.builder(`{"query":{"term":{"parity":"even"}},"sort":["parity"]}`).PageSize(2)))

	f.create(f.Index+"-b", 4)
	want := append(f.fill(f.Index+"-b", 10, 50), f.ids...)
	for _, sort := range []string{`"parity"`, `{"parity":"desc"}`, `"_score"`, `{"absent":{"unmapped_type":"long"}}`} {
		for _, pageSize := range []int{1, 3, 16} {
			request := source.Request{Indices: []string{f.Index + "*"}, Body: json.RawMessage(`{"sort":[` + sort + `]}`)}
			hits, err := f.read(builderFor(f.Proxy, request).PageSize(pageSize))
			require.NoError(t, err)
			require.ElementsMatch(t, want, idsOf(hits), "sort %s, pages of %d", sort, pageSize)
			if sort == `"parity"` {
				assert.Equal(t, 25, slices.IndexFunc(hits, func(h source.Hit) bool { return strings.Contains(string(h.Source), "odd") }))
			}
		}
	}
}

func TestAliasesKeepTheirFilters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 30)
	second, even, small, all := f.Index+"-b", f.Index+"-to-even", f.Index+"-to-small", f.Index+"-all"
	f.create(second, 2)
	f.fill(second, 30, 40)
	f.alias(f.Index+","+second, even, `{"filter":{"term":{"parity":"even"}}}`)
	f.alias(f.Index, small, `{"filter":{"range":{"n":{"lt":4}}}}`)
	f.alias(f.Index+","+second, all, "")
	for name, paging := range pagings {
		for _, c := range []struct{ names, want []string }{
			{[]string{even}, numbers(0, 40, 2)},
			{[]string{all}, numbers(0, 40, 1)},
			{[]string{even, small}, append(numbers(0, 40, 2), "1", "3")},
			{[]string{f.Index + "-to-*"}, append(numbers(0, 40, 2), "1", "3")},
			{[]string{even, second}, append(numbers(0, 30, 2), numbers(30, 40, 1)...)},
			{[]string{f.Index, f.Index, small}, f.ids},
		} {
			assert.ElementsMatch(t, c.want, f.readIDs(paging(f.builderOf(c.names...)).EnableSlicing().PageSize(4)), "%s of %v", name, c.names)
		}
	}
}

func TestRoutingLimitsTheShards(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 4, 40)
	f.Do("PUT", "/"+f.Index+"/_doc/routed?routing=k&refresh=true", `{"n":-1}`)
	f.alias(f.Index, f.Index+"-k", `{"routing":"k"}`)
	var direct struct {
		Hits struct {
			Hits []struct {
				ID string `json:"_id"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(f.Do("GET", "/"+f.Index+"/_search?routing=k&size=100", ""), &direct))
	var want []string
	for _, hit := range direct.Hits.Hits {
		want = append(want, hit.ID)
	}
	require.Less(t, len(want), 30)
	for name, paging := range pagings {
		for _, request := range []source.Request{{Indices: []string{f.Index}, Routing: []string{"k"}}, {Indices: []string{f.Index + "-k"}}} {
			hits, err := f.read(paging(builderFor(f.Proxy, request)).EnableSlicing().PageSize(3))
			require.NoError(t, err, name)
			require.ElementsMatch(t, want, idsOf(hits), name)
			assert.Equal(t, "k", hits[slices.Index(idsOf(hits), "routed")].Routing)

			request.Body = json.RawMessage(`{"sort":["n"]}`)
			assert.ElementsMatch(t, want, f.readIDs(paging(builderFor(f.Proxy, request)).PageSize(3)), name)
		}
	}
}

// newStream makes a data stream with two backing indices and a document in each.
func (f *fixture) newStream() string {
	stream := f.Index + "-stream"
	servertest.DeclareStream(f, f.Server, stream)
	f.Do("PUT", "/"+stream+"/_create/old?refresh=true", `{"@timestamp":"2020-01-01"}`)
	f.Do("POST", "/"+stream+"/_rollover", "")
	f.Do("PUT", "/"+stream+"/_create/new?refresh=true", `{"@timestamp":"2020-01-02"}`)
	return stream
}

func TestDataStream(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1)
	stream := f.newStream()
	assert.Equal(t, []string{"old", "new"}, f.readIDs(f.builderOf(stream)))
	assert.ElementsMatch(t, []string{"0", "old", "new"}, f.readIDs(f.builderOf(f.Index+"*")))
	assert.ElementsMatch(t, []string{"old", "new"}, f.changedIDs(source.Checkpoint{}, f.checkpoint(stream)))
}

func TestSourcesAreByteExact(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 0)
	f.Do("PUT", "/"+f.Index+"/_mapping", `{"dynamic":false}`)
	want := map[string]string{
		"big":       `{"n":9007199254740993,"f":1.10,"e":1E2,"z":-0,"huge":1e400}`,
		"spaced":    "{ \"b\" : [ ] ,\n\t\"a\":{},\"s\":\"\\u00e9\\/<&>\" }",
		"surrogate": `{"s":"\ud800"}`,
		"slashes":   `{"url":"http://x/*y*/ \" // z"}`,
	}
	for id, document := range want {
		f.Do("PUT", "/"+f.Index+"/_doc/"+id, document)
	}
	f.Do("POST", "/"+f.Index+"/_bulk", `{"index":{"_id":"a\"b\\c/#é😀\n"}}`+"\n{}\n")
	want["a\"b\\c/#é😀\n"] = `{}`
	f.Do("PUT", "/"+f.Index+"/_doc/comments", "{\"a\":1.0 /* \" */, // b\n\"b\":2}")
	want["comments"] = "{\"a\":1.0        ,     \n\"b\":2}"
	f.Do("PUT", "/"+f.Index+"/_doc/marked?refresh=true", "\uFEFF{\"a\":1}")
	want["marked"] = `{"a":1}`

	for _, pageSize := range []int{1, 100} {
		hits, err := f.read(f.builder("").PageSize(pageSize))
		require.NoError(t, err)
		got := map[string]string{}
		for _, hit := range hits {
			_ = append(hit.Source, "must not reach the next hit"...)
		}
		for _, hit := range hits {
			got[hit.ID] = string(hit.Source)
		}
		assert.Equal(t, want, got)
	}

	f.Do("PUT", "/"+f.Index+"/_doc/open-comment?refresh=true", `{"a":1} // to the end`)
	_, err := f.read(f.builder(`{"query":{"ids":{"values":["big","open-comment"]}}}`))
	require.ErrorContains(t, err, `document "open-comment" of index "`+f.Index+`" has a comment`)
}

func TestOptionsSeeEveryRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 10)
	for _, paging := range pagings {
		f.readIDs(paging(f.builder("")).PageSize(3).OptionsFn(func(r *http.Request) error {
			r.Header.Set("X-Asked", r.Method+" "+r.URL.Path)
			return nil
		}))
	}
	require.NotZero(t, f.requests(func(r faultproxy.Request) bool { return r.Method == http.MethodDelete }))
	for _, request := range f.Proxy.Requests() {
		assert.Equal(t, request.Method+" "+request.Path, request.Header.Get("X-Asked"))
	}

	noToken, calls := errors.New("no token"), 0
	_, err := f.read(f.builder("").OptionsFn(func(*http.Request) error { calls++; return noToken }))
	require.ErrorIs(t, err, noToken)
	assert.Equal(t, 1, calls)
	_, err = f.read(f.builder("").ClientFn(func(context.Context) (esapi.Transport, error) { return nil, noToken }))
	require.ErrorIs(t, err, noToken)
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	f.onPages(func(_ int, c *faultproxy.Call) { refuse(c, 429, "rejected_execution_exception") })
	_, err := f.read(source.NewBuilder[source.Hit]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return f.Proxy, nil }).
		SearchRequestFn(func() source.Request { return f.request("") }).
		MapToItemFn(func(hit source.Hit) (source.Hit, error) { return hit, nil }).
		RetryDelay(1))
	require.ErrorContains(t, err, "HTTP 429")
	assert.Equal(t, 6, f.requests(func(r faultproxy.Request) bool {
		return isPage(r) && strings.Contains(string(r.Body), `"keep_alive":"60000ms"`) && strings.Contains(string(r.Body), `"size":10,`)
	}))

	_, err = f.read(f.builder("").Retries(0))
	require.Error(t, err)
	assert.Equal(t, 7, f.requests(isPage))
}

func TestSearchesThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 0)
	for want, builder := range map[string]*source.Builder[source.Hit]{
		"not a JSON object":         f.builder(`[1]`),
		"not JSON":                  f.builder(`{"query":}`),
		`"from": the read does`:     f.builder(`{"from":10}`),
		`"aggs": a read gives`:      f.builder(`{"aggs":{}}`),
		`"collapse": it picks`:      f.builder(`{"collapse":{"field":"n"}}`),
		`"slice": slices come`:      f.builder(`{"slice":{"id":0,"max":2}}`),
		"size of a page":            f.builder(`{"size":0}`),
		"would lack their ids":      f.builder(`{"stored_fields":"_none_"}`),
		"sort cannot be kept":       f.builder(`{"sort":["n"]}`).EnableSlicing(),
		"a group or co-located":     f.builder(`{"sort":["n"]}`).Group(source.Group{Size: 2}),
		"names no index":            f.builderOf(),
		"name is empty":             f.builderOf(""),
		"no index can have":         f.builderOf("_stats"),
		"remote cluster":            f.builderOf("far:ships"),
		"begin or end with a space": f.builderOf("a, b"),
	} {
		_, err := f.read(builder)
		require.ErrorIs(t, err, eserr.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, f.Proxy.Requests())

	_, err := f.read(f.builder("").EnableScroll().EnableSlicing().Parallelism(1025))
	require.ErrorContains(t, err, "at most 1024 slices")
}
