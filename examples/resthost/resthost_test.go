package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

// startService returns the thread, with edits that go past the channel.
func startService(t *testing.T, routes *http.ServeMux) (restThread, threadtest.Host) {
	t.Helper()
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	rest := restThread{client: server.Client(), address: server.URL, channel: channelName}
	return rest, threadtest.Host{
		Channel: channelName, Thread: rest,
		Put: func(ctx context.Context, item mapping.Item) error {
			_, err := call[record](ctx, rest, http.MethodPut, recordPath(item.ID), nil, new(recordOf(item)))
			return err
		},
		Delete: func(ctx context.Context, id string) error {
			_, err := call[record](ctx, rest, http.MethodDelete, recordPath(id), nil, nil)
			return err
		},
	}
}

func TestConformance(t *testing.T) {
	_, host := startService(t, newService())
	require.NoError(t, threadtest.CheckThread(t.Context(), host))
}

func TestRefusals(t *testing.T) {
	rest, _ := startService(t, newService())
	results, err := rest.Apply(t.Context(), thread.ApplyRequest{Changes: []thread.Change{
		{After: &mapping.Item{ID: "large", Name: strings.Repeat("x", maxRecordBytes)}}, {After: &mapping.Item{ID: "small"}},
	}})
	require.NoError(t, err)
	assert.Equal(t, thread.Rejected, results[0].Outcome)
	assert.Equal(t, thread.Applied, results[1].Outcome)

	rest.address += "/wrong"
	_, err = rest.Get(t.Context(), []string{"small"})
	require.ErrorContains(t, err, "404", "a wrong address must not read as a delete")
}

func TestPublishAndRefresh(t *testing.T) {
	server := estest.Start(t)
	index := server.IndexName(t)
	for id := range 3 {
		server.Do(t, http.MethodPut, fmt.Sprintf("/%s/_doc/%d?refresh", index, id), `{"cost":9007199254740993}`)
	}
	routes := newService()
	rest, host := startService(t, routes)
	channel, err := adapter.New(adapter.Config{
		Name: channelName, Transport: server, Thread: rest, Ledger: threadtest.NewLedger(),
		Indices: mapping.Indices{{Index: index}}, ControlIndex: server.IndexName(t),
	})
	require.NoError(t, err)
	addOperations(routes, channel)
	run := func(path string) adapter.Counts {
		report, err := call[adapter.Report](t.Context(), rest, http.MethodPost, path, nil, nil)
		require.NoError(t, err)
		return report.Counts
	}

	assert.Equal(t, adapter.Counts{Created: 3}, run("/publish"))
	page, err := rest.List(t.Context(), thread.PageRequest{Limit: 10})
	require.NoError(t, err)
	require.Len(t, page.Items, 3)
	assert.Equal(t, `{"cost":9007199254740993}`, string(page.Items[0].Properties))

	page.Items[0].Properties = []byte(`{"cost":9007199254740995}`)
	require.NoError(t, host.Put(t.Context(), page.Items[0]))
	require.NoError(t, host.Delete(t.Context(), page.Items[1].ID))
	assert.Equal(t, adapter.Counts{Different: 1, OnlyInIndex: 1, InSync: 1}, run("/verify"))
	assert.Equal(t, adapter.Counts{Updated: 1, Deleted: 1, Unchanged: 1}, run("/refresh"))
	assert.Equal(t, `{"cost":9007199254740995}`, string(server.Do(t, http.MethodGet, "/"+index+"/_source/0", "")))
	assert.Equal(t, adapter.Counts{InSync: 2}, run("/verify"))
}
