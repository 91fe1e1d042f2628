package side

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// Histogram counts documents by their sequence numbers, whatever their shards.
type Histogram struct {
	Width int64
	// Counts is keyed by the sequence number divided by Width.
	Counts map[int64]int64
}

// Add counts a document, and widens the stretches until there are no more than a given number.
func (h *Histogram) Add(seqNo int64, most int) {
	h.Counts[seqNo/h.Width]++
	for len(h.Counts) > max(most, 1) {
		wider := make(map[int64]int64, len(h.Counts))
		for stretch, count := range h.Counts {
			wider[stretch/2] += count
		}
		h.Width, h.Counts = 2*h.Width, wider
	}
}

type histogramReply struct {
	Aggregations struct {
		Written struct {
			Buckets []struct {
				Key   float64 `json:"key"`
				Count int64   `json:"doc_count"`
			} `json:"buckets"`
		} `json:"written"`
	} `json:"aggregations"`
}

// Differing reports of a sequence number whether the index has another count in its stretch than the
// histogram. That is only a hint: whatever the server does not answer for counts as differing.
func (c *Cluster) Differing(ctx context.Context, index *Index, known Histogram) (func(seqNo int64) bool, error) {
	const mostInAReply = 10_000
	same := make(map[int64]bool, len(known.Counts))
	for stretches := range slices.Chunk(slices.Sorted(maps.Keys(known.Counts)), mostInAReply) {
		body := fmt.Appendf(nil, `{"size":0,"track_total_hits":false,"query":{"range":{"_seq_no":{"gte":%d,"lt":%d}}},`+
			`"aggs":{"written":{"histogram":{"field":"_seq_no","interval":%d,"min_doc_count":1}}}}`,
			stretches[0]*known.Width, (stretches[len(stretches)-1]+1)*known.Width, known.Width)
		operation := fmt.Sprintf("count %q by sequence number", index.Name)
		reply, err := wire.Call[histogramReply](ctx, c.client, operation, func() esapi.Request {
			return esapi.SearchRequest{Index: wire.Names(index.Name), Body: bytes.NewReader(body), RequestCache: new(false)}
		})
		if _, refused := errors.AsType[*eserr.ServerError](err); refused {
			break
		} else if err != nil {
			return nil, err
		}
		for _, bucket := range reply.Aggregations.Written.Buckets {
			stretch := int64(bucket.Key) / known.Width
			same[stretch] = known.Counts[stretch] == bucket.Count
		}
	}
	return func(seqNo int64) bool { return !same[seqNo/known.Width] }, nil
}
