package adapter_test

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

// The files in testdata/release2 have what the second release was the first to store, and must never be edited
// or made again. A mirror of two views was followed with one failing row, and rebuilt, and has changes waiting.
// One copy has run, and another has swapped the alias of a two-way channel. The requests are all that was written
// to the cluster.
const release2Prefix = "release2-"

// anotherProcess is all that a checkpoint of those files should find amiss: the server is not the one that it knew.
const anotherProcess = "was restarted or moved"

// release2 is that database, with a transport that shows the test's indices under the stored names.
type release2 struct {
	*world
	db        *sql.DB
	transport esapi.Transport
}

func (r release2) channel(name, indices string, adjust func(*adapter.Config)) *channel {
	return r.Channel(name, indices, func(config *adapter.Config) {
		config.Transport, config.ControlIndex, config.RelationsIndex = r.transport, "release2-control", "release2-relations"
		adjust(config)
	})
}

func (r release2) mirror(mappings string) *channel {
	return r.channel("shop", "release2-things:things, release2-others:others", func(config *adapter.Config) {
		config.Thread, config.Mirrors = nil, map[string]thread.Reader{}
		for _, table := range []string{"things", "others"} {
			view, err := sqlview.Open(r.Context(), r.db, sqlview.Config{
				Name: table, Query: "SELECT * FROM " + table, ID: "id", Watch: []sqlview.Watch{{Table: table, Column: "id"}},
			})
			require.NoError(r, err)
			config.Mirrors[table] = view
		}
		config.Declared = map[string]adapter.Declaration{
			"release2-things": {Mappings: json.RawMessage(mappings)}, "release2-others": {Mappings: json.RawMessage(asNumber)},
		}
	})
}

func (r release2) fleet() *channel {
	return r.channel("fleet", "release2-ships", func(*adapter.Config) {})
}

func (r release2) copy(from, to, swap string) adapter.Report {
	return r.succeeds(adapter.Copy(r.Context(), adapter.Endpoint{Transport: r.transport, Index: release2Prefix + from},
		adapter.Endpoint{Index: release2Prefix + to}, adapter.CopyOptions{Ledger: r.Ledger, Swap: swap}))
}

// release2Names hides the cluster's uuid too, of which a copy's name has a digest.
func (w *world) release2Names(uuids ...string) esapi.Transport {
	return renaming{
		server: w.Server, out: strings.NewReplacer(release2Prefix, w.Expand("@")),
		in: strings.NewReplacer(append(uuids, w.Expand("@"), release2Prefix, `"cluster_uuid"`, `"hidden"`)...),
	}
}

func loadRelease2(t *testing.T) release2 {
	r := release2{world: newWorld(t), db: sqlitetest.Open(t)}
	file := func(name string) string {
		text, err := os.ReadFile("testdata/release2/" + name)
		require.NoError(t, err)
		return string(text)
	}
	_, err := r.db.ExecContext(t.Context(), file("shop.sql"))
	require.NoError(t, err)
	r.KeepIn(r.db)
	own := strings.NewReplacer(release2Prefix, r.Expand("@")).Replace
	for line := range strings.Lines(own(file("requests.jsonl"))) {
		var request struct{ Method, Path, Body string }
		require.NoError(t, json.Unmarshal([]byte(line), &request))
		r.Server.Do(t, request.Method, request.Path, request.Body)
	}
	var uuids []string
	for line := range strings.Lines(own(file("indices.jsonl"))) {
		var index struct{ Name, UUID string }
		require.NoError(t, json.Unmarshal([]byte(line), &index))
		uuids = append(uuids, r.uuids()[index.Name], index.UUID)
	}
	r.Do(http.MethodPost, "/@*/_refresh", "")
	r.transport = r.release2Names(uuids...)
	return r
}

func (w *world) uuids() map[string]string {
	var made map[string]struct{ Settings map[string]string }
	require.NoError(w, json.Unmarshal(w.Do(http.MethodGet, "/@*/_settings/index.uuid?flat_settings", ""), &made))
	uuids := map[string]string{}
	for name, index := range made {
		uuids[name] = index.Settings["index.uuid"]
	}
	return uuids
}

func TestAMirrorOfTheSecondReleaseGoesOnWhereItStopped(t *testing.T) {
	r := loadRelease2(t)
	shop := r.mirror(asDouble)
	status := shop.Status()
	assert.Empty(t, status.Problems)
	assert.Equal(t, []int64{3, 1}, []int64{status.Waiting, status.Failing})
	assert.Equal(t, "others:2", status.Failures[0].ItemID)
	assert.NotEmpty(t, status.LastRuns)
	assert.Equal(t, []adapter.Generation{
		{Index: "release2-things-gen1", Documents: 2}, {Index: "release2-things-gen2", Documents: 2, Live: true, AsDeclared: true},
	}, status.Indices[1].Generations)

	refreshed := shop.Refresh()
	assert.Contains(t, refreshed.FullReason, anotherProcess)
	refreshed.Is(counts{Created: 1, Updated: 2, Deleted: 2, Unchanged: 1})
	r.succeeds(shop.Rebuild(t.Context(), plainBuild))
	assert.Equal(t, []string{"things-gen2"}, r.behind("@things"))
	r.succeeds(shop.Rollback(t.Context(), adapter.GenerationOptions{Index: "release2-things"}))
	assert.Equal(t, []string{"things-gen1"}, r.behind("@things"))
	assert.Equal(t, sources{"1": `{"id":1,"n":"10"}`}, r.Documents("@things"))
	shop.Verify().Is(counts{InSync: 3}).Quietly()
}

func TestTheCopiesOfTheSecondReleaseGoOnWhereTheyStopped(t *testing.T) {
	r := loadRelease2(t)
	r.Put("@planets/2", `{"n":20}`)
	copied := r.copy("planets", "planets-copy", "")
	assert.Equal(t, counts{Updated: 1, Unchanged: 1}, copied.Counts)
	assert.Contains(t, copied.FullReason, anotherProcess)

	// The channel has yet to see the swap, which is no break in its history.
	r.Put("@ships/1", `{"n":10}`)
	r.fleet().Publish().Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, `{"n":10}`, r.Properties("es:fleet:release2-ships:1"))
}
