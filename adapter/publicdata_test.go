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
	"github.com/esthread/esthread/internal/testkit/sharedtest"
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
			w.keepIn(openSQLite(t))
			w.do(http.MethodPut, "/@data", data.Body)
			require.Contains(t, string(w.server.Do(t, http.MethodPost, w.x("/@data/_bulk"), data.Bulk())), `"errors":false`)
			fleet, all := w.channel("fleet", "@data", withDefaultBatches), int64(len(data.Sources))
			id := func(document string) string { return w.id("@data/" + document) }
			bothSidesHold := func(want sources) {
				t.Helper()
				documents := w.documents("@data")
				require.Len(t, documents, len(want))
				require.Equal(t, len(want), w.itemCount())
				for item, err := range w.store.All(t.Context()) {
					require.NoError(t, err)
					values := spelled(t, want[item.Locator.ID])
					require.Equal(t, values, spelled(t, string(item.Properties)))
					require.Equal(t, values, spelled(t, documents[item.Locator.ID]))
				}
			}

			fleet.publish().is(counts{Created: all}).quietly()
			version := w.item(id("1")).Version
			fleet.publish().is(counts{Unchanged: all}).quietly()
			assert.Equal(t, version, w.item(id("1")).Version)
			bothSidesHold(data.Sources)

			inIndex, inThread := withMember(data.Sources["0"], `"big":9007199254740993`), withMember(data.Sources["1"], `"fine":0.10000000000000000001`)
			w.server.Do(t, http.MethodPut, w.x("/@data/_doc/0"), inIndex)
			w.edit(id("1"), inThread)
			w.remove("@data/2")
			w.drop(id("3"))
			fleet.verify().is(counts{InSync: all - 4, Different: 2, OnlyInIndex: 1, OnlyInThread: 1})

			fleet.soft().is(counts{Unchanged: all - 4, Updated: 1, Deleted: 1, Skipped: 2})
			assert.Equal(t, inIndex, w.documents("@data")["0"])
			fleet.verify().is(counts{InSync: all - 3, Different: 1, OnlyInThread: 1})

			fleet.refresh().is(counts{Unchanged: all - 3, Updated: 1, Created: 1})
			fleet.verify().is(counts{InSync: all - 1}).quietly()
			want := maps.Clone(data.Sources)
			want["1"] = inThread
			delete(want, "3")
			bothSidesHold(want)

			w.server.Do(t, http.MethodPut, w.x("/@data/_doc/0"), inIndex)
			w.remove("@data/2")
			fleet.publish().is(counts{Unchanged: all - 3, Updated: 1, Deleted: 1})
			want["0"] = inIndex
			delete(want, "2")
			bothSidesHold(want)
		})
	}
}
