package relations_test

import (
	"bytes"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

type fixture struct {
	*servertest.Sandbox
	reader  *relations.Index
	batches *linkindex.Index
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	box := servertest.NewSandbox(t)
	reader, err := relations.NewIndex(relations.Config{Transport: box.Proxy, Index: box.Index, Retries: -1})
	require.NoError(t, err)
	batches, err := linkindex.Open(box.Proxy, box.Index, retry.Policy{})
	require.NoError(t, err)
	return fixture{box, reader, batches}
}

// create makes the index, and stores each source under its position.
func (f fixture) create(body string, sources []string) {
	f.Helper()
	f.Do(http.MethodPut, f.Index, body)
	servertest.Bulk(f, f.Server, f.Index+"/_bulk?refresh", servertest.Numbered(0, len(sources), func(n int) string { return sources[n] }))
}

// between is the engine's look-up, which must bear the same mappings.
func (f fixture) between(ends linkindex.Ends) iter.Seq2[relations.Record, error] {
	return entries.Decoded(f.batches.Between(f.Context(), ends), func(doc hits.Doc) (relations.Record, bool) {
		return relations.Record{ID: doc.ID}, true
	})
}

// byHand is an entry between two ids, which are JSON.
func byHand(sourceID, targetID string) string {
	return `{"sourceLocator":{"index":"From-Here","elasticsearchId":` + sourceID + `},"targetLocator.index":"to","targetLocator.elasticsearchId":` + targetID + `}`
}

func positions(t *testing.T, stream iter.Seq2[relations.Record, error]) []int {
	t.Helper()
	var found []int
	for record, err := range stream {
		require.NoError(t, err)
		position, err := strconv.Atoi(record.ID)
		require.NoError(t, err)
		found = append(found, position)
	}
	slices.Sort(found)
	return found
}

func TestLookUpsUnderEveryMapping(t *testing.T) {
	long := strings.Repeat("L", 300)
	words := []string{`"Ab-1"`, `"ab-1"`, `"--"`, `"` + long + `"`, `"` + long + `x"`, `7`, `"a\"b"`}
	strs := func(mapped string) string {
		return `{"mappings":{"dynamic_templates":[{"all":{"match_mapping_type":"string","mapping":` + mapped + `}}]}}`
	}
	for name, test := range map[string]struct {
		body string
		ids  []string
	}{
		"ours":             {string(relations.IndexBody()), words},
		"dynamic text":     {"", words},
		"dynamic long":     {"", []string{`9007199254740993`, `9007199254740992`, `7`, `"007"`, `"7.5"`, `"1e3"`, `-1`}},
		"dynamic date":     {"", []string{`"2020-01-01"`, `"2020-01"`, `"2020-01-01T10:00:00Z"`, `12`}},
		"dynamic float":    {"", []string{`1.50`, `1.5`, `3`}},
		"ignore_malformed": {`{"settings":{"mapping.ignore_malformed":true}}`, []string{`1`, `"a"`}},
		"text alone":       {strs(`{"type":"text"}`), words},
		"short keyword":    {strs(`{"type":"keyword","ignore_above":256}`), words},
		"not indexed":      {`{"mappings":{"dynamic":false}}`, words},
		"nested":           {`{"mappings":{"properties":{"sourceLocator":{"type":"nested"}}}}`, words},
		"small window":     {`{"settings":{"max_result_window":100,"number_of_shards":2}}`, words[:2]},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var sources, ids []string
			for i, id := range test.ids {
				sources = append(sources, byHand(id, test.ids[(i+1)%len(test.ids)]))
				if text, err := strconv.Unquote(id); err == nil {
					id = text
				}
				ids = append(ids, id)
			}
			f.create(test.body, sources)
			for i, id := range ids {
				next := ids[(i+1)%len(ids)]
				require.Equal(t, []int{i}, positions(t, f.reader.From(t.Context(), mapping.Locator{Index: "From-Here", ID: id})), id)
				require.Equal(t, []int{i}, positions(t, f.reader.To(t.Context(), mapping.Locator{Index: "to", ID: next})), id)
				require.Equal(t, []int{i}, positions(t, f.between(linkindex.Ends{
					SourceIDs: []string{"absent", id}, TargetIDs: []string{next, "now-?"}, TargetItemIDs: []string{"item"},
				})), id)
			}
			require.Empty(t, positions(t, f.reader.From(t.Context(), mapping.Locator{Index: "from-here", ID: ids[0]})))
			require.Empty(t, positions(t, f.between(linkindex.Ends{SourceIDs: ids})))
		})
	}
}

func TestBetweenAThousandIDsIsOneNarrowSearch(t *testing.T) {
	for name, test := range map[string]struct{ body, spelling string }{
		"ours": {string(relations.IndexBody()), `"%d"`}, "text": {"", `"%d"`}, "long": {"", `%d`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var (
				sources []string
				ends    linkindex.Ends
				want    []int
			)
			for i := range 3200 {
				sources = append(sources, byHand(fmt.Sprintf(test.spelling, i), fmt.Sprintf(test.spelling, -i-1)))
			}
			for i := range 1000 {
				ends.SourceIDs = append(ends.SourceIDs, strconv.Itoa(i))
				ends.TargetIDs = append(ends.TargetIDs, strconv.Itoa(-i-1))
				ends.TargetItemIDs = append(ends.TargetItemIDs, "item"+strconv.Itoa(i))
				want = append(want, i)
			}
			sources[7] = `{"sourceLocator":{"index":"a","elasticsearchId":7},"targetLocator":{},"targetItemId":"item7"}`
			f.create(test.body, sources)

			before := len(f.Proxy.Requests())
			require.Equal(t, want, positions(t, f.between(ends)))
			require.Len(t, f.Proxy.Requests()[before:], 2, "the mapping and one search")
			require.Len(t, slices.Compact(positions(t, f.reader.All(t.Context()))), len(sources))
		})
	}
}

func TestAMalformedEntryDoesNotEndTheStream(t *testing.T) {
	f := newFixture(t)
	f.create("", []string{`{"sourceLocator":{"index":"From-Here","elasticsearchId":"1"}}`, byHand(`"1"`, `"2"`), byHand(`"1"`, `"2"`)})
	stream := f.reader.From(t.Context(), mapping.Locator{Index: "From-Here", ID: "1"})
	require.Equal(t, []int{0, 1, 2}, positions(t, stream))
	for record := range stream {
		require.ErrorContains(t, record.Err, `"0": invalid input: field "targetLocator.index"`)
		break
	}
}

func lastError(stream iter.Seq2[relations.Record, error]) (last error) {
	for _, err := range stream {
		last = err
	}
	return last
}

func TestOnlyAMissingIndexCountsAsEmpty(t *testing.T) {
	f := newFixture(t)
	require.Empty(t, positions(t, f.reader.All(t.Context())))

	f.create("", []string{byHand(`"1"`, `"2"`)})
	f.Proxy.SetHook(func(call *faultproxy.Call) {
		reply := call.Forward()
		reply.Body = bytes.Replace(reply.Body, []byte(`"successful":1`), []byte(`"successful":0`), 1)
	})
	require.ErrorIs(t, lastError(f.reader.All(t.Context())), eserr.ErrIncomplete)

	f.Do(http.MethodPost, f.Index+"/_close?wait_for_active_shards=0", "")
	require.ErrorIs(t, lastError(f.reader.All(t.Context())), eserr.ErrIndexClosed)
	require.ErrorIs(t, lastError(f.between(linkindex.Ends{SourceIDs: make([]string, 10_001)})), eserr.ErrTooLarge)
}
