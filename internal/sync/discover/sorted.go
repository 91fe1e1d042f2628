package discover

import (
	"encoding/binary"

	"github.com/esthread/esthread/internal/spillsort"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/source"
)

// The sizes of the sort: in memory, and in its temporary file.
const (
	sortRunBytes  = 8 << 20
	sortFileBytes = 512 << 20
)

// InOrder gives a scan's small documents in the order of their ids, a long stretch at a time. A store
// then meets each page of its indexes once in a stretch, and not once in a batch. The pages have no cursors.
func InOrder(config *plan.Config, pages Stream[source.Hit]) Stream[source.Hit] {
	return func(yield func(Page[source.Hit], error) bool) {
		sorter := spillsort.Sorter{RunBytes: sortRunBytes, FileBytes: sortFileBytes}
		defer sorter.Close()
		var record []byte
		for page, err := range pages {
			if err != nil || !page.Small {
				if !yield(Page[source.Hit]{Keys: page.Keys}, err) || err != nil {
					return
				}
				continue
			}
			for _, hit := range page.Keys {
				record = appendHit(record[:0], hit)
				if !sorter.Add(record) && !drain(config, &sorter, yield) {
					return
				}
			}
		}
		drain(config, &sorter, yield)
	}
}

func drain(config *plan.Config, sorter *spillsort.Sorter, yield func(Page[source.Hit], error) bool) (more bool) {
	page, size := Page[source.Hit]{Small: true}, 0
	for record, err := range sorter.Drain() {
		if err != nil {
			yield(Page[source.Hit]{}, err)
			return false
		}
		page.Keys, size = append(page.Keys, parseHit(record)), size+len(record)
		if len(page.Keys) < config.LargestBatch && size < fullBatchBytes {
			continue
		}
		if !yield(page, nil) {
			return false
		}
		page.Keys, size = nil, 0
	}
	return len(page.Keys) == 0 || yield(page, nil)
}

// appendHit keeps what a sweep needs of a hit. It begins with the id, for the order, and ends with numbers:
// the lengths of its texts, and its version. A zero after each text puts an id before those that begin with it.
func appendHit(record []byte, hit source.Hit) []byte {
	for _, text := range []string{hit.ID, hit.Index, hit.Routing} {
		record = append(append(record, text...), 0)
	}
	record = append(record, hit.Source...)
	for _, number := range [numbersOfHit]int64{
		int64(len(hit.ID)), int64(len(hit.Index)), int64(len(hit.Routing)), hit.SeqNo, hit.PrimaryTerm,
	} {
		record = binary.LittleEndian.AppendUint64(record, uint64(number))
	}
	return record
}

const numbersOfHit = 5

func parseHit(record []byte) source.Hit {
	end := len(record) - 8*numbersOfHit
	rest, numbers := record[:end:end], record[end:]
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(numbers[8*i:])) }
	text := func(i int) string {
		part := rest[:number(i)]
		rest = rest[len(part)+1:]
		return string(part)
	}
	hit := source.Hit{ID: text(0), Index: text(1), Routing: text(2), SeqNo: number(3), PrimaryTerm: number(4)}
	if len(rest) > 0 {
		hit.Source = rest
	}
	return hit
}
