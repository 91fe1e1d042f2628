package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

func TestCoLocatedReadingOnTwoNodes(t *testing.T) {
	t.Parallel()
	nodes := estest.StartCluster(t, 2).Nodes()
	f := &fixture{Sandbox: servertest.SandboxOn(t, nodes[0].Server)}
	f.Index = "copied"
	const lone = "lone"
	f.Do("PUT", "/copied?wait_for_active_shards=all", `{"settings":{"number_of_shards":4,"number_of_replicas":1}}`)
	f.Do("PUT", "/lone", fmt.Sprintf(`{"settings":{"number_of_replicas":0,"index.routing.allocation.require._name":%q}}`, nodes[1].Name()))
	f.ids = f.fill(f.Index, 0, 200)
	f.fill(lone, 0, 20)
	places := []string{nodes[0].Name(), strings.TrimPrefix(nodes[1].URL(), "http://")}
	member := func(number int, index string) *source.Builder[source.Hit] {
		// Every request goes to the first node, so only the preference can lead to the second.
		return f.builderOf(index).EnableCoLocatedReading().Group(source.Group{Member: number, Nodes: places}).
			PageSize(5).Retries(8).RetryDelay(50 * time.Millisecond)
	}
	searches := func(node *estest.Node) string {
		return string(node.Do(t, "GET", "/_nodes/_local/stats/indices/search?filter_path=nodes.*.indices.search.query_total", ""))
	}

	for name, paging := range pagings {
		var got []string
		for number, node := range nodes {
			own, other := searches(node), searches(nodes[1-number])
			got = append(got, f.readIDs(paging(member(number, f.Index)).EnableSlicing())...)
			assert.NotEqual(t, own, searches(node), name)
			assert.Equal(t, other, searches(nodes[1-number]), name)
		}
		require.ElementsMatch(t, f.ids, got, name)
	}
	shares, err := f.reader(0).CoLocate(t.Context(), f.partitions(f.Index), places)
	require.NoError(t, err)
	assert.Len(t, shares[0], 2)
	assert.Len(t, shares[1], 2)
	assert.Len(t, f.readIDs(f.builderOf(f.Index, lone).EnableCoLocatedReading()), 220, "both nodes are on this machine")

	_, err = f.read(f.builderOf(f.Index, lone).EnableCoLocatedReading().Group(source.Group{Nodes: places[:1]}))
	require.ErrorIs(t, err, eserr.ErrInvalid)
	require.ErrorContains(t, err, `no member is beside a started copy of shard 0 of "lone"`)

	// The second node dies in the middle of two reads: of shards with another copy, and of one without.
	want := f.readIDs(member(1, f.Index))
	var got []string
	hits, err := f.read(member(1, lone).PageSize(2).Retries(2), func(read int) {
		if read == 1 {
			got = f.readIDs(member(1, f.Index), func(read int) {
				if read == 1 {
					nodes[1].Stop(t)
				}
			})
		}
	})
	assert.Equal(t, want, got)
	require.ErrorContains(t, err, `read shard 0 of "lone"`)
	assert.Less(t, len(hits), 20)
	assert.Zero(t, f.openContexts())

	_, err = f.read(member(0, f.Index))
	require.ErrorContains(t, err, "member 1, at "+places[1]+", is beside none of the nodes")

	// Only a cluster of the test's own has a place for snapshots.
	t.Run("a restored index is noticed", func(t *testing.T) { restoreIsNoticed(f.view(t)) })
}

func restoreIsNoticed(f *fixture) {
	f.Index = "restored"
	f.create(f.Index, 1)
	f.fill(f.Index, 0, 3)
	f.Do("PUT", "/_snapshot/backups", `{"type":"fs","settings":{"location":"backups"}}`)
	f.Do("PUT", "/_snapshot/backups/first?wait_for_completion=true", `{"indices":"restored"}`)
	f.fill(f.Index, 3, 5)
	before, planned := f.checkpoint(f.Index), f.partitions(f.Index)
	f.Do("POST", "/restored/_close", "")
	f.Do("POST", "/_snapshot/backups/first/_restore?wait_for_completion=true", "")
	// Two writes bring the sequence numbers back to where they were.
	f.fill(f.Index, 10, 12)

	after := f.checkpoint(f.Index)
	assert.Contains(f, f.changes(before, after).FullReason, "restored from a snapshot")
	assert.Equal(f, []string{"0", "1", "2", "10", "11"}, f.changedIDs(before, after))
	_, err := f.onePage("", planned[0], source.Cursor{})
	require.ErrorIs(f, err, eserr.ErrIndexChanged)
}
