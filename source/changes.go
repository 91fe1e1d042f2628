package source

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/es/hits"
)

// Changes says what to read to get from one checkpoint to the next.
type Changes struct {
	// Partitions hold the documents whose last write lies between the checkpoints. A deleted document
	// is in none: see [Reader.CountAt].
	Partitions []Partition
	// FullReason is why the earlier checkpoint does not apply, in which case the partitions hold every
	// document. It is empty if they hold only the changes.
	FullReason string

	_ [0]func()
}

// None reports that nothing at all was written or deleted between the checkpoints.
func (c Changes) None() bool { return c.FullReason == "" && len(c.Partitions) == 0 }

// Changes plans the read of what was written after since and up to until. An index that is new to
// the name is read from its start. It sends no request unless until is [Checkpoint.Unavailable].
func (r *Reader) Changes(ctx context.Context, since, until Checkpoint) (Changes, error) {
	if until.data.Version == 0 {
		return Changes{}, invalid("the checkpoint to read up to is empty; take one with Checkpoint")
	}
	if reason := until.Unavailable(); reason != "" {
		partitions, err := r.Partitions(ctx, Request{Indices: []string{until.data.Name}})
		if err != nil {
			return Changes{}, err
		}
		return Changes{Partitions: partitions, FullReason: reason}, nil
	}
	changes := Changes{FullReason: cmp.Or(since.Unavailable(), since.data.whyNotBefore(until.data))}
	var earlier map[string]indexMark
	if changes.FullReason == "" {
		earlier = since.data.byIndex()
	}
	for _, index := range until.data.Indices {
		for i, shard := range index.Shards {
			written := seqRange{After: -1, Through: shard.Max}
			if before, known := earlier[index.Index]; known {
				written.After = before.Shards[i].Global
			}
			if written.Through > written.After {
				changes.Partitions = append(changes.Partitions, Partition{until.data.partition(index, shard.Shard, written)})
			}
		}
	}
	return changes, nil
}

// Later gives the partitions of whatever [Reader.CountAt] leaves out: the documents that are written
// after the checkpoint, as far as they are searchable when they are read.
func (c Checkpoint) Later() (partitions []Partition) {
	for _, index := range c.data.Indices {
		for _, shard := range index.Shards {
			partitions = append(partitions, Partition{c.data.partition(index, shard.Shard, seqRange{After: shard.Global, Through: math.MaxInt64})})
		}
	}
	return partitions
}

func (c checkpoint) partition(index indexMark, shard int, written seqRange) partition {
	return partition{Version: formatVersion, Names: c.Name, location: index.location, Shard: &shard, Range: &written}
}

func (c checkpoint) byIndex() map[string]indexMark {
	marks := make(map[string]indexMark, len(c.Indices))
	for _, index := range c.Indices {
		marks[index.Index] = index
	}
	return marks
}

// whyNotBefore says why later does not continue c's history, or nothing if it does.
func (c checkpoint) whyNotBefore(later checkpoint) string {
	if c.Name != later.Name {
		return fmt.Sprintf("the earlier checkpoint is of %q", c.Name)
	}
	marks := later.byIndex()
	for _, before := range c.Indices {
		now, found := marks[before.Index]
		if change := before.changeTo(found, now.UUID, now.History); change != "" {
			return change
		}
		if now.Scope != before.Scope || !slices.EqualFunc(before.Shards, now.Shards, func(a, b shardMark) bool { return a.Shard == b.Shard }) {
			return fmt.Sprintf("the filter or routing of the alias on index %q was changed", before.Index)
		}
		for i, shard := range before.Shards {
			if now.Shards[i].Max < shard.Global {
				return fmt.Sprintf("shard %d of %q went back to an earlier state", shard.Shard, before.Index)
			}
			if primary := now.Shards[i].Primary; primary != shard.Primary && primary != "" && shard.Primary != "" {
				return fmt.Sprintf("shard %d of %q was restarted or moved, and may have lost writes", shard.Shard, before.Index)
			}
		}
	}
	return ""
}

// CountAt gives, for each concrete index, the number of documents that exist now and were last
// written at or before the checkpoint. If that equals the number of ids that the caller has read up
// to it, none was deleted. If it is less, some were deleted or have been written again since.
func (r *Reader) CountAt(ctx context.Context, at Checkpoint) (map[string]int64, error) {
	if reason := at.Unavailable(); reason != "" {
		return nil, invalid("documents cannot be counted up to a checkpoint: %s", reason)
	}
	server, err := r.client.Server(ctx)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int64, len(at.data.Indices))
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, index := range at.data.Indices {
		group.Go(func() error {
			count, err := r.countIndex(ctx, at.data, index, server.OpenSearch)
			mu.Lock()
			defer mu.Unlock()
			counts[index.Index] = count
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return counts, nil
}

func (r *Reader) countIndex(ctx context.Context, at checkpoint, index indexMark, openSearch bool) (int64, error) {
	var (
		count   int64
		missing error
	)
	for _, shard := range index.Shards {
		p := at.partition(index, shard.Shard, seqRange{After: -1, Through: shard.Global})
		reply, err := r.count(ctx, p.target(), nil, p.preference(openSearch), search{}.filtered(p.filters()))
		if err != nil {
			return 0, err
		}
		if reply.Shards.Total == 0 {
			missing = fmt.Errorf("count %s: %w", p, hits.ErrNoShard)
		}
		count += reply.Count
	}
	return count, cmp.Or(r.confirm(ctx, partition{Names: at.Name, location: index.location}), missing)
}
