package buffer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/sink"
)

func (b *Buffer) work(ctx context.Context) {
	defer close(b.closed)
	ticker := time.NewTicker(b.settings.WorkerPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			b.flushIfDue(ctx, true)
		case <-b.due:
			b.flushIfDue(ctx, false)
		case done := <-b.flushes:
			done <- b.flush(ctx, false)
		case <-ctx.Done():
			b.finish(ctx)
			return
		case <-b.closing:
			b.finish(ctx)
			return
		}
	}
}

func (b *Buffer) flushIfDue(ctx context.Context, periodic bool) {
	b.mu.Lock()
	due := b.isDue()
	if b.failing {
		due = periodic
	}
	b.mu.Unlock()
	if due {
		_ = b.flush(ctx, false) // The entries wait, and the error comes with any that expire.
	}
}

func (b *Buffer) finish(ctx context.Context) {
	b.stop()
	if err := b.flush(ctx, true); err != nil {
		b.closeErr = err
	}
	for _, e := range b.takeAll() {
		b.settle(&e, &b.stats.Abandoned, fmt.Errorf("%w, after: %w", sink.ErrClosed, b.closeErr))
	}
}

func (b *Buffer) takeAll() []entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.waiting
	b.waiting = nil
	return taken
}

// flush sends what is waiting, and puts back what may still be stored later.
func (b *Buffer) flush(ctx context.Context, last bool) error {
	entries := b.takeAll()
	if len(entries) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = b.withinTTL(ctx, entries, last)
		defer cancel()
	}
	left, err := b.send(ctx, entries)
	var kept []entry
	for _, e := range left {
		if !time.Now().Before(b.expiry(&e)) {
			b.settle(&e, &b.stats.Expired, fmt.Errorf("%w, after: %w", ErrExpired, err))
		} else {
			kept = append(kept, e)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped && len(kept) < len(left) {
		b.closeErr = err // They expired while Close was waiting.
	}
	b.waiting = append(kept, b.waiting...)
	b.lastFlush, b.failing = time.Now(), err != nil
	return err
}

// expiry is the first instant at which the entry is older than the TTL.
func (b *Buffer) expiry(e *entry) time.Time { return e.added.Add(b.settings.TTL).Add(time.Nanosecond) }

// withinTTL ends the retries when the oldest entry expires, since the next flush serves the others. It
// breaks off a request only when the youngest has, or a slow server would never finish one.
func (b *Buffer) withinTTL(ctx context.Context, entries []entry, last bool) (context.Context, context.CancelFunc) {
	cutoff, youngest := b.expiry(&entries[0]), b.expiry(&entries[len(entries)-1])
	if last {
		cutoff = youngest
	}
	const shortestTry = time.Second
	limit := max(time.Until(youngest), shortestTry)
	if !b.failing { // Only the worker writes it.
		limit = max(limit, b.settings.TTL) // Waiting for a healthy server's turn costs an entry nothing.
	}
	return context.WithTimeout(retry.WithCutoff(ctx, cutoff), limit)
}

// send writes one entry of each id at a time. If it wrote on past a failure, the next flush would
// put an older entry over a newer one.
func (b *Buffer) send(ctx context.Context, entries []entry) (left []entry, failure error) {
	var rounds [][]int
	turns := map[string]int{}
	for i := range entries {
		turn := turns[entries[i].item.ID]
		turns[entries[i].item.ID]++
		if turn == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[turn] = append(rounds[turn], i)
	}

	settled, held := make([]bool, len(entries)), map[string]bool{}
	for _, round := range rounds {
		var items []sink.Item
		var positions []int
		for _, i := range round {
			if !held[entries[i].item.ID] {
				items, positions = append(items, entries[i].item), append(positions, i)
			}
		}
		for n, result := range b.client.Write(ctx, items...) {
			i := positions[n]
			switch {
			case result.Err == nil:
				b.settle(&entries[i], &b.stats.Stored, nil)
			case result.BadItem || result.MaybeApplied && hasScript(&items[n]):
				b.settle(&entries[i], &b.stats.Rejected, result.Err)
			default:
				held[items[n].ID], failure = true, result.Err
				continue
			}
			settled[i] = true
		}
	}
	for i := range entries {
		if !settled[i] {
			left = append(left, entries[i])
		}
	}
	return left, failure
}

// hasScript reports whether a second try could have a second effect.
func hasScript(item *sink.Item) bool {
	var update struct {
		Script json.RawMessage `json:"script"`
	}
	return item.Action == sink.Update && json.Unmarshal(item.Body, &update) == nil && update.Script != nil
}

// settle moves an entry from Pending to another count, and reports it if that is a drop.
func (b *Buffer) settle(e *entry, count *int64, drop error) {
	b.mu.Lock()
	*count++
	b.stats.Pending--
	b.stats.Bytes -= e.bytes()
	b.mu.Unlock()
	if drop != nil {
		b.onDrop(e.item, drop)
	}
}
