package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
)

// findPrimaries notes the process that holds each primary. Only when that changes can a shard lose writes.
// The primary term would not tell: a disk that is put back brings an earlier one with it.
func (r *Reader) findPrimaries(ctx context.Context, target catalog.Target, c checkpoint) error {
	primaries := map[shardID]string{}
	for _, part := range target.Spelled() {
		if err := r.locatePrimaries(ctx, part.Name, primaries); err != nil && !errors.Is(err, eserr.ErrForbidden) {
			return err
		}
	}
	for _, index := range c.Indices {
		for i, shard := range index.Shards {
			index.Shards[i].Primary = primaries[shardID{index.Index, shard.Shard}]
		}
	}
	return nil
}

func (r *Reader) locatePrimaries(ctx context.Context, names string, into map[shardID]string) error {
	type reply struct {
		Nodes map[string]struct {
			Process string `json:"ephemeral_id"`
		} `json:"nodes"`
		Shards [][]struct {
			Index, Node string
			Shard       int
			Primary     bool
		} `json:"shards"`
	}
	operation := fmt.Sprintf("take a checkpoint of %q", names)
	located, err := wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.SearchShardsRequest{Index: wire.Names(names)}
	}, func(located reply) error { return wire.Expect(operation, "shards", located.Shards != nil) })
	for _, shardCopy := range slices.Concat(located.Shards...) {
		if shardCopy.Primary {
			into[shardID{shardCopy.Index, shardCopy.Shard}] = located.Nodes[shardCopy.Node].Process
		}
	}
	return err
}

// inheritPrimaries takes them from an earlier checkpoint, if that is the same in all else. A change
// that this hides shows as soon as anything is written.
func (c checkpoint) inheritPrimaries(earlier checkpoint) bool {
	same := slices.EqualFunc(c.Indices, earlier.Indices, func(now, before indexMark) bool {
		return now.UUID == before.UUID && slices.EqualFunc(now.Shards, before.Shards, func(now, before shardMark) bool {
			now.Primary = before.Primary
			return now == before
		})
	})
	for i := 0; same && i < len(c.Indices); i++ {
		copy(c.Indices[i].Shards, earlier.Indices[i].Shards)
	}
	return same
}
