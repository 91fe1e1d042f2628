package source_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/source"
)

const patience = 30 * time.Second

func (f *fixture) partitions(names ...string) []source.Partition {
	f.Helper()
	partitions, err := f.reader(0).Partitions(f.Context(), source.Request{Indices: names})
	require.NoError(f, err)
	return roundTrip(f, partitions)
}

// onePage reads a page as a new process would, and leaves no context behind.
func (f *fixture) onePage(body string, partition source.Partition, from source.Cursor) (source.Page, error) {
	f.Helper()
	for page, err := range f.reader(4).Pages(f.Context(), f.request(body), roundTrip(f, partition), roundTrip(f, from)) {
		return page, err
	}
	return source.Page{Cursor: from}, nil
}

func TestANewProcessResumesAfterEveryPage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 50)
	var got []string
	for _, partition := range f.partitions(f.Index) {
		assert.Equal(t, f.Index, partition.Index())
		var cursor source.Cursor
		for !cursor.Done() {
			page, err := f.onePage(`{"query":{"term":{"parity":"even"}}}`, partition, cursor)
			require.NoError(t, err)
			require.False(t, page.Restarted)
			require.Zero(t, f.openContexts())
			got, cursor = append(got, idsOf(page.Hits)...), page.Cursor
			f.Do("POST", "/"+f.Index+"/_forcemerge?max_num_segments=1", "")
		}
		page, err := f.onePage("", partition, cursor)
		require.NoError(t, err)
		assert.Empty(t, page.Hits)
	}
	assert.ElementsMatch(t, numbers(0, 50, 2), got)
}

func TestResumingLosesNoDocumentToWrites(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 8)
	partition := f.partitions(f.Index)[0]
	first, err := f.onePage("", partition, source.Cursor{})
	require.NoError(t, err)
	f.Do("DELETE", "/"+f.Index+"/_doc/0", "")
	f.Do("DELETE", "/"+f.Index+"/_doc/5", "")
	f.fill(f.Index, 4, 5)
	f.fill(f.Index, 1, 2)
	for _, scroll := range []bool{false, true} {
		reader, err := source.NewReader(source.Config{Transport: f.Proxy, Scroll: scroll, PageSize: 3})
		require.NoError(t, err)
		var rest []string
		for page, err := range reader.Pages(t.Context(), source.Request{}, partition, first.Cursor) {
			require.NoError(t, err)
			rest = append(rest, idsOf(page.Hits)...)
		}
		assert.Equal(t, []string{"6", "7", "4", "1"}, rest)
	}
}

func TestACursorInAnotherOrderRestarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 8)
	partition := f.partitions(f.Index)[0]
	first, err := f.onePage(`{"sort":["_doc"]}`, partition, source.Cursor{})
	require.NoError(t, err)
	again, err := f.onePage(`{"sort":["_doc"]}`, partition, first.Cursor)
	require.NoError(t, err)
	assert.False(t, first.Restarted)
	assert.True(t, again.Restarted)
	assert.Equal(t, first.Hits, again.Hits)
}

func TestAPartitionKnowsItsIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 20)
	alias := f.Index + "-even"
	f.alias(f.Index, alias, `{"filter":{"term":{"parity":"even"}}}`)
	partitions, throughAlias := f.partitions(f.Index), f.partitions(alias)
	page, err := f.onePage("", partitions[0], source.Cursor{})
	require.NoError(t, err)

	_, err = f.onePage("", partitions[1], page.Cursor)
	require.ErrorContains(t, err, "belongs to another partition")
	_, err = f.onePage("", source.Partition{}, source.Cursor{})
	require.ErrorContains(t, err, "partition is empty")
	_, err = f.onePage(`{"sort":["n"]}`, partitions[0], source.Cursor{})
	require.ErrorContains(t, err, "sort cannot be kept")

	f.create(f.Index+"-next", 2)
	f.alias(f.Index+"-next", alias, "")
	f.Do("DELETE", "/"+f.Index+"/_alias/"+alias, "")
	_, err = f.onePage("", throughAlias[0], source.Cursor{})
	require.ErrorIs(t, err, eserr.ErrIndexChanged)

	f.Do("DELETE", "/"+f.Index, "")
	f.create(f.Index, 1)
	for _, partition := range partitions {
		for name, paging := range pagings {
			_, err = f.read(paging(f.builder("")).Partitions([]source.Partition{partition}))
			require.ErrorIs(t, err, eserr.ErrIndexChanged, name)
			require.ErrorContains(t, err, "deleted and created again")
		}
	}
	_, err = f.onePage("", f.partitions(f.Index)[0], page.Cursor)
	require.ErrorContains(t, err, "an earlier index of that name")
	assert.Zero(t, f.openContexts())
}

