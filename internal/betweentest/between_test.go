//go:build between

package betweentest

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/dump"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

// launch starts a server that lasts as long as the test.
func launch(t *testing.T, elasticsearch, openSearch string) *estest.Server {
	t.Setenv("ESTHREAD_TEST_URL", "")
	t.Setenv("ESTHREAD_TEST_ELASTICSEARCH", elasticsearch)
	t.Setenv("ESTHREAD_TEST_OPENSEARCH", openSearch)
	server, err := estest.Launch(t.Context(), estest.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

type pair struct {
	*testing.T
	from, to adapter.Endpoint
	ledger   thread.Ledger
}

func newPair(t *testing.T, from *estest.Server, source string, to *estest.Server, target string) pair {
	return pair{t, adapter.Endpoint{Transport: from, Index: source}, adapter.Endpoint{Transport: to, Index: target}, threadtest.NewLedger()}
}

func (p pair) copy() (adapter.Report, error) {
	return adapter.Copy(p.Context(), p.from, p.to, adapter.CopyOptions{Ledger: p.ledger})
}

func (p pair) copies(want adapter.Counts) adapter.Report {
	p.Helper()
	report, err := p.copy()
	require.NoError(p, err)
	require.Equal(p, want, report.Counts)
	return report
}

func (p pair) diff() adapter.DiffReport {
	p.Helper()
	found, err := adapter.Diff(p.Context(), p.from, p.to, adapter.DiffOptions{})
	require.NoError(p, err)
	return found
}

const (
	settings = `"settings":{"number_of_shards":2,"number_of_replicas":0,"sort.field":"n","analysis":{"analyzer":{"plain":{"tokenizer":"standard"}}}}`
	fields   = `{"properties":{"n":{"type":"long"},"text":{"type":"text","analyzer":"plain"},"at":{"type":"geo_point"}}}`
	odd      = `{ "text": "\u00e9", "n": 1.0e3, "at": [1.50, 2] }`
)

// carries copies a full index, and then its changes.
func carries(t *testing.T, from, to *estest.Server, definition string) {
	index := strings.ToLower(strings.ReplaceAll(path.Base(t.Name()), ".", ""))
	from.Do(t, http.MethodPut, index, definition)
	bulk := index + "/_bulk"
	if strings.Contains(definition, "_doc") {
		bulk = index + "/_doc/_bulk"
	}
	servertest.Bulk(t, from, bulk, servertest.Numbered(0, 2500, func(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }))
	from.Do(t, http.MethodPut, index+"/_doc/odd?routing=r", odd)

	p := newPair(t, from, index, to, index)
	assert.Empty(t, p.copies(adapter.Counts{Created: 2501}).Warnings)
	assert.Equal(t, odd, string(to.Do(t, http.MethodGet, index+"/_source/odd?routing=r", "")))

	from.Do(t, http.MethodPut, index+"/_doc/1", `{"n":-1}`)
	from.Do(t, http.MethodDelete, index+"/_doc/2", "")
	found := p.diff()
	assert.Equal(t, []int64{2499, 1, 1}, []int64{found.InSync, found.Different, found.OnlyInB})
	assert.Empty(t, p.copies(adapter.Counts{Updated: 1, Deleted: 1, Unchanged: 2499}).FullReason)
	found = p.diff()
	assert.False(t, found.HasDifferences(), "%+v", found)

	p.to.Index += "-restored"
	assert.Empty(t, p.restores().Warnings)
	assert.Equal(t, odd, string(to.Do(t, http.MethodGet, p.to.Index+"/_source/odd?routing=r", "")))
	found = p.diff()
	assert.False(t, found.HasDifferences(), "%+v", found)
}

// restores takes the source to the target through a dump.
func (p pair) restores() dump.Report {
	p.Helper()
	var file bytes.Buffer
	_, err := dump.Write(p.Context(), &file, dump.WriteOptions{Options: dump.Options{Transport: p.from.Transport}, Indices: []string{p.from.Index}})
	require.NoError(p, err)
	report, err := dump.Restore(p.Context(), &file, dump.RestoreOptions{Options: dump.Options{Transport: p.to.Transport}, As: p.to.Index})
	require.NoError(p, err)
	return report
}

func TestBetweenClusters(t *testing.T) {
	six, seven, eight, openSearch := launch(t, "6", ""), launch(t, "7", ""), launch(t, "8", ""), launch(t, "", "3.5.0")
	typeless, typed := `{`+settings+`,"mappings":`+fields+`}`, `{`+settings+`,"mappings":{"_doc":`+fields+`}}`
	t.Run("8 to OpenSearch", func(t *testing.T) { carries(t, eight, openSearch, typeless) })
	t.Run("OpenSearch to 8", func(t *testing.T) { carries(t, openSearch, eight, typeless) })
	t.Run("7 to 8", func(t *testing.T) { carries(t, seven, eight, typeless) })
	t.Run("6.8 to 8", func(t *testing.T) { carries(t, six, eight, typed) })
	t.Run("6.8 to OpenSearch", func(t *testing.T) { carries(t, six, openSearch, typed) })

	t.Run("what the target cannot take", func(t *testing.T) {
		openSearch.Do(t, http.MethodPut, "own-setting", `{"settings":{"index.search.concurrent_segment_search.mode":"none"}}`)
		report := newPair(t, openSearch, "own-setting", eight, "own-setting").copies(adapter.Counts{})
		assert.Contains(t, report.Warnings[0], "index.search.concurrent_segment_search.mode")
		assert.Contains(t, newPair(t, openSearch, "own-setting", eight, "restored").restores().Warnings[0], "index.search.concurrent_segment_search.mode")

		eight.Do(t, http.MethodPut, "own-type", `{"mappings":{"properties":{"all":{"type":"flattened"}}}}`)
		_, err := newPair(t, eight, "own-type", openSearch, "own-type").copy()
		require.ErrorContains(t, err, "flattened")
		require.ErrorContains(t, err, "--schema")
		assert.JSONEq(t, `{}`, string(openSearch.Do(t, http.MethodGet, "own-type*", "")))

		_, err = newPair(t, eight, "own-type", six, "any").copy()
		require.ErrorContains(t, err, "can only be read")
	})
	t.Run("types", func(t *testing.T) { listsAndChoosesTypes(t, six, eight) })
}

func listsAndChoosesTypes(t *testing.T, six, eight *estest.Server) {
	restoreFleet(t, six)
	reader, err := source.NewReader(source.Config{Transport: six})
	require.NoError(t, err)
	listed, err := reader.Indices(t.Context(), "")
	require.NoError(t, err)
	listed = slices.DeleteFunc(listed, func(index source.IndexInfo) bool { return strings.HasPrefix(index.Name, "68") })
	assert.Equal(t, []source.IndexInfo{
		{Name: "all", Kind: source.KindAlias, Indices: []string{"fleet"}}, {Name: "fleet", Kind: source.KindIndex, Types: []string{"port", "ship"}},
	}, listed)
	schema, err := reader.Schema(t.Context(), "all")
	require.NoError(t, err)
	assert.Equal(t, []source.Field{{Name: "crew", Type: "short"}, {Name: "depth", Type: "float"}, {Name: "name", Type: "keyword"}}, schema)

	read := func(types ...string) (found []string, _ error) {
		hits, err := source.NewBuilder[string]().ClientFn(func(context.Context) (esapi.Transport, error) { return six, nil }).
			SearchRequestFn(func() source.Request { return source.Request{Indices: []string{"all"}, Types: types} }).
			MapToItemFn(func(hit source.Hit) (string, error) { return hit.Type + "/" + hit.ID, nil }).EnableSlicing().Build()
		require.NoError(t, err)
		for hit, err := range hits.All(t.Context()) {
			if err != nil {
				return nil, err
			}
			found = append(found, hit)
		}
		return slices.Sorted(slices.Values(found)), nil
	}
	for want, types := range map[string][]string{"port/1 ship/1 ship/2": nil, "ship/1 ship/2": {"ship"}} {
		found, err := read(types...)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(found, " "))
	}
	_, err = read("shop")
	require.ErrorContains(t, err, `no type "shop"`)

	p := newPair(t, six, "fleet", eight, "ships")
	_, err = p.copy()
	require.ErrorContains(t, err, "--type")
	p.from.Type = "ship"
	p.copies(adapter.Counts{Created: 2})
	six.Do(t, http.MethodDelete, "fleet/ship/1", "")
	six.Do(t, http.MethodPut, "fleet/ship/2", `{"crew":3}`)
	p.copies(adapter.Counts{Updated: 1, Deleted: 1})
	assert.False(t, p.diff().HasDifferences())
	assert.JSONEq(t, `{"ships":{"mappings":{"properties":{"crew":{"type":"short"},"name":{"type":"keyword"}}}}}`, string(eight.Do(t, http.MethodGet, "ships/_mapping", "")))
}

// restoreFleet gives a server an index with several types, which only version 5 could make. The snapshot is from
// 5.6.16: "fleet" has the alias "all", two documents of the type "ship", and one of "port" with a ship's id.
func restoreFleet(t *testing.T, six *estest.Server) {
	var nodes struct {
		Nodes map[string]struct {
			Settings struct{ Path struct{ Repo []string } }
		}
	}
	require.NoError(t, json.Unmarshal(six.Do(t, http.MethodGet, "_nodes/settings", ""), &nodes))
	snapshot, err := zip.OpenReader("testdata/version5.zip")
	require.NoError(t, err)
	defer snapshot.Close()
	for _, node := range nodes.Nodes {
		require.NoError(t, os.CopyFS(filepath.Join(node.Settings.Path.Repo[0], "old"), snapshot))
	}
	six.Do(t, http.MethodPut, "_snapshot/old", `{"type":"fs","settings":{"location":"old","readonly":true}}`)
	six.Do(t, http.MethodPost, "_snapshot/old/fleet/_restore?wait_for_completion=true", "")
}
