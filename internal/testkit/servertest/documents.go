package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Hit is a document that a search found.
type Hit struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Routing string          `json:"_routing"`
	Source  json.RawMessage `json:"_source"`
}

// Search gives the hits of one request. It refreshes nothing.
func Search(t testing.TB, server Server, path, body string) []Hit {
	t.Helper()
	var reply struct{ Hits struct{ Hits []Hit } }
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodPost, path, body), &reply))
	return reply.Hits.Hits
}

// allHits refreshes the indices that an expression matches, and gives their documents. The query is for both requests.
func allHits(t testing.TB, server Server, expression, query string) []Hit {
	t.Helper()
	const most = 10_000
	server.Do(t, http.MethodPost, expression+"/_refresh?"+query, "")
	hits := Search(t, server, expression+"/_search?"+query, fmt.Sprintf(`{"size":%d}`, most))
	require.Less(t, len(hits), most, "one search may not have found all")
	return hits
}

// sourcesByID keeps each source byte for byte.
func sourcesByID(t testing.TB, hits []Hit) map[string]string {
	t.Helper()
	sources := map[string]string{}
	for _, hit := range hits {
		_, twice := sources[hit.ID]
		require.False(t, twice, "the id %q exists twice", hit.ID)
		sources[hit.ID] = string(hit.Source)
	}
	return sources
}

// Bulk sends a bulk request, of which every item must succeed.
func Bulk(t testing.TB, server Server, path, body string) {
	t.Helper()
	require.Contains(t, string(server.Do(t, http.MethodPost, path, body)), `"errors":false`)
}

// Numbered is a bulk body that stores a document under each number of a range, the end left out.
func Numbered(from, to int, source func(n int) string) string {
	var body strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%d\"}}\n%s\n", n, source(n))
	}
	return body.String()
}

// Reindex copies every document of an index into another, and makes them searchable. Like [DeleteAll], it
// runs without the module reindex.
func Reindex(t testing.TB, server Server, from, to string) {
	t.Helper()
	bulkOver(t, server, from, func(h Hit) string { return h.action("index", to) + string(h.Source) + "\n" })
}

// DeleteAll deletes every document of the indices that an expression matches.
func DeleteAll(t testing.TB, server Server, expression string) {
	t.Helper()
	bulkOver(t, server, expression, func(h Hit) string { return h.action("delete", h.Index) })
}

func bulkOver(t testing.TB, server Server, expression string, item func(Hit) string) {
	t.Helper()
	var body strings.Builder
	for _, h := range allHits(t, server, expression, "") {
		body.WriteString(item(h))
	}
	if body.Len() > 0 {
		Bulk(t, server, "/_bulk?refresh", body.String())
	}
}

// action is the line that begins a bulk item.
func (h Hit) action(verb, index string) string {
	address, _ := json.Marshal(struct {
		Index   string `json:"_index"`
		ID      string `json:"_id"`
		Routing string `json:"routing,omitempty"`
	}{index, h.ID, h.Routing})
	return fmt.Sprintf("{%q:%s}\n", verb, address)
}
