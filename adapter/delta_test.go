package adapter_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// meter counts what a run reads of the thread and of the ledger.
type meter struct {
	*threadtest.View
	*threadtest.Ledger
	reads, changes int
}

func (m *meter) Changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	page, err := m.View.Changes(ctx, request)
	m.changes += len(page.Items)
	return page, err
}

func (m *meter) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	page, err := m.View.List(ctx, request)
	m.reads += len(page.Items)
	return page, err
}

func (m *meter) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	m.reads += len(ids)
	return m.View.Get(ctx, ids)
}

func (m *meter) Scan(ctx context.Context, keys thread.Range) ([]thread.Entry, error) {
	entries, err := m.Ledger.Scan(ctx, keys)
	m.reads += len(entries)
	return entries, err
}

func TestWorkFollowsTheChange(t *testing.T) {
	w := newWorld(t)
	const size = 500
	w.Fill("@ships", size)
	m := &meter{View: w.View("fleet").(*threadtest.View), Ledger: w.Ledger.(*threadtest.Ledger)}
	fleet := w.Channel("fleet", "@ships", func(config *adapter.Config) { config.Thread, config.Ledger, config.BatchSize = m, m, 100 })
	assert.Equal(t, "there is no checkpoint yet", fleet.Publish().Is(counts{Created: size}).FullReason)

	w.Put("@ships/1", `{"n":-1}`)
	w.Put("@ships/new", `{"n":-2}`)
	w.Edit(w.ID("@ships/2"), `{"n":-3}`)
	w.Drop(w.ID("@ships/3"))
	m.reads = 0
	documents := make(chan int, 1000)
	w.Proxy.SetHook(func(call *faultproxy.Call) { documents <- strings.Count(string(call.Forward().Body), `"_id":`) })
	assert.Empty(t, fleet.Publish().Is(counts{Created: 1, Updated: 1, Skipped: 2, Unchanged: size - 3}).FullReason)
	assert.Empty(t, fleet.Soft().Is(counts{Updated: 1, Deleted: 1, Unchanged: size - 1}).FullReason)
	w.Proxy.SetHook(nil)
	fetched := 0
	for len(documents) > 0 {
		fetched += <-documents
	}
	assert.Less(t, fetched, size/10)
	assert.Less(t, m.reads, size/10)
}

func TestADeleteIsFoundThoughAnInsertKeepsTheCount(t *testing.T) {
	w := newWorld(t)
	w.shop()
	w.Fill("@part", 3)
	fleet := w.Channel("fleet", "@part")
	fleet.Publish().Is(counts{Created: 3})
	for n := range 3 {
		w.Remove(fmt.Sprint("@part/", n))
		w.Put(fmt.Sprint("@part/new", n), `{}`)
		assert.Empty(t, fleet.Publish().Is(counts{Created: 1, Deleted: 1, Unchanged: 2}).FullReason)
	}
}

func TestADocumentDeletedRightAfterOurOwnCreateIsNoticed(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	shop.Refresh().Is(counts{Unchanged: 1})
	w.Add("nut", "plm", `{}`, "@part")
	shop.Refresh().Is(counts{Unchanged: 1, Created: 1})
	w.Remove("@part/nut")
	assert.Empty(t, shop.Refresh().Is(counts{Unchanged: 1, Created: 1}).FullReason)
}

func TestStartingASubscriptionIsAChange(t *testing.T) {
	w := newWorld(t)
	w.Add("bolt", "plm", `{}`, "@part")
	w.link("bolt", "Fits", "bolt")
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{})
	w.Subscribe("shop", "@part")
	assert.Empty(t, shop.Publish().Is(counts{Skipped: 1}, counts{Skipped: 1}).FullReason)
	assert.Empty(t, shop.Refresh().Is(counts{Created: 1}, counts{Created: 1}).FullReason)
}

func TestARunDoesNotReadBackTheLastRunsWrites(t *testing.T) {
	w := newWorld(t)
	const size = 30
	w.Fill("@ships", size)
	m := &meter{View: w.View("fleet").(*threadtest.View), Ledger: w.Ledger.(*threadtest.Ledger)}
	fleet := w.Channel("fleet", "@ships:@part", func(config *adapter.Config) { config.Thread, config.Ledger = m, m })
	fleet.Publish().Is(counts{Created: size})
	fleet.Publish().Is(counts{Unchanged: size})
	assert.Zero(t, m.changes)

	w.Subscribe("shop", "@part")
	shop := w.Channel("shop", "")
	shop.Refresh().Is(counts{Created: size})
	before := len(w.Proxy.Requests())
	assert.Empty(t, shop.Refresh().Is(counts{Unchanged: size}).FullReason)
	for _, request := range w.Proxy.Requests()[before:] {
		assert.False(t, request.Is("", "/_search") || request.Is("", "/_mget"), request.Path)
	}
}

func TestAnEditAmongARunsOwnWritesIsNotPassedOver(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 2)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 2})
	w.Edit(w.ID("@ships/0"), `{"n":-1}`)
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "/_bulk") {
			w.Put("@ships/1", `{"n":-2}`)
		}
	})
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 1})
	assert.Empty(t, fleet.Publish().Is(counts{Updated: 1, Unchanged: 1}).FullReason)
}

