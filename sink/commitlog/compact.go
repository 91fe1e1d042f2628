package commitlog

import (
	"context"
	"maps"
	"slices"
)

// compact returns each entity's last record, and removes the others. Once it holds a page's worth of
// bytes it stops, so it covers only the first count of the sorted entities.
func (f *feeder) compact(ctx context.Context, entities []string) (last map[string]Record, count int, err error) {
	last = map[string]Record{}
	for page, err := range f.pages(ctx, &Query{Entities: entities}) {
		if err != nil {
			return nil, 0, err
		}
		var outdated []Record
		for _, record := range page {
			if earlier, seen := last[record.Entity]; seen {
				if record.State != Waiting && earlier.State == Waiting {
					// It was done or parked before the record with the lower number committed.
					record, earlier = earlier, record
				}
				outdated = append(outdated, earlier)
			}
			last[record.Entity] = record
		}
		if _, err := f.remove(ctx, outdated); err != nil {
			return nil, 0, err
		}
		if len(last) > 1 && bodyBytes(slices.Collect(maps.Values(last))) >= pageBytes {
			// The page's last entity may have more records on the next.
			return last, slices.Index(entities, page[len(page)-1].Entity), nil
		}
	}
	return last, len(entities), nil
}
