package buffer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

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
			done <- b.flush(ctx)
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
		_ = b.flush(ctx) // The entries wait, and the error comes with any that expire.
	}
}

func (b *Buffer) finish(ctx context.Context) {
	b.stop()
	if b.closeErr = b.flush(ctx); b.closeErr == nil {
		return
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
func (b *Buffer) flush(ctx context.Context) error {
	left, err := b.send(ctx, b.takeAll())
	var kept []entry
	for _, e := range left {
		if time.Since(e.added) > b.settings.TTL {
			b.settle(&e, &b.stats.Expired, fmt.Errorf("%w, after: %w", ErrExpired, err))
		} else {
			kept = append(kept, e)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(kept, b.waiting...)
	b.lastFlush, b.failing = time.Now(), err != nil
	return err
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