// fetches counts the documents that the server is asked for by id.
func fetches(requests []faultproxy.Request) (count int) {
	for _, request := range requests {
		if request.Is("", "/_mget") {
			count += strings.Count(string(request.Body), `"_id"`)
		}
	}
	return count
}

func TestFindingDeletesDoesNotFetchEveryDocument(t *testing.T) {
	w := newWorld(t)
	const size = 1000
	for _, index := range []string{"@ships", "@before"} {
		w.Do(http.MethodPut, "/"+index, `{"settings":{"number_of_shards":2}}`)
		w.Fill(index, size)
	}
	w.Do(http.MethodPost, "/@before/_refresh", "")
	fleet := w.Channel("fleet", "@ships", func(config *adapter.Config) { config.BatchSize = 200 })
	fleet.Publish().Is(counts{Created: size})
	cheaply := func(run func()) {
		t.Helper()
		before := len(w.Proxy.Requests())
		run()
		assert.Less(t, fetches(w.Proxy.Requests()[before:]), size/5)
	}
	w.Remove("@ships/17")
	w.Remove("@ships/900")
	cheaply(func() { fleet.Publish().Is(counts{Deleted: 2, Unchanged: size - 2}) })
	cheaply(func() { fleet.Verify().Is(counts{InSync: size - 2}) })
	cheaply(func() { fleet.Publish(adapter.PublishOptions{Full: true}).Is(counts{Unchanged: size - 2}) })

	// A document that is written again during the run leaves the count, and is no delete.
	w.Put("@ships/1", `{"n":-1}`)
	var once sync.Once
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "/_count") {
			once.Do(func() { w.Put("@ships/1?refresh", `{"n":-2}`) })
		}
	})
	cheaply(func() { fleet.Publish().Is(counts{Updated: 1, Unchanged: size - 3}) })

	// The narrowing is only a hint. Here it comes from a twin of the index with no deletes, and points elsewhere.
	var histograms atomic.Int32
	w.Remove("@ships/600")
	w.Proxy.SetHook(func(call *faultproxy.Call) {
		if strings.Contains(string(call.Body), "histogram") {
			histograms.Add(1)
			call.Path = w.Expand("/@before/_search")
		}
	})
	fleet.Publish().Is(counts{Deleted: 1, Unchanged: size - 3})
	assert.NotZero(t, histograms.Load())
}

func TestAWriteUnderOneNameIsAChangeUnderAnother(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"aliases":{"@boats":{}}}`)
	w.Fill("@ships", 1)
	fleet := w.Channel("fleet", "@boats, @ships")
	fleet.Publish().Is(counts{Created: 2})
	w.Edit(w.ID("@ships/0"), `{"n":7}`)
	fleet.Soft().Is(counts{Updated: 1, Unchanged: 1})
	assert.Empty(t, fleet.Publish().Is(counts{Updated: 1, Unchanged: 1}).FullReason)
	assert.Equal(t, `{"n":7}`, w.Properties(w.ID("@boats/0")))
}

func TestALimitedRunUnderOtherSettingsHidesNoChange(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":1,"b":2}`)
	narrower := w.Channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"properties":{"a":{}}}}`))
	narrower.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{id}}}).Is(counts{Unchanged: 1})
	// The property lost its base when it left the shape.
	assert.NotEmpty(t, fleet.Publish().Is(counts{Updated: 1, Conflicts: 1}).FullReason)
	assert.Equal(t, `{"a":1,"b":2}`, w.Properties(id))
}

func TestAnAliasSwappedBackAfterACanceledRunHidesNoChange(t *testing.T) {
	w := newWorld(t)
	swap := func(from, to string) {
		w.Do(http.MethodPost, "/_aliases", fmt.Sprintf(`{"actions":[{"remove":{"index":%q,"alias":"@ships"}},{"add":{"index":%q,"alias":"@ships"}}]}`, from, to))
	}
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.Put("@v1/1", `{"n":1}`)
	w.Put("@v2/1", `{"n":2}`)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{Created: 1})

	swap("@v1", "@v2")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := fleet.Channel.Publish(ctx, adapter.PublishOptions{Overwrite: true, Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
		if progress.Counts.Updated > 0 {
			cancel()
		}
	}}})
	require.ErrorIs(t, err, context.Canceled)
	swap("@v2", "@v1")
	fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"n":1}`, w.Properties(w.ID("@ships/1")))
}

func TestAnIndexThatCameAndWentBetweenCheckpointsHidesNoChange(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	fleet := w.Channel("fleet", "@ships")
	fleet.Publish().Is(counts{})
	w.Do(http.MethodPut, "/@v2", `{"aliases":{"@ships":{}}}`)
	w.Put("@v2/1", `{}`)
	fleet.Publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{w.ID("@ships/1")}}}).Is(counts{Created: 1})
	w.Do(http.MethodDelete, "/@v2", "")
	fleet.Publish(adapter.PublishOptions{Overwrite: true}).Is(counts{Deleted: 1, Conflicts: 1})
	assert.Empty(t, fleet.Publish().Is(counts{}).FullReason)
}
