package side

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

// Replaced reports whether the name now stands for other indices than the one that a place is in.
func (x *Index) Replaced(place ledger.Place) bool {
	generation, covered := x.generations[place.Index]
	switch {
	case x.Missing() || place.Index == "" || x.Continues(place.Generation):
		return false
	case !covered:
		return !x.retired(place.Index)
	}
	return generation != 0 && place.Generation != 0 && generation != place.Generation
}

// retired reports an index that a data stream has dropped in the ordinary way: all that it still has are later.
func (x *Index) retired(concrete string) bool {
	number := func(name string) string { return name[strings.LastIndex(name, "-")+1:] }
	for _, index := range x.target.Indices {
		if index.DataStream == "" || number(index.Name) <= number(concrete) {
			return false
		}
	}
	return true
}

// Confirm fails if the name no longer leads to the indices that it was found to.
func (c *Cluster) Confirm(ctx context.Context, name string) error {
	index, err := c.Index(ctx, name)
	if err != nil || index.Missing() {
		return err
	}
	return index.target.Confirm(ctx, c.client)
}

// Shard is one shard of a concrete index at a checkpoint.
type Shard struct {
	Index      string     `json:"-"`
	UUID       string     `json:"-"`
	Generation digest.Sum `json:"-"`
	Number     int        `json:"shard"`
	// Global is the sequence number up to which all was searchable, and Max the highest.
	Global int64 `json:"global"`
	Max    int64 `json:"max"`
}

// ShardsAt gives a checkpoint's shards by concrete index. It reads the stored form, which has a version.
func ShardsAt(checkpoint source.Checkpoint) (map[string][]Shard, error) {
	var stored struct {
		Indices []struct {
			Index   string  `json:"index"`
			UUID    string  `json:"uuid"`
			History string  `json:"history"`
			Shards  []Shard `json:"shards"`
		} `json:"indices"`
	}
	text, err := json.Marshal(checkpoint)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	shards := map[string][]Shard{}
	for _, index := range stored.Indices {
		for _, shard := range index.Shards {
			shard.Index, shard.UUID, shard.Generation = index.Index, index.UUID, generationOf(index.UUID, index.History)
			shards[index.Index] = append(shards[index.Index], shard)
		}
	}
	return shards, err
}

// Unwritten reports whether a checkpoint shows that no shard has ever had a write.
func Unwritten(checkpoint source.Checkpoint) bool {
	indices, err := ShardsAt(checkpoint)
	written := func(shard Shard) bool { return shard.Max >= 0 }
	return err == nil && checkpoint.Unavailable() == "" && len(indices) > 0 &&
		!slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(indices))...), written)
}

// Newest gives a shard's last documents up to a sequence number, the very last first, without sources.
func (c *Cluster) Newest(ctx context.Context, shard Shard, through int64, size int) ([]source.Hit, error) {
	type reply struct {
		Shards wire.Shards `json:"_shards"`
		Hits   struct {
			Hits []struct {
				ID      string `json:"_id"`
				Routing string `json:"_routing"`
				SeqNo   int64  `json:"_seq_no"`
				Term    int64  `json:"_primary_term"`
			} `json:"hits"`
		} `json:"hits"`
	}
	operation := fmt.Sprintf("search shard %d of %q", shard.Number, shard.Index)
	body := fmt.Appendf(nil, `{"size":%d,"track_total_hits":false,"_source":false,"seq_no_primary_term":true,`+
		`"query":{"range":{"_seq_no":{"lte":%d}}},"sort":[{"_seq_no":{"order":"desc","unmapped_type":"long"}}]}`,
		size, through)
	found, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.SearchRequest{
			Index: wire.Names(shard.Index), Preference: shard.preference(), Body: bytes.NewReader(body),
		}
	}, func(r reply) error {
		return cmp.Or(wire.Expect(operation, "hits", r.Hits.Hits != nil), r.Shards.Check(operation))
	})
	hits := make([]source.Hit, len(found.Hits.Hits))
	for i, hit := range found.Hits.Hits {
		hits[i] = source.Hit{Index: shard.Index, ID: hit.ID, Routing: hit.Routing, SeqNo: hit.SeqNo, PrimaryTerm: hit.Term}
	}
	return hits, err
}

// CountAfter is the number of a shard's documents that were written after a sequence number, up to its Max.
func (c *Cluster) CountAfter(ctx context.Context, shard Shard, seqNo int64) (int64, error) {
	type reply struct {
		Shards wire.Shards `json:"_shards"`
		Count  int64       `json:"count"`
	}
	operation := fmt.Sprintf("count shard %d of %q", shard.Number, shard.Index)
	body := fmt.Appendf(nil, `{"query":{"range":{"_seq_no":{"gt":%d,"lte":%d}}}}`, seqNo, shard.Max)
	counted, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.CountRequest{Index: wire.Names(shard.Index), Preference: shard.preference(), Body: bytes.NewReader(body)}
	}, func(r reply) error { return r.Shards.Check(operation) })
	return counted.Count, err
}

func (s Shard) preference() string { return "_shards:" + strconv.Itoa(s.Number) }

// ShardOf picks the shard that a routing leads to, if the server tells.
func (c *Cluster) ShardOf(ctx context.Context, shards []Shard, routing string) (shard Shard, known bool, err error) {
	if len(shards) == 1 {
		return shards[0], true, nil
	}
	type reply struct {
		Shards [][]struct{ Shard int } `json:"shards"`
	}
	operation := fmt.Sprintf("locate a shard of %q", shards[0].Index)
	located, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.SearchShardsRequest{Index: wire.Names(shards[0].Index), Routing: routing}
	}, func(r reply) error { return wire.Expect(operation, "shards", r.Shards != nil) })
	if errors.Is(err, eserr.ErrForbidden) {
		return shard, false, nil
	}
	for _, shard := range shards {
		if len(located.Shards) == 1 && len(located.Shards[0]) > 0 && located.Shards[0][0].Shard == shard.Number {
			return shard, true, err
		}
	}
	return shard, false, err
}
