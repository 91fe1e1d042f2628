package source_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

var quiet = slog.New(slog.DiscardHandler)

// fixture is an index on the real server, behind a proxy.
type fixture struct {
	*servertest.Sandbox
	ids []string
}

// newFixture stores documents {"n":0,"parity":"even"} and so on, with their number as id.
func newFixture(t testing.TB, shards, documents int) *fixture {
	t.Helper()
	f := &fixture{Sandbox: servertest.NewSandbox(t)}
	f.create(f.Index, shards)
	f.ids = f.fill(f.Index, 0, documents)
	return f
}

// view is the same index for a subtest, behind a proxy of its own.
func (f *fixture) view(t testing.TB) *fixture {
	return &fixture{f.For(t), f.ids}
}

const fixtureMapping = `{"properties":{"n":{"type":"long"},"parity":{"type":"keyword"}}}`

func (f *fixture) create(index string, shards int) {
	f.Helper()
	f.Do("PUT", "/"+index+"?wait_for_active_shards=all",
		fmt.Sprintf(`{"settings":{"number_of_shards":%d,"number_of_replicas":0},"mappings":%s}`, shards, fixtureMapping))
}

func (f *fixture) fill(index string, from, to int) []string {
	f.Helper()
	if to > from {
		servertest.Bulk(f, f.Server, index+"/_bulk?refresh=true", servertest.Numbered(from, to, func(n int) string {
			return fmt.Sprintf(`{"n":%d,"parity":%q}`, n, []string{"even", "odd"}[n%2])
		}))
	}
	return numbers(from, to, 1)
}

func numbers(from, to, step int) []string {
	var ids []string
	for n := from; n < to; n += step {
		ids = append(ids, fmt.Sprint(n))
	}
	return ids
}

func (f *fixture) alias(index, name, options string) {
	f.Helper()
	f.Do("PUT", "/"+index+"/_alias/"+name, options)
}

func (f *fixture) request(body string) source.Request {
	return source.Request{Indices: []string{f.Index}, Body: json.RawMessage(body)}
}

func builderFor(transport esapi.Transport, request source.Request) *source.Builder[source.Hit] {
	return source.NewBuilder[source.Hit]().
		ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
		SearchRequestFn(func() source.Request { return request }).
		MapToItemFn(func(hit source.Hit) (source.Hit, error) { return hit, nil }).
		Retries(2).RetryDelay(time.Millisecond).Logger(quiet)
}

func (f *fixture) builder(body string) *source.Builder[source.Hit] {
	return builderFor(f.Proxy, f.request(body))
}

func (f *fixture) builderOf(names ...string) *source.Builder[source.Hit] {
	return builderFor(f.Proxy, source.Request{Indices: names})
}

func (f *fixture) reader(pageSize int) *source.Reader {
	f.Helper()
	reader, err := source.NewReader(source.Config{Transport: f.Proxy, PageSize: pageSize, Retries: 2, RetryDelay: time.Millisecond, Logger: quiet})
	require.NoError(f, err)
	return reader
}

// read gives the hits before the error too. It calls each of during with the number read so far.
func (f *fixture) read(builder *source.Builder[source.Hit], during ...func(read int)) (hits []source.Hit, failure error) {
	f.Helper()
	src, err := builder.Build()
	require.NoError(f, err)
	for hit, err := range src.All(f.Context()) {
		require.NoError(f, failure, "an error must be the last pair")
		if failure = err; err == nil {
			hits = append(hits, hit)
			for _, call := range during {
				call(len(hits))
			}
		}
	}
	return hits, failure
}

func (f *fixture) readIDs(builder *source.Builder[source.Hit], during ...func(read int)) []string {
	f.Helper()
	hits, err := f.read(builder, during...)
	require.NoError(f, err)
	return idsOf(hits)
}

func idsOf(hits []source.Hit) []string {
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

// openContexts gives the points in time and scrolls that stay open on the index. The server counts a
// released one until a canceled search on it has ended, and a forgotten one for a minute at least.
func (f *fixture) openContexts() int {
	f.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if open := f.contextsNow(); open == 0 || time.Now().After(deadline) {
			return open
		}
	}
}

func (f *fixture) contextsNow() int {
	f.Helper()
	var stats struct {
		All struct {
			Total struct {
				Search struct {
					Open int `json:"open_contexts"`
				} `json:"search"`
			} `json:"total"`
		} `json:"_all"`
	}
	require.NoError(f, json.Unmarshal(f.Do("GET", "/"+f.Index+"/_stats/search", ""), &stats))
	return stats.All.Total.Search.Open
}

// isPage tells a request for hits from one that opens, keeps alive, counts in or releases a context.
func isPage(r faultproxy.Request) bool {
	paging := strings.HasSuffix(r.Path, "/_search/scroll") || r.Query.Has("scroll") || r.Path == "/_search"
	return paging && r.Method != http.MethodDelete && !strings.Contains(string(r.Body), `"size":0`)
}

func isOpen(r faultproxy.Request) bool {
	return r.Is("POST", "/_pit") || r.Is("POST", "/point_in_time")
}

func (f *fixture) requests(match func(faultproxy.Request) bool) (count int) {
	for _, request := range f.Proxy.Requests() {
		if match(request) {
			count++
		}
	}
	return count
}

// onPages calls hook for each request for a page, counted from 1.
func (f *fixture) onPages(hook func(n int, c *faultproxy.Call)) {
	var pages atomic.Int64
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		if isPage(c.Request) {
			hook(int(pages.Add(1)), c)
		}
	})
}

// expire has the server forget the point in time of a page's request.
func (f *fixture) expire(c *faultproxy.Call) {
	var page struct{ Pit struct{ ID string } }
	require.NoError(f, json.Unmarshal(c.Body, &page))
	if f.openSearch() {
		f.Do("DELETE", "/_search/point_in_time", fmt.Sprintf(`{"pit_id":[%q]}`, page.Pit.ID))
	} else {
		f.Do("DELETE", "/_pit", fmt.Sprintf(`{"id":%q}`, page.Pit.ID))
	}
}

func (f *fixture) openSearch() bool {
	return servertest.Of(f, f.Server).OpenSearch
}

func rewrite(c *faultproxy.Call, old, replacement string) {
	reply := c.Forward()
	reply.Body = []byte(strings.Replace(string(reply.Body), old, replacement, 1))
}

func refuse(c *faultproxy.Call, status int, errorType string) {
	c.Answer(status, fmt.Sprintf(`{"error":{"type":%q,"reason":"refused by the test"},"status":%d}`, errorType, status))
}

// roundTrip passes a value through JSON, as on its way to another process.
func roundTrip[T any](t testing.TB, value T) T {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	var decoded T
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return decoded
}

// pagings are the two ways to page.
var pagings = map[string]func(*source.Builder[source.Hit]) *source.Builder[source.Hit]{
	"point in time": func(b *source.Builder[source.Hit]) *source.Builder[source.Hit] { return b },
	"scroll":        (*source.Builder[source.Hit]).EnableScroll,
}
