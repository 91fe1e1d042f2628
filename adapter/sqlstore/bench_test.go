package sqlstore

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/thread"
)

// BenchmarkFirstPublish does the store's share of a first publish, a batch of 1000 documents with
// random ids at a time.
func BenchmarkFirstPublish(b *testing.B) {
	properties := fmt.Appendf(nil, `{"text":%q}`, strings.Repeat("order ", 133))
	base, lease := bytes.Repeat([]byte("b"), 200), []byte("lease")
	for name, open := range sources {
		b.Run(name, func(b *testing.B) {
			database := open(b)
			view, ledger := database.store(b).Channel("fleet"), database.ledger(b)
			_, err := ledger.CompareAndSwap(b.Context(), []thread.Swap{{Key: "lease", New: lease}})
			require.NoError(b, err)
			for b.Loop() {
				ids, changes := make([]string, batchSize), make([]thread.Change, batchSize)
				swaps := []thread.Swap{{Key: "lease", Old: lease, New: lease}}
				for i := range ids {
					ids[i] = "fleet/orders/" + rand.Text()[:20]
					item := itemOf(ids[i], "fleet", "orders")
					item.Properties = properties
					changes[i].After = &item
					swaps = append(swaps, thread.Swap{Key: ids[i], New: base})
				}
				_, err := ledger.Load(b.Context(), ids)
				require.NoError(b, err)
				_, err = view.Get(b.Context(), ids)
				require.NoError(b, err)
				_, err = view.Apply(b.Context(), thread.ApplyRequest{Changes: changes})
				require.NoError(b, err)
				swapped, err := ledger.CompareAndSwap(b.Context(), swaps)
				require.NoError(b, err)
				require.True(b, swapped)
			}
			b.ReportMetric(float64(b.N*batchSize)/b.Elapsed().Seconds(), "items/s")
		})
	}
}
