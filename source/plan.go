package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
)

var (
	errNoTally = errors.New("it has no tally of shards")
	matchNone  = json.RawMessage(`{"match_none":{}}`)
)

func (r Request) check() (search, error) {
	if len(r.Indices) == 0 {
		return search{}, invalid(`the request names no index; "*" reads them all`)
	}
	if err := catalog.CheckName(r.expression()); err != nil {
		return search{}, err
	}
	if slices.Contains(r.Routing, "") {
		return search{}, invalid("a routing value is empty")
	}
	return r.parse()
}

// Partitions divides a request into parts that hold each of its documents once. A part is a shard
// where shards can be addressed, and else an index or the whole request. A sorted request is one part.
func (r *Reader) Partitions(ctx context.Context, request Request) ([]Partition, error) {
	s, err := request.check()
	if err != nil {
		return nil, err
	}
	target, err := r.resolve(ctx, request.expression())
	if err != nil {
		return nil, err
	}
	if err := target.RequireTypes(request.Types...); err != nil {
		return nil, err
	}
	if len(s.sort) > 0 && !wire.FitsPath(target.Name) {
		return nil, fmt.Errorf("%w: a sorted read is one search, and its %d bytes of index names do not fit a request; use a wildcard or an alias",
			eserr.ErrTooLarge, len(target.Name))
	}
	if len(s.sort) > 0 {
		return []Partition{whole(target, request.Routing)}, nil
	}
	return r.divide(ctx, target, request.Routing)
}

func (r *Reader) resolve(ctx context.Context, expression string) (catalog.Target, error) {
	target, err := catalog.Resolve(ctx, r.client, expression)
	if err != nil {
		return catalog.Target{}, err
	}
	if err := target.RequireOpen(); err != nil {
		return catalog.Target{}, err
	}
	// A name that is given in full must be refused.
	named := slices.ContainsFunc(strings.Split(expression, ","), func(name string) bool { return !strings.Contains(name, "*") && name[0] != '-' })
	if !named && !target.Limited {
		return r.readable(ctx, target), nil
	}
	open := slices.IndexFunc(target.Indices, func(index catalog.Index) bool { return len(index.Via) == 0 })
	if target.Kind != catalog.KindAlias || open < 0 {
		return target, nil
	}
	// Going through an alias opens a context on each of its indices, so it is left to a user who must.
	_, err = r.count(ctx, target.Indices[open].Name, nil, "", matchNone)
	if !errors.Is(err, eserr.ErrForbidden) {
		return target, err
	}
	for i := range target.Indices {
		target.Indices[i].Via = []string{target.Name}
	}
	return target, nil
}

// readable leaves out of a wildcard the indices that the user may see but not search, as a search does.
func (r *Reader) readable(ctx context.Context, target catalog.Target) catalog.Target {
	var kept []catalog.Index
	for _, part := range target.Spelled() {
		if _, err := r.count(ctx, part.Name, nil, "", matchNone); !errors.Is(err, eserr.ErrForbidden) {
			kept = append(kept, part.Indices...) // Any other failure will be the read's own.
			continue
		}
		for _, index := range part.Indices {
			p := partition{location: locate(index)}
			if _, err := r.count(ctx, p.target(), nil, "", matchNone); !errors.Is(err, eserr.ErrForbidden) {
				kept = append(kept, index)
			}
		}
	}
	if len(kept) > 0 {
		target.Indices = kept
	}
	return target
}

func whole(target catalog.Target, routing []string) Partition {
	p := partition{Version: formatVersion, Names: target.Name, Routing: routing}
	for _, index := range target.Indices {
		p.Vectors = p.Vectors || index.VectorsExcluded
		p.NoSeqNo = p.NoSeqNo || index.NoSeqNo
	}
	return Partition{p}
}

func locate(index catalog.Index) location {
	return location{
		Index: index.Name, UUID: index.UUID, History: index.HistoryUUID,
		Via: index.Via, NoSeqNo: index.NoSeqNo, Vectors: index.VectorsExcluded,
	}
}

// byIndex gives a partition for each index, in their order, or one for all if some index can be
// reached only through the name.
func byIndex(target catalog.Target, routing []string) []partition {
	partitions := make([]partition, len(target.Indices))
	for i, index := range target.Indices {
		if index.Shards == 0 && len(index.Via) > 0 {
			return []partition{whole(target, routing).data}
		}
		partitions[i] = partition{Version: formatVersion, Names: target.Name, location: locate(index), Routing: routing}
	}
	return partitions
}

func (r *Reader) divide(ctx context.Context, target catalog.Target, routing []string) ([]Partition, error) {
	var partitions []Partition
	for i, p := range byIndex(target, routing) {
		index := target.Indices[i]
		if p.Index == "" || index.Shards == 0 {
			r.logger.InfoContext(ctx, "shards cannot be addressed, so the read is not divided by shard", "partition", p.String())
			partitions = append(partitions, Partition{p})
			continue
		}
		shards, err := r.reachedShards(ctx, target, index, routing)
		if err != nil {
			return nil, err
		}
		for _, shard := range shards {
			p.Shard = &shard
			partitions = append(partitions, Partition{p})
		}
	}
	return partitions, nil
}

// reachedShards leaves out the shards that routing, the request's or an alias's, does not lead to:
// a point in time cannot be opened on no shard.
func (r *Reader) reachedShards(ctx context.Context, target catalog.Target, index catalog.Index, routing []string) ([]int, error) {
	routed := len(routing) > 0 || len(index.Via) > 0 && (target.Routed || target.Limited)
	var shards []int
	for shard := range index.Shards {
		if routed {
			p := partition{location: locate(index), Shard: &shard}
			reply, err := r.count(ctx, p.target(), routing, p.preference(false), matchNone)
			if err != nil {
				return nil, err
			}
			if reply.Shards.Total == 0 {
				continue
			}
		}
		shards = append(shards, shard)
	}
	return shards, nil
}

// confirm fails if a partition's name no longer leads to the index that was planned. Otherwise a
// recreated index or a moved alias would look like one with few or no documents.
func (r *Reader) confirm(ctx context.Context, p partition) error {
	var change string
	switch {
	case p.UUID != "":
		identities, err := catalog.Identities(ctx, r.client, p.target())
		if err != nil {
			return err
		}
		now, found := identities[p.Index]
		change = p.changeTo(found, now.UUID, now.HistoryUUID)
	case len(p.Via) > 0:
		caps, err := catalog.FieldCaps(ctx, r.client, p.target(), "_id")
		if err != nil {
			return err
		}
		change = p.changeTo(slices.Contains(caps.Indices, p.Index), "", "")
	}
	if change != "" {
		return fmt.Errorf("read %s: %w: %s", p, eserr.ErrIndexChanged, change)
	}
	return nil
}

// changeTo says what became of an index, or nothing if it is the same.
func (l location) changeTo(found bool, uuid, history string) string {
	switch {
	case !found:
		return fmt.Sprintf("index %q is gone, or no longer under that name", l.Index)
	case uuid != l.UUID:
		return fmt.Sprintf("index %q was deleted and created again", l.Index)
	case history != l.History:
		return fmt.Sprintf("index %q was restored from a snapshot", l.Index)
	}
	return ""
}
