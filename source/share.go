package source

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"

	"github.com/esthread/esthread/internal/es/wire"
)

const mostSlices = 1024

// Group places a process among several that divide one read. They need not talk to each other, but
// must have the same request, settings and privileges. The zero value is a process on its own.
type Group struct {
	// Member is this process's number, from 0 to Size-1.
	Member int
	// Size is the number of processes. Zero means the length of Nodes, or else one.
	Size int
	// Nodes is for co-located reading. It gives, for each member, the node that it is beside: by name,
	// id, host, IP address, or the host and port of its HTTP address. A process on its own can leave it
	// empty, and is then beside the nodes that have one of this machine's addresses.
	Nodes []string

	_ [0]func()
}

func (g Group) size() int { return cmp.Or(g.Size, len(g.Nodes), 1) }

// sharing holds the settings that decide which partitions a process reads, and how many at once.
type sharing struct {
	slicing, coLocated bool
	parallelism        int
	group              Group
	given              bool
	partitions         []Partition
}

func (s sharing) check() error {
	size := s.group.size()
	switch {
	case s.parallelism < 0:
		return invalid("the parallelism is negative: %d", s.parallelism)
	case s.parallelism > 1 && !s.slicing:
		return invalid("a parallelism of %d needs EnableSlicing", s.parallelism)
	case s.group.Member < 0 || s.group.Member >= size:
		return invalid("there is no member %d in a group of %d: members are numbered from 0", s.group.Member, size)
	case len(s.group.Nodes) > 0 && !s.coLocated:
		return invalid("the group's Nodes need EnableCoLocatedReading")
	case s.coLocated && len(s.group.Nodes) != size && (size > 1 || len(s.group.Nodes) > 0):
		return invalid("co-located reading needs a node for each of the %d members, and the group has %d", size, len(s.group.Nodes))
	case s.given && (size > 1 || s.coLocated):
		return invalid("Partitions is a share already, and cannot be combined with Group or EnableCoLocatedReading")
	}
	return nil
}

// share gives the partitions that this process reads.
func (s sharing) share(ctx context.Context, reader *Reader, request Request) ([]Partition, error) {
	if s.given {
		return s.partitions, nil
	}
	search, err := request.check()
	if err != nil {
		return nil, err
	}
	if len(search.sort) > 0 && (s.slicing || s.coLocated || s.group.size() > 1) {
		return nil, invalid("a sort cannot be kept with slicing, a group or co-located reading, whose parts are read side by side")
	}
	if reader.scroll && !s.coLocated {
		return s.scrollSlices(ctx, reader, request)
	}
	partitions, err := reader.Partitions(ctx, request)
	if err != nil {
		return nil, err
	}
	if !s.coLocated {
		return slices.DeleteFunc(partitions, func(p Partition) bool { return p.data.member(s.group.size()) != s.group.Member }), nil
	}
	shares, err := reader.CoLocate(ctx, partitions, s.group.Nodes)
	if err != nil {
		return nil, err
	}
	return shares[s.group.Member], nil
}

// member depends on nothing but the partition, so members agree even if an index is added between
// their starts.
func (p partition) member(size int) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(p.Index))
	turn := uint64(hash.Sum32())
	if p.Shard != nil {
		turn += uint64(*p.Shard) //nolint:gosec // A shard's number is not negative.
	}
	return int(turn % uint64(size)) //nolint:gosec // The remainder is below size.
}

func (s sharing) scrollSlices(ctx context.Context, reader *Reader, request Request) ([]Partition, error) {
	target, err := reader.resolve(ctx, request.expression())
	if err != nil {
		return nil, err
	}
	if err := target.RequireTypes(request.Types...); err != nil {
		return nil, err
	}
	members := s.group.size()
	least := members * max(s.parallelism, 1)
	switch {
	case members == 1 && !s.slicing && wire.FitsPath(target.Name):
		return []Partition{whole(target, request.Routing)}, nil
	case least > mostSlices:
		return nil, invalid("a scroll can have at most %d slices, and the parallelism and the group make %d", mostSlices, least)
	}
	var own []Partition
	for i, p := range byIndex(target, request.Routing) {
		// The server cannot slice an index that has never held a document.
		reply, err := reader.count(ctx, p.target(), p.Routing, "", search{}.filtered(p.filters()))
		if err != nil {
			return nil, err
		}
		if reply.Count == 0 {
			if err := reader.confirm(ctx, p); err != nil {
				return nil, err
			}
			continue
		}
		count := least
		if s.slicing && s.parallelism == 0 {
			count = max(count, target.Indices[i].Shards)
		}
		for id := s.group.Member; id < count; id += members {
			if count > 1 {
				p.Slice = &slice{ID: id, Max: count}
			}
			own = append(own, Partition{p})
		}
	}
	return own, nil
}
