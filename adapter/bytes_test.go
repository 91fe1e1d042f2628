package adapter_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// weighing notes the most bytes of properties that one call of a thread has returned.
type weighing struct {
	thread.Thread

	most int
}

func (w *weighing) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	page, err := w.Thread.List(ctx, request)
	size := 0
	for _, item := range page.Items {
		size += len(item.Properties)
	}
	w.most = max(w.most, size)
	return page, err
}

func (w *weighing) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	lookups, err := w.Thread.Get(ctx, ids)
	size := 0
	for _, lookup := range lookups {
		size += len(lookup.Item.Properties)
	}
	w.most = max(w.most, size)
	return lookups, err
}

func TestABatchOfLargeRecordsIsBoundedInBytes(t *testing.T) {
	const count, each = 50, 400_000
	w := newWorld(t)
	w.do("PUT", "/@part", `{"mappings":{"dynamic":false}}`)
	put := func(letter string) (ids []string) {
		for n := range count {
			ids = append(ids, fmt.Sprint(n))
			properties := fmt.Appendf(nil, `{"text":%q}`, strings.Repeat(letter, each))
			require.NoError(t, w.store.Put(t.Context(), []mapping.Item{{ID: ids[n], Shapes: []string{w.x("@part")}, Properties: properties, Owner: "plm"}}))
		}
		return ids
	}
	put("a")
	w.subscribe("shop", "@part")
	weighed := &weighing{}
	shop := w.channel("shop", "", func(config *adapter.Config) {
		weighed.Thread, config.Thread, config.BatchSize = config.Thread, weighed, 0
	})

	shop.refresh().is(counts{Created: count})
	shop.verify().is(counts{InSync: count})
	shop.refresh(adapter.RefreshOptions{Options: adapter.Options{IDs: put("b")}}).is(counts{Updated: count})
	shop.reset(adapter.ResetOptions{All: true}).is(counts{Deleted: count})
	assert.Positive(t, weighed.most)
	assert.Less(t, weighed.most, 10<<20)
}
