package source_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/source"
)

func (f *fixture) checkpoint(name string) source.Checkpoint {
	f.Helper()
	checkpoint, err := f.reader(0).Checkpoint(f.Context(), name)
	require.NoError(f, err)
	return roundTrip(f, checkpoint)
}

func (f *fixture) changes(since, until source.Checkpoint) source.Changes {
	f.Helper()
	changes, err := f.reader(0).Changes(f.Context(), since, until)
	require.NoError(f, err)
	return changes
}

func (f *fixture) changed(since, until source.Checkpoint) []source.Hit {
	f.Helper()
	hits, err := f.read(f.builder("").PageSize(7).Partitions(roundTrip(f, f.changes(since, until).Partitions)))
	require.NoError(f, err)
	return hits
}

func (f *fixture) changedIDs(since, until source.Checkpoint) []string {
	f.Helper()
	return idsOf(f.changed(since, until))
}

func (f *fixture) countAt(at source.Checkpoint) map[string]int64 {
	f.Helper()
	counts, err := f.reader(0).CountAt(f.Context(), at)
	require.NoError(f, err)
	return counts
}

func TestChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 40)
	f.Do("PUT", "/"+f.Index+"/_settings", `{"refresh_interval":-1,"number_of_replicas":1}`)
	first := f.checkpoint(f.Index)
	assert.Empty(t, first.Unavailable())
	assert.Equal(t, "there is no earlier checkpoint", f.changes(source.Checkpoint{}, first).FullReason)
	assert.ElementsMatch(t, f.ids, f.changedIDs(source.Checkpoint{}, first))
	assert.True(t, f.changes(first, f.checkpoint(f.Index)).None())

	f.Do("PUT", "/"+f.Index+"/_doc/7", `{"n":70}`)
	f.Do("PUT", "/"+f.Index+"/_doc/new", `{}`)
	second := f.checkpoint(f.Index)
	f.Do("PUT", "/"+f.Index+"/_doc/late?refresh=true", `{}`)
	assert.Empty(t, f.changes(first, second).FullReason)
	assert.ElementsMatch(t, []string{"7", "new"}, f.changedIDs(first, second))
	assert.Equal(t, map[string]int64{f.Index: 41}, f.countAt(second))

	third := f.checkpoint(f.Index)
	assert.Equal(t, []string{"late"}, f.changedIDs(second, third))
	f.Do("DELETE", "/"+f.Index+"/_doc/3", "")
	fourth := f.checkpoint(f.Index)
	assert.False(t, f.changes(third, fourth).None(), "a delete is a write")
	assert.Empty(t, f.changedIDs(third, fourth))
	assert.Equal(t, map[string]int64{f.Index: 41}, f.countAt(fourth))
	assert.Contains(t, f.changes(fourth, first).FullReason, "went back to an earlier state")
}

func TestAnAcknowledgedWriteIsNotPutOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 5)
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		if c.Is("GET", "/_stats") {
			reply := c.Forward()
			reply.Body = regexp.MustCompile(`"global_checkpoint":\d+`).ReplaceAll(reply.Body, []byte(`"global_checkpoint":2`))
		}
	})
	trailing := f.checkpoint(f.Index)
	f.Proxy.SetHook(nil)
	assert.Equal(t, f.ids, f.changedIDs(source.Checkpoint{}, trailing))
	assert.Equal(t, []string{"3", "4"}, f.changedIDs(trailing, f.checkpoint(f.Index)))
}

func TestChangesMissNothingUnderConcurrentWrites(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 0)
	f.Do("PUT", "/"+f.Index+"/_settings", `{"refresh_interval":-1}`)
	const writers, writes = 3, 60
	finished := make(chan struct{}, writers)
	for writer := range writers {
		go func() {
			defer func() { finished <- struct{}{} }()
			for n := range writes {
				f.Do("PUT", fmt.Sprintf("/%s/_doc/%d", f.Index, (n*7+writer)%50), fmt.Sprintf(`{"n":%d}`, n*writers+writer))
			}
		}()
	}
	replica := map[string]string{}
	var since source.Checkpoint
	for last := false; !last; {
		last = len(finished) == writers
		until := f.checkpoint(f.Index)
		for _, hit := range f.changed(since, until) {
			replica[hit.ID] = string(hit.Source)
		}
		since = until
	}
	hits, err := f.read(f.builder(""))
	require.NoError(t, err)
	require.Len(t, hits, 50)
	for _, hit := range hits {
		assert.Equal(t, string(hit.Source), replica[hit.ID])
	}
}

