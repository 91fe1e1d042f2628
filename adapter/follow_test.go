package adapter_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

func TestAFollowerKeepsAnIndexEqualToItsView(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *sql.DB{"PostgreSQL": pgtest.Open, "SQLite": sqlitetest.Open} {
		t.Run(name, func(t *testing.T) {
			s := newWorld(t).site(open(t), 100)
			live := s.followed()
			s.requireSearchEqualsTable()
			for _, change := range []string{
				"UPDATE t SET n = '0' WHERE id = 1", "DELETE FROM t WHERE id < 4", "INSERT INTO t VALUES (500, '5')",
				"UPDATE t SET n = '7'", "UPDATE t SET id = id + 1000 WHERE id < 30", "ALTER TABLE t ADD COLUMN more int DEFAULT 1",
			} {
				s.exec(change)
				live.Settles()
				s.requireSearchEqualsTable()
			}
			live.Verify().Is(counts{InSync: 98}).Quietly()
			assert.Zero(t, s.said.count("level=WARN")+s.said.count("level=ERROR"))

			status := s.replica().Status()
			assert.True(t, status.Following)
			assert.Contains(t, status.Holder, strconv.Itoa(os.Getpid()))
			assert.Zero(t, status.Waiting+status.Failing+status.HeldDeletes)
			assert.Zero(t, status.LagSeconds)
			assert.Equal(t, []adapter.Operation{adapter.Refresh, adapter.Verify}, lists.Map(status.LastRuns, func(r adapter.Report) adapter.Operation { return r.Operation }))
		})
	}
}

func TestOneChangedRowCostsAGetAndAWrite(t *testing.T) {
	s := newSite(t, 5)
	s.followed()
	for _, c := range []struct{ change, id, n string }{
		{"UPDATE t SET n = '9' WHERE id = 1", "1", "9"}, {"INSERT INTO t VALUES (6, '6')", "6", "6"}, {"DELETE FROM t WHERE id = 2", "2", ""},
	} {
		before := len(s.Proxy.Requests())
		s.exec(c.change)
		s.becomes(c.id, c.n)
		sent := lists.Keep(s.Proxy.Requests()[before:], func(r faultproxy.Request) bool { return !r.Is("GET", "_stats") })
		assert.Equal(t, []string{"/_mget", "/_bulk"}, lists.Map(sent, func(r faultproxy.Request) string { return r.Path }), c.change)
	}
}

func TestAStandbyTakesOverWhereTheHolderStopped(t *testing.T) {
	s := newSite(t, 20)
	first, second := s.replica(), s.replica()
	stop := first.Follow()
	first.Settles()
	second.Follow()
	s.exec("UPDATE t SET n = '0' WHERE id < 5")
	first.Settles()
	stop()
	s.exec("DELETE FROM t WHERE id = 1")
	second.Settles()
	s.requireSearchEqualsTable()
	second.Reaches(func(status adapter.Status) bool { return status.LastRuns[0].Created == 0 })
	assert.Empty(t, second.Status().LastRuns[0].FullReason)
}

func TestAnOutageIsWaitedOutAndSaidOnce(t *testing.T) {
	s := newSite(t, 5)
	live := s.followed()
	var refused atomic.Int32
	s.Proxy.SetHook(func(call *faultproxy.Call) { refused.Add(1); call.Reset() })
	s.exec("UPDATE t SET n = '0'")
	status := live.Reaches(func(status adapter.Status) bool { return status.Outage != "" && refused.Load() > 8 })
	assert.EqualValues(t, 5, status.Waiting)
	assert.Positive(t, status.LagSeconds)
	direct := adapter.VerifyOptions{Options: adapter.Options{Transport: s.Server}}
	s.replica(func(config *adapter.Config) { config.Logger = slog.New(slog.DiscardHandler) }).Verify(direct).Is(counts{Different: 5}).Says("it is held up")
	s.Proxy.SetHook(nil)
	live.Settles()
	s.requireSearchEqualsTable()
	live.Reaches(func(status adapter.Status) bool { return status.Outage == "" })
	assert.Equal(t, 1, s.said.count("level=ERROR"))
}

