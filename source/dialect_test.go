package source_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

func bodyHas(r faultproxy.Request, text string) bool { return bytes.Contains(r.Body, []byte(text)) }

func (f *fixture) standIn(release dialecttest.Release) faultproxy.Hook {
	return dialecttest.Hook(f, f.Server, release)
}

func TestElasticsearchDialect(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 20)
	servertest.NeedElasticsearch(t, f.Server, 7, 16)
	assert.ElementsMatch(t, f.ids, f.readIDs(f.builder("").PageSize(3)))
	assert.Equal(t, f.ids, f.readIDs(f.builder(`{"sort":["n"]}`).PageSize(3)))
	assert.Equal(t, 7, f.requests(func(r faultproxy.Request) bool { return bodyHas(r, `"sort":["n","_shard_doc"]`) }))
	assert.ElementsMatch(t, f.ids, f.changedIDs(source.Checkpoint{}, f.checkpoint(f.Index)))
	assert.Zero(t, f.openContexts())
}

func TestTheNewestIDOfAPointInTimeIsUsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 6)
	renamed := regexp.MustCompile(`v\d+:`)
	var sent []string
	f.Proxy.SetHook(func(c *faultproxy.Call) {
		if isPage(c.Request) || c.Method == http.MethodDelete {
			sent = append(sent, string(renamed.Find(c.Body)))
			c.Body = renamed.ReplaceAll(c.Body, nil)
			rewrite(c, `{"pit_id":"`, fmt.Sprintf(`{"pit_id":"v%d:`, len(sent)))
		}
	})
	assert.Equal(t, f.ids, f.readIDs(f.builder("").PageSize(2)))
	f.Proxy.SetHook(nil)
	assert.Equal(t, []string{"", "v1:", "v2:", "v3:"}, sent)
}

func TestServerless(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 10)
	f.Proxy.SetHook(f.standIn(dialecttest.Serverless))
	var log bytes.Buffer
	assert.ElementsMatch(t, f.ids, f.readIDs(f.builder("").PageSize(3).EnableSlicing().Logger(slog.New(slog.NewTextHandler(&log, nil)))))
	assert.Contains(t, log.String(), "not divided by shard")
	now := f.checkpoint(f.Index)
	assert.Contains(t, now.Unavailable(), "no statistics of shards")
	assert.ElementsMatch(t, f.ids, f.changedIDs(now, now))
	_, err := f.read(f.builder("").EnableCoLocatedReading())
	require.ErrorContains(t, err, "cannot be divided by shard")
}

// searchOnly refuses what the privilege read does not cover, and passes the rest to next.
func searchOnly(next faultproxy.Hook) faultproxy.Hook {
	allowed := regexp.MustCompile(`/(_search|_search/scroll|_search/point_in_time|_pit|_count|_field_caps|_doc/0|_authenticate)$`)
	return func(c *faultproxy.Call) {
		if allowed.MatchString(c.Path) {
			next(c)
			return
		}
		refuse(c, http.StatusForbidden, "security_exception")
	}
}

func TestSequenceNumbersOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 20)
	dialect := f.standIn(dialecttest.V9)
	off := func(c *faultproxy.Call) {
		switch {
		case bodyHas(c.Request, `"_seq_no"`):
			refuse(c, 400, "illegal_argument_exception")
		case c.Path == "/"+f.Index:
			rewrite(c, `"index.uuid":`, `"index.disable_sequence_numbers":"true","index.uuid":`)
		default:
			dialect(c)
		}
	}
	for reason, hook := range map[string]faultproxy.Hook{"turned off": off, "view_index_metadata": searchOnly(off)} {
		f.Proxy.SetHook(hook)
		now := f.checkpoint(f.Index)
		assert.Contains(t, now.Unavailable(), reason)
		hits := f.changed(now, now)
		require.ElementsMatch(t, f.ids, idsOf(hits))
		assert.Negative(t, hits[0].SeqNo)
	}
}

func TestVectorsAreAskedFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 2)
	dialect := f.standIn(dialecttest.V9)
	var asked string
	withVectors := func(c *faultproxy.Call) {
		if isPage(c.Request) {
			var body map[string]json.RawMessage
			assert.NoError(t, json.Unmarshal(c.Body, &body))
			asked = string(body["_source"])
		}
		dialect(c)
	}
	for _, hook := range []faultproxy.Hook{withVectors, searchOnly(withVectors)} {
		f.Proxy.SetHook(hook)
		for body, want := range map[string]string{
			``:                               `{"exclude_vectors":false}`,
			`{"_source":{"excludes":["x"]}}`: `{"exclude_vectors":false,"excludes":["x"]}`,
			`{"_source":["n"]}`:              `["n"]`,
			`{"_source":false}`:              `false`,
		} {
			assert.Equal(t, f.ids, f.readIDs(f.builder(body)))
			assert.Equal(t, want, asked)
		}
	}
}

func TestAUserWhoMayOnlySearch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 30)
	even := f.Index + "-even"
	f.alias(f.Index, even, `{"filter":{"term":{"parity":"even"}}}`)
	f.Proxy.SetHook(searchOnly(func(*faultproxy.Call) {}))
	assert.Len(t, f.partitions(f.Index), 3)
	for name, paging := range pagings {
		assert.ElementsMatch(t, f.ids, f.readIDs(paging(f.builderOf(f.Index+"*")).PageSize(4).EnableSlicing()), name)
		assert.ElementsMatch(t, numbers(0, 30, 2), f.readIDs(paging(f.builderOf(even)).PageSize(4).EnableSlicing()), name)
	}
}

func TestAUserWithRightsOnAnAliasAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3, 30)
	alias := f.Index + "-alias"
	f.alias(f.Index, alias, "")
	aliasOnly := func(c *faultproxy.Call) {
		if strings.HasPrefix(c.Path, "/"+f.Index+"/") || isOpen(c.Request) {
			refuse(c, 403, "security_exception")
		}
	}
	for _, hook := range []faultproxy.Hook{aliasOnly, searchOnly(aliasOnly)} {
		f.Proxy.SetHook(hook)
		var log bytes.Buffer
		assert.ElementsMatch(t, f.ids, f.readIDs(f.builderOf(alias).PageSize(4).Logger(slog.New(slog.NewTextHandler(&log, nil)))))
		assert.Contains(t, log.String(), "so the read scrolls")
		assert.ElementsMatch(t, f.ids, f.readIDs(f.builderOf(alias).EnableScroll().EnableSlicing().Parallelism(2)))
	}
	f.Proxy.SetHook(aliasOnly)
	now := f.checkpoint(alias)
	assert.ElementsMatch(t, f.ids, f.changedIDs(source.Checkpoint{}, now))
	assert.Equal(t, map[string]int64{f.Index: 30}, f.countAt(now))
	assert.Zero(t, f.openContexts())
}
