package source_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// shuffledFixture stores 150 documents by n, and writes them in another order, which it also gives.
func shuffledFixture(t *testing.T) (f *fixture, written []string) {
	t.Helper()
	f = newFixture(t, 1, 0)
	f.Index, f.ids = f.Index+"-sorted", numbers(0, 150, 1)
	f.Do("PUT", "/"+f.Index, `{"settings":{"number_of_shards":1,"number_of_replicas":0,"index.sort.field":"n"},"mappings":`+fixtureMapping+`}`)
	written = slices.Clone(f.ids)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(written), func(i, j int) { written[i], written[j] = written[j], written[i] })
	var body strings.Builder
	for _, id := range written {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":%q}}\n{\"n\":%s}\n", id, id)
	}
	f.Do("POST", "/"+f.Index+"/_bulk?refresh=true", body.String())
	f.Do("POST", "/"+f.Index+"/_forcemerge?max_num_segments=1", "")
	f.Do("POST", "/"+f.Index+"/_refresh", "")
	return f, written
}

func TestStorageOrderOutlivesItsContext(t *testing.T) {
	t.Parallel()
	f, _ := shuffledFixture(t)
	expireAt := func(meanwhile func(), pages ...int) {
		f.onPages(func(n int, c *faultproxy.Call) {
			if n == pages[0] {
				meanwhile()
			}
			if slices.Contains(pages, n) {
				f.expire(c)
			}
		})
	}
	require.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(40)), "in storage order")
	for _, pages := range [][]int{{2}, {4}, {2, 4}, {3, 5, 7}} {
		expireAt(func() {}, pages...)
		before := f.requests(isOpen)
		assert.ElementsMatch(t, f.ids, f.readIDs(f.builder("").PageSize(40)), "lost at %v", pages)
		assert.Equal(t, 1+len(pages), f.requests(isOpen)-before)
	}

	expireAt(func() { f.fill(f.Index, 149, 151) }, 2)
	assert.ElementsMatch(t, numbers(0, 151, 1), f.readIDs(f.builder("").PageSize(40)), "writes to what is yet to come do no harm")

	expireAt(func() { f.fill(f.Index, 5, 6) }, 2)
	hits, err := f.read(f.builder("").PageSize(40))
	require.ErrorIs(t, err, eserr.ErrIndexChanged)
	require.ErrorContains(t, err, "1 of the ")
	ids := slices.Sorted(slices.Values(idsOf(hits)))
	assert.Len(t, slices.Compact(ids), len(hits), "nothing came twice")
	assert.Zero(t, f.openContexts())
}

func TestALongHistoryIsReadBySequenceNumber(t *testing.T) {
	t.Parallel()
	f, written := shuffledFixture(t)
	f.onPages(func(_ int, c *faultproxy.Call) {
		rewrite(c, `"last_seq_no":{"value":149.0`, `"last_seq_no":{"value":3.3554432E7`)
	})
	assert.Equal(t, written, f.readIDs(f.builder("").PageSize(40).Retries(0)))
	assert.Zero(t, f.openContexts())
}