func TestAFreshChangeOvertakesALargeOne(t *testing.T) {
	for name, large := range map[string]string{"the first load": "", "a backlog": "UPDATE t SET n = '0'", "a repair": "TRUNCATE t; INSERT INTO t SELECT n, 0 FROM generate_series(1, 999) n"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 999)
			live := s.replica()
			var bulks, overtookAt atomic.Int32
			if large != "" {
				live.Follow()
				live.Settles()
			}
			s.OnBulk(func(nth int, call *faultproxy.Call) {
				if bulks.Store(int32(nth)); nth == 3 {
					s.exec("INSERT INTO t VALUES (99999, '424242')")
				}
				if bytes.Contains(call.Body, []byte("424242")) {
					overtookAt.Store(int32(nth))
				}
			})
			if large == "" {
				live.Follow()
			} else {
				s.exec(large)
			}
			live.Settles()
			s.requireSearchEqualsTable()
			assert.Greater(t, bulks.Load(), int32(100))
			assert.InDelta(t, 5, overtookAt.Load(), 3)
		})
	}
}

func TestAFailingItemHoldsUpNothingAndIsTriedLessAndLess(t *testing.T) {
	s := newSite(t, 5)
	live := s.followed()
	var tries []time.Time
	var mu sync.Mutex
	s.OnBulk(func(_ int, call *faultproxy.Call) {
		mu.Lock()
		defer mu.Unlock()
		if bytes.Contains(call.Body, []byte("many")) {
			tries = append(tries, time.Now())
		}
	})
	s.exec("UPDATE t SET n = CASE id WHEN 1 THEN 'many' ELSE '0' END")
	require.ErrorIs(t, live.Wait(), eserr.ErrPartial)
	require.NoError(t, live.Wait("2"))
	assert.Equal(t, "0", s.found()["2"])
	status := live.Status()
	require.EqualValues(t, 1, status.Failing)
	assert.Equal(t, "1", status.Failures[0].ItemID)
	assert.Contains(t, status.Failures[0].Reason, "many")

	require.Eventually(t, func() bool { mu.Lock(); defer mu.Unlock(); return len(tries) > 2 }, testworld.Patience, 20*time.Millisecond)
	s.exec("UPDATE t SET n = '1' WHERE id = 1")
	live.Settles()
	assert.GreaterOrEqual(t, tries[2].Sub(tries[1]), 2*time.Second)
	assert.Zero(t, live.Status().Failing)
	assert.Equal(t, 1, s.said.count("an item fails"))
}

func TestARowWithNoIDIsAFailureUntilItGoes(t *testing.T) {
	s := newSite(t, 5)
	s.exec("ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER id DROP NOT NULL")
	live := s.followed()
	s.exec("INSERT INTO t VALUES (NULL, '77'), (2, '78')")
	require.ErrorIs(t, live.Wait(), eserr.ErrPartial)
	assert.EqualValues(t, 2, live.Status().Failing)
	assert.Equal(t, "2", s.found()["2"])
	s.exec("DELETE FROM t WHERE n IN ('77', '2')")
	live.Settles()
	s.requireSearchEqualsTable()
}

func TestTheGuardHoldsABurstAndNoLaterDelete(t *testing.T) {
	for name, rows := range map[string]int{"in one round": 30, "as a backlog": 200} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, rows)
			stop := s.replica().Follow()
			live := s.replica()
			live.Settles()
			s.exec("DELETE FROM t WHERE id > 5")
			require.ErrorContains(t, live.Wait(), "AllowMassDelete")
			s.exec("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (6, '0')")
			require.NoError(t, live.Wait("1", "6"))
			assert.Equal(t, 1, s.said.count("deletes are held"))

			stop()
			live.Follow(adapter.FollowOptions{RepairEvery: time.Second})
			live.Reaches(func(status adapter.Status) bool { return strings.Contains(status.LastRuns[0].FullReason, "asked for") })
			require.ErrorIs(t, live.Wait("7"), eserr.ErrPartial)
			assert.Len(t, s.found(), rows-1)
			status := live.Status()
			assert.Equal(t, []int64{int64(rows - 6), 0}, []int64{status.HeldDeletes, status.Failing})

			live.Refresh(waiting(adapter.RefreshOptions{AllowMassDelete: true})).Is(counts{Deleted: int64(rows - 6), Unchanged: 5})
			s.exec("DELETE FROM t WHERE id = 2")
			live.Settles()
			s.requireSearchEqualsTable()
		})
	}
}

func TestTheGuardAddsUpSmallDeletes(t *testing.T) {
	s := newSite(t, 40)
	live := s.followed()
	for id := 5; id <= 20; id += 5 {
		s.exec(fmt.Sprint("DELETE FROM t WHERE id <= ", id))
		live.Settles()
	}
	s.exec("DELETE FROM t WHERE id <= 25")
	require.ErrorIs(t, live.Wait(), eserr.ErrPartial)
	assert.Len(t, s.found(), 20)
}

