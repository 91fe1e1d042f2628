package commitlog_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/sink/commitlog"
)

// weighedStore notes the most bytes of records that were read and not yet removed.
type weighedStore struct {
	commitlog.Store

	mu   sync.Mutex
	held map[string]int
	most int
}

func (s *weighedStore) Read(ctx context.Context, query commitlog.Query) ([]commitlog.Record, error) {
	records, err := s.Store.Read(ctx, query)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range records {
		s.held[record.ID] = len(record.Body)
	}
	sum := 0
	for _, size := range s.held {
		sum += size
	}
	s.most = max(s.most, sum)
	return records, err
}

func (s *weighedStore) Remove(ctx context.Context, records []commitlog.Record) ([]string, error) {
	s.mu.Lock()
	for _, record := range records {
		delete(s.held, record.ID)
	}
	s.mu.Unlock()
	return s.Store.Remove(ctx, records)
}

// commitLarge gives each of 24 entities a small entry, and then one of half a megabyte.
func (r *rig) commitLarge(v int) {
	var entries []commitlog.Entry
	for entity := range 24 {
		entries = append(entries, put(fmt.Sprint(entity), `{"v":0}`), put(fmt.Sprint(entity), fmt.Sprintf(`{"v":%d%s}`, v, strings.Repeat(" ", 500_000))))
	}
	r.commit(entries...)
}

func TestSweepHoldsAFewMegabytesOfLargeEntries(t *testing.T) {
	for mode, want := range map[commitlog.Mode]int{commitlog.History: 48, commitlog.Latest: 24} {
		t.Run(fmt.Sprint("mode ", mode), func(t *testing.T) {
			onRigs(t, mode, func(r *rig) {
				r.commitLarge(1)
				store := &weighedStore{Store: r.config.Store, held: map[string]int{}}
				r.config.Store = store
				job, _ := r.sweeper(newLog(r, r.config))
				require.NoError(r, job.Sweep(r.Context()))
				assert.Less(r, store.most, 6<<20)
				assert.Len(r, r.history(), want)
				assert.Equal(r, 24, strings.Count(strings.Join(r.history(), ""), `{"v":1`))
				assert.Zero(r, r.rows())
			})
		})
	}
}

func TestLatestComparesAFewMegabytesAtATime(t *testing.T) {
	onRigs(t, commitlog.Latest, func(r *rig) {
		if r.database.Driver == "pgx" {
			r.Skip("the database plays no part")
		}
		r.commitLarge(1)
		r.Proxy.SetHook(func(call *faultproxy.Call) {
			call.Forward()
			assert.Less(r, len(call.Forward().Body), 6<<20)
		})
		r.deliver()
		assert.Zero(r, r.rows())
	})
}
