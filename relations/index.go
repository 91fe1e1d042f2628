package relations

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/mapping"
)

// Config sets up an [Index]. Only Transport is required.
type Config struct {
	Transport esapi.Transport
	// Index names the relations index. Empty means [DefaultIndex].
	Index string
	// Retry says how a failed request is tried again. Nil means five times, after a first pause of 2 s.
	Retry *esretry.Policy
	// Deprecated: Use Retry. Here zero means five retries, and a negative number none.
	Retries int
	// Deprecated: Use Retry.
	RetryDelay time.Duration

	_ [0]func()
}

// Index looks up entries. An index that does not exist has none. It is safe for concurrent use.
//
// Every look-up is a search, which sees what the server has made searchable. Its stream can be replayed,
// is in no order, holds a bounded number of entries at a time, and ends with an error if the read fails.
type Index struct{ index *entries.Index }

// Record is an entry as it is stored.
type Record struct {
	Entry Entry
	// Err is the error of [Decode] for a malformed or newer entry. It does not end a stream.
	Err error
	// Index, which is the concrete one, ID and Routing say where the entry is, so that it can be deleted.
	Index, ID, Routing string

	_ [0]func()
}

// NewIndex checks the configuration. It sends no request.
func NewIndex(config Config) (*Index, error) {
	policy, err := entries.Policy(config.Retry, config.Retries, config.RetryDelay)
	if err != nil {
		return nil, err
	}
	index, err := entries.Open(config.Transport, cmp.Or(config.Index, DefaultIndex), policy)
	if err != nil {
		return nil, fmt.Errorf("relations: %w", err)
	}
	return &Index{index}, nil
}

// All streams every entry.
func (x *Index) All(ctx context.Context) iter.Seq2[Record, error] {
	return x.find(ctx, func(entries.Mapping) entries.Query { return entries.Everything }, func(Entry) bool { return true })
}

// From streams the entries whose source is the document.
func (x *Index) From(ctx context.Context, document mapping.Locator) iter.Seq2[Record, error] {
	return x.find(ctx, locatedAt("sourceLocator", document), func(entry Entry) bool { return entry.SourceLocator == document })
}

// To streams the entries whose target is the document.
func (x *Index) To(ctx context.Context, document mapping.Locator) iter.Seq2[Record, error] {
	return x.find(ctx, locatedAt("targetLocator", document), func(entry Entry) bool { return entry.TargetLocator == document })
}

func locatedAt(field string, document mapping.Locator) func(entries.Mapping) entries.Query {
	return func(m entries.Mapping) entries.Query {
		return entries.All(m.OneOf(field+".index", document.Index), m.OneOf(field+".elasticsearchId", document.ID))
	}
}

// find compares again, because a query can match more than is wanted.
func (x *Index) find(ctx context.Context, query func(entries.Mapping) entries.Query, wanted func(Entry) bool) iter.Seq2[Record, error] {
	return entries.Decoded(x.index.Find(ctx, query), func(doc hits.Doc) (Record, bool) {
		entry, err := Decode(doc.ID, doc.Source)
		record := Record{Entry: entry, Err: err, Index: doc.Index, ID: doc.ID, Routing: doc.Routing}
		return record, wanted(entry)
	})
}
