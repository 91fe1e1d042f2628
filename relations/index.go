package relations

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/hits"
	"github.com/esthread/esthread/mapping"
)

const (
	sourceField     = "sourceLocator.elasticsearchId"
	targetField     = "targetLocator.elasticsearchId"
	targetItemField = "targetItemId"

	mostIDs = 10_000
)

// Config sets up an [Index]. Only Transport is required.
type Config struct {
	// Name is the index's. Empty means [DefaultIndex].
	Name      string
	Transport esapi.Transport
	// Retries and RetryDelay, zero included, mean what they do to a source.Config.
	Retries    int
	RetryDelay time.Duration

	_ struct{}
}

// Index looks up entries. An index that does not exist has none. It is safe for concurrent use.
//
// Every look-up is a search, which sees what the last refresh saw. Its stream can be replayed, is in
// no order, holds a bounded number of entries at a time, and ends with an error if the read fails.
type Index struct{ index *entries.Index }

// Record is an entry as it is stored.
type Record struct {
	Entry Entry
	// Err is the error of [Decode] for a malformed or newer entry. It does not end a stream.
	Err error
	// The rest is what a conditional write of the entry needs. Index is the concrete index.
	Index, ID, Routing string
	SeqNo, PrimaryTerm int64

	_ struct{}
}

// NewIndex checks the configuration. It sends no request.
func NewIndex(config Config) (*Index, error) {
	index, err := entries.Open(config.Transport, cmp.Or(config.Name, DefaultIndex), config.Retries, config.RetryDelay)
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

// Ends names the sources and targets of links. Each list holds at most 10,000 ids.
type Ends struct {
	// SourceIDs and TargetIDs are the _ids of documents, in whatever index.
	SourceIDs, TargetIDs []string
	TargetItemIDs        []string

	_ struct{}
}

// Between streams the entries that lead from any of the sources to any of the targets or target items.
func (x *Index) Between(ctx context.Context, ends Ends) iter.Seq2[Record, error] {
	if most := max(len(ends.SourceIDs), len(ends.TargetIDs), len(ends.TargetItemIDs)); most > mostIDs {
		return func(yield func(Record, error) bool) {
			yield(Record{}, fmt.Errorf("relations: a list of %d ids is %w: the limit is %d", most, eserr.ErrTooLarge, mostIDs))
		}
	}
	sources, targets, targetItems := setOf(ends.SourceIDs), setOf(ends.TargetIDs), setOf(ends.TargetItemIDs)
	return x.find(ctx, func(m entries.Mapping) entries.Query {
		return entries.All(
			m.OneOf(sourceField, ends.SourceIDs...),
			entries.Any(m.OneOf(targetField, ends.TargetIDs...), m.OneOf(targetItemField, ends.TargetItemIDs...)),
		)
	}, func(entry Entry) bool {
		return sources[entry.SourceLocator.ID] && (targets[entry.TargetLocator.ID] || targetItems[entry.TargetItemID])
	})
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = id != ""
	}
	return set
}

// find compares again, because a query can match more than is wanted.
func (x *Index) find(ctx context.Context, query func(entries.Mapping) entries.Query, wanted func(Entry) bool) iter.Seq2[Record, error] {
	return entries.Decoded(x.index.Find(ctx, query), func(doc hits.Doc) (Record, bool) {
		entry, err := Decode(doc.ID, doc.Source)
		record := Record{Entry: entry, Err: err, Index: doc.Index, ID: doc.ID, Routing: doc.Routing, SeqNo: doc.SeqNo, PrimaryTerm: doc.PrimaryTerm}
		return record, wanted(entry)
	})
}

// Refresh lets searches see every finished write. It needs the maintenance privilege.
func (x *Index) Refresh(ctx context.Context) error { return x.index.Refresh(ctx) }

// Name is the index's name.
func (x *Index) Name() string { return x.index.Name() }
