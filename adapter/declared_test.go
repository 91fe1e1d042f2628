package adapter_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/mapping"
)

func TestADeclaredIndexIsMadeBehindItsAliasAndThenLeftAsItIs(t *testing.T) {
	s := newSite(t, 1)
	s.exec("DELETE FROM t")
	mirror := s.replica()
	assert.Empty(t, mirror.Status().Indices[0].Generations)
	mirror.Refresh(adapter.RefreshOptions{DryRun: true}).Is(counts{})
	mirror.Refresh().Is(counts{}).Quietly()
	generation := adapter.Generation{Index: s.Expand("@things-gen1"), Live: true, AsDeclared: true}
	assert.Equal(t, []adapter.Generation{generation}, mirror.Status().Indices[0].Generations)

	next := s.replica(func(config *adapter.Config) { config.Declared[s.Expand("@things")] = adapter.Declaration{} })
	assert.Empty(t, next.Refresh().Is(counts{}).FullReason)
	generation.AsDeclared = false
	assert.Equal(t, []adapter.Generation{generation}, next.Status().Indices[0].Generations)

	s.Do(http.MethodDelete, "/@things-gen1/_alias/@things", "")
	require.ErrorContains(t, mirror.Refresh().Err, "add the alias again")
}

func TestAProposedMappingTakesTheTimesThatProgramsStoreInSQLite(t *testing.T) {
	s := newWorld(t).site(sqlitetest.Open(t), 1)
	s.exec(`CREATE TABLE times (id INTEGER PRIMARY KEY, at DATETIME); INSERT INTO times (at) VALUES ('2020-01-01'), ('2020-01-01 10:00'),
		('2020-01-01 10:00:00.123'), ('2020-01-01 10:00:00.123456'), ('2020-01-01 10:00:00+00:00'), ('2020-01-01 10:00:00.123456789+02:00'),
		('2020-01-01T10:00:00Z'), (1700000000000)`)
	proposal, err := sqlview.Propose(t.Context(), s.db, "times")
	require.NoError(t, err)
	s.view, s.view.Name = proposal.Config, "thing"
	mirror := s.replica(func(config *adapter.Config) {
		config.Declared[s.Expand("@things")] = adapter.Declaration{Mappings: proposal.Mappings}
	})
	// A number could be seconds or milliseconds.
	mirror.Refresh().Is(counts{Created: 7, Failed: 1}).Says("1700000000000")
}

func TestAViewWithNoIndexIsRefused(t *testing.T) {
	s := newSite(t, 1)
	config := s.Config("site", "@things")
	config.Thread, config.Mirror = nil, s.open(s.view)
	_, err := adapter.New(config)
	assert.ErrorContains(t, err, `the shape "thing", and no index`)
}

func TestAMirrorMovesADocumentWithItsRouting(t *testing.T) {
	s := newSite(t, 8)
	s.exec("ALTER TABLE t ADD COLUMN tenant text DEFAULT 'a'")
	s.view.Routing = "tenant"
	live := s.followed()
	for _, tenant := range []string{"'b'", "'c'", "'d'", "NULL"} {
		s.exec("UPDATE t SET tenant = " + tenant)
		live.Settles()
		hits := servertest.Search(t, s.Server, s.Expand("/@things/_search"), `{}`)
		require.Len(t, hits, 8)
		for _, hit := range hits {
			assert.Equal(t, strings.Replace(strings.Trim(tenant, "'"), "NULL", hit.ID, 1), hit.Routing)
		}
	}
	live.Verify().Is(counts{InSync: 8}).Quietly()
}

func TestAMirrorWritesToAnIndexThatKeepsFieldsOutOfItsSource(t *testing.T) {
	w := newWorld(t)
	w.Do(http.MethodPut, "/@search", `{"mappings":{"_source":{"excludes":["body"]}}}`)
	finds := func(word string) int {
		return len(servertest.Search(t, w.Server, w.Expand("/@search/_search"), `{"query":{"match":{"body":"`+word+`"}}}`))
	}
	w.Add("1", "site", `{"n":1,"body":"hidden"}`, "page")
	mirror := w.Channel("site", "@search:page", asMirror)
	mirror.Refresh().Is(counts{Created: 1})
	mirror.Refresh(adapter.RefreshOptions{Full: true}).Is(counts{Unchanged: 1})
	mirror.Verify().Is(counts{InSync: 1}).Says(`the field "body" was not compared`)

	w.Edit("1", `{"n":2,"body":"hidden"}`)
	mirror.Verify().Is(counts{Different: 1})
	mirror.Refresh().Is(counts{Updated: 1})
	assert.Equal(t, 1, finds("hidden"))
	w.Edit("1", `{"n":2}`)
	mirror.Refresh().Is(counts{Updated: 1})
	assert.Zero(t, finds("hidden"))
}

func TestAShapeCanTypeSomePropertiesAndPassTheOthers(t *testing.T) {
	w := newWorld(t)
	w.Add("1", "fleet", `{"built":"2020-01-01T00:00:00Z","crew":3,"year":"taken by built"}`, "@ship")
	fleet := w.Channel("fleet", "", withShapes(t, w.Expand(`{"@ship":{"others":true,"properties":{"built":{"type":"timestamp","field":"year"}}}}`)))
	fleet.Refresh().Is(counts{Created: 1})
	assert.JSONEq(t, `{"year":"2020-01-01T00:00:00Z","crew":3}`, w.Source("@ship/1"))
	assert.Contains(t, string(w.Do(http.MethodGet, "/@ship/_mapping", "")), `"year":{"type":"date`)
	w.Put("@ship/1", `{"year":"2020-01-01T00:00:00Z","crew":4,"new":true}`)
	fleet.Publish().Is(counts{Updated: 1})
	assert.JSONEq(t, `{"built":"2020-01-01T00:00:00Z","crew":4,"new":true,"year":"taken by built"}`, w.Properties("1"))
}

func TestAMirrorCanGainAndLoseASecondView(t *testing.T) {
	s := newSite(t, 20)
	s.replica().Refresh().Is(counts{Created: 20})
	odd := s.view
	odd.Name, odd.Query = "odd", "SELECT id FROM t WHERE id % 2 = 1"
	both := s.replica(func(config *adapter.Config) {
		config.Mirrors, config.Mirror = map[string]thread.Reader{"thing": config.Mirror, "odd": s.open(odd)}, nil
		config.Indices = append(config.Indices, mapping.Binding{Index: s.Expand("@odd"), Shape: "odd"})
	})
	both.Verify().Is(counts{InSync: 20, OnlyInThread: 10})
	both.Refresh().Is(counts{Created: 10, Unchanged: 20})
	stop := both.Follow()
	s.exec("DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (21, '0')")
	require.NoError(t, both.Wait("odd:21"))
	s.requireSearchEqualsTable()
	assert.Equal(t, `{"id":21}`, s.Source("@odd/21"))
	both.Verify().Is(counts{InSync: 29}).Quietly()
	stop()
	// The first reader has a change to tell, and the second has missed one.
	s.exec("UPDATE t SET n = '1' WHERE id = 3; SELECT nextval('" + strings.Replace(s.changesTable("thing"), "changes", "skips", 1) + "')")
	assert.Contains(t, both.Refresh().Is(counts{Updated: 1, Unchanged: 28}).FullReason, `view "thing"`)
	s.replica().Refresh().Is(counts{Unchanged: 19})
}
