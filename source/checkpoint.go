package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/value/digest"
)

// Checkpoint marks how far each shard behind a name had been written. The zero value is "never
// read". It is plain data, to be stored as JSON once the changes up to it have been dealt with.
type Checkpoint struct{ data checkpoint }

type checkpoint struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Unavailable says why there are no marks.
	Unavailable string      `json:"unavailable,omitempty"`
	Indices     []indexMark `json:"indices,omitempty"`
}

type indexMark struct {
	location
	Scope  string      `json:"scope,omitempty"`
	Shards []shardMark `json:"shards"`
}

type shardMark struct {
	Shard int `json:"shard"`
	// Every write up to Global is searchable. Those after it, up to Max, may be: they are read with
	// this checkpoint, so that an acknowledged write is never put off, and again with the next.
	Global int64 `json:"global"`
	Max    int64 `json:"max"`
	// Primary tells the process that holds the primary from any other. Empty means that it is not known.
	Primary string `json:"primary,omitempty"`
	// Statistics is a digest of what the primary said of itself besides.
	Statistics string `json:"statistics,omitempty"`
}

func (c checkpoint) valid() bool { return c.Name != "" && (c.Unavailable != "" || len(c.Indices) > 0) }

// Unavailable says why the checkpoint has no sequence numbers, so that only a full read is safe. It
// is empty if it has them.
func (c Checkpoint) Unavailable() string {
	if c.data.Version == 0 {
		return "there is no earlier checkpoint"
	}
	return c.data.Unavailable
}

// MarshalJSON implements [json.Marshaler]. The zero value is null.
func (c Checkpoint) MarshalJSON() ([]byte, error) { return marshalVersioned(c.data.Version, c.data) }

// UnmarshalJSON refuses a newer format with [eserr.ErrNewerFormat].
func (c *Checkpoint) UnmarshalJSON(data []byte) error {
	return unmarshalVersioned("checkpoint", data, &c.data)
}

// Checkpoint marks the present state of an index, alias, data stream or wildcard, and refreshes it so
// that all writes up to the mark are searchable. Missing rights or sequence numbers are no error: see
// [Checkpoint.Unavailable].
func (r *Reader) Checkpoint(ctx context.Context, name string) (Checkpoint, error) {
	return r.CheckpointAfter(ctx, name, Checkpoint{})
}

// CheckpointAfter is [Reader.Checkpoint] with one request less if nothing has happened since an earlier one.
func (r *Reader) CheckpointAfter(ctx context.Context, name string, earlier Checkpoint) (_ Checkpoint, err error) {
	ctx, end := r.telemetry.span(ctx, "esthread.checkpoint", name)
	defer func() { end(err) }()
	target, err := r.resolve(ctx, name)
	if err != nil {
		return Checkpoint{}, err
	}
	c := checkpoint{Version: formatVersion, Name: name, Unavailable: whyNoMarks(target)}
	if c.Unavailable == "" {
		c.Indices, err = r.marks(ctx, target)
		if err == nil && !c.inheritPrimaries(earlier.data) {
			err = r.findPrimaries(ctx, target, c)
		}
		if errors.Is(err, eserr.ErrForbidden) {
			c.Unavailable, err = "the user may not read the index's statistics (privilege monitor)", nil
		}
	}
	if err != nil {
		return Checkpoint{}, err
	}
	// The refresh comes after the marks, and helps a full read too.
	for _, part := range target.Spelled() {
		switch err := r.refresh(ctx, part); {
		case errors.Is(err, eserr.ErrForbidden):
			c.Indices, c.Unavailable = nil, cmp.Or(c.Unavailable, "the user may not refresh the index (privilege maintenance)")
		case err != nil:
			return Checkpoint{}, err
		}
	}
	return Checkpoint{c}, nil
}

func whyNoMarks(target catalog.Target) string {
	if target.Limited {
		return "the user may not read the index's settings (privilege view_index_metadata)"
	}
	for _, index := range target.Indices {
		if index.NoSeqNo {
			return fmt.Sprintf("index %q has its sequence numbers turned off", index.Name)
		}
		if index.Shards == 0 {
			return "the server has no statistics of shards"
		}
	}
	return ""
}

