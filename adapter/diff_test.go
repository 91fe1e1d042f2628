package adapter_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/verify"
)

func TestADiffFindsEachKindOfDifferenceAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@a", `{"settings":{"number_of_shards":5},"mappings":`+asNumber+`}`)
	w.Do(http.MethodPut, "/@b", `{"settings":{"number_of_shards":5,"refresh_interval":-1},"mappings":`+asDouble+`}`)
	for _, index := range []string{"@a", "@b"} {
		w.Fill(index, 20)
		w.Put(index+"/routed?routing=r", `{"n":1}`)
		w.Put(index+"/twice?routing=1", `{}`)
		w.Put(index+"/twice?routing=2", `{}`)
	}
	w.Put("@b/0", `{ "n": 0.0 }`)
	w.Put("@b/1", `{"n":100}`)
	w.Put("@b/routed?routing=r", `{"n":2}`)
	w.Remove("@b/2")
	w.Put("@b/2?routing=elsewhere", `{"n":2}`)
	w.Remove("@b/3")
	w.Put("@b/extra?routing=x", `{"n":9}`)

	var page, lines bytes.Buffer
	html := verify.NewHTMLLog(&page, verify.HTMLOptions{IndexName: "old<", ThreadName: "new"})
	found, options := map[string]string{}, adapter.DiffOptions{PairOptions: quickPair()}
	options.Log = testworld.LogFunc(func(ctx context.Context, entries []verify.Entry) error {
		for _, entry := range entries {
			if entry.Outcome != verify.InSync && entry.ItemID != "" {
				found[entry.ItemID] = fmt.Sprint(entry.Outcome, lists.Map(entry.Differences, func(d verify.Difference) string { return d.Name }))
			}
		}
		return errors.Join(html.Write(ctx, entries), verify.NewJSONLog(&lines).Write(ctx, entries))
	})
	report, err := adapter.Diff(t.Context(), w.at("@a"), w.at("@b"), options)
	require.NoError(t, errors.Join(err, html.Close()))
	assert.Equal(t, []int64{19, 3, 1, 1}, []int64{report.InSync, report.Different, report.OnlyInA, report.OnlyInB})
	assert.Equal(t, map[string]string{
		"1": "different[n]", "routed": "different[n]", "2": "different[routing]", "3": "onlyInIndex[]", "extra": "onlyInThread[]",
	}, found)
	assert.Equal(t, []adapter.DefinitionDifference{
		{Path: "mappings.properties.n.type", A: []byte(`"long"`), B: []byte(`"double"`)},
		{Path: "settings.index.refresh_interval", B: []byte(`"-1"`)},
	}, report.Definition)
	assert.Equal(t, 25, strings.Count(lines.String(), "\n"))
	for _, part := range []string{"only in old&lt;", "<th>new</th>", "mappings.properties.n.type"} {
		assert.Contains(t, page.String(), part)
	}
	assert.Zero(t, w.ledgerKeys(""))

	_, err = adapter.Diff(t.Context(), w.at("@a"), w.at("@missing"), options)
	require.ErrorIs(t, err, eserr.ErrIndexNotFound)
}

func TestADiffAndTheSourceOfACopyNeedOnlyTheRightToRead(t *testing.T) {
	t.Parallel()
	server := servertest.Secure(t)
	w := &world{&testworld.World{Sandbox: servertest.SandboxOn(t, server)}}
	w.LoseLedger()
	w.Fill("@a", 10)
	w.Do(http.MethodPost, "/@a/_refresh", "")
	as := func(index string, privileges ...string) adapter.Endpoint {
		return adapter.Endpoint{Transport: servertest.As(t, server, servertest.Role{}.With(w.Expand(index), privileges...)), Index: w.Expand(index)}
	}
	source, target := as("@a", "read", "view_index_metadata"), as("@b", "read", "view_index_metadata", "write", "create_index", "maintenance")
	for _, want := range []counts{{Created: 10}, {Unchanged: 10}} {
		report := w.succeeds(adapter.Copy(t.Context(), source, target, adapter.CopyOptions{PairOptions: quickPair(), Ledger: w.Ledger}))
		assert.Equal(t, want, report.Counts)
	}
	w.Put("@b/1?refresh", `{"n":100}`)
	report, err := adapter.Diff(t.Context(), as("@a", "read"), as("@b", "read"), adapter.DiffOptions{PairOptions: quickPair()})
	require.NoError(t, err)
	assert.Equal(t, []int64{9, 1}, []int64{report.InSync, report.Different})
	assert.Contains(t, report.Warnings[0], "mappings and settings are not compared")
}
