//go:build hostclient

package hostclient_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/elastic/go-elasticsearch/v8"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/faultproxy"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// hostClient has the default settings, resending included. Its proxy passes the product check for the
// server, and loses the reply to every third bulk request or search, beginning with the first.
func hostClient(t *testing.T, server *estest.Server) *elasticsearch.Client {
	t.Helper()
	var calls atomic.Int32
	proxy := faultproxy.Start(t, server.URL(), func(call *faultproxy.Call) {
		reply := call.Forward()
		if (call.Is("", "/_bulk") || call.Path == "/_search") && calls.Add(1)%3 == 1 {
			reply = call.Answer(http.StatusGatewayTimeout, "")
		}
		reply.Header.Set("X-Elastic-Product", "Elasticsearch")
	})
	t.Cleanup(func() { require.Positive(t, calls.Load(), "no reply was lost") })
	client, err := elasticsearch.NewClient(elasticsearch.Config{Addresses: []string{proxy.URL()}})
	require.NoError(t, err)
	return client
}

func TestWriteAndRead(t *testing.T) {
	server := estest.Start(t)
	bare, err := elasticsearch.NewClient(elasticsearch.Config{Addresses: []string{server.URL()}})
	require.NoError(t, err)
	for name, transport := range map[string]esapi.Transport{"the client": hostClient(t, server), "its transport": bare.Transport} {
		t.Run(name, func(t *testing.T) {
			index := server.IndexName(t)
			var (
				items []sink.Item
				want  []string
			)
			for i := range 50 {
				want = append(want, fmt.Sprintf(`{"n":90071992547409%02d}`, i))
				items = append(items, sink.Item{Action: sink.Create, Index: index, ID: "a/#" + strconv.Itoa(i), Body: []byte(want[i])})
			}
			writer, err := sink.NewClient(sink.Config{Transport: transport, Refresh: true})
			require.NoError(t, err)
			for _, result := range writer.Write(t.Context(), items...) {
				require.NoError(t, result.Err)
			}

			documents, err := source.NewBuilder[string]().
				ClientFn(func(context.Context) (esapi.Transport, error) { return transport, nil }).
				SearchRequestFn(func() source.Request { return source.Request{Indices: []string{index}, Body: []byte(`{"size":7}`)} }).
				MapToItemFn(func(hit source.Hit) (string, error) { return string(hit.Source), nil }).
				Build()
			require.NoError(t, err)
			var got []string
			for document, err := range documents.All(t.Context()) {
				require.NoError(t, err)
				got = append(got, document)
			}
			require.ElementsMatch(t, want, got)
		})
	}
}

func TestChannel(t *testing.T) {
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, http.MethodPut, index+"/_doc/1?refresh", `{"n":9007199254740993}`)
	indices, err := mapping.ParseIndices(index)
	require.NoError(t, err)
	store := threadtest.NewStore()
	channel, err := adapter.New(adapter.Config{
		Name: "host", Transport: hostClient(t, server), Thread: store.Channel("host"), Ledger: threadtest.NewLedger(),
		Indices: indices, ControlIndex: index + "-control", RelationsIndex: index + "-relations",
	})
	require.NoError(t, err)

	_, err = channel.Publish(t.Context(), adapter.PublishOptions{})
	require.NoError(t, err)
	item, err := store.Get(t.Context(), mapping.PublishedID("host", mapping.Locator{Index: index, ID: "1"}))
	require.NoError(t, err)
	require.Contains(t, string(item.Properties), "9007199254740993")

	item.Properties = []byte(`{"n":9007199254740995}`)
	require.NoError(t, store.Put(t.Context(), []mapping.Item{item}))
	_, err = channel.Refresh(t.Context(), adapter.RefreshOptions{})
	require.NoError(t, err)
	require.Contains(t, string(server.Do(t, http.MethodGet, index+"/_source/1", "")), "9007199254740995")

	report, err := channel.Verify(t.Context(), adapter.VerifyOptions{})
	require.NoError(t, err)
	require.Equal(t, adapter.Counts{InSync: 1}, report.Counts)
}
