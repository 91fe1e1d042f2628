package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/bridge"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

// few is enough records for every lane, in the small batches of inSmallLanes.
const few = 100

// inSmallLanes runs a full operation with lanes and batches of ten or twenty, which no host can ask for.
func inSmallLanes(ctx context.Context, channel *testworld.Channel, operation plan.Operation) (report.Result, error) {
	config := bridge.Borrow[*adapter.Channel, adapter.Report]().Config(channel.Channel, nil)
	config.BatchSize, config.LargestBatch, config.SideBySide = 10, 20, true
	session, err := run.Open(config)
	if err != nil {
		return report.Result{}, err
	}
	return session.Run(ctx, plan.Request{Operation: operation}, run.Hooks{})
}

var errDied = errors.New("the process has died")

// dyingLedger takes so many commits, and then only the lease's release, which spares the test a wait.
type dyingLedger struct {
	thread.Ledger
	left atomic.Int32
}

func (l *dyingLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	releases := len(swaps) == 2 && swaps[0].New == nil && swaps[1].New == nil
	if !releases && l.left.Add(-1) < 0 {
		return false, errDied
	}
	return l.Ledger.CompareAndSwap(ctx, swaps)
}

func (l *dyingLedger) install(config *adapter.Config) { l.Ledger, config.Ledger = config.Ledger, l }

func setDocuments(w *testworld.World, value int) {
	var lines strings.Builder
	for id := range few {
		fmt.Fprintf(&lines, "{\"index\":{\"_id\":\"%d\"}}\n{\"n\":%d}\n", id, value)
	}
	w.Do("POST", "@ships/_bulk?refresh=true", lines.String())
}

// A value that goes back after a write whose base was never stored looks unchanged. Only a mark tells.
func TestNoEditIsLostWhereverLanesDie(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	setDocuments(w, 0)
	channel := w.Channel("fleet", "@ships", ownBatchSize)
	channel.Publish().Is(adapter.Counts{Created: few})

	var mostInDoubt int64
	for commits := int32(1); ; commits++ {
		setDocuments(w, int(commits))
		dying := &dyingLedger{}
		dying.left.Store(commits)
		_, err := inSmallLanes(t.Context(), w.Channel("fleet", "@ships", dying.install), plan.Publish)
		if err == nil {
			break
		}
		require.ErrorIs(t, err, errDied)

		setDocuments(w, 0)
		soft, err := inSmallLanes(t.Context(), channel, plan.SoftRefresh)
		require.NoError(t, err)
		require.Equal(t, soft.Records.Updated, soft.Records.Conflicts, "an edit was replaced in silence")
		mostInDoubt = max(mostInDoubt, soft.Records.Conflicts)

		setDocuments(w, 0)
		_, err = inSmallLanes(t.Context(), channel, plan.Publish)
		require.NoError(t, err)
		channel.Verify().Is(adapter.Counts{InSync: few})
	}
	assert.Positive(t, mostInDoubt)
}

func TestAStopLeavesNoMarkThoughLanesTakeTurns(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	setDocuments(w, 0)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var store sync.Mutex
	slow := &watchedThread{}
	slow.apply = func(nth int32, _ thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error) {
		if nth == 3 {
			stop()
		}
		<-ctx.Done()
		store.Lock()
		defer store.Unlock()
		time.Sleep(900 * time.Millisecond) // One fits a period of grace, and three do not.
		return forward()
	}
	stopped, err := inSmallLanes(ctx, w.Channel("fleet", "@ships", slow.install), plan.Publish)
	require.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 60, stopped.Records.Created)

	setDocuments(w, 1)
	w.Channel("fleet", "@ships").Publish().Is(adapter.Counts{Created: few - 60, Updated: 60}).Quietly()
}

func TestLanesFollowAnAliasThatRollsOverMoreThanOnce(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	w.Do("PUT", "@ships-000001", `{"aliases":{"@ships":{"is_write_index":true}}}`)
	for n := range few {
		w.Add(fmt.Sprint(n), "fleet", fmt.Sprintf(`{"n":%d}`, n), "ship")
	}
	var turn sync.Mutex
	w.OnBulk(func(_ int, call *faultproxy.Call) {
		turn.Lock()
		defer turn.Unlock()
		w.Do("POST", "@ships/_rollover", "")
		call.Forward()
	})
	mirror := w.Channel("fleet", "@ships:ship", func(config *adapter.Config) {
		config.Mirror, config.Thread = config.Thread, nil
	})
	total, err := inSmallLanes(t.Context(), mirror, plan.Refresh)
	require.NoError(t, err)
	assert.Equal(t, report.Counts{Created: few}, total.Records)
	mirror.Verify().Is(adapter.Counts{InSync: few})
}