func TestATableThatIsEmptiedAndFilledAgainLosesJustWhatItLacks(t *testing.T) {
	s := newSite(t, 30)
	live := s.followed()
	s.exec("TRUNCATE t")
	require.ErrorIs(t, live.Wait(), eserr.ErrPartial)
	s.exec("INSERT INTO t SELECT n, n FROM generate_series(2, 30) n")
	s.becomes("1", "")
	live.Settles()
	s.requireSearchEqualsTable()
}

func TestAHeldDeleteOutlastsARepairByHand(t *testing.T) {
	s := newSite(t, 40)
	live := s.followed()
	s.exec("DELETE FROM t WHERE id <= 20")
	live.Settles()
	s.exec("DELETE FROM t WHERE id <= 25")
	require.ErrorIs(t, live.Wait(), eserr.ErrPartial)
	live.Refresh(waiting(adapter.RefreshOptions{Full: true})).Is(counts{Failed: 5, Unchanged: 15}).Says("deletes are held")
}

func TestAHoldEndsWhenItsDocumentComesBack(t *testing.T) {
	w := newWorld(t)
	w.Fill("@ships", 16)
	fleet := w.Channel("fleet", "@ships:starship")
	fleet.Follow()
	fleet.Settles()
	servertest.DeleteAll(t, w.Server, w.Expand("@ships"))
	require.ErrorIs(t, fleet.Wait(), eserr.ErrPartial)
	held := fleet.Status().HeldDeletes
	w.Fill("@ships", 16)
	w.Put("@ships/15", `{"n":0}`)
	fleet.Settles()
	assert.Positive(t, held)
	assert.Equal(t, `{"n":0}`, w.Properties(w.ID("@ships/15")))
}

func TestAWaitAfterAHandoverKnowsWhatFails(t *testing.T) {
	s := newSite(t, 5)
	live := s.replica()
	stop := live.Follow()
	s.exec("UPDATE t SET n = 'many' WHERE id = 1")
	require.ErrorIs(t, live.Wait("1"), eserr.ErrPartial)
	stop()
	s.replica().Follow()
	require.ErrorIs(t, live.Wait("1"), eserr.ErrPartial)
}

func TestABacklogEndsThoughChangesKeepComing(t *testing.T) {
	s := newSite(t, 60)
	live := s.followed()
	s.OnBulk(func(nth int, _ *faultproxy.Call) { s.exec(fmt.Sprintf("UPDATE t SET n = '%d' WHERE id <= 10", nth)) })
	s.exec("UPDATE t SET n = '0'")
	live.Settles()
	assert.Equal(t, "0", s.found()["60"])
	s.Proxy.SetHook(nil)
}

func TestRepairAndVerifyWorkBesideLiveWrites(t *testing.T) {
	s := newSite(t, 150)
	live, elsewhere := s.followed(), s.replica()
	s.exec("INSERT INTO t VALUES (1000, '1')")
	live.Settles()
	stop := s.churn(150)
	require.ErrorIs(t, elsewhere.Refresh().Err, eserr.ErrBusy)
	for range 2 {
		require.NoError(t, elsewhere.Refresh(waiting(adapter.RefreshOptions{Full: true})).Err)
		verified := elsewhere.Verify()
		verified.Quietly()
		assert.False(t, verified.HasDifferences(), "%+v", verified.Counts)
	}
	// No trigger sees this, and no change of the schema shows it.
	s.exec("UPDATE t SET n = '2' WHERE id = 1000; DELETE FROM " + s.changesTable("thing") + " WHERE value = '1000'")
	assert.EqualValues(t, 1, elsewhere.Verify().Different)
	require.NoError(t, elsewhere.Refresh(waiting(adapter.RefreshOptions{Full: true})).Err)
	stop()
	live.Settles()
	s.requireSearchEqualsTable()
}

func (s *site) changesTable(view string) (name string) {
	require.NoError(s, s.db.QueryRowContext(s.Context(), "SELECT tablename FROM pg_tables WHERE tablename LIKE 'esthread_"+view+"%changes'").Scan(&name))
	return name
}

func TestAFollowerTrimsWhatItHasIndexed(t *testing.T) {
	s := newSite(t, 20)
	s.followed()
	s.exec("UPDATE t SET n = '0'")
	require.Eventually(t, func() bool {
		var kept int
		return s.db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+s.changesTable("thing")).Scan(&kept) == nil && kept == 0
	}, testworld.Patience, 50*time.Millisecond)
}

