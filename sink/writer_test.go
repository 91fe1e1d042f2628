package sink_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/sink"
)

func newWriter(t *testing.T, client *sink.Client, results *collector) *sink.Writer {
	t.Helper()
	writer, err := client.NewWriter(t.Context(), sink.WriterConfig{OnResult: results.add, FlushInterval: time.Hour})
	require.NoError(t, err)
	return writer
}

func TestCountsAddUpWhenAnAddTriggersAFailingFlush(t *testing.T) {
	r := newRig(t, sink.Config{BatchItems: 2, Workers: 1, Retries: -1})
	r.OnFirstBulk(func(call *faultproxy.Call) { call.Answer(500, "") })
	var results collector
	writer := newWriter(t, r.client, &results)
	for _, body := range []string{`{}`, `{}`, `{}`, `broken`, `{}`} {
		require.NoError(t, writer.Add(t.Context(), r.doc("", body)))
	}
	require.ErrorIs(t, writer.Flush(t.Context()), eserr.ErrPartial)
	require.NoError(t, writer.Flush(t.Context()), "nothing has failed since")
	require.ErrorContains(t, writer.Close(t.Context()), "some items failed (3), the first: bulk write: HTTP 500")

	assert.Equal(t, "failed failed created failed created", outcomes(results.all()))
	stats := writer.Stats()
	assert.Equal(t, []int64{5, 2, 3, 0, 3}, []int64{stats.Accepted, stats.Succeeded, stats.Failed, stats.Pending, stats.Requests})
	assert.Len(t, r.Stored(), 2)
}

func TestCallerMayReuseItsBytes(t *testing.T) {
	r := newRig(t, sink.Config{})
	writer := newWriter(t, r.client, new(collector))
	item := r.doc("a", `{"n":1}`)
	require.NoError(t, writer.Add(t.Context(), item))
	copy(item.Body, `{"n":2}`)
	require.NoError(t, writer.Close(t.Context()))
	assert.Equal(t, map[string]string{"a": `{"n":1}`}, r.Stored())
}

func TestDelayedRequestIsNotOvertaken(t *testing.T) {
	r := newRig(t, sink.Config{BatchItems: 1, Workers: 2})
	r.Do("PUT", "/"+r.Index, "")
	r.OnFirstBulk(func(call *faultproxy.Call) { call.Delay(300 * time.Millisecond) })
	writer := newWriter(t, r.client, new(collector))
	require.NoError(t, writer.Add(t.Context(), r.doc("a", `{"v":1}`)))
	require.NoError(t, writer.Add(t.Context(), r.doc("a", `{"v":2}`)))
	require.NoError(t, writer.Close(t.Context()))
	assert.Equal(t, map[string]string{"a": `{"v":2}`}, r.Stored())
}

func TestCloseTwiceWhileAddingWithTheServerDown(t *testing.T) {
	r := newRig(t, sink.Config{BatchItems: 3, Workers: 2, RetryDelay: time.Hour})
	down := make(chan struct{})
	r.OnBulk(func(nth int, call *faultproxy.Call) {
		if call.Reset(); nth == 1 {
			close(down)
		}
	})
	var results collector
	writer := newWriter(t, r.client, &results)
	var group sync.WaitGroup
	accepted := 0
	group.Go(func() {
		for ; ; accepted++ {
			if err := writer.Add(t.Context(), r.doc("", `{}`)); err != nil {
				assert.ErrorIs(t, err, sink.ErrClosed)
				return
			}
		}
	})
	<-down
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	for range 2 {
		group.Go(func() { assert.ErrorIs(t, writer.Close(ctx), context.DeadlineExceeded) })
	}
	group.Wait()
	assert.Len(t, results.all(), accepted)
	assert.Equal(t, int64(accepted), writer.Stats().Failed)
}

func TestBatchesGoByCountBytesAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var results collector
		writer := newWriter(t, newClient(t, sink.Config{Transport: transportFunc(acceptAll), Workers: 1, BatchItems: 3, BatchBytes: 1000}), &results)
		after := func(wait time.Duration, items ...sink.Item) int {
			for _, item := range items {
				require.NoError(t, writer.Add(t.Context(), item))
			}
			time.Sleep(wait)
			synctest.Wait()
			return len(results.all())
		}
		large := anyDoc("")
		large.Body = []byte(`{"s":"` + strings.Repeat("x", 1000) + `"}`)

		assert.Equal(t, 0, after(0, anyDoc(""), anyDoc("")))
		assert.Equal(t, 3, after(0, anyDoc("")), "by count")
		assert.Equal(t, 5, after(time.Minute, anyDoc(""), large), "by bytes")
		assert.Equal(t, 5, after(time.Hour-2, anyDoc("")))
		assert.Equal(t, 5, after(1, anyDoc("")))
		assert.Equal(t, 7, after(1), "by the age of the first item")
		require.NoError(t, writer.Close(t.Context()))
	})
}

