package source_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/source"
)

func TestNoRequestAsksForMuchMoreThanAPageOfBytes(t *testing.T) {
	t.Parallel()
	const documents = 60
	f := newFixture(t, 1, 0)
	f.Do("PUT", "/"+f.Index+"/_mapping", `{"dynamic":false}`)
	var (
		body strings.Builder
		refs []hits.Ref
	)
	for id := range documents {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":\"%d\"}}\n{\"text\":%q}\n", id, strings.Repeat("x", 500_000))
		refs = append(refs, hits.Ref{Index: f.Index, ID: fmt.Sprint(id)})
	}
	f.Do("POST", "/"+f.Index+"/_bulk?refresh=true", body.String())
	var (
		mu      sync.Mutex
		largest int
	)
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		size := len(c.Forward().Body)
		mu.Lock()
		defer mu.Unlock()
		largest = max(largest, size)
	})
	for name, paging := range pagings {
		assert.Len(t, f.readIDs(paging(f.builder(""))), documents, name)
	}
	results, err := hits.Get(t.Context(), &wire.Client{Transport: f.Proxy}, refs)
	require.NoError(t, err)
	assert.False(t, slices.ContainsFunc(results, func(result hits.Result) bool { return !result.Found }))
	assert.InDelta(t, hits.TargetBytes, largest, 1<<20)
}

func TestPagesOfSmallDocumentsGrowToTheirSize(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1200)
	var sizes []int
	for page, err := range f.reader(0).Pages(t.Context(), source.Request{}, f.partitions(f.Index)[0], source.Cursor{}) {
		require.NoError(t, err)
		sizes = append(sizes, len(page.Hits))
	}
	assert.Equal(t, []int{10, 100, 1000, 90}, sizes)
}

func TestAListOfNamesLongerThanARequestsPath(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 6)
	long := func(n int) string { return fmt.Sprintf("%s-%d-%s", f.Index, n, strings.Repeat("x", 200)) }
	f.create(long(0), 1)
	want := append(f.fill(long(0), 6, 8), "0", "2", "4", "1")
	// The aliases of one index fall into different requests, and their filters add up.
	f.alias(f.Index, long(1), `{"filter":{"term":{"parity":"even"}}}`)
	f.alias(f.Index, long(2), `{"filter":{"range":{"n":{"lte":1}}}}`)
	request := source.Request{Indices: slices.Concat([]string{long(1)}, slices.Repeat([]string{long(0)}, 40), []string{long(2)})}

	for name, paging := range pagings {
		assert.ElementsMatch(t, want, f.readIDs(paging(builderFor(f.Proxy, request))), name)
	}
	assert.ElementsMatch(t, want, f.readIDs(builderFor(f.Proxy, request).EnableCoLocatedReading()))
	count, err := f.reader(0).Count(t.Context(), request)
	require.NoError(t, err)
	assert.EqualValues(t, len(want), count)
	expression := strings.Join(request.Indices, ",")
	assert.ElementsMatch(t, want, f.changedIDs(source.Checkpoint{}, f.checkpoint(expression)))
	fields, err := f.reader(0).Schema(t.Context(), expression)
	require.NoError(t, err)
	assert.Len(t, fields, 2)
	listed, err := f.reader(0).Indices(t.Context(), expression)
	require.NoError(t, err)
	assert.Len(t, listed, 3)

	f.create(f.Index+"-more", 1)
	f.fill(f.Index+"-more", 8, 9)
	excluding := slices.Concat([]string{f.Index + "-m*"}, slices.Repeat([]string{long(0)}, 40), []string{"-" + f.Index + "-more"})
	assert.ElementsMatch(t, []string{"6", "7"}, f.readIDs(f.builderOf(excluding...)))

	_, err = f.read(f.builderOf(append(request.Indices, f.Index+"-missing")...))
	require.ErrorIs(t, err, eserr.ErrIndexNotFound)
	request.Body = []byte(`{"sort":["n"]}`)
	_, err = f.read(builderFor(f.Proxy, request))
	require.ErrorContains(t, err, "use a wildcard or an alias")
}
