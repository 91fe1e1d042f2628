package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These do for a test's few documents what the module reindex does, so that the test runs without it.

type hit struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Routing string          `json:"_routing"`
	Source  json.RawMessage `json:"_source"`
}

// action is the line that begins a bulk item.
func (h hit) action(verb, index string) string {
	address, _ := json.Marshal(struct {
		Index   string `json:"_index"`
		ID      string `json:"_id"`
		Routing string `json:"routing,omitempty"`
	}{index, h.ID, h.Routing})
	return fmt.Sprintf("{%q:%s}\n", verb, address)
}

// Reindex copies every document of an index into another, and makes them searchable.
func Reindex(t testing.TB, server Server, from, to string) {
	t.Helper()
	bulkOver(t, server, from, func(h hit) string { return h.action("index", to) + string(h.Source) + "\n" })
}

// DeleteAll deletes every document of the indices that an expression matches.
func DeleteAll(t testing.TB, server Server, expression string) {
	t.Helper()
	bulkOver(t, server, expression, func(h hit) string { return h.action("delete", h.Index) })
}

func bulkOver(t testing.TB, server Server, expression string, item func(hit) string) {
	t.Helper()
	const most = 10_000
	var reply struct{ Hits struct{ Hits []hit } }
	server.Do(t, http.MethodPost, expression+"/_refresh", "")
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodGet, fmt.Sprintf("%s/_search?size=%d", expression, most), ""), &reply))
	require.Less(t, len(reply.Hits.Hits), most)
	var body strings.Builder
	for _, h := range reply.Hits.Hits {
		body.WriteString(item(h))
	}
	if body.Len() > 0 {
		require.Contains(t, string(server.Do(t, http.MethodPost, "/_bulk?refresh", body.String())), `"errors":false`)
	}
}
