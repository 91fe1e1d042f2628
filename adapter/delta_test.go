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
	w.fill("@ships", size)
	m := &meter{View: w.view("fleet").(*threadtest.View), Ledger: w.ledger.(*threadtest.Ledger)}
	fleet := w.channel("fleet", "@ships", func(config *adapter.Config) { config.Thread, config.Ledger, config.BatchSize = m, m, 100 })
	assert.Equal(t, "there is no checkpoint yet", fleet.publish().is(counts{Created: size}).FullReason)

	w.put("@ships/1", `{"n":-1}`)
	w.put("@ships/new", `{"n":-2}`)
	w.edit(w.id("@ships/2"), `{"n":-3}`)
	w.drop(w.id("@ships/3"))
	m.reads = 0
	documents := make(chan int, 1000)
	w.proxy.SetHook(func(call *faultproxy.Call) { documents <- strings.Count(string(call.Forward().Body), `"_id":`) })
	assert.Empty(t, fleet.publish().is(counts{Created: 1, Updated: 1, Skipped: 2, Unchanged: size - 3}).FullReason)
	assert.Empty(t, fleet.soft().is(counts{Updated: 1, Deleted: 1, Unchanged: size - 1}).FullReason)
	w.proxy.SetHook(nil)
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
	w.fill("@part", 3)
	fleet := w.channel("fleet", "@part")
	fleet.publish().is(counts{Created: 3})
	for n := range 3 {
		w.remove(fmt.Sprint("@part/", n))
		w.put(fmt.Sprint("@part/new", n), `{}`)
		assert.Empty(t, fleet.publish().is(counts{Created: 1, Deleted: 1, Unchanged: 2}).FullReason)
	}
}

func TestADocumentDeletedRightAfterOurOwnCreateIsNoticed(t *testing.T) {
	w := newWorld(t)
	shop := w.shop()
	shop.refresh().is(counts{Unchanged: 1})
	w.add("nut", "plm", `{}`, "@part")
	shop.refresh().is(counts{Unchanged: 1, Created: 1})
	w.remove("@part/nut")
	assert.Empty(t, shop.refresh().is(counts{Unchanged: 1, Created: 1}).FullReason)
}

func TestStartingASubscriptionIsAChange(t *testing.T) {
	w := newWorld(t)
	w.add("bolt", "plm", `{}`, "@part")
	w.link("bolt", "Fits", "bolt")
	shop := w.channel("shop", "")
	shop.refresh().is(counts{})
	w.subscribe("shop", "@part")
	assert.Empty(t, shop.publish().is(counts{Skipped: 1}, counts{Skipped: 1}).FullReason)
	assert.Empty(t, shop.refresh().is(counts{Created: 1}, counts{Created: 1}).FullReason)
}

func TestARunDoesNotReadBackTheLastRunsWrites(t *testing.T) {
	w := newWorld(t)
	const size = 30
	w.fill("@ships", size)
	m := &meter{View: w.view("fleet").(*threadtest.View), Ledger: w.ledger.(*threadtest.Ledger)}
	fleet := w.channel("fleet", "@ships:@part", func(config *adapter.Config) { config.Thread, config.Ledger = m, m })
	fleet.publish().is(counts{Created: size})
	fleet.publish().is(counts{Unchanged: size})
	assert.Zero(t, m.changes)

	w.subscribe("shop", "@part")
	shop := w.channel("shop", "")
	shop.refresh().is(counts{Created: size})
	before := len(w.proxy.Requests())
	assert.Empty(t, shop.refresh().is(counts{Unchanged: size}).FullReason)
	for _, request := range w.proxy.Requests()[before:] {
		assert.False(t, request.Is("", "/_search") || request.Is("", "/_mget"), request.Path)
	}
}

