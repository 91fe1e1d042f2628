package dialecttest_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/faultproxy"
)

// specificationsVariable names a folder with Elastic's specifications as 8.json and 9.json. The make
// targets fetch them and set it.
const specificationsVariable = "ESTHREAD_TEST_SPECIFICATIONS"

var releases = []dialecttest.Release{dialecttest.V7, dialecttest.V8, dialecttest.V9, dialecttest.Serverless}

// checkerFor is nil for a release whose specification is not at hand.
func checkerFor(t *testing.T, release dialecttest.Release) dialecttest.Checker {
	folder := os.Getenv(specificationsVariable)
	if release.Major == 7 {
		return dialecttest.Check7
	}
	if folder == "" {
		return nil
	}
	check, err := dialecttest.LoadSpecification(filepath.Join(folder, map[int]string{8: "8.json", 9: "9.json"}[release.Major]), release)
	require.NoError(t, err)
	return check
}

func parseQuery(t *testing.T, query string) url.Values {
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	return values
}

func TestTheChecksRefuseWhatElasticsearchWould(t *testing.T) {
	t.Parallel()
	const all, bySpecification = "7.16 8.15 9.5 serverless", "8.15 9.5 serverless"
	cases := []struct{ request, refusedBy string }{
		{`POST /ships/_pit?keep_alive=1m&preference=_shards:1`, ""},
		{`POST /_search {"pit":{"id":"x"},"sort":[{"_seq_no":{"order":"asc"}},"_shard_doc"],"query":{"bool":{"filter":[{"term":{"a":1}}]}}}`, ""},
		{"POST /_bulk {\"delete\":{\"_id\":\"1\"}}\n{\"index\":{\"if_seq_no\":1}}\n{\"any\":{\"thing\":1}}\n", ""},
		{`POST /ships/_search?scroll=1m {"slice":{"id":0,"max":2}}`, ""},
		{`PUT /ships {"settings":{"analysis":{"analyzer":{"own":{"tokenizer":"keyword"}}}}}`, ""},
		{`GET /_cat/indices/ships?format=json&h=index`, "7.16"},
		{`POST /ships/_search/point_in_time?keep_alive=1m`, all},
		{`POST /ships/_pit?keep_alive=1m&allow_partial_pit_creation=false`, all},
		{`POST /ships/_pit?keep_alive=1m&allow_partial_search_results=false`, "7.16 8.15"},
		{`POST /ships/_pit`, bySpecification},
		{`PUT /_mget {"docs":[]}`, all},
		{`DELETE /_pit {"pit_id":["x"]}`, all},
		{`POST /ships/_refresh {"a":1}`, all},
		{`POST /_search {"serch_after":[1]}`, all},
		{`POST /_search {"size":"many"}`, bySpecification},
		{`POST /_search {"sort":[{"n":{"order":"up"}}]}`, bySpecification},
		{`POST /_search {"query":{"match_all":{},"match_none":{}}}`, bySpecification},
		{`POST /_search {"query":{"bool":{"filter":[{"range":{"n":{"lesser":1}}}]}}}`, all},
		{`POST /_search {"_source":{"exclude_vectors":false}}`, "7.16 8.15"},
		{`POST /_mget?_source_exclude_vectors=false {"docs":[{"_id":"1"}]}`, "7.16 8.15"},
		{`POST /_mget {"docs":[{"_id":"1","_routing":"r"}]}`, all},
		{"POST /_bulk {\"delete\":{\"_id\":\"1\"}}\n{\"index\":{\"_type\":\"doc\"}}\n{}\n", all},
		{`GET /ships/_stats/docs?level=shards`, "serverless"},
		{`GET /ships/_stats/docs?level=deep`, bySpecification},
		{`PUT /ships {"settings":{"number_of_shards":1}}`, "serverless"},
		{`PUT /ships {"mappings":{"properties":{"a":{"type":"keyword","ignore_beyond":1}}}}`, all},
		{`PUT /ships {"mappings":{"properties":{"a":{"type":"flat_object"}}}}`, bySpecification},
	}
	for _, release := range releases {
		check := checkerFor(t, release)
		if check == nil {
			continue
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

func TestTheProxyRefusesOpenSearchsDialectAndRenamesItsErrors(t *testing.T) {
	p := pose(t, dialecttest.V8)
	p.fill("@ships", 1, "")
	for _, c := range []struct{ method, path, body, refusal string }{
		{http.MethodPost, "/@ships/_search/point_in_time?keep_alive=1m", "", "no handler found"},
		{http.MethodPost, "/@ships/_pit?keep_alive=1m&allow_partial_pit_creation=false", "", "unrecognized parameter"},
		{http.MethodPost, "/@ships/_search?preference=_shards:0|_primary", "", "no Preference"},
		{http.MethodPost, "/@ships/_search", `{"_source":{"exclude_vectors":false}}`, "Unknown key"},
		{http.MethodDelete, "/@*", "", "Wildcard"},
	} {
		_, err := p.send(c.method, c.path, c.body)
		require.ErrorContains(t, err, c.refusal)
	}
	_, err := p.send(http.MethodPut, "/@ships/_doc/1", `{"n":"x"}`)
	require.ErrorContains(t, err, "document_parsing_exception")
	assert.Regexp(t, `^\{"id":"[^"]+"\}$`, p.do(http.MethodPost, "/@ships/_pit?keep_alive=1s", ""))
}
