package adapter_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

const (
	asNumber  = `{"properties":{"n":{"type":"long"}}}`
	asKeyword = `{"properties":{"n":{"type":"keyword"}}}`
	asDouble  = `{"properties":{"n":{"type":"double"}}}`
)

func (s *site) declaring(mappings string) func(*adapter.Config) {
	return func(config *adapter.Config) {
		config.Declared[s.Expand("@things")] = adapter.Declaration{
			Settings: config.Declared[s.Expand("@things")].Settings, Mappings: json.RawMessage(mappings),
		}
	}
}

// behind lists the indices of an alias or a pattern, without the test's prefix.
func (w *world) behind(name string) []string {
	w.Helper()
	var indices map[string]json.RawMessage
	require.NoError(w, json.Unmarshal(w.Do(http.MethodGet, "/"+name+"/_alias", ""), &indices))
	return lists.Map(lists.SortedKeys(indices), func(index string) string { return strings.TrimPrefix(index, w.Expand("@")) })
}

// succeeds takes an operation's results.
func (w *world) succeeds(report adapter.Report, err error) adapter.Report {
	w.Helper()
	require.NoError(w, err, "%q", report.Failures)
	return report
}

func (w *world) ledgerKeys(part string) (count int) {
	entries, err := w.Ledger.Scan(w.Context(), thread.Range{Before: "~", Limit: 100_000})
	require.NoError(w, err)
	return len(lists.Keep(entries, func(entry thread.Entry) bool { return strings.Contains(entry.Key, w.Expand(part)) }))
}

var (
	whole      adapter.GenerationOptions
	plainBuild adapter.RebuildOptions
)

func TestARebuildSwapsEveryAliasAndKeepsTheOldGenerationCurrentUntilItIsRetired(t *testing.T) {
	s, ctx := newSite(t, 30), t.Context()
	old, next := s.followed(), s.replica(s.declaring(asKeyword))
	s.Do(http.MethodPut, "/@things-gen1/_alias/@some", `{"filter":{"term":{"n":"7"}},"search_routing":"7,8"}`)
	aliases := string(s.Do(http.MethodGet, "/@things-gen1/_alias", ""))

	var progress []adapter.Progress
	report := s.succeeds(next.Rebuild(ctx, adapter.RebuildOptions{GenerationOptions: adapter.GenerationOptions{
		OnProgress: func(now adapter.Progress) { progress = append(progress, now) },
	}}))
	assert.Equal(t, adapter.Succeeded, report.State, "%q", report.Warnings)
	assert.Equal(t, counts{Created: 30, InSync: 30}, report.Counts)
	assert.Equal(t, []adapter.Generation{
		{Index: s.Expand("@things-gen1"), Documents: 30}, {Index: s.Expand("@things-gen2"), Live: true, AsDeclared: true, Documents: 30},
	}, report.Indices[0].Generations)
	assert.True(t, slices.IsSortedFunc(progress, func(a, b adapter.Progress) int { return int(a.Done - b.Done) }))
	assert.EqualValues(t, []int64{60, 60}, []int64{progress[len(progress)-1].Done, progress[len(progress)-1].Estimate})
	assert.JSONEq(t, strings.Replace(aliases, "gen1", "gen2", 1), string(s.Do(http.MethodGet, "/@things-gen2/_alias", "")))
	assert.Equal(t, []string{"things-gen2"}, s.behind("@some"))
	s.requireSearchEqualsTable()

	s.exec("UPDATE t SET n = '100' WHERE id = 1; DELETE FROM t WHERE id = 2")
	old.Settles()
	s.requireSearchEqualsTable()
	assert.Equal(t, s.Expand("@things"), next.Verify().Is(counts{InSync: 29}).Entries[0].Locator.Index)

	for _, state := range []adapter.State{adapter.Succeeded, adapter.Warnings} {
		assert.Equal(t, state, s.succeeds(old.Rollback(ctx, whole)).State)
		assert.Equal(t, []string{"things-gen1"}, s.behind("@things"))
		s.requireSearchEqualsTable()
	}
	assert.Equal(t, counts{Unchanged: 29, InSync: 29}, s.succeeds(next.Rebuild(ctx, plainBuild)).Counts, "the kept generation serves again")

	s.succeeds(old.Retire(ctx, whole))
	assert.Equal(t, []string{"things-gen2"}, s.behind("@things*"))
	assert.Zero(t, s.ledgerKeys("@things-gen1"))
	_, err := old.Rollback(ctx, whole)
	require.ErrorContains(t, err, "no earlier generation")
	s.exec("UPDATE t SET n = 'text' WHERE id = 1")
	old.Settles()
	next.Verify().Is(counts{InSync: 29}).Quietly()
}

