package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"
)

type source[T any] struct {
	client    func(context.Context) (esapi.Transport, error)
	request   func() Request
	mapToItem func(Hit) (T, error)
	config    Config
	retries   *int
	sharing
}

func (s *source[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := s.each(ctx, func(item T) bool { return yield(item, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// each gives no error once take has declined.
func (s *source[T]) each(ctx context.Context, take func(T) bool) (err error) {
	config := s.config
	if config.Transport, err = s.client(ctx); err != nil {
		return fmt.Errorf("ClientFn: %w", err)
	}
	reader, err := NewReader(config)
	if err != nil {
		return err
	}
	request := s.request()
	ctx, end := reader.telemetry.span(ctx, "esthread.read", request.expression())
	defer func() { end(err) }()
	partitions, err := s.share(ctx, reader, request)
	if err != nil {
		return err
	}

	batches, finish := produce(ctx, func(ctx context.Context, out chan<- []T) error {
		workers, ctx := errgroup.WithContext(ctx)
		workers.SetLimit(1)
		if s.slicing {
			workers.SetLimit(cmp.Or(s.parallelism, runtime.GOMAXPROCS(0)))
		}
		for _, p := range partitions {
			workers.Go(func() error { return s.readPartition(ctx, reader, request, p, out) })
		}
		return workers.Wait()
	})
	defer finish() //nolint:errcheck // After an early stop, the error is our own cancellation.
	for batch := range batches {
		for _, item := range batch {
			if err := ctx.Err(); err != nil {
				return fmt.Errorf("read %q: %w", request.expression(), err)
			}
			if !take(item) {
				return nil
			}
		}
	}
	return finish()
}

func (s *source[T]) readPartition(ctx context.Context, reader *Reader, request Request, p Partition, out chan<- []T) error {
	read, err := reader.newPartitionRead(request, p.data, cursor{})
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s: %w", read.operation, err)
	}
	read.withoutCursors()
	for page, err := range read.pages(ctx) {
		if err != nil {
			return err
		}
		items, err := s.mapPage(page.Hits)
		select {
		case out <- items:
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", read.operation, ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mapPage gives the items before a failure too. It maps on a goroutine of its own because
// runtime.Goexit, as in a test's Fatal, would end a worker as if its partition were done.
func (s *source[T]) mapPage(page []Hit) ([]T, error) {
	items := make([]T, 0, len(page))
	err := errors.New("it ended its goroutine")
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = guard(func() error {
			for _, hit := range page {
				item, err := s.mapToItem(hit)
				if err != nil {
					return err
				}
				items = append(items, item)
			}
			return nil
		})
	}()
	<-done
	if err != nil {
		hit := page[len(items)]
		return items, fmt.Errorf("MapToItemFn on document %q of index %q: %w", hit.ID, hit.Index, err)
	}
	return items, nil
}
