package sink

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
)

// WriterConfig holds what a [Writer] needs beyond its client's settings.
type WriterConfig struct {
	// OnResult gets the result of every accepted item. Calls come one at a time from the writer's
	// goroutines, in order for each id, and hold up the writing. It must not call Add, Flush or Close.
	OnResult func(Result)
	// FlushInterval is the longest that an item waits for its batch to fill. Zero means one second.
	FlushInterval time.Duration

	_ [0]func()
}

// Writer sends a stream of items in the background. It holds two batches for each worker, and
// makes Add wait when they are full. It is safe for concurrent use.
type Writer struct {
	client  *Client
	config  WriterConfig
	abort   context.CancelCauseFunc
	serial  atomic.Uint32
	workers sync.WaitGroup
	// reporting lets one worker at a time call OnResult.
	reporting sync.Mutex

	mu    sync.Mutex
	lanes []*lane
	// stopped is why no more items are taken.
	stopped               error
	stats                 Stats
	overall, sinceFlushed failures
}

// lane is one worker's share of the ids. Its fields are guarded by the writer's mutex.
type lane struct {
	open *batch
	// due means that the open batch goes as soon as the worker is free.
	due  bool
	wake *sync.Cond
	age  *time.Timer
	// taken closes when the worker takes the open batch, and openDone when it has reported it.
	// sentDone is the openDone of the batch before.
	taken, openDone, sentDone chan struct{}
}

type failures struct {
	count int64
	first error
}

func (f *failures) add(err error) {
	f.count++
	if f.first == nil {
		f.first = err
	}
}

func (f *failures) err() error {
	if f.count == 0 {
		return nil
	}
	return fmt.Errorf("%w (%d), the first: %w", eserr.ErrPartial, f.count, f.first)
}

// NewWriter starts a writer, which must be closed. Its requests carry ctx; when that ends, the
// writer stops and fails the items that it holds.
func (c *Client) NewWriter(ctx context.Context, config WriterConfig) (*Writer, error) {
	if config.FlushInterval < 0 {
		return nil, fmt.Errorf("sink: %w: FlushInterval is negative", eserr.ErrInvalid)
	}
	config.FlushInterval = cmp.Or(config.FlushInterval, time.Second)
	w := &Writer{client: c, config: config}
	ctx, w.abort = context.WithCancelCause(ctx)
	for range c.config.Workers {
		w.lanes = append(w.lanes, &lane{
			open: newBatch(), wake: sync.NewCond(&w.mu), taken: make(chan struct{}), openDone: make(chan struct{}),
		})
	}
	for _, l := range w.lanes {
		w.workers.Go(func() { w.work(ctx, l) })
	}
	context.AfterFunc(ctx, func() { w.stop(fmt.Errorf("%w: %w", ErrClosed, context.Cause(ctx))) })
	return w, nil
}

// Add accepts an item, which then gets exactly one result; that of an invalid item is a failure.
// An error means that the item was not accepted: the writer is closed, or ctx has ended.
func (w *Writer) Add(ctx context.Context, item Item) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fault := w.client.Check(item)
	l := w.laneFor(item.ID)
	for {
		taken, err := w.offer(l, &item, fault)
		if taken == nil {
			return err
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *Writer) laneFor(id string) *lane {
	return w.lanes[w.client.laneOf(id, int(w.serial.Add(1)%maxWorkers), len(w.lanes))]
}

// offer adds the item to the lane or, if that is full, returns a channel to wait on.
func (w *Writer) offer(l *lane, item *Item, fault error) (<-chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped != nil {
		return nil, w.stopped
	}
	if !l.open.hasRoom(&w.client.config, item) {
		l.hurry()
		return l.taken, nil
	}
	l.open.add(item, fault)
	w.stats.Accepted++
	w.stats.Pending++
	if len(l.open.entries) == 1 {
		l.age = time.AfterFunc(w.config.FlushInterval, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			l.hurry()
		})
	}
	if l.open.full(&w.client.config) {
		l.hurry()
	}
	return nil, nil
}

func (l *lane) hurry() {
	l.due = len(l.open.entries) > 0
	l.wake.Signal()
}

func (w *Writer) work(ctx context.Context, l *lane) {
	spare := newBatch()
	for {
		b, done := w.take(l, spare)
		if b == nil {
			spare.release()
			return
		}
		_ = w.client.deliver(ctx, b, w.client.wire.Retry.BackOff()) // The results hold the error.
		w.report(b)
		close(done)
		b.reset()
		spare = b
	}
}

// take waits for the open batch to be due, and leaves spare in its place. It returns nil when the
// writer has stopped and the lane is empty.
func (w *Writer) take(l *lane, spare *batch) (_ *batch, done chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !l.due {
		if w.stopped != nil {
			return nil, nil
		}
		l.wake.Wait()
	}
	b := l.open
	l.age.Stop()
	close(l.taken)
	l.open, l.due, l.sentDone = spare, false, l.openDone
	l.taken, l.openDone = make(chan struct{}), make(chan struct{})
	return b, l.sentDone
}

func (w *Writer) report(b *batch) {
	w.mu.Lock()
	w.stats.Requests += b.requests
	w.stats.Bytes += b.bytes
	w.stats.Pending -= int64(len(b.entries))
	for i := range b.entries {
		if err := b.entries[i].Err; err != nil {
			w.stats.Failed++
			w.overall.add(err)
			w.sinceFlushed.add(err)
		} else {
			w.stats.Succeeded++
		}
	}
	w.mu.Unlock()

	if w.config.OnResult == nil {
		return
	}
	w.reporting.Lock()
	defer w.reporting.Unlock()
	for i := range b.entries {
		w.config.OnResult(b.entries[i].Result)
	}
}

// Flush sends what was added before it, and waits for the results. If items have failed since the
// last Flush, the error matches eserr.ErrPartial and the first failure. If ctx ends, writing goes on.
func (w *Writer) Flush(ctx context.Context) error {
	var waits []chan struct{}
	w.mu.Lock()
	for _, l := range w.lanes {
		if l.hurry(); l.due {
			waits = append(waits, l.openDone)
		} else if l.sentDone != nil {
			waits = append(waits, l.sentDone)
		}
	}
	w.mu.Unlock()
	for _, done := range waits {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.sinceFlushed.err()
	w.sinceFlushed = failures{}
	return err
}

// Close sends what is left, or fails it once ctx ends. On return every accepted item has had its
// result. If any ever failed, the error matches eserr.ErrPartial and the first failure. Close can be
// called at any time, and again.
func (w *Writer) Close(ctx context.Context) error {
	w.stop(ErrClosed)
	defer context.AfterFunc(ctx, func() { w.abort(ctx.Err()) })()
	w.workers.Wait()
	w.abort(ErrClosed)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overall.err()
}

func (w *Writer) stop(reason error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped != nil {
		return
	}
	w.stopped = reason
	for _, l := range w.lanes {
		l.hurry()
		// Callers that wait for room must see that there will be none.
		close(l.taken)
		l.taken = make(chan struct{})
	}
}

// Stats returns the counts so far.
func (w *Writer) Stats() Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats
}