func TestARebuildLeavesAloneWhatHasItsDeclarationOrHasSupersededIt(t *testing.T) {
	s, ctx := newSite(t, 5), t.Context()
	old, next := s.replica(), s.replica(s.declaring(asKeyword))
	assert.EqualValues(t, 5, s.succeeds(old.Rebuild(ctx, plainBuild)).Created, "a missing index is loaded")
	assert.Zero(t, s.succeeds(old.Rebuild(ctx, plainBuild)).Counts)
	s.succeeds(next.Rebuild(ctx, plainBuild))
	assert.Contains(t, s.succeeds(old.Rebuild(ctx, plainBuild)).Warnings[0], "that of the older generation")
	assert.Equal(t, []string{"things-gen2"}, s.behind("@things"))

	undeclared := s.replica(func(config *adapter.Config) { config.Declared = nil })
	for i, replica := range []*channel{old, next, undeclared, old} {
		s.exec(fmt.Sprintf("UPDATE t SET n = '%d' WHERE id = 1", 10+i))
		assert.Empty(t, replica.Refresh().Is(counts{Updated: 2, Unchanged: 8}).FullReason)
	}
	report := s.succeeds(next.Rebuild(ctx, adapter.RebuildOptions{Force: true}))
	assert.Contains(t, report.Warnings[0], "2 earlier generations")
	assert.Equal(t, []string{"things-gen3"}, s.behind("@things"))

	s.succeeds(next.Retire(ctx, whole))
	s.LoseLedger()
	assert.Contains(t, s.succeeds(s.replica().Rebuild(ctx, plainBuild)).Warnings[0], "the ledger did not know")
	assert.Equal(t, []string{"things-gen4"}, s.behind("@things"))
}

func TestARebuildStopsAtWhatTheNewGenerationCannotTake(t *testing.T) {
	s, ctx := newSite(t, 20), t.Context()
	s.exec("UPDATE t SET n = 'seven' WHERE id = 7")
	live := s.followed(s.declaring(asKeyword))

	_, err := s.replica(s.declaring(`{"properties":{"n":{"type":"nonsense"}}}`)).Rebuild(ctx, plainBuild)
	require.ErrorIs(t, err, eserr.ErrInvalid)
	require.ErrorContains(t, err, "nonsense")
	assert.Equal(t, []string{"things-gen1"}, s.behind("@things*"))

	for _, mappings := range []string{asDouble, asNumber} {
		report, err := s.replica(s.declaring(mappings)).Rebuild(ctx, plainBuild)
		require.ErrorIs(t, err, eserr.ErrPartial)
		require.ErrorContains(t, err, `document "7"`)
		require.ErrorContains(t, err, "seven")
		require.Len(t, report.Indices[0].Generations, 2, "an unfinished one with another declaration goes")
		unfinished := report.Indices[0].Generations[1]
		assert.Equal(t, adapter.Generation{Index: unfinished.Index, Building: true, AsDeclared: true, Documents: 19, Failing: 1}, unfinished)
	}
	assert.Equal(t, []string{"things-gen1"}, s.behind("@things"))
	s.exec("UPDATE t SET n = 'eight' WHERE id = 8")
	live.Settles()
	assert.Zero(t, live.Status().Failing, "searches lack nothing")

	assert.Contains(t, s.succeeds(live.Rebuild(ctx, plainBuild)).Warnings[0], "--abandon")
	s.succeeds(live.Retire(ctx, whole))
	assert.Len(t, s.behind("@things*"), 2)
	s.succeeds(live.Abandon(ctx, whole))
	assert.Equal(t, []string{"things-gen1"}, s.behind("@things*"))

	_, err = s.replica().Rebuild(ctx, plainBuild)
	require.ErrorIs(t, err, eserr.ErrPartial)
	s.exec("UPDATE t SET n = id")
	s.succeeds(s.replica().Rebuild(ctx, plainBuild))
	s.requireSearchEqualsTable()
}

func TestARollbackIsRefusedWhileTheOldGenerationLacksAChange(t *testing.T) {
	s, ctx := newSite(t, 5), t.Context()
	live := s.followed()
	s.succeeds(s.replica(s.declaring(asKeyword)).Rebuild(ctx, plainBuild))
	s.exec("UPDATE t SET n = 'two' WHERE id = 2")
	live.Settles()
	_, err := live.Rollback(ctx, whole)
	require.ErrorIs(t, err, eserr.ErrPartial)
	require.ErrorContains(t, err, `document "2"`)
	s.requireSearchEqualsTable()
}

