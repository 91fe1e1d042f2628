package source_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
)

// These put to the server itself what the reader relies on.

// pageThrough reads a point in time to its end by _shard_doc, and gives the ids and the sort values.
func (f *fixture) pageThrough(expression, preference string) (ids []string, sorted []int64) {
	var pit struct{ ID string }
	require.NoError(f, json.Unmarshal(f.Do("POST", "/"+expression+"/_pit?keep_alive=1m"+preference, ""), &pit))
	defer f.Do("DELETE", "/_pit", fmt.Sprintf(`{"id":%q}`, pit.ID))
	for after := ""; ; after = fmt.Sprintf(`,"search_after":[%d]`, sorted[len(sorted)-1]) {
		var page struct {
			Hits struct {
				Hits []struct {
					ID   string `json:"_id"`
					Sort []int64
				}
			}
		}
		require.NoError(f, json.Unmarshal(f.Do("POST", "/_search", fmt.Sprintf(`{"pit":{"id":%q},"size":7,"sort":["_shard_doc"]%s}`, pit.ID, after)), &page))
		if len(page.Hits.Hits) == 0 {
			return ids, sorted
		}
		for _, hit := range page.Hits.Hits {
			ids, sorted = append(ids, hit.ID), append(sorted, hit.Sort[0])
		}
	}
}

func TestAPointInTimeHoldsExactlyThePreferredShard(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 60)
	servertest.NeedElasticsearch(t, f.Server, 7, 16)
	var all []string
	for shard := range 3 {
		var stats struct{ Count int }
		require.NoError(t, json.Unmarshal(f.Do("GET", fmt.Sprintf("/%s/_count?preference=_shards:%d", f.Index, shard), ""), &stats))
		ids, _ := f.pageThrough(f.Index, fmt.Sprint("&preference=_shards:", shard))
		require.Len(t, ids, stats.Count)
		require.Less(t, len(ids), len(f.ids))
		all = append(all, ids...)
	}
	assert.ElementsMatch(t, f.ids, all)
}

func TestShardDocHasNoTiesAcrossShardsAndIndices(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 40)
	servertest.NeedElasticsearch(t, f.Server, 7, 16)
	f.create(f.Index+"-b", 3)
	want := append(f.fill(f.Index+"-b", 40, 80), f.ids...)
	ids, sorted := f.pageThrough(f.Index+"*", "")
	assert.ElementsMatch(t, want, ids)
	assert.IsIncreasing(t, sorted)
}

func TestStatisticsGiveTheGlobalCheckpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 0)
	stats := "/" + f.Index + "/_stats/docs?level=shards&filter_path=**.seq_no"
	assert.Contains(t, string(f.Do("GET", stats, "")), `"global_checkpoint":-1`)
	f.fill(f.Index, 0, 5)
	f.Do("DELETE", "/"+f.Index+"/_doc/0", "")
	assert.Contains(t, string(f.Do("GET", stats, "")), `"max_seq_no":5,"local_checkpoint":5,"global_checkpoint":5`)
}
