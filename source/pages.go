package source

import (
	"context"
	"fmt"
	"iter"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// Page is a run of hits, and the place after them.
type Page struct {
	Hits []Hit
	// Cursor resumes the partition after this page. On the last page, which may be empty, it is done.
	Cursor Cursor
	// Restarted is set on the first page if the read had to begin at the partition's start instead of
	// at its cursor. Only a shard read in the order of its sequence numbers can carry on exactly.
	Restarted bool

	_ [0]func()
}

// Pages reads a partition from a cursor, with the body of the request. An error is the last pair.
//
// The next page is fetched while the caller works, and a point in time is kept alive however long
// that takes. It is released on every way out. A read that resumes, from a cursor or because the
// server lost its context, sees the shard as it is then: a document that was updated in between can
// come a second time, in its newer version.
func (r *Reader) Pages(ctx context.Context, request Request, partition Partition, from Cursor) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		read, err := r.newPartitionRead(request, partition.data, from.data)
		if err != nil {
			yield(Page{}, err)
			return
		}
		if !from.Done() {
			read.pages(ctx)(yield)
		}
	}
}

// pages runs the read one page ahead of its consumer.
func (r *partitionRead) pages(ctx context.Context) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		var attributes []attribute.KeyValue
		if r.partition.Shard != nil {
			attributes = append(attributes, attribute.Int("esthread.shard", *r.partition.Shard))
		}
		ctx, end := r.telemetry.span(ctx, "esthread.read.partition", r.partition.target(), attributes...)
		var failure error
		defer func() { end(failure) }()

		pages, finish := produce(ctx, r.run)
		defer finish() //nolint:errcheck // After an early stop, the error is our own cancellation.
		for page := range pages {
			if ctx.Err() != nil {
				break
			}
			if !yield(page, nil) || page.Cursor.Done() {
				return
			}
		}
		if failure = finish(); failure == nil {
			failure = fmt.Errorf("%s: %w", r.operation, ctx.Err())
		}
		yield(Page{}, failure)
	}
}

// produce runs a producer on a goroutine. finish stops it, waits for it and gives its error; it may
// be called again.
func produce[T any](ctx context.Context, producer func(context.Context, chan<- T) error) (values <-chan T, finish func() error) {
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan T)
	var err error
	go func() {
		defer close(out)
		err = producer(ctx, out)
	}()
	return out, func() error {
		cancel()
		for range out { //nolint:revive // It is closed once the producer has returned.
		}
		return err
	}
}

func (r *partitionRead) run(ctx context.Context, out chan<- Page) error {
	defer r.release(ctx)
	const shortestBeat = 50 * time.Millisecond
	beat := max(r.keepAlive/3, shortestBeat)
	for {
		page, err := r.next(ctx)
		if err != nil {
			return err
		}
		if page.Cursor.Done() {
			r.release(ctx)
		}
		for sent := false; !sent; {
			select {
			case out <- page:
				sent = true
			case <-time.After(beat):
				if r.pager != nil {
					r.pager.keepAlive(ctx)
				}
			case <-ctx.Done():
				return fmt.Errorf("%s: %w", r.operation, ctx.Err())
			}
		}
		if page.Cursor.Done() {
			return nil
		}
	}
}
