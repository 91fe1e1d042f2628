//go:build hostclient

package hostclient_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	elasticsearch8 "github.com/elastic/go-elasticsearch/v8"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	elasticsearch9 "github.com/elastic/go-elasticsearch/v9"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// clients makes each official client with its default settings, resending included.
var clients = map[string]func(address string) (client, transport esapi.Transport, err error){
	"v8": func(address string) (esapi.Transport, esapi.Transport, error) {
		client, err := elasticsearch8.NewClient(elasticsearch8.Config{Addresses: []string{address}})
		return client, client.Transport, err
	},
	"v9": func(address string) (esapi.Transport, esapi.Transport, error) {
		client, err := elasticsearch9.NewClient(elasticsearch9.Config{Addresses: []string{address}}) //nolint:staticcheck // Hosts have this form.
		return client, client.Transport, err
	},
}

// withEachClient passes each client as it is, or on OpenSearch its transport.
func withEachClient(t *testing.T, test func(t *testing.T, server *estest.Server, transport esapi.Transport)) {
	server := estest.Start(t)
	for name, newClient := range clients {
		t.Run(name, func(t *testing.T) {
			client, transport, err := newClient(losingProxy(t, server).URL())
			require.NoError(t, err)
			if servertest.Of(t, server).OpenSearch {
				client = transport
			}
			test(t, server, client)
		})
	}
}

// losingProxy loses the reply to every third bulk request or search, beginning with the first.
func losingProxy(t *testing.T, server *estest.Server) *faultproxy.Proxy {
	t.Helper()
	var calls atomic.Int32
	proxy := faultproxy.Start(t, server.URL(), func(call *faultproxy.Call) {
		call.Forward()
		if (call.Is("", "/_bulk") || call.Path == "/_search") && calls.Add(1)%3 == 1 {
			call.Answer(http.StatusGatewayTimeout, "")
		}
	})
	t.Cleanup(func() { require.Positive(t, calls.Load(), "no reply was lost") })
	return proxy
}

func TestWriteAndRead(t *testing.T) { withEachClient(t, writeAndRead) }

func writeAndRead(t *testing.T, server *estest.Server, transport esapi.Transport) {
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
}

func TestAClientThatRefusesTheServerIsNamedAndNotRetried(t *testing.T) {
	server := estest.Start(t)
	for name, newClient := range clients {
		proxy := faultproxy.Start(t, server.URL(), func(call *faultproxy.Call) { call.Forward().Header.Del("X-Elastic-Product") })
		client, _, err := newClient(proxy.URL())
		require.NoError(t, err)
		writer, err := sink.NewClient(sink.Config{Transport: client})
		require.NoError(t, err)
		result := writer.Write(t.Context(), sink.Item{Index: server.IndexName(t), ID: "1", Body: []byte(`{}`)})[0]
		require.ErrorContains(t, result.Err, "pass its field Transport", name)
		require.True(t, result.MaybeApplied, name)
		require.Len(t, proxy.Requests(), 1, name)
	}
}

func TestChannel(t *testing.T) { withEachClient(t, publishRefreshAndVerify) }

func publishRefreshAndVerify(t *testing.T, server *estest.Server, transport esapi.Transport) {
	index := server.IndexName(t)
	server.Do(t, http.MethodPut, index+"/_doc/1?refresh", `{"n":9007199254740993}`)
	indices, err := mapping.ParseIndices(index)
	require.NoError(t, err)
	store := threadtest.NewStore()
	channel, err := adapter.New(adapter.Config{
		Name: "host", Transport: transport, Thread: store.Channel("host"), Ledger: threadtest.NewLedger(),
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
