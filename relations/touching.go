package relations

import (
	"context"
	"iter"
	"slices"

	"github.com/esthread/esthread/internal/entries"
)

// Touching streams the entries that have, at either end, a document with one of these _ids, in whatever
// index. Among more than 10,000 ids, an entry can come once for each of its ends.
func (x *Index) Touching(ctx context.Context, documentIDs []string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for ids := range slices.Chunk(documentIDs, mostIDs) {
			wanted := setOf(ids)
			for record, err := range x.find(ctx, func(m entries.Mapping) entries.Query {
				return entries.Any(m.OneOf(sourceField, ids...), m.OneOf(targetField, ids...))
			}, func(entry Entry) bool { return wanted[entry.SourceLocator.ID] || wanted[entry.TargetLocator.ID] }) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}
