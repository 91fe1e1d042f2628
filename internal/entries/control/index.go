package control

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/mapping"
)

// Index looks up entries. An index that does not exist has none. Only [Index.Get] works in real time.
type Index struct{ index *entries.Index }

// Open is as [entries.Open].
func Open(transport esapi.Transport, name string, policy retry.Policy) (*Index, error) {
	index, err := entries.Open(transport, name, policy)
	return &Index{index}, err
}

// Record is an entry as it is stored.
type Record struct {
	// Found is false only where [Index.Get] found no entry.
	Found bool
	Entry Entry
	// Err is the error of [Decode] for a damaged or newer entry. It does not end a stream.
	Err error
	ID  string
}

func newRecord(doc hits.Doc) Record {
	entry, err := Decode(doc.ID, doc.Source)
	return Record{Found: true, Entry: entry, Err: err, ID: doc.ID}
}

// Get returns one record for each document, in the same order.
func (x *Index) Get(ctx context.Context, documents []mapping.Locator) ([]Record, error) {
	ids := make([]string, len(documents))
	for i, document := range documents {
		ids[i] = EntryID(document)
	}
	results, err := x.index.Get(ctx, ids)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(results))
	for i, result := range results {
		records[i].ID = ids[i]
		if result.Found {
			records[i] = newRecord(result.Doc)
		}
	}
	return records, nil
}

// OfItem streams the entries of an item's copies, on every channel.
func (x *Index) OfItem(ctx context.Context, itemID string) iter.Seq2[Record, error] {
	docs := x.index.Find(ctx, func(m entries.Mapping) entries.Query { return m.OneOf("itemId", itemID) })
	return entries.Decoded(docs, func(doc hits.Doc) (Record, bool) {
		record := newRecord(doc)
		return record, record.Entry.ItemID == itemID
	})
}

// OfChannel streams the entries of a channel's copies, and any that are too damaged to name a channel.
func (x *Index) OfChannel(ctx context.Context, channel string) iter.Seq2[Record, error] {
	docs := x.index.Find(ctx, func(m entries.Mapping) entries.Query {
		return entries.Any(m.OneOf("channel", channel, ""), entries.Lacks("channel"))
	})
	return entries.Decoded(docs, func(doc hits.Doc) (Record, bool) {
		record := newRecord(doc)
		return record, record.Entry.Channel == channel || record.Entry.Channel == ""
	})
}

// Indices returns, sorted, the names of the indices in which a channel's entries place a copy.
func (x *Index) Indices(ctx context.Context, channel string) ([]string, error) {
	mapped, err := x.index.Mapping(ctx)
	switch {
	case errors.Is(err, eserr.ErrIndexNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case mapped.IsKeyword("channel") && mapped.IsKeyword("locator.index"):
		names, err := x.index.Distinct(ctx, entries.Term("channel", channel), "locator.index")
		return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
	}
	names := map[string]bool{}
	for record, err := range x.OfChannel(ctx, channel) {
		if err != nil {
			return nil, err
		}
		if entry := record.Entry; entry.Channel == channel && entry.Locator.Index != "" {
			names[entry.Locator.Index] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}