func TestAnEditAmongARunsOwnWritesIsNotPassedOver(t *testing.T) {
	w := newWorld(t)
	w.fill("@ships", 2)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 2})
	w.edit(w.id("@ships/0"), `{"n":-1}`)
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "/_bulk") {
			w.put("@ships/1", `{"n":-2}`)
		}
	})
	fleet.soft().is(counts{Updated: 1, Unchanged: 1})
	assert.Empty(t, fleet.publish().is(counts{Updated: 1, Unchanged: 1}).FullReason)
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
		w.do(http.MethodPut, "/"+index, `{"settings":{"number_of_shards":2}}`)
		w.fill(index, size)
	}
	w.do(http.MethodPost, "/@before/_refresh", "")
	fleet := w.channel("fleet", "@ships", func(config *adapter.Config) { config.BatchSize = 200 })
	fleet.publish().is(counts{Created: size})
	cheaply := func(run func()) {
		t.Helper()
		before := len(w.proxy.Requests())
		run()
		assert.Less(t, fetches(w.proxy.Requests()[before:]), size/5)
	}
	w.remove("@ships/17")
	w.remove("@ships/900")
	cheaply(func() { fleet.publish().is(counts{Deleted: 2, Unchanged: size - 2}) })
	cheaply(func() { fleet.verify().is(counts{InSync: size - 2}) })
	cheaply(func() { fleet.publish(adapter.PublishOptions{Full: true}).is(counts{Unchanged: size - 2}) })

	// A document that is written again during the run leaves the count, and is no delete.
	w.put("@ships/1", `{"n":-1}`)
	var once sync.Once
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", "/_count") {
			once.Do(func() { w.put("@ships/1?refresh", `{"n":-2}`) })
		}
	})
	cheaply(func() { fleet.publish().is(counts{Updated: 1, Unchanged: size - 3}) })

	// The narrowing is only a hint. Here it comes from a twin of the index with no deletes, and points elsewhere.
	var histograms atomic.Int32
	w.remove("@ships/600")
	w.proxy.SetHook(func(call *faultproxy.Call) {
		if strings.Contains(string(call.Body), "histogram") {
			histograms.Add(1)
			call.Path = w.x("/@before/_search")
		}
	})
	fleet.publish().is(counts{Deleted: 1, Unchanged: size - 3})
	assert.NotZero(t, histograms.Load())
}

func TestAWriteUnderOneNameIsAChangeUnderAnother(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@ships", `{"aliases":{"@boats":{}}}`)
	w.fill("@ships", 1)
	fleet := w.channel("fleet", "@boats, @ships")
	fleet.publish().is(counts{Created: 2})
	w.edit(w.id("@ships/0"), `{"n":7}`)
	fleet.soft().is(counts{Updated: 1, Unchanged: 1})
	assert.Empty(t, fleet.publish().is(counts{Updated: 1, Unchanged: 1}).FullReason)
	assert.Equal(t, `{"n":7}`, w.properties(w.id("@boats/0")))
}

func TestALimitedRunUnderOtherSettingsHidesNoChange(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.put("@ships/1", `{"a":1,"b":2}`)
	narrower := w.channel("fleet", "@ships:starship", withShapes(t, `{"starship":{"properties":{"a":{}}}}`))
	narrower.publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{id}}}).is(counts{Unchanged: 1})
	// The property lost its base when it left the shape.
	assert.NotEmpty(t, fleet.publish().is(counts{Updated: 1, Conflicts: 1}).FullReason)
	assert.Equal(t, `{"a":1,"b":2}`, w.properties(id))
}

func TestAnAliasSwappedBackAfterACanceledRunHidesNoChange(t *testing.T) {
	w := newWorld(t)
	swap := func(from, to string) {
		w.do(http.MethodPost, "/_aliases", fmt.Sprintf(`{"actions":[{"remove":{"index":%q,"alias":"@ships"}},{"add":{"index":%q,"alias":"@ships"}}]}`, from, to))
	}
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	w.put("@v1/1", `{"n":1}`)
	w.put("@v2/1", `{"n":2}`)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{Created: 1})

	swap("@v1", "@v2")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := fleet.Publish(ctx, adapter.PublishOptions{Overwrite: true, Options: adapter.Options{OnProgress: func(progress adapter.Progress) {
		if progress.Counts.Updated > 0 {
			cancel()
		}
	}}})
	require.ErrorIs(t, err, context.Canceled)
	swap("@v2", "@v1")
	fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Updated: 1, Conflicts: 1})
	assert.Equal(t, `{"n":1}`, w.properties(w.id("@ships/1")))
}

func TestAnIndexThatCameAndWentBetweenCheckpointsHidesNoChange(t *testing.T) {
	w := newWorld(t)
	w.do(http.MethodPut, "/@v1", `{"aliases":{"@ships":{}}}`)
	fleet := w.channel("fleet", "@ships")
	fleet.publish().is(counts{})
	w.do(http.MethodPut, "/@v2", `{"aliases":{"@ships":{}}}`)
	w.put("@v2/1", `{}`)
	fleet.publish(adapter.PublishOptions{Options: adapter.Options{IDs: []string{w.id("@ships/1")}}}).is(counts{Created: 1})
	w.do(http.MethodDelete, "/@v2", "")
	fleet.publish(adapter.PublishOptions{Overwrite: true}).is(counts{Deleted: 1, Conflicts: 1})
	assert.Empty(t, fleet.publish().is(counts{}).FullReason)
}
