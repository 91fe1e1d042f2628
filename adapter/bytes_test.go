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
	w.Do("PUT", "/@part", `{"mappings":{"dynamic":false}}`)
	put := func(letter string) (ids []string) {
		for n := range count {
			ids = append(ids, fmt.Sprint(n))
			properties := fmt.Appendf(nil, `{"text":%q}`, strings.Repeat(letter, each))
			require.NoError(t, w.Store.Put(t.Context(), []mapping.Item{{ID: ids[n], Shapes: []string{w.Expand("@part")}, Properties: properties, Owner: "plm"}}))
		}
		return ids
	}
	put("a")
	w.Subscribe("shop", "@part")
	weighed := &weighing{}
	shop := w.Channel("shop", "", func(config *adapter.Config) {
		weighed.Thread, config.Thread, config.BatchSize = config.Thread, weighed, 0
	})

	shop.Refresh().Is(counts{Created: count})
	shop.Verify().Is(counts{InSync: count})
	shop.Refresh(adapter.RefreshOptions{Options: adapter.Options{IDs: put("b")}}).Is(counts{Updated: count})
	shop.Reset(adapter.ResetOptions{All: true}).Is(counts{Deleted: count})
	assert.Positive(t, weighed.most)
	assert.Less(t, weighed.most, 10<<20)
}