// gated holds every request until the gate closes.
func gated(gate chan struct{}) transportFunc {
	return func(request *http.Request) (*http.Response, error) {
		select {
		case <-gate:
			return acceptAll(request)
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

func TestBackPressure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		writer := newWriter(t, newClient(t, sink.Config{Transport: gated(gate), Workers: 2, BatchItems: 10}), new(collector))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var err error
		for n := 0; err == nil && n < 1000; n++ {
			err = writer.Add(ctx, anyDoc(""))
		}
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, writer.Flush(ctx), context.DeadlineExceeded)
		assert.Equal(t, int64(40), writer.Stats().Pending)

		close(gate)
		require.NoError(t, writer.Flush(t.Context()))
		assert.Equal(t, int64(40), writer.Stats().Succeeded)
		require.NoError(t, writer.Close(t.Context()))
	})
}

func TestEndOfTheWritersContextStopsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var results collector
		writer, err := newClient(t, sink.Config{Transport: gated(nil), Workers: 1, BatchItems: 1}).NewWriter(ctx, sink.WriterConfig{OnResult: results.add})
		require.NoError(t, err)
		require.NoError(t, writer.Add(t.Context(), anyDoc("sent")))
		require.NoError(t, writer.Add(t.Context(), anyDoc("waiting")))
		cancel()
		synctest.Wait()
		require.ErrorIs(t, writer.Add(t.Context(), anyDoc("late")), context.Canceled)
		require.Equal(t, "failed failed", outcomes(results.all()))
		assert.Equal(t, []bool{true, false}, []bool{results.all()[0].MaybeApplied, results.all()[1].MaybeApplied})
	})
}

func TestFireAndForgetNeverBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		feed, err := newClient(t, sink.Config{Transport: gated(gate), Workers: 1, BatchItems: 10}).NewFireAndForget(t.Context(), sink.FireAndForgetConfig{})
		require.NoError(t, err)
		began := time.Now()
		for n := range 100 {
			assert.Equal(t, n < 20, feed.Send(anyDoc(strconv.Itoa(n))))
			synctest.Wait()
		}
		assert.Zero(t, time.Since(began))
		assert.Equal(t, sink.FireAndForgetStats{Offered: 100, Pending: 20, Dropped: 80}, feed.Stats())

		close(gate)
		require.NoError(t, feed.Close(t.Context()))
		assert.False(t, feed.Send(anyDoc("late")))
		assert.Equal(t, sink.FireAndForgetStats{Offered: 101, Stored: 20, Dropped: 81}, feed.Stats())
	})
}

func TestFireAndForgetNeverRetries(t *testing.T) {
	r := newRig(t, sink.Config{Workers: 1, BatchItems: 2})
	r.OnBulk(func(nth int, call *faultproxy.Call) {
		switch nth {
		case 1:
			call.Reset()
		case 2:
			putOff(call, func(position int) bool { return position == 0 })
		}
	})
	var failures atomic.Int32
	firstFailure := make(chan struct{})
	feed, err := r.client.NewFireAndForget(t.Context(), sink.FireAndForgetConfig{FlushInterval: time.Hour, OnFailure: func(sink.Result) {
		if failures.Add(1) == 1 {
			close(firstFailure)
		}
	}})
	require.NoError(t, err)
	require.True(t, feed.Send(r.doc("a", `{}`)) && feed.Send(r.doc("b", `{}`)))
	<-firstFailure
	require.True(t, feed.Send(r.doc("c", `{}`)) && feed.Send(r.doc("d", `{}`)))
	require.NoError(t, feed.Close(t.Context()))

	assert.Equal(t, []string{"a b", "c d"}, r.sentIDs())
	assert.Equal(t, sink.FireAndForgetStats{Offered: 4, Stored: 1, Failed: 3}, feed.Stats())
	assert.Equal(t, int32(3), failures.Load())
	assert.Equal(t, map[string]string{"d": `{}`}, r.Stored())
}

func TestWriteOfTwoFullBatchesTakesOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(t, sink.Config{BatchItems: 500, Transport: transportFunc(func(request *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			return acceptAll(request)
		})})
		items := make([]sink.Item, 1000)
		for i := range items {
			items[i] = anyDoc(strconv.Itoa(i))
		}
		began := time.Now()
		for _, result := range client.Write(t.Context(), items...) {
			require.NoError(t, result.Err)
		}
		assert.Equal(t, time.Second, time.Since(began))
	})
}