func TestARebuildStopsAtADifferenceAndTheNextMendsIt(t *testing.T) {
	s, ctx := newSite(t, 20), t.Context()
	s.replica().Refresh().Is(counts{Created: 20})
	next := s.replica(s.declaring(asKeyword))
	var unseen sync.Once
	_, err := next.Rebuild(ctx, adapter.RebuildOptions{GenerationOptions: adapter.GenerationOptions{OnProgress: func(now adapter.Progress) {
		if now.Done == 20 {
			unseen.Do(func() {
				s.exec("BEGIN; UPDATE t SET n = '0' WHERE id = 3; DELETE FROM " + s.changesTable("thing") + "; COMMIT")
			})
		}
	}}})
	require.ErrorIs(t, err, eserr.ErrPartial)
	require.ErrorContains(t, err, `document "3"`)
	require.ErrorContains(t, err, "differs in n")
	assert.Equal(t, []string{"things-gen1"}, s.behind("@things"))
	s.succeeds(next.Rebuild(ctx, plainBuild))
	s.requireSearchEqualsTable()
	s.succeeds(next.Rollback(ctx, whole))
	s.requireSearchEqualsTable()
}

func TestARebuildShowsTheDeleteGuardWhatTheFeedHasMissed(t *testing.T) {
	s := newSite(t, 40)
	s.replica().Refresh().Is(counts{Created: 40})
	s.exec("BEGIN; DELETE FROM t WHERE id > 2; DELETE FROM " + s.changesTable("thing") + "; COMMIT")
	report, err := s.replica(s.declaring(asKeyword)).Rebuild(t.Context(), plainBuild)
	require.ErrorIs(t, err, eserr.ErrMassDelete)
	assert.Len(t, s.Documents("@things"), 40)
	assert.True(t, report.Indices[0].Generations[1].Building)
}

func TestARollbackGoesOneStepBackToWhatHasServedAndNotToWhatWasRejected(t *testing.T) {
	s, ctx := newSite(t, 5), t.Context()
	mirror := s.replica()
	mirror.Refresh().Is(counts{Created: 5})
	s.succeeds(s.replica(s.declaring(asKeyword)).Rebuild(ctx, plainBuild))
	s.succeeds(mirror.Rollback(ctx, whole))
	for range 2 {
		s.succeeds(s.replica(s.declaring(asDouble)).Rebuild(ctx, adapter.RebuildOptions{Force: true}))
	}
	require.Equal(t, []string{"things-gen1", "things-gen3", "things-gen4"}, s.behind("@things*"))

	f := newFuse(s.world, 1000)
	s.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_aliases") {
			f.left.Store(0)
		}
	})
	_, err := s.replica(func(config *adapter.Config) { config.Transport, config.Ledger = f, f }).Rollback(ctx, whole)
	require.ErrorIs(t, err, errKilled)
	f.endLease()
	for _, want := range []string{"things-gen3", "things-gen1"} {
		s.succeeds(mirror.Rollback(ctx, whole))
		assert.Equal(t, []string{want}, s.behind("@things"))
	}
}

func TestABlockOnAKeptGenerationHoldsUpNoSearch(t *testing.T) {
	s := newSite(t, 5)
	live := s.followed()
	s.succeeds(s.replica(s.declaring(asKeyword)).Rebuild(t.Context(), plainBuild))
	s.Do(http.MethodPut, "/@things-gen1/_block/write", "")
	for _, statement := range []string{"UPDATE t SET n = '9' WHERE id = 1", "DELETE FROM t WHERE id = 2"} {
		s.exec(statement)
		live.Settles()
		s.requireSearchEqualsTable()
	}
	assert.EqualValues(t, 2, live.Status().Indices[0].Generations[0].Failing)
	s.Do(http.MethodPut, "/@things-gen1/_settings", `{"index.blocks.write":null}`)
	s.succeeds(live.Rollback(t.Context(), whole))
	s.requireSearchEqualsTable()
}

func TestARebuildDoesNotGetRoundTheDeleteGuard(t *testing.T) {
	s, ctx := newSite(t, 40), t.Context()
	live, next := s.followed(), s.replica(s.declaring(asKeyword))
	s.exec("DELETE FROM t WHERE id > 2")
	live.Reaches(func(status adapter.Status) bool { return status.HeldDeletes == 38 })
	_, err := next.Rebuild(ctx, plainBuild)
	require.ErrorIs(t, err, eserr.ErrMassDelete)
	assert.Len(t, s.Documents("@things"), 40)
	s.succeeds(next.Rebuild(ctx, adapter.RebuildOptions{GenerationOptions: adapter.GenerationOptions{AllowMassDelete: true}}))
	s.requireSearchEqualsTable()
}

