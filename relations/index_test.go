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
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

type fixture struct {
	*relations.Index
	batches *linkindex.Index
	name    string
	server  *estest.Server
	proxy   *faultproxy.Proxy
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	server := estest.Start(t)
	proxy := faultproxy.Start(t, server.URL(), nil)
	name := server.IndexName(t)
	index, err := relations.NewIndex(relations.Config{Transport: proxy, Index: name, Retries: -1})
	require.NoError(t, err)
	batches, err := linkindex.Open(proxy, name, -1, 0)
	require.NoError(t, err)
	return fixture{index, batches, name, server, proxy}
}

// create makes the index, and stores each source under its position.
func (f fixture) create(t *testing.T, body string, sources []string) {
	t.Helper()
	f.server.Do(t, http.MethodPut, f.name, body)
	var bulk strings.Builder
	for i, source := range sources {
		fmt.Fprintf(&bulk, "{\"index\":{\"_id\":\"%d\"}}\n%s\n", i, source)
	}
	require.Contains(t, string(f.server.Do(t, http.MethodPost, f.name+"/_bulk?refresh", bulk.String())), `"errors":false`)
}

// between is the engine's look-up, which must bear the same mappings.
func (f fixture) between(t *testing.T, ends linkindex.Ends) iter.Seq2[relations.Record, error] {
	return entries.Decoded(f.batches.Between(t.Context(), ends), func(doc hits.Doc) (relations.Record, bool) {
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
			f.create(t, test.body, sources)
			for i, id := range ids {
				next := ids[(i+1)%len(ids)]
				require.Equal(t, []int{i}, positions(t, f.From(t.Context(), mapping.Locator{Index: "From-Here", ID: id})), id)
				require.Equal(t, []int{i}, positions(t, f.To(t.Context(), mapping.Locator{Index: "to", ID: next})), id)
				require.Equal(t, []int{i}, positions(t, f.between(t, linkindex.Ends{
					SourceIDs: []string{"absent", id}, TargetIDs: []string{next, "now-?"}, TargetItemIDs: []string{"item"},
				})), id)
			}
			require.Empty(t, positions(t, f.From(t.Context(), mapping.Locator{Index: "from-here", ID: ids[0]})))
			require.Empty(t, positions(t, f.between(t, linkindex.Ends{SourceIDs: ids})))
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
			f.create(t, test.body, sources)

			before := len(f.proxy.Requests())
			require.Equal(t, want, positions(t, f.between(t, ends)))
			require.Len(t, f.proxy.Requests()[before:], 2, "the mapping and one search")
			require.Len(t, slices.Compact(positions(t, f.All(t.Context()))), len(sources))
		})
	}
}

func TestAMalformedEntryDoesNotEndTheStream(t *testing.T) {
	f := newFixture(t)
	f.create(t, "", []string{`{"sourceLocator":{"index":"From-Here","elasticsearchId":"1"}}`, byHand(`"1"`, `"2"`), byHand(`"1"`, `"2"`)})
	stream := f.From(t.Context(), mapping.Locator{Index: "From-Here", ID: "1"})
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
	require.Empty(t, positions(t, f.All(t.Context())))

	f.create(t, "", []string{byHand(`"1"`, `"2"`)})
	f.proxy.SetHook(func(call *faultproxy.Call) {
		reply := call.Forward()
		reply.Body = bytes.Replace(reply.Body, []byte(`"successful":1`), []byte(`"successful":0`), 1)
	})
	require.ErrorIs(t, lastError(f.All(t.Context())), eserr.ErrIncomplete)

	f.server.Do(t, http.MethodPost, f.name+"/_close?wait_for_active_shards=0", "")
	require.ErrorIs(t, lastError(f.All(t.Context())), eserr.ErrIndexClosed)
	require.ErrorIs(t, lastError(f.between(t, linkindex.Ends{SourceIDs: make([]string, 10_001)})), eserr.ErrTooLarge)
}