func TestChangesThroughAnAlias(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 10)
	alias, second := f.Index+"-even", f.Index+"-b"
	const even = `{"filter":{"term":{"parity":"even"}}}`
	f.alias(f.Index, alias, even)
	first := f.checkpoint(alias)

	f.create(second, 3)
	f.fill(second, 20, 26)
	f.fill(f.Index, 10, 12)
	f.alias(second, alias, even)
	grown := f.checkpoint(alias)
	assert.Empty(t, f.changes(first, grown).FullReason)
	assert.ElementsMatch(t, []string{"10", "20", "22", "24"}, f.changedIDs(first, grown))
	assert.Equal(t, map[string]int64{f.Index: 6, second: 3}, f.countAt(grown))

	f.alias(second, alias, `{"filter":{"term":{"parity":"odd"}}}`)
	assert.Contains(t, f.changes(grown, f.checkpoint(alias)).FullReason, "filter or routing")

	f.Do("DELETE", "/"+second+"/_alias/"+alias, "")
	shrunk := f.checkpoint(alias)
	assert.Contains(t, f.changes(grown, shrunk).FullReason, second+`" is gone`)
	assert.ElementsMatch(t, numbers(0, 12, 2), f.changedIDs(grown, shrunk))
	assert.Contains(t, f.changes(shrunk, f.checkpoint(f.Index)).FullReason, "checkpoint is of")
	_, err := f.reader(0).CountAt(t.Context(), grown)
	require.ErrorIs(t, err, eserr.ErrIndexChanged)
}

func TestChangesNoticeARecreatedIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 3)
	before := f.checkpoint(f.Index)

	f.Do("DELETE", "/"+f.Index, "")
	_, err := f.reader(0).Checkpoint(t.Context(), f.Index)
	require.ErrorIs(t, err, eserr.ErrIndexNotFound)
	f.create(f.Index, 1)
	again := f.fill(f.Index, 10, 13)
	after := f.checkpoint(f.Index)
	assert.Contains(t, f.changes(before, after).FullReason, "deleted and created again")
	assert.Equal(t, again, f.changedIDs(before, after))
	_, err = f.reader(0).CountAt(t.Context(), before)
	require.ErrorIs(t, err, eserr.ErrIndexChanged)
}

func TestChangesFallBackWithoutRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 6)
	before := f.checkpoint(f.Index)
	for path, privilege := range map[string]string{"/_stats": "monitor", "/_refresh": "maintenance"} {
		f.Proxy.SetHook(func(c *faultproxy.Call) {
			if c.Is("", path) {
				refuse(c, 403, "security_exception")
			}
		})
		now := f.checkpoint(f.Index)
		require.Contains(t, now.Unavailable(), privilege)
		assert.Equal(t, now.Unavailable(), f.changes(before, now).FullReason)
		assert.Equal(t, now.Unavailable(), f.changes(now, before).FullReason)
		assert.ElementsMatch(t, f.ids, f.changedIDs(before, now))
		_, err := f.reader(0).CountAt(t.Context(), now)
		require.ErrorContains(t, err, privilege)
	}
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		if c.Is("", "/_refresh") {
			rewrite(c, `"successful":2`, `"successful":0,"failures":[{"reason":{"type":"security_exception"}}]`)
		}
	})
	assert.Contains(t, f.checkpoint(f.Index).Unavailable(), "maintenance", "refused shard by shard")
}

func TestACheckpointNeedsEveryPrimary(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 6)
	for path, fault := range map[string][2]string{
		"/_stats":   {`"primary":true`, `"primary":false`},
		"/_refresh": {`"successful":2`, `"successful":1`},
	} {
		f.Proxy.SetHook(func(c *faultproxy.Call) {
			if strings.Contains(c.Path, path) {
				rewrite(c, fault[0], fault[1])
			}
		})
		_, err := f.reader(0).Checkpoint(t.Context(), f.Index)
		require.ErrorIs(t, err, eserr.ErrIncomplete, path)
	}
}