func TestAPlainIndexIsTakenOverOnlyOnTheHostsWord(t *testing.T) {
	s, ctx := newSite(t, 5), t.Context()
	s.Do(http.MethodPut, "/@things", `{"aliases":{"@other":{"filter":{"term":{"id":1}}}}}`)
	s.replica(func(config *adapter.Config) { config.Declared = nil }).Refresh().Is(counts{Created: 5})
	mirror := s.replica()
	_, err := mirror.Rebuild(ctx, plainBuild)
	require.ErrorContains(t, err, "--take-over")
	assert.Equal(t, []string{"things"}, s.behind("@things*"))

	assert.Empty(t, s.succeeds(mirror.Rebuild(ctx, adapter.RebuildOptions{TakeOver: true})).Warnings)
	assert.Equal(t, []string{"things-gen1"}, s.behind("@things"))
	assert.Len(t, s.Documents("@other"), 1)
	s.requireSearchEqualsTable()
	assert.Zero(t, s.ledgerKeys("/r/@things/"))
	mirror.Verify().Is(counts{InSync: 5}).Quietly()
}

func TestAMirrorOfAnyThreadBehindAnAliasOfItsHostsCanBeRebuilt(t *testing.T) {
	for name, reader := range map[string]func(thread.Reader) thread.Reader{
		"with a feed": func(r thread.Reader) thread.Reader { return r },
		"with none":   func(r thread.Reader) thread.Reader { return struct{ thread.Reader }{r} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Do(http.MethodPut, "/@v1", `{"aliases":{"@search":{}}}`)
			w.Add("1", "site", `{"n":1}`, "page")
			w.Add("2", "site", `{"n":2}`, "page")
			w.Channel("site", "@search:page", asMirror).Refresh().Is(counts{Created: 2})
			mirror := w.Channel("site", "@search:page", asMirror, func(config *adapter.Config) {
				config.Mirror = reader(config.Mirror)
				config.Declared = map[string]adapter.Declaration{w.Expand("@search"): {Mappings: json.RawMessage(asKeyword)}}
			})
			mirror.Verify().Is(counts{InSync: 2}).Quietly()
			w.succeeds(mirror.Rebuild(t.Context(), plainBuild))
			assert.Equal(t, []string{"search-gen1"}, w.behind("@search"))
			w.Edit("1", `{"n":3}`)
			w.Drop("2")
			w.succeeds(mirror.Rollback(t.Context(), whole))
			assert.Equal(t, []string{"v1"}, w.behind("@search"))
			assert.Equal(t, sources{"1": `{"n":3}`}, w.Documents("@search"))
			assert.Zero(t, w.ledgerKeys("/r/@search/"))
		})
	}
}

func TestATemplateCannotShowSearchesAnUnfinishedGeneration(t *testing.T) {
	s := newSite(t, 5)
	s.replica().Refresh().Is(counts{Created: 5})
	s.Do(http.MethodPut, "/_index_template/@all", `{"index_patterns":["@things*"],"template":{"aliases":{"@things":{}}}}`)
	t.Cleanup(func() { s.Do(http.MethodDelete, "/_index_template/@all", "") })
	killedOnceMade := newFuse(s.world, 2)
	_, err := s.replica(s.declaring(asKeyword), func(config *adapter.Config) {
		config.Transport, config.Ledger = killedOnceMade, killedOnceMade
	}).Rebuild(t.Context(), plainBuild)
	require.ErrorIs(t, err, errKilled)
	require.Len(t, s.behind("@things"), 2)
	killedOnceMade.endLease()

	s.exec("UPDATE t SET n = '0' WHERE id = 1")
	s.OnFirstBulk(func(*faultproxy.Call) { assert.Equal(t, []string{"things-gen1"}, s.behind("@things")) })
	s.replica().Refresh().Is(counts{Created: 1, Updated: 1, Unchanged: 4})
	s.succeeds(s.replica(s.declaring(asKeyword)).Rebuild(t.Context(), plainBuild))
	assert.Equal(t, []string{"things-gen2"}, s.behind("@things"))
}

func TestAGenerationThatSomeoneDeletesIsLetGoOrMadeAgain(t *testing.T) {
	s := newSite(t, 5)
	s.replica().Refresh().Is(counts{Created: 5})
	next := s.replica(s.declaring(asKeyword))
	s.succeeds(next.Rebuild(t.Context(), plainBuild))
	s.Do(http.MethodDelete, "/@things-gen1", "")
	next.Refresh().Is(counts{Unchanged: 5}).Says("was deleted, and is no longer kept")

	// A write that was under way has made it again, with a guessed mapping.
	s.Do(http.MethodDelete, "/@things-gen2", "")
	s.Put("@things-gen2/1", `{"n":"1"}`)
	next.Refresh().Is(counts{Created: 5}).Says("was replaced by another index")
	assert.Equal(t, []string{"things-gen3"}, s.behind("@things"))
	s.requireSearchEqualsTable()
}
