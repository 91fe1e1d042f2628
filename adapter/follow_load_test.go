package adapter_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestATakeoverCatchesUpWhileChangesKeepComing(t *testing.T) {
	s := newSite(t, 60)
	live := s.replica(func(config *adapter.Config) { config.BatchSize = 10 })
	stop := live.Follow()
	live.Settles()
	stop()
	// The backlog is left to a run, and more than a page of changes comes in during each round of fresh ones.
	s.exec("UPDATE t SET n = '0'")
	var begun atomic.Bool
	s.Proxy.SetHook(func(call *faultproxy.Call) {
		if begun.Swap(true) && (!call.Is(http.MethodPost, "_bulk") || !bytes.Contains(call.Body, []byte(`"_id":"1"`))) {
			return
		}
		_, err := s.db.ExecContext(s.Context(), strings.Repeat("UPDATE t SET n = n::int + 1 WHERE id = 1;", 12))
		assert.True(t, err == nil || s.Context().Err() != nil, err)
	})
	live.Follow()
	live.Settles()
}

// pagingView tells of each page of changes that has more after it.
type pagingView struct {
	*sqlview.View
	onMore func()
}

func (v pagingView) Changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	page, err := v.View.Changes(ctx, request)
	if page.More {
		v.onMore()
	}
	return page, err
}

func TestAChangeMadeWhileABacklogIsSizedUpStillOvertakesIt(t *testing.T) {
	s := newSite(t, 500)
	var pages, overtookAt atomic.Int32
	live := s.followed(func(config *adapter.Config) {
		config.BatchSize = 10
		config.Mirror = pagingView{s.open(s.view), func() {
			if pages.Add(1) == 3 {
				_, err := s.db.ExecContext(s.Context(), "INSERT INTO t VALUES (99999, '424242')")
				assert.NoError(t, err)
			}
		}}
	})
	s.OnBulk(func(nth int, call *faultproxy.Call) {
		if bytes.Contains(call.Body, []byte("424242")) {
			overtookAt.Store(int32(nth))
		}
	})
	s.exec("UPDATE t SET n = '0'")
	live.Settles()
	s.requireSearchEqualsTable()
	assert.InDelta(t, 2, overtookAt.Load(), 1)
}

func TestFreshDeletesAmidARunsOwnDisturbNeither(t *testing.T) {
	s := newSite(t, 80)
	live := s.followed(func(config *adapter.Config) { config.BatchSize = 10 })
	var deleteBatches atomic.Int32
	s.OnBulk(func(_ int, call *faultproxy.Call) {
		if bytes.Contains(call.Body, []byte(`{"delete"`)) && deleteBatches.Add(1) == 3 {
			// Few enough changes to be taken as fresh ones, yet by now so many that the delete waits for the guard.
			s.exec("DELETE FROM t WHERE id = 80; UPDATE t SET n = '1' WHERE id > 64")
		}
	})
	s.exec("DELETE FROM t WHERE id <= 38; UPDATE t SET n = '0'")
	live.Settles()
	live.Settles()
	s.requireSearchEqualsTable()
	assert.Zero(t, s.said.count("held up"))
}

func TestFreshChangesGoOnWhileALoadsRefreshesWait(t *testing.T) {
	s := newSite(t, 100)
	live := s.replica()
	var refreshes atomic.Int32
	var loaded atomic.Bool
	indexed, overtaken := make(chan bool, 2), make(chan bool, 2)
	s.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_bulk") {
			loaded.Store(true)
			if bytes.Contains(call.Body, []byte("424242")) {
				indexed <- true
			}
		}
		if !call.Is(http.MethodPost, "_refresh") || !loaded.Load() || refreshes.Add(1) > 2 {
			return
		}
		s.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '424242')", 1000+refreshes.Load()))
		select {
		case <-indexed:
			overtaken <- true
		case <-time.After(20 * time.Second):
			overtaken <- false
		}
	})
	live.Follow()
	assert.True(t, <-overtaken, "the load's own refresh")
	assert.True(t, <-overtaken, "that of the changes made meanwhile")
	live.Settles()
	s.requireSearchEqualsTable()
}
