package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestCopyDiffAndSwap(t *testing.T) {
	r := newSyncRig(t)
	a, b, name := r.Expand("@a"), r.Expand("@b"), r.Expand("@name")
	r.Do(http.MethodPut, "/@a", `{"aliases":{"@name":{}}}`)
	r.Fill("@a", 5)
	schema := tempFile(t, "schema.json", "\ufeff{\r\n\"n\": \"keyword\"\r\n}")
	assert.Regexp(t, `documents +5 +0 +0 +0 +0`, r.ok(t, "copy", a, b, "--schema", schema))

	r.Put("@a/1", `{"n":100}`)
	r.Remove("@a/2")
	r.Put("@a/new", `{}`)
	page := filepath.Join(t.TempDir(), "diff.html")
	found := r.run(t, "diff", a, b, "--json", "--log", page)
	assert.Equal(t, exitDifferences, found.status)
	assert.Contains(t, found.stdout, `"inSync":3,"different":1,"onlyInA":1,"onlyInB":1`)
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(text), "only in "+b)

	r.gives(exitOK, adapter.Counts{Created: 1, Updated: 1, Deleted: 1, Unchanged: 3}, "copy", a, b)
	found = r.run(t, "diff", a, b)
	assert.Equal(t, exitDifferences, found.status)
	assert.Contains(t, found.stdout, `mappings.properties.n.type: "long" in A, "keyword" in B`)
	r.ok(t, "diff", a, b, "--documents-only")

	r.ok(t, "copy", a, b, "--follow", "--swap", name)
	r.Put("@name/after", `{}`)
	assert.Len(t, r.Documents("@b"), 6)
	r.gives(exitOK, adapter.Counts{Created: 1}, "copy", b, r.Expand("@c"), "--query", `{"term":{"n":"100"}}`)

	for says, args := range map[string][]string{
		"is the source":        {"copy", b, name},
		`only "query"`:         {"copy", a, b, "--query", `{"sort":["n"]}`},
		"after --url and":      {"diff", a, "http://user:secret@localhost/b"},
		"has no mapping types": {"diff", a, b, "--type", "ship"},
	} {
		refused := r.run(t, args...)
		assert.NotEqual(t, exitOK, refused.status)
		assert.Contains(t, refused.stderr, says)
		assert.NotContains(t, refused.stderr, "secret")
	}
}

func TestEachClusterGetsOnlyItsOwnSecrets(t *testing.T) {
	r := newSyncRig(t)
	r.Fill("@a", 1)
	first, second := r.Proxy, r.For(t).Proxy
	for proxy, key := range map[*faultproxy.Proxy]string{first: "Zmlyc3Q6MQ==", second: "c2Vjb25kOjI="} {
		proxy.SetHook(func(call *faultproxy.Call) {
			assert.Equal(t, "apikey "+strings.ToLower(key), strings.ToLower(call.Header.Get("Authorization")))
			call.Header.Del("Authorization")
		})
	}
	r.env = map[string]string{"ELASTICSEARCH_API_KEY": "Zmlyc3Q6MQ==", "ELASTICSEARCH_TO_API_KEY": "c2Vjb25kOjI="}
	r.gives(exitOK, adapter.Counts{Created: 1}, "copy", r.Expand("@a"), r.Expand("@b"), "--url", first.URL(), "--to", second.URL())
	writes := func(request faultproxy.Request) bool { return request.Is("", "_bulk") }
	assert.False(t, slices.ContainsFunc(first.Requests(), writes))
	assert.True(t, slices.ContainsFunc(second.Requests(), writes))
}
