// Package buffer keeps writes in memory and flushes them by size or age. Entries outlast an outage
// until their time to live ends, but not a crash. Memory is capped, and every drop is counted and
// reported.
package buffer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/esthread/esthread/sink"
)

var (
	// ErrFull means that an entry was dropped because the buffer had reached MaxBytes.
	ErrFull = errors.New("the buffer is full")
	// ErrExpired means that an entry was dropped because it could not be stored within its TTL.
	ErrExpired = errors.New("the entry's time to live has ended")
)

// Config holds a buffer's parts. Only Client is required.
type Config struct {
	Client *sink.Client
	// Settings may be zero, for the defaults.
	Settings Settings
	// OnDrop gets every entry that will not be stored. The error matches ErrFull, ErrExpired or
	// sink.ErrClosed, or is the item's own failure. Calls can overlap, and must not call Flush or
	// Close. Nil logs a warning to slog's default logger.
	OnDrop func(sink.Item, error)

	_ [0]func()
}

// Stats counts entries. Added is always the sum of the others, Bytes aside.
type Stats struct {
	Added, Stored, Pending int64
	// The drops: for want of room, by TTL, for a fault of the item, and at or after Close.
	Overflowed, Expired, Rejected, Abandoned int64
	// Bytes is what the pending entries count towards MaxBytes.
	Bytes int64

	_ struct{}
}

// Buffer is safe for concurrent use.
type Buffer struct {
	client   *sink.Client
	settings Settings
	onDrop   func(sink.Item, error)

	abort context.CancelCauseFunc
	// due and flushes bring work to the worker, which alone sends.
	due             chan struct{}
	flushes         chan chan error
	closing, closed chan struct{}
	closeErr        error

	mu        sync.Mutex
	waiting   []entry
	stats     Stats
	lastFlush time.Time
	// failing leaves the next try to the worker's period, or a full buffer would try at every Add.
	failing, stopped bool
}

type entry struct {
	item  sink.Item
	added time.Time
}

// bytes includes the entry itself, so that the cap holds for tiny documents too.
func (e *entry) bytes() int64 {
	const overhead = 256
	return int64(overhead + len(e.item.Body) + len(e.item.Index) + len(e.item.ID) + len(e.item.Routing) + len(e.item.Pipeline))
}

// New starts a buffer, which must be closed. Its requests carry ctx; when that ends, the buffer
// stops and drops what it holds.
func New(ctx context.Context, config Config) (*Buffer, error) {
	if config.Client == nil {
		return nil, invalid("Client is required")
	}
	settings, err := config.Settings.withDefaults()
	if err != nil {
		return nil, err
	}
	b := &Buffer{
		client: config.Client, settings: settings, onDrop: config.OnDrop, lastFlush: time.Now(),
		due: make(chan struct{}, 1), flushes: make(chan chan error), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	if b.onDrop == nil {
		b.onDrop = func(item sink.Item, err error) {
			slog.WarnContext(ctx, "dropped a buffered write", "index", item.Index, "id", item.ID, "error", err)
		}
	}
	ctx, b.abort = context.WithCancelCause(ctx)
	go b.work(ctx)
	return b, nil
}

// Add copies an item into the buffer, and never waits for the server. An error means that the item
// was dropped at once, which is counted and reported like any other drop.
func (b *Buffer) Add(item sink.Item) error {
	err := b.admit(item, b.client.Check(item))
	if err != nil {
		b.onDrop(item, err)
	}
	return err
}

func (b *Buffer) admit(item sink.Item, fault error) error {
	if item.ID == "" {
		// The id must stay the same from one flush to the next.
		item.ID, item.ProvisionalID = sink.NewID(), true
	}
	e := entry{item: item, added: time.Now()}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.stats.Added++
	switch {
	case b.stopped:
		b.stats.Abandoned++
		return sink.ErrClosed
	case fault != nil:
		b.stats.Rejected++
		return fault
	case b.stats.Bytes+e.bytes() > int64(b.settings.MaxBytes):
		b.stats.Overflowed++
		return fmt.Errorf("%w: %d more bytes would pass its limit of %d", ErrFull, e.bytes(), b.settings.MaxBytes)
	}
	e.item.Body = bytes.Clone(item.Body)
	b.waiting = append(b.waiting, e)
	b.stats.Pending++
	b.stats.Bytes += e.bytes()
	if !b.failing && b.isDue() {
		select {
		case b.due <- struct{}{}:
		default:
		}
	}
	return nil
}

// isDue needs the mutex. Half of MaxBytes is due too, so that large entries go before they overflow.
func (b *Buffer) isDue() bool {
	return len(b.waiting) > b.settings.Size || b.stats.Bytes > int64(b.settings.MaxBytes/2) ||
		len(b.waiting) > 0 && time.Since(b.lastFlush) > b.settings.FlushTimeout
}

// Flush tries to store what was added before it. An error means that entries are still waiting, or
// have expired; entries that the server rejects are only reported to OnDrop.
func (b *Buffer) Flush(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case b.flushes <- done:
	case <-b.closed:
		return sink.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close flushes once more, until ctx or the TTL ends, and drops what is left. An error means that a
// failed flush cost entries meanwhile. Close can be called at any time, and again.
func (b *Buffer) Close(ctx context.Context) error {
	b.stop()
	defer context.AfterFunc(ctx, func() { b.abort(ctx.Err()) })()
	<-b.closed
	b.abort(sink.ErrClosed)
	return b.closeErr
}

func (b *Buffer) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopped {
		b.stopped = true
		close(b.closing)
	}
}

// Stats returns the counts so far.
func (b *Buffer) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}
