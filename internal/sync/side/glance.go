package side

import (
	"context"
	"errors"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/source"
)

// These take one request each, and change nothing.

// WriteCounts holds, by the uuid of a concrete index, how many writes its shards have ever had.
type WriteCounts map[string]int64

// WriteCountsAt gives those of a checkpoint.
func WriteCountsAt(checkpoint source.Checkpoint) (WriteCounts, error) {
	indices, err := ShardsAt(checkpoint)
	counts := WriteCounts{}
	for _, shards := range indices {
		for _, shard := range shards {
			counts[shard.UUID] += shard.Global + 1
		}
	}
	return counts, err
}

// CountWrites gives those behind some names now.
func (c *Cluster) CountWrites(ctx context.Context, names []string) (WriteCounts, error) {
	type reply struct {
		Indices map[string]struct {
			UUID   string
			Shards map[string][]struct {
				Routing struct{ Primary bool }
				SeqNo   struct {
					Max int64 `json:"max_seq_no"`
				} `json:"seq_no"`
			}
		}
	}
	const operation = "count the writes to the indices"
	stats, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.IndicesStatsRequest{Index: wire.Names(names...), Metric: []string{"docs"}, Level: "shards"}
	}, func(r reply) error { return wire.Expect(operation, "indices", r.Indices != nil) })
	counts := WriteCounts{}
	for _, index := range stats.Indices {
		for _, copies := range index.Shards {
			for _, shard := range copies {
				if shard.Routing.Primary {
					counts[index.UUID] += shard.SeqNo.Max + 1
				}
			}
		}
	}
	return counts, err
}

// Declarations gives the digest of the declaration that each concrete index behind a name was made from.
// A missing name has none.
func (c *Cluster) Declarations(ctx context.Context, name string) (map[string]string, error) {
	type reply map[string]struct {
		Mappings struct {
			Meta struct{ Esthread struct{ Declaration string } } `json:"_meta"`
		}
	}
	operation := fmt.Sprintf("read the mapping of %q", name)
	indices, err := wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.IndicesGetMappingRequest{Index: wire.Names(name)}
	}, func(r reply) error { return wire.Expect(operation, "index", len(r) > 0) })
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil, nil
	}
	digests := map[string]string{}
	for concrete, index := range indices {
		digests[concrete] = index.Mappings.Meta.Esthread.Declaration
	}
	return digests, err
}