func TestAFollowerUndoesWhatOthersDoToItsIndex(t *testing.T) {
	t.Run("an edit, at its next glance", func(t *testing.T) {
		s := newSite(t, 5)
		s.followed()
		s.Put("@things/1", `{"n":"0"}`)
		s.becomes("1", "1")
	})
	t.Run("the loss of the index", func(t *testing.T) {
		s := newSite(t, 5)
		live := s.followed()
		s.Do(http.MethodDelete, "/@things-gen1", "")
		live.Settles()
		s.requireSearchEqualsTable()
		s.Do(http.MethodDelete, "/@things-gen1", "")
		s.exec("UPDATE t SET n = '0' WHERE id = 1")
		live.Settles()
		s.requireSearchEqualsTable()
		assert.Contains(t, string(s.Do(http.MethodGet, "/@things/_mapping", "")), `"n":{"type":"long"}`)
	})
}

func TestAMirrorWithNoUsableFeedIsComparedAtAnInterval(t *testing.T) {
	for name, adjust := range map[string]func(*adapter.Config){
		"none":    func(config *adapter.Config) { config.Mirror = struct{ thread.Reader }{config.Mirror} },
		"a blind": func(*adapter.Config) {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 5)
			s.view.NoInstall = true
			live := s.replica(adjust)
			live.Follow(adapter.FollowOptions{Interval: 100 * time.Millisecond})
			live.Settles()
			s.exec("UPDATE t SET n = '0'")
			s.becomes("5", "0")
			assert.LessOrEqual(t, s.said.count("level="), 1)
			live.Reaches(func(status adapter.Status) bool {
				return strings.Contains(fmt.Sprint(status.Problems), "its capture lacks") == (name == "a blind")
			})
		})
	}
}

func TestATwoWayChannelIsFollowedBothWays(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	fleet.Follow()
	w.Put("@ships/2", `{"a":2}`)
	w.Edit(id, `{"a":5,"b":1}`)
	fleet.Settles()
	assert.Equal(t, `{"a":2}`, w.Properties(w.ID("@ships/2")))
	assert.Equal(t, `{"a":5,"b":1}`, w.Source("@ships/1"))

	w.Edit(id, `{"a":"many","b":1}`)
	require.ErrorContains(t, fleet.Wait(), "many")
	require.ErrorContains(t, fleet.Wait(), "many")
	w.Edit(id, `{"a":6,"b":1}`)
	fleet.Settles()
	assert.Equal(t, `{"a":6,"b":1}`, w.Source("@ships/1"))
	fleet.Publish(adapter.PublishOptions{Options: adapter.Options{Wait: true}}).Is(counts{Unchanged: 2})
}

func TestAReplicaWithOtherIndicesSaysThatTheyAreNotKept(t *testing.T) {
	s := newSite(t, 5)
	s.followed()
	other := s.replica(func(config *adapter.Config) { config.Declared, config.Indices[0].Index = nil, s.Expand("@others") })
	other.Follow()
	require.ErrorIs(t, other.Wait(), eserr.ErrNotFollowed)
	assert.Contains(t, other.Status().Outage, "does not keep")
	require.Eventually(t, func() bool { return s.said.count("does not keep") == 1 }, testworld.Patience, 20*time.Millisecond)
}

func TestWhatNoWaitCanMendEndsTheCall(t *testing.T) {
	w := newWorld(t)
	fleet, _ := w.fleet()
	require.ErrorIs(t, fleet.Wait(), eserr.ErrNotFollowed)
	err := w.Channel("fleet", "@ships:starship", asMirror).Channel.Follow(t.Context(), adapter.FollowOptions{})
	require.ErrorIs(t, err, eserr.ErrInvalid)
}

func TestARetiredChannelCanBeDropped(t *testing.T) {
	s := newSite(t, 20)
	s.Channel("site 2", "").Publish()
	live := s.replica()
	stop := live.Follow()
	live.Settles()
	require.ErrorIs(t, live.Drop(t.Context()), eserr.ErrBusy)
	stop()
	for _, want := range [][]string{{"site", "site 2"}, {"site 2"}} {
		names, err := adapter.Channels(t.Context(), s.Ledger)
		require.NoError(t, err)
		assert.Equal(t, want, names)
		require.NoError(t, live.Drop(t.Context()))
	}
	assert.Len(t, s.found(), 20)
}
