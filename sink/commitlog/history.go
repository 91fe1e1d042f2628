package commitlog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/esthread/esthread/sink"
)

// indexHistory creates each record's document under the record's id, so that any repeat, by
// whichever process and however late, finds it there and changes nothing.
func (f *feeder) indexHistory(ctx context.Context, entities []string) (progressed bool, failure error) {
	query := &Query{Entities: slices.Clone(entities), State: Waiting}
	for page, err := range f.pages(ctx, query) {
		if err != nil {
			return progressed, err
		}
		items := make([]sink.Item, len(page))
		for i, record := range page {
			items[i] = sink.Item{
				Action: sink.Create, ProvisionalID: true,
				Index: f.config.Index, Pipeline: f.config.Pipeline, ID: record.ID, Body: record.Body,
			}
		}
		stored, rejected, held := make([]Record, 0, len(page)), []Record(nil), map[string]bool{}
		for i, result := range f.client.Write(ctx, items...) {
			switch {
			case result.Err == nil:
				stored = append(stored, page[i])
			case result.BadItem:
				rejected = append(rejected, withReason(page[i], result.Err))
			default:
				held[page[i].Entity], failure = true, cmp.Or(failure, f.failure("index", result.Err))
			}
		}
		if _, err := f.remove(ctx, stored); err != nil {
			return progressed, err
		}
		if err := f.park(ctx, rejected); err != nil {
			return progressed, err
		}
		if len(stored)+len(rejected) == 0 {
			break
		}
		progressed = true
		// An entity's later pages wait behind its failure.
		query.Entities = slices.DeleteFunc(query.Entities, func(entity string) bool { return held[entity] })
	}
	return progressed, failure
}

func withReason(record Record, err error) Record {
	const longest = 4096
	reason := strings.ReplaceAll(err.Error(), "\x00", `\0`)
	record.Reason = strings.ToValidUTF8(reason[:min(len(reason), longest)], "\uFFFD")
	return record
}