func TestAReadOutlivesItsContext(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 10)
	expireThird := func(meanwhile func()) {
		f.onPages(func(n int, c *faultproxy.Call) {
			if n == 3 {
				meanwhile()
				f.expire(c)
			}
		})
	}
	expireThird(func() {})
	assert.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(2).Retries(0)))
	assert.Equal(t, 2, f.requests(isOpen))

	expireThird(func() {})
	_, err := f.read(f.builder(`{"sort":["n"]}`).PageSize(2))
	require.ErrorIs(t, err, eserr.ErrIncomplete)
	require.ErrorContains(t, err, "keep-alive is 1m0s")

	expireThird(func() { f.fill(f.Index, 5, 6) })
	assert.ElementsMatch(t, f.ids, f.readIDs(f.builder("").PageSize(2)), "an update ahead of the cursor does no harm")

	expireThird(func() { f.fill(f.Index, 0, 1) })
	_, err = f.read(f.builder("").PageSize(2))
	require.ErrorIs(t, err, eserr.ErrIndexChanged, "an update behind it would come twice")

	before := f.requests(isOpen)
	f.onPages(func(_ int, c *faultproxy.Call) { f.expire(c) })
	_, err = f.read(f.builder(""))
	require.ErrorContains(t, err, "search_context_missing_exception")
	assert.Equal(t, 3, f.requests(isOpen)-before)
	assert.Zero(t, f.openContexts())
}

func TestAnExpiredScrollIsAnError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 10)
	f.onPages(func(n int, c *faultproxy.Call) {
		if n == 2 {
			var page struct {
				ID string `json:"scroll_id"`
			}
			assert.NoError(t, json.Unmarshal(c.Body, &page))
			f.Do("DELETE", "/_search/scroll", `{"scroll_id":"`+page.ID+`"}`)
		}
	})
	_, err := f.read(f.builder("").PageSize(2).EnableScroll().ScrollKeepAlive(time.Hour))
	require.ErrorIs(t, err, eserr.ErrIncomplete)
	require.ErrorContains(t, err, "keep-alive is 1h0m0s")
}

func TestAReadIsOfTheShardAsItWas(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 10)
	for name, paging := range pagings {
		f.fill(f.Index, 0, 10)
		assert.Equal(t, f.ids, f.readIDs(paging(f.builder("")).PageSize(2), func(read int) {
			if read == 1 {
				f.Do("DELETE", "/"+f.Index+"/_doc/9", "")
				f.fill(f.Index, 0, 8)
			}
		}), name)
	}
}

func TestASlowCallerIsOnePageAheadAndKeptAlive(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 20)
	reader, err := source.NewReader(source.Config{Transport: f.Proxy, PageSize: 2, KeepAlive: 150 * time.Millisecond})
	require.NoError(t, err)
	isKeepAlive := func(r faultproxy.Request) bool {
		return strings.Contains(string(r.Body), `"keep_alive":"150ms"},"size":0`)
	}
	var got []string
	for page, err := range reader.Pages(t.Context(), source.Request{}, f.partitions(f.Index)[0], source.Cursor{}) {
		require.NoError(t, err)
		if got == nil {
			earlier := f.requests(isKeepAlive)
			require.Eventually(t, func() bool { return f.requests(isKeepAlive) > earlier+4 }, patience, 10*time.Millisecond)
			assert.Equal(t, 2, f.requests(isPage))
		}
		got = append(got, idsOf(page.Hits)...)
	}
	assert.Equal(t, f.ids, got)
}

func TestPagesOfLargeDocumentsShrink(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 0)
	f.Do("PUT", "/"+f.Index+"/_mapping", `{"dynamic":false}`)
	document := `{"index":{}}` + "\n" + `{"text":"` + strings.Repeat("x", 3<<20) + `"}` + "\n"
	f.Do("POST", "/"+f.Index+"/_bulk?refresh=true", strings.Repeat(document, 6))
	var sizes []int
	for page, err := range f.reader(3).Pages(t.Context(), source.Request{}, f.partitions(f.Index)[0], source.Cursor{}) {
		require.NoError(t, err)
		require.True(t, json.Valid(page.Hits[0].Source))
		sizes = append(sizes, len(page.Hits))
	}
	assert.Equal(t, []int{3, 2, 1}, sizes)
}
