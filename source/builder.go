package source

import (
	"context"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/esretry"
)

// Source is a search whose hits are turned into items.
type Source[T any] interface {
	// All runs the search anew each time it is ranged over, and gives every document once. An error is
	// the last pair. When the loop ends, early or not, the contexts on the server have been released
	// and no goroutine is left.
	All(ctx context.Context) iter.Seq2[T, error]
}

// Builder gathers the settings of a [Source]. ClientFn, SearchRequestFn and MapToItemFn are required.
type Builder[T any] struct{ source source[T] }

// NewBuilder starts a source of items of type T.
func NewBuilder[T any]() *Builder[T] { return &Builder[T]{} }

// ClientFn supplies the transport, once for each read. The host closes what it opened.
func (b *Builder[T]) ClientFn(fn func(context.Context) (esapi.Transport, error)) *Builder[T] {
	b.source.client = fn
	return b
}

// SearchRequestFn supplies the search, once for each read.
func (b *Builder[T]) SearchRequestFn(fn func() Request) *Builder[T] {
	b.source.request = fn
	return b
}

// MapToItemFn turns a hit into an item. Its error or panic ends the read. It runs ahead of the loop
// on another goroutine, and with slicing on several at once.
func (b *Builder[T]) MapToItemFn(fn func(Hit) (T, error)) *Builder[T] {
	b.source.mapToItem = fn
	return b
}

// OptionsFn sees each request before it is sent, and can set its headers. Its error ends the read.
// It is called from several goroutines.
func (b *Builder[T]) OptionsFn(fn func(*http.Request) error) *Builder[T] {
	b.source.config.Options = fn
	return b
}

// EnableSlicing reads several shards at once, or with EnableScroll several slices.
func (b *Builder[T]) EnableSlicing() *Builder[T] {
	b.source.slicing = true
	return b
}

// Parallelism sets the most goroutines that slicing reads with. Zero means GOMAXPROCS. With
// EnableScroll it is also the number of slices for each member, so all members need the same value;
// zero then means a slice for each shard.
func (b *Builder[T]) Parallelism(goroutines int) *Builder[T] {
	b.source.parallelism = goroutines
	return b
}

// Group makes the source read only one member's share.
func (b *Builder[T]) Group(group Group) *Builder[T] {
	group.Nodes = slices.Clone(group.Nodes)
	b.source.group = group
	return b
}

// EnableCoLocatedReading has each member read the shards on the node beside it: see [Group.Nodes].
// ClientFn should connect to that node.
func (b *Builder[T]) EnableCoLocatedReading() *Builder[T] {
	b.source.coLocated = true
	return b
}

// Partitions makes the source read just these, which come from a [Reader]: a share that was planned
// elsewhere, or changes.
func (b *Builder[T]) Partitions(partitions []Partition) *Builder[T] {
	b.source.given, b.source.partitions = true, slices.Clone(partitions)
	return b
}

// EnableScroll pages by scroll instead of point in time. A scroll cannot repeat a page, so a lost
// reply ends the read with an error.
func (b *Builder[T]) EnableScroll() *Builder[T] {
	b.source.config.Scroll = true
	return b
}

// ScrollKeepAlive sets how long the server keeps an unused context; the default is a minute. With
// EnableScroll, the loop must get through a page in that time.
func (b *Builder[T]) ScrollKeepAlive(keepAlive time.Duration) *Builder[T] {
	b.source.config.KeepAlive = keepAlive
	return b
}

// Retry sets how a failed request is tried again, in place of Retries and RetryDelay.
func (b *Builder[T]) Retry(policy *esretry.Policy) *Builder[T] {
	b.source.config.Retry = policy
	return b
}

// Retries sets how often a request is tried again; the default is 5, and zero means never.
func (b *Builder[T]) Retries(retries int) *Builder[T] {
	b.source.retries = &retries
	return b
}

// RetryDelay sets the first pause between tries, which then doubles; the default is 2 seconds.
func (b *Builder[T]) RetryDelay(delay time.Duration) *Builder[T] {
	b.source.config.RetryDelay = delay
	return b
}

// SilenceLimit sets how long the server may send nothing before a request is tried again; the default
// is 45 seconds.
func (b *Builder[T]) SilenceLimit(limit time.Duration) *Builder[T] {
	b.source.config.SilenceLimit = limit
	return b
}

// PageSize sets the most hits in a page; the default is the request's "size", or else 1000.
func (b *Builder[T]) PageSize(hits int) *Builder[T] {
	b.source.config.PageSize = hits
	return b
}

// MaxReplyBytes limits one reply; the default is 256 MiB.
func (b *Builder[T]) MaxReplyBytes(limit int64) *Builder[T] {
	b.source.config.MaxReplyBytes = limit
	return b
}

// Logger is told when a read takes a slower path; the default is [slog.Default].
func (b *Builder[T]) Logger(logger *slog.Logger) *Builder[T] {
	b.source.config.Logger = logger
	return b
}

// Build checks the settings. It calls none of the functions, and later changes to the builder do not
// reach the source.
func (b *Builder[T]) Build() (Source[T], error) {
	s := b.source
	var missing []string
	if s.client == nil {
		missing = append(missing, "ClientFn")
	}
	if s.request == nil {
		missing = append(missing, "SearchRequestFn")
	}
	if s.mapToItem == nil {
		missing = append(missing, "MapToItemFn")
	}
	switch {
	case len(missing) > 0:
		return nil, invalid("the source needs %s", strings.Join(missing, ", "))
	case s.retries != nil && *s.retries < 0:
		return nil, invalid("the number of retries is negative: %d", *s.retries)
	}
	if s.retries != nil {
		if s.config.Retries = *s.retries; *s.retries == 0 {
			s.config.Retries = -1
		}
	}
	if err := s.config.check(); err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	return &s, nil
}