type statsReply struct {
	Indices map[string]struct {
		UUID   string `json:"uuid"`
		Shards map[string][]struct {
			Routing struct {
				Primary bool   `json:"primary"`
				Node    string `json:"node"`
			} `json:"routing"`
			Docs   struct{ Count, Deleted int64 } `json:"docs"`
			Commit struct{ ID string }            `json:"commit"`
			SeqNo  *struct {
				Max    int64 `json:"max_seq_no"`
				Global int64 `json:"global_checkpoint"`
			} `json:"seq_no"`
		} `json:"shards"`
	} `json:"indices"`
}

// mark needs only the primary. The reply's tally of shards is of no use, as it counts missing replicas.
func (s statsReply) mark(index string, shard int) (shardMark, bool) {
	for _, shardCopy := range s.Indices[index].Shards[strconv.Itoa(shard)] {
		if seqNo := shardCopy.SeqNo; shardCopy.Routing.Primary && seqNo != nil && seqNo.Global >= -1 {
			statistics := digest.Bytes(fmt.Append(nil, shardCopy.Routing, shardCopy.Docs, shardCopy.Commit))
			return shardMark{Shard: shard, Global: seqNo.Global, Max: seqNo.Max, Statistics: statistics.String()}, true
		}
	}
	return shardMark{}, false
}

func (r *Reader) stats(ctx context.Context, target catalog.Target) (statsReply, error) {
	operation := fmt.Sprintf("take a checkpoint of %q", target.Name)
	return wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.IndicesStatsRequest{Index: wire.Names(target.Name), Metric: []string{"docs"}, Level: "shards"}
	}, func(stats statsReply) error {
		for _, index := range target.Indices {
			if now, found := stats.Indices[index.Name]; found && now.UUID != index.UUID {
				return fmt.Errorf("%s: %w: index %q was deleted and created again", operation, eserr.ErrIndexChanged, index.Name)
			}
			for shard := range index.Shards {
				if _, found := stats.mark(index.Name, shard); !found {
					return fmt.Errorf("%s: %w: shard %d of %q did not answer", operation, eserr.ErrIncomplete, shard, index.Name)
				}
			}
		}
		return nil
	})
}

func (r *Reader) marks(ctx context.Context, target catalog.Target) ([]indexMark, error) {
	var stats statsReply
	for _, part := range target.Spelled() {
		more, err := r.stats(ctx, part)
		if err != nil {
			return nil, err
		}
		maps.Copy(more.Indices, stats.Indices)
		stats = more
	}
	marks := make([]indexMark, len(target.Indices))
	for i, index := range target.Indices {
		shards, err := r.reachedShards(ctx, target, index, nil)
		if err != nil {
			return nil, err
		}
		marks[i] = indexMark{location: locate(index), Scope: index.Scope, Shards: make([]shardMark, len(shards))}
		for j, shard := range shards {
			marks[i].Shards[j], _ = stats.mark(index.Name, shard)
		}
	}
	return marks, nil
}

func (r *Reader) refresh(ctx context.Context, target catalog.Target) error {
	operation := fmt.Sprintf("refresh %q", target.Name)
	primaries := 0
	for _, index := range target.Indices {
		primaries += index.Shards
	}
	_, err := wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.IndicesRefreshRequest{Index: wire.Names(target.Name)}
	}, func(reply countReply) error {
		if reply.Shards == nil {
			return wire.Malformed(operation, errNoTally)
		}
		for _, failure := range reply.Shards.Failures {
			if failure.Reason.Type == "security_exception" {
				return failure.Reason.Err(operation, http.StatusForbidden)
			}
		}
		// A replica that is not assigned serves no search, and refreshes before it does.
		reply.Shards.Total = max(reply.Shards.Successful, primaries)
		return reply.Shards.Check(operation)
	})
	return err
}

// WritesSince is the number of writes and deletes between an earlier checkpoint, or with the zero one
// the index's creation, and this one. If the caller made that many itself, nothing else has changed.
// It reports false where the number is not known, as while a write is still under way.
func (c Checkpoint) WritesSince(earlier Checkpoint) (int64, bool) {
	if c.Unavailable() != "" || earlier.data.Version != 0 && (earlier.Unavailable() != "" || earlier.data.whyNotBefore(c.data) != "") {
		return 0, false
	}
	var writes int64
	for _, index := range c.data.Indices {
		for _, shard := range index.Shards {
			if shard.Global != shard.Max {
				return 0, false
			}
			writes += shard.Max + 1
		}
	}
	for _, index := range earlier.data.Indices {
		for _, shard := range index.Shards {
			writes -= shard.Global + 1
		}
	}
	return writes, true
}
