package adapter_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/internal/sync/ledger"
)

// traffic writes to a site and searches it without pause. Each n only grows, and no id is used twice.
type traffic struct {
	s *site
	// deleted holds the ids whose delete has been sent.
	deleted  sync.Map
	searches atomic.Int64
	stop     func()
}

func (s *site) startTraffic(rows int) *traffic {
	ctx, cancel := context.WithCancel(s.Context())
	var workers sync.WaitGroup
	tr := &traffic{s: s, stop: func() { cancel(); workers.Wait() }}
	s.Cleanup(tr.stop)
	workers.Go(func() { tr.write(ctx, rows) })
	workers.Go(func() { tr.search(ctx) })
	return tr
}

func (tr *traffic) write(ctx context.Context, rows int) {
	random := rand.New(rand.NewPCG(1, 2))
	ids := make([]int, rows)
	for i := range ids {
		ids[i] = i + 1
	}
	for n := rows + 1; ctx.Err() == nil; n++ {
		at := random.IntN(rows)
		statement := fmt.Sprintf("UPDATE t SET n = %d WHERE id = %d", n, ids[at])
		if n%5 == 0 {
			tr.deleted.Store(strconv.Itoa(ids[at]), true)
			statement, ids[at] = fmt.Sprintf("DELETE FROM t WHERE id = %d; INSERT INTO t VALUES (%d, %[2]d)", ids[at], n), n
		}
		_, err := tr.s.db.ExecContext(context.WithoutCancel(ctx), statement)
		assert.NoError(tr.s, err)
		time.Sleep(25 * time.Millisecond)
	}
}

func (tr *traffic) search(ctx context.Context) {
	last, gone := map[string]int{}, map[string]bool{}
	for ; ctx.Err() == nil && !tr.s.Failed(); time.Sleep(20 * time.Millisecond) {
		now := map[string]int{}
		for id, text := range tr.s.found() {
			now[id], _ = strconv.Atoi(text)
			assert.False(tr.s, gone[id], "%s is back", id)
			assert.GreaterOrEqual(tr.s, now[id], last[id], "%s has gone back", id)
		}
		for id := range last {
			if _, found := now[id]; !found {
				_, deleted := tr.deleted.Load(id)
				assert.True(tr.s, deleted, "%s is missing", id)
				gone[id] = true
			}
		}
		last = now
		tr.searches.Add(1)
	}
}

func (s *site) busy(mappings string) func(*adapter.Config) {
	return func(config *adapter.Config) {
		s.declaring(mappings)(config)
		config.BatchSize, config.Lease = 50, 10*time.Second
		config.Logger = slog.New(slog.NewTextHandler(s.said, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
}

// refreshLive stands for the server's timer, which could otherwise hide a swap that does not refresh.
func (s *site) refreshLive() {
	ctx, cancel := context.WithCancel(s.Context())
	var timer sync.WaitGroup
	s.Cleanup(func() { cancel(); timer.Wait() })
	timer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			s.Do(http.MethodPost, "/@things/_refresh", "")
		}
	})
}

func (tr *traffic) endsExact(follower *channel) {
	tr.stop()
	follower.Settles()
	tr.s.requireSearchEqualsTable()
	assert.Greater(tr.s, tr.searches.Load(), int64(10))
}

func TestSearchesNeverGoBackThroughTwoRebuildsAtOnceAndARollbackWithOldAndNewReplicas(t *testing.T) {
	s, ctx := newSite(t, 200), t.Context()
	old, next := s.followed(s.busy(asNumber)), s.replica(s.busy(asKeyword))
	next.Follow()
	s.refreshLive()
	tr := s.startTraffic(200)

	var rebuilds sync.WaitGroup
	for range 2 {
		replica := s.replica(s.busy(asKeyword))
		rebuilds.Go(func() {
			_, err := replica.Rebuild(ctx, plainBuild)
			assert.NoError(t, err)
		})
	}
	rebuilds.Wait()
	assert.Equal(t, []string{"things-gen1", "things-gen2"}, s.behind("@things*"))
	for range 2 {
		s.succeeds(old.Rebuild(ctx, plainBuild))
		assert.Equal(t, []string{"things-gen2"}, s.behind("@things"))
		s.succeeds(old.Rollback(ctx, whole))
		assert.Equal(t, []string{"things-gen1"}, s.behind("@things"))
		s.succeeds(next.Rebuild(ctx, plainBuild))
		next.Settles()
	}
	tr.endsExact(old)
	assert.Equal(t, 1, s.said.count("msg=\"comparing everything\""), "only the first load does, and no handover")
	assert.Equal(t, s.Documents("@things-gen1"), s.Documents("@things-gen2"))
}

func TestSearchesNeverGoBackWhenARebuildRollbackOrRetireIsKilledAtAnyStep(t *testing.T) {
	s, ctx := newSite(t, 60), t.Context()
	follower := s.followed(s.busy(asNumber))
	s.refreshLive()
	tr := s.startTraffic(60)

	// killed reports whether the operation had that many steps. It is then run again.
	killed := func(steps int, mappings string, operation func(*channel) (adapter.Report, error)) bool {
		f := newFuse(s.world, steps)
		_, err := operation(s.replica(s.busy(mappings), func(config *adapter.Config) {
			config.Transport, config.Ledger = f, f
		}))
		if f.blown() {
			t.Logf("killed at step %d: %v", steps, f.last.Load())
			f.endLease()
			_, err = operation(s.replica(s.busy(mappings)))
		}
		require.NoError(t, err)
		return f.blown()
	}
	rebuild := func(c *channel) (adapter.Report, error) { return c.Rebuild(ctx, plainBuild) }
	rollback := func(c *channel) (adapter.Report, error) { return c.Rollback(ctx, whole) }
	retire := func(c *channel) (adapter.Report, error) { return c.Retire(ctx, whole) }
	steps := 1
	for more := true; more && !t.Failed(); steps += stride() {
		more = killed(steps, asKeyword, rebuild)
		require.NotEqual(t, []string{"things-gen1"}, s.behind("@things"))
		require.Len(t, s.behind("@things*"), 2)
		more = killed(steps, asKeyword, rollback) || more
		require.Equal(t, []string{"things-gen1"}, s.behind("@things"))
		more = killed(steps, asKeyword, retire) || more
		require.Equal(t, []string{"things-gen1"}, s.behind("@things*"))
	}
	assert.Greater(t, steps, 8)
	tr.endsExact(follower)
	assert.Equal(t, 60, s.ledgerKeys("/r/@things"))
}

// trimWatch fails a trim past the cursor from which the next holder of the lease reads on.
type trimWatch struct {
	*sqlview.View
	s     *site
	trims *atomic.Int32
}

func (w trimWatch) Trim(ctx context.Context, channel, cursor string) error {
	told, err := ledger.New(w.s.Ledger, channel).Follower(ctx)
	assert.NoError(w.s, err)
	assert.Equal(w.s, told.Value.Cursor, cursor)
	w.trims.Add(1)
	return w.View.Trim(ctx, channel, cursor)
}

func TestARunInAFollowersPlaceTrimsOnlyWhatThatHasHad(t *testing.T) {
	s := newSite(t, 20)
	s.followed()
	s.startTraffic(20)
	var trims atomic.Int32
	other := s.replica(func(config *adapter.Config) { config.Mirror = trimWatch{s.open(s.view), s, &trims} })
	for range 3 {
		require.NoError(t, other.Refresh(adapter.RefreshOptions{Options: adapter.Options{Wait: true}}).Err)
	}
	assert.Positive(t, trims.Load())
}
