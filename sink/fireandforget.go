package sink

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/esthread/esthread/adapter/esretry"
)

// FireAndForgetConfig holds what a [FireAndForget] needs beyond its client's settings.
type FireAndForgetConfig struct {
	// FlushInterval is the longest that an item waits for its batch to fill. Zero means one second.
	FlushInterval time.Duration
	// OnFailure gets each item that was queued but not stored, from a background goroutine. It may
	// be nil, and must not call Close.
	OnFailure func(Result)

	_ [0]func()
}

// FireAndForgetStats counts items. Offered is always the sum of the others.
type FireAndForgetStats struct {
	Offered, Stored, Pending int64
	// Dropped were never queued, because the queue was full or closed.
	Dropped int64
	// Failed were invalid, refused or lost on their one try.
	Failed int64

	_ struct{}
}

// FireAndForget sends items that are not worth waiting for, such as an action log. It never blocks
// its caller and never retries. It holds as much as a [Writer], and is safe for concurrent use.
type FireAndForget struct {
	writer  *Writer
	dropped atomic.Int64
}

// NewFireAndForget starts a feed, which must be closed. Its requests carry ctx.
func (c *Client) NewFireAndForget(ctx context.Context, config FireAndForgetConfig) (*FireAndForget, error) {
	once := c.config
	once.Retry, once.ReadBack = &esretry.Policy{}, ReadBackNever
	writer, err := newClient(once).NewWriter(ctx, WriterConfig{
		FlushInterval: config.FlushInterval,
		OnResult: func(result Result) {
			if result.Err != nil && config.OnFailure != nil {
				config.OnFailure(result)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return &FireAndForget{writer: writer}, nil
}

// Send queues an item and reports true or, if there is no room, drops it.
func (f *FireAndForget) Send(item Item) bool {
	fault := f.writer.client.Check(item)
	full, err := f.writer.offer(f.writer.laneFor(item.ID), &item, fault)
	if full == nil && err == nil {
		return true
	}
	f.dropped.Add(1)
	f.writer.client.telemetry.countDropped()
	return false
}

// Close sends what is queued, or fails it once ctx ends. Failures are in the counts, so its only
// error is that of ctx. It can be called at any time, and again.
func (f *FireAndForget) Close(ctx context.Context) error {
	if f.writer.Close(ctx) != nil {
		return ctx.Err()
	}
	return nil
}

// Stats returns the counts so far.
func (f *FireAndForget) Stats() FireAndForgetStats {
	queued, dropped := f.writer.Stats(), f.dropped.Load()
	return FireAndForgetStats{
		Offered: queued.Accepted + dropped,
		Stored:  queued.Succeeded, Pending: queued.Pending, Dropped: dropped, Failed: queued.Failed,
	}
}
