package dialecttest_test

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// specificationVariable names the file of Elastic's specification. The make targets fetch it and set this.
const specificationVariable = "ESTHREAD_TEST_SPECIFICATION"

// checkerFor is nil if the specification is not at hand.
func checkerFor(t *testing.T, release dialecttest.Release) dialecttest.Checker {
	file := os.Getenv(specificationVariable)
	if file == "" {
		return nil
	}
	check, err := dialecttest.LoadSpecification(file, release)
	require.NoError(t, err)
	return check
}

func parseQuery(t testing.TB, query string) url.Values {
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	return values
}

func TestTheChecksRefuseWhatElasticsearchWould(t *testing.T) {
	t.Parallel()
	const all = "9.5 serverless"
	cases := []struct{ request, refusedBy string }{
		{`POST /ships/_pit?keep_alive=1m&preference=_shards:1`, ""},
		{`POST /_search {"pit":{"id":"x"},"sort":[{"_seq_no":{"order":"asc"}},"_shard_doc"],"query":{"bool":{"filter":[{"term":{"a":1}}]}}}`, ""},
		{"POST /_bulk {\"delete\":{\"_id\":\"1\"}}\n{\"index\":{\"if_seq_no\":1}}\n{\"any\":{\"thing\":1}}\n", ""},
		{`POST /ships/_search?scroll=1m {"slice":{"id":0,"max":2}}`, ""},
		{`PUT /ships {"settings":{"analysis":{"analyzer":{"own":{"tokenizer":"keyword"}}}}}`, ""},
		{`GET /_cat/indices/ships?format=json&h=index`, ""},
		{`POST /ships/_search/point_in_time?keep_alive=1m`, all},
		{`POST /ships/_pit?keep_alive=1m&allow_partial_pit_creation=false`, all},
		{`POST /ships/_pit?keep_alive=1m&allow_partial_search_results=false`, ""},
		{`POST /ships/_pit`, all},
		{`PUT /_mget {"docs":[]}`, all},
		{`DELETE /_pit {"pit_id":["x"]}`, all},
		{`POST /ships/_refresh {"a":1}`, all},
		{`POST /_search {"serch_after":[1]}`, all},
		{`POST /_search {"size":"many"}`, all},
		{`POST /_search {"sort":[{"n":{"order":"up"}}]}`, all},
		{`POST /_search {"query":{"match_all":{},"match_none":{}}}`, all},
		{`POST /_search {"query":{"bool":{"filter":[{"range":{"n":{"lesser":1}}}]}}}`, all},
		{`POST /_search {"_source":{"exclude_vectors":false}}`, ""},
		{`POST /_mget?_source_exclude_vectors=false {"docs":[{"_id":"1"}]}`, ""},
		{`POST /_mget {"docs":[{"_id":"1","_routing":"r"}]}`, all},
		{"POST /_bulk {\"delete\":{\"_id\":\"1\"}}\n{\"index\":{\"_type\":\"doc\"}}\n{}\n", all},
		{`GET /ships/_stats/docs?level=shards`, "serverless"},
		{`GET /ships/_stats/docs?level=deep`, all},
		{`PUT /ships {"settings":{"number_of_shards":1}}`, "serverless"},
		{`PUT /ships {"mappings":{"properties":{"a":{"type":"keyword","ignore_beyond":1}}}}`, all},
		{`PUT /ships {"mappings":{"properties":{"a":{"type":"flat_object"}}}}`, all},
	}
	for _, release := range []dialecttest.Release{dialecttest.V9, dialecttest.Serverless} {
		check := checkerFor(t, release)
		if check == nil {
			t.Skip("make test-specification fetches what this needs")
		}
		for _, c := range cases {
			words := append(strings.SplitN(c.request, " ", 3), "")
			path, query, _ := strings.Cut(words[1], "?")
			err := check(faultproxy.Request{
				Method: words[0], Path: path, Query: parseQuery(t, query), Body: []byte(words[2]),
				Header: http.Header{"Content-Type": {"application/json"}},
			})
			assert.Equal(t, strings.Contains(c.refusedBy, release.String()), err != nil, "%s: %s: %v", release, c.request, err)
		}
	}
}
