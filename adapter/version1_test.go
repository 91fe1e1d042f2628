package adapter_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/verify"
)

// The files in testdata/version1 are a channel as the first release left it, with edits waiting on both
// sides. A ship's id says what happened to it. They must never be edited or made again.
const (
	version1Prefix = "version1-"
	version1Shapes = `{"starship":{"name":"title","properties":{"crew":{"type":"integer"},"built":{"type":"timestamp","field":"built_at"}}}}`
)

func version1File(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/version1/" + name)
	require.NoError(t, err)
	return string(text)
}

// renaming shows a test's own indices under the stored names and uuids, which the ledger has hashed.
type renaming struct {
	server  esapi.Transport
	out, in *strings.Replacer
}

func (r renaming) Perform(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Path, request.URL.RawPath = r.out.Replace(request.URL.Path), r.out.Replace(request.URL.RawPath)
	request.URL.RawQuery = r.out.Replace(request.URL.RawQuery)
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		text := r.out.Replace(string(body))
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(strings.NewReader(text)), nil, int64(len(text))
	}
	response, err := r.server.Perform(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	renamed := *response
	renamed.Body, renamed.ContentLength = io.NopCloser(strings.NewReader(r.in.Replace(string(body)))), -1
	return &renamed, err
}

// loadVersion1 restores both sides. The bulk file's deletes give each document its stored sequence
// number, so with the stored uuids the channel takes the indices for the very ones that it left.
func (w *world) loadVersion1(storedUUIDs bool) *channel {
	t := w.TB
	db := sqlitetest.Open(t)
	_, err := db.ExecContext(t.Context(), version1File(t, "thread.sql"))
	require.NoError(t, err)
	w.KeepIn(db)

	out, in := []string{version1Prefix, w.Expand("@")}, []string{w.Expand("@"), version1Prefix}
	own := strings.NewReplacer(out...).Replace
	for line := range strings.Lines(own(version1File(t, "indices.jsonl"))) {
		var index struct {
			Name, UUID string
			Mappings   json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(line), &index))
		w.Do(http.MethodPut, "/"+index.Name, `{"settings":{"number_of_shards":1},"mappings":`+string(index.Mappings)+`}`)
		if storedUUIDs {
			var made map[string]struct{ Settings map[string]string }
			require.NoError(t, json.Unmarshal(w.Do(http.MethodGet, "/"+index.Name+"/_settings/index.uuid?flat_settings", ""), &made))
			in = append(in, made[index.Name].Settings["index.uuid"], index.UUID)
		}
	}
	require.Contains(t, string(w.Do(http.MethodPost, "/_bulk?refresh", own(version1File(t, "bulk.jsonl")))), `"errors":false`)

	return w.Channel("fleet", "version1-ships:starship, version1-planets:planet", withShapes(t, version1Shapes), func(config *adapter.Config) {
		config.Transport = renaming{server: w.Server, out: strings.NewReplacer(out...), in: strings.NewReplacer(in...)}
		config.ControlIndex, config.RelationsIndex = "version1-control", "version1-relations"
	})
}

// findings lists what is not in sync, as "_id or link: outcome, side that moved".
func findings(r result) (lines []string) {
	for _, entry := range r.Entries {
		subject := entry.Locator.ID
		if entry.Link.Name != "" {
			subject = entry.Link.Name
		}
		if entry.Outcome != verify.InSync {
			lines = append(lines, fmt.Sprintf("%s: %s, %s", subject, entry.Outcome, entry.Moved))
		}
	}
	return lines
}

func TestAChannelOfVersion1GoesOnWhereItStopped(t *testing.T) {
	for name, test := range map[string]struct {
		storedUUIDs bool
		fullReason  string
	}{
		"on the same indices": {storedUUIDs: true},
		"on rebuilt indices":  {fullReason: "the control index was deleted or replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fleet := w.loadVersion1(test.storedUUIDs)
			assert.Equal(t, []string{"crew thread 3"}, fleet.Lost())
			assert.ElementsMatch(t, []string{
				"index-edit: different, index", "left: different, index", "hoth: different, index",
				"thread-edit: different, thread", "dock: different, thread",
				"two-edits: different, both", "conflict: different, both",
				"index-delete: onlyInThread, index", "Visited: onlyInThread, index",
				"thread-delete: onlyInIndex, thread", "Uses: onlyInIndex, thread", "tug: onlyInIndex, thread",
			}, findings(fleet.Verify().Is(counts{InSync: 4, Different: 7, OnlyInIndex: 2, OnlyInThread: 1}, counts{InSync: 2, OnlyInIndex: 1, OnlyInThread: 1})))

			if !test.storedUUIDs {
				// Nothing tells the edits that wait in rebuilt indices from older values.
				assert.Equal(t, test.fullReason, fleet.Publish().Says(indexBroke).FullReason)
				require.NoError(t, fleet.Refresh().Err)
				assert.Contains(t, fleet.Lost(), "crew index 2")
				fleet.Reset().Is(counts{Deleted: 1, Unchanged: 3})
				assert.False(t, fleet.Verify().HasDifferences())
				return
			}

			// The one conflict is the stored one, met again.
			refreshed := fleet.Soft().Is(counts{Updated: 2, Deleted: 1, Unchanged: 4, Skipped: 7, Conflicts: 1}, counts{Deleted: 1, Unchanged: 2, Skipped: 1})
			assert.Equal(t, test.fullReason, refreshed.FullReason)
			fleet.Publish().Is(counts{Updated: 5, Deleted: 1, Unchanged: 6, Skipped: 1, Conflicts: 1}, counts{Deleted: 1, Unchanged: 2})
			fleet.Soft().Is(counts{Updated: 1, Unchanged: 10, Skipped: 1}, counts{Unchanged: 2}).Quietly()
			assert.Equal(t, []string{"tug: deleted, thread"}, findings(fleet.Reset().Is(counts{Deleted: 1, Unchanged: 3})))
			fleet.Verify().Is(counts{InSync: 11}, counts{InSync: 2}).Quietly()

			assert.Equal(t, []string{"crew thread 3"}, fleet.Lost())
			const rest = `,"built_at":"1980-05-21T02:00:00+02:00","note":"kept"}`
			assert.Equal(t, sources{
				"same":        `{"title":"Albatross","crew":12,"built_at":"1977-05-25T02:00:00+02:00","note":"outside the shape"}`,
				"index-edit":  `{"title":"index-edit","crew":2` + rest,
				"left":        `{"title":"left","crew":2` + rest,
				"conflict":    `{"title":"conflict","crew":2` + rest,
				"thread-edit": `{"title":"thread-edit","crew":3` + rest,
				"two-edits":   `{"title":"two-edits","crew":2,"built_at":"1983-05-25T00:00:00Z","note":"kept"}`,
			}, w.Documents("@ships"))
			assert.Equal(t, sources{"dock": `{"berths":3}`}, w.Documents("@plant"))
			assert.Equal(t, `{"mass":2,"day":1.10,"moons":[],"air":{"o2":null,"n":"<\u00e9>"}}`, w.Properties("es:fleet:version1-planets:hoth"))
		})
	}
}
