package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

// many is enough small records for several batches of the largest size.
const many = 16_000

func ownBatchSize(config *adapter.Config) { config.BatchSize = 0 }

// watchedThread lets a test act at each write of a thread that has no feed and no links.
type watchedThread struct {
	thread.Thread
	apply func(nth int32, request thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error)
	calls atomic.Int32
}

func (w *watchedThread) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	return w.apply(w.calls.Add(1), request, func() ([]thread.Result, error) { return w.Thread.Apply(ctx, request) })
}

func (w *watchedThread) install(config *adapter.Config) { w.Thread, config.Thread = config.Thread, w }

func newWorld(t *testing.T) *testworld.World {
	t.Parallel()
	w := testworld.New(t)
	w.Do("PUT", "@ships", `{"settings":{"number_of_shards":1,"number_of_replicas":0}}`)
	w.Fill("@ships", many)
	return w
}

func TestASweepHasSeveralBatchesUnderWayAndTakesIdsInOrder(t *testing.T) {
	w := newWorld(t)
	var (
		secondBegun = make(chan struct{})
		mu          sync.Mutex
		batches     [][]string
		done        []int64
	)
	watched := &watchedThread{}
	watched.apply = func(_ int32, request thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error) {
		if len(request.Changes) < 5000 {
			return forward()
		}
		mu.Lock()
		batches = append(batches, lists.Map(request.Changes, thread.Change.ID))
		if len(batches) == 2 {
			close(secondBegun)
		}
		mu.Unlock()
		select {
		case <-secondBegun:
			return forward()
		case <-time.After(time.Minute):
			return nil, errors.New("no second batch began while the first was under way")
		}
	}
	channel := w.Channel("fleet", "@ships", ownBatchSize, watched.install)
	options := adapter.Options{OnProgress: func(progress adapter.Progress) { done = append(done, progress.Done) }}
	channel.Publish(adapter.PublishOptions{Options: options}).Is(adapter.Counts{Created: many}).Quietly()
	assert.True(t, slices.IsSorted(done), "progress went back: %v", done)

	require.GreaterOrEqual(t, len(batches), 2)
	slices.SortFunc(batches, slices.Compare)
	assert.True(t, slices.IsSorted(slices.Concat(batches...)))

	assert.JSONEq(t, `{"n":12345}`, w.Properties(w.ID("@ships/12345")))
	channel.Verify().Is(adapter.Counts{InSync: many})
}

func TestALaneThatFailsLosesNothingOfTheOthers(t *testing.T) {
	w := newWorld(t)
	failing := &watchedThread{}
	failing.apply = func(nth int32, _ thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error) {
		if nth == 2 {
			return nil, errors.New("the store is away")
		}
		return forward()
	}
	first := w.Channel("fleet", "@ships", ownBatchSize, failing.install).Publish()
	require.ErrorContains(t, first.Err, "the store is away")
	assert.EqualValues(t, w.ItemCount(), first.Created, "the report counts what the other lanes did")

	channel := w.Channel("fleet", "@ships", ownBatchSize)
	channel.Publish().Is(adapter.Counts{Created: many - first.Created, Unchanged: first.Created})
	channel.Publish().Is(adapter.Counts{Unchanged: many}).Quietly()
}

func TestAHostsPanicInALaneReachesItsCaller(t *testing.T) {
	w := newWorld(t)
	panicking := &watchedThread{}
	panicking.apply = func(_ int32, request thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error) {
		results, err := forward()
		if len(request.Changes) == 5000 {
			panic("the host's own")
		}
		return results, err
	}
	assert.PanicsWithValue(t, "the host's own", func() { w.Channel("fleet", "@ships", ownBatchSize, panicking.install).Publish() })

	// The lease was released, and the lanes' marks stand for writes that did land.
	written := int64(w.ItemCount())
	w.Channel("fleet", "@ships", ownBatchSize).Publish().Is(adapter.Counts{Created: many - written, Unchanged: written})
}

func TestALaneThatTheHostEndsIsNoSuccess(t *testing.T) {
	w := newWorld(t)
	exiting := &watchedThread{}
	exiting.apply = func(_ int32, request thread.ApplyRequest, forward func() ([]thread.Result, error)) ([]thread.Result, error) {
		if len(request.Changes) == 5000 {
			runtime.Goexit()
		}
		return forward()
	}
	require.ErrorContains(t, w.Channel("fleet", "@ships", ownBatchSize, exiting.install).Publish().Err, "ended its goroutine")
}

func TestAnIdThatExistsTwiceFailsOnceWhateverItsBatches(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	w.Do("PUT", "@ships", `{"settings":{"number_of_shards":2,"number_of_replicas":0}}`)
	w.Fill("@ships", many)
	for routing := range 8 {
		w.Do("PUT", fmt.Sprint("@ships/_doc/twin?routing=", routing), `{"n":-1}`)
	}
	result := w.Channel("fleet", "@ships", ownBatchSize).Publish()
	assert.EqualValues(t, 1, result.Failed)
	result.Says("exists twice")
}

func TestAFirstRefreshNeitherGetsNorScansAnEmptyIndex(t *testing.T) {
	t.Parallel()
	w := testworld.New(t)
	w.Do("PUT", "@ships", `{"settings":{"number_of_shards":1,"number_of_replicas":0}}`)
	const count = 7000
	for n := range count {
		w.Add(fmt.Sprint(n), "fleet", fmt.Sprintf(`{"n":%d}`, n), "ship")
	}
	// Someone gets in between the plan and the first write.
	w.OnFirstBulk(func(*faultproxy.Call) { w.Put("@ships/4321", `{"n":-1}`) })
	mirror := w.Channel("fleet", "@ships:ship", ownBatchSize, func(config *adapter.Config) {
		config.Mirror, config.Thread = config.Thread, nil
	})
	mirror.Refresh().Is(adapter.Counts{Created: count - 1, Updated: 1})
	var read int
	for _, request := range w.Proxy.Requests() {
		if request.Is("POST", "_mget") {
			read += strings.Count(string(request.Body), `"_id"`)
		}
		assert.False(t, request.Is("POST", "_pit") || request.Is("POST", "point_in_time"), "it was scanned")
	}
	assert.Equal(t, 2, read, "only the document that collided is read: back, and then afresh")
	mirror.Verify().Is(adapter.Counts{InSync: count})
}
