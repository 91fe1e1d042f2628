// Package linkindex finds the relation entries of a whole batch of links or documents at once.
package linkindex

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

const (
	sourceField     = "sourceLocator.elasticsearchId"
	targetField     = "targetLocator.elasticsearchId"
	targetItemField = "targetItemId"

	mostIDs = 10_000
)

// EntryID is the _id under which a channel writes a link: 64 hexadecimal digits. Attempt counts from
// zero, and gives a further _id when an earlier one has come to hold something else.
func EntryID(channel string, link mapping.Link, attempt int) string {
	return entries.ID(channel, link.Source, link.Name, link.Target, strconv.Itoa(attempt))
}

// Index searches a relations index, as [relations.Index] does.
type Index struct{ index *entries.Index }

// Open is as [entries.Open].
func Open(transport esapi.Transport, name string, policy retry.Policy) (*Index, error) {
	index, err := entries.Open(transport, name, policy)
	return &Index{index}, err
}

// Ends names the sources and targets of links. Each list holds at most 10,000 ids.
type Ends struct {
	// SourceIDs and TargetIDs are the _ids of documents, in whatever index.
	SourceIDs, TargetIDs []string
	TargetItemIDs        []string
}

// Between streams the entries that lead from any of the sources to any of the targets or target items.
func (x *Index) Between(ctx context.Context, ends Ends) iter.Seq2[hits.Doc, error] {
	if most := max(len(ends.SourceIDs), len(ends.TargetIDs), len(ends.TargetItemIDs)); most > mostIDs {
		return func(yield func(hits.Doc, error) bool) {
			yield(hits.Doc{}, fmt.Errorf("relations: a list of %d ids is %w: the limit is %d", most, eserr.ErrTooLarge, mostIDs))
		}
	}
	sources, targets, targetItems := setOf(ends.SourceIDs), setOf(ends.TargetIDs), setOf(ends.TargetItemIDs)
	return x.find(ctx, func(m entries.Mapping) entries.Query {
		return entries.All(
			m.OneOf(sourceField, ends.SourceIDs...),
			entries.Any(m.OneOf(targetField, ends.TargetIDs...), m.OneOf(targetItemField, ends.TargetItemIDs...)),
		)
	}, func(entry relations.Entry) bool {
		return sources[entry.SourceLocator.ID] && (targets[entry.TargetLocator.ID] || targetItems[entry.TargetItemID])
	})
}

// Touching streams the entries that have, at either end, a document with one of these _ids, in whatever
// index. Among more than 10,000 ids, an entry can come once for each of its ends.
func (x *Index) Touching(ctx context.Context, documentIDs []string) iter.Seq2[hits.Doc, error] {
	return func(yield func(hits.Doc, error) bool) {
		for ids := range slices.Chunk(documentIDs, mostIDs) {
			wanted := setOf(ids)
			for doc, err := range x.find(ctx, func(m entries.Mapping) entries.Query {
				return entries.Any(m.OneOf(sourceField, ids...), m.OneOf(targetField, ids...))
			}, func(entry relations.Entry) bool {
				return wanted[entry.SourceLocator.ID] || wanted[entry.TargetLocator.ID]
			}) {
				if !yield(doc, err) || err != nil {
					return
				}
			}
		}
	}
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = id != ""
	}
	return set
}

// find compares again, because a query can match more than is wanted.
func (x *Index) find(ctx context.Context, query func(entries.Mapping) entries.Query, wanted func(relations.Entry) bool) iter.Seq2[hits.Doc, error] {
	return entries.Decoded(x.index.Find(ctx, query), func(doc hits.Doc) (hits.Doc, bool) {
		entry, _ := relations.Decode(doc.ID, doc.Source) // A malformed entry counts by the fields that it has.
		return doc, wanted(entry)
	})
}
