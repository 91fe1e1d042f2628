package adapter_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

func withDefaultBatches(config *adapter.Config) { config.BatchSize = 0 }

// spelled gives the text of each top-level value, so that a comparison ignores the space between them
// and nothing else.
func spelled(t *testing.T, object string) map[string]string {
	t.Helper()
	var values map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(object), &values))
	texts := map[string]string{}
	for name, value := range values {
		texts[name] = string(value)
	}
	return texts
}

func withMember(object, member string) string {
	return "{" + member + "," + strings.TrimPrefix(object, "{")
}

func TestPublicDataGoesThereAndBackOnSQLite(t *testing.T) {
	for _, data := range sharedtest.Indices(t) {
		t.Run(data.Name, func(t *testing.T) {
			w := newWorld(t)
			w.KeepIn(sqlitetest.Open(t))
			w.Do(http.MethodPut, "/@data", data.Body)
			servertest.Bulk(t, w.Server, w.Expand("/@data/_bulk"), data.Bulk())
			fleet, all := w.Channel("fleet", "@data", withDefaultBatches), int64(len(data.Sources))
			id := func(document string) string { return w.ID("@data/" + document) }
			bothSidesHold := func(want sources) {
				t.Helper()
				documents := w.Documents("@data")
				require.Len(t, documents, len(want))
				require.Equal(t, len(want), w.ItemCount())
				for item, err := range w.Store.All(t.Context()) {
					require.NoError(t, err)
					values := spelled(t, want[item.Locator.ID])
					require.Equal(t, values, spelled(t, string(item.Properties)))
					require.Equal(t, values, spelled(t, documents[item.Locator.ID]))
				}
			}

			fleet.Publish().Is(counts{Created: all}).Quietly()
			version := w.Item(id("1")).Version
			fleet.Publish().Is(counts{Unchanged: all}).Quietly()
			assert.Equal(t, version, w.Item(id("1")).Version)
			bothSidesHold(data.Sources)

			inIndex, inThread := withMember(data.Sources["0"], `"big":9007199254740993`), withMember(data.Sources["1"], `"fine":0.10000000000000000001`)
			w.Server.Do(t, http.MethodPut, w.Expand("/@data/_doc/0"), inIndex)
			w.Edit(id("1"), inThread)
			w.Remove("@data/2")
			w.Drop(id("3"))
			fleet.Verify().Is(counts{InSync: all - 4, Different: 2, OnlyInIndex: 1, OnlyInThread: 1})

			fleet.Soft().Is(counts{Unchanged: all - 4, Updated: 1, Deleted: 1, Skipped: 2})
			assert.Equal(t, inIndex, w.Documents("@data")["0"])
			fleet.Verify().Is(counts{InSync: all - 3, Different: 1, OnlyInThread: 1})

			fleet.Refresh().Is(counts{Unchanged: all - 3, Updated: 1, Created: 1})
			fleet.Verify().Is(counts{InSync: all - 1}).Quietly()
			want := maps.Clone(data.Sources)
			want["1"] = inThread
			delete(want, "3")
			bothSidesHold(want)

			w.Server.Do(t, http.MethodPut, w.Expand("/@data/_doc/0"), inIndex)
			w.Remove("@data/2")
			fleet.Publish().Is(counts{Unchanged: all - 3, Updated: 1, Deleted: 1})
			want["0"] = inIndex
			delete(want, "2")
			bothSidesHold(want)
		})
	}
}
