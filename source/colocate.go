package source

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/es/wire"
)

// CoLocate divides partitions among members, so that each reads from the node that it is beside and
// the shares are as even as the copies allow. Nodes is as in [Group.Nodes], and the shares are in its
// order. A shard with no member beside any of its copies is an error.
func (r *Reader) CoLocate(ctx context.Context, partitions []Partition, nodes []string) ([][]Partition, error) {
	for _, p := range partitions {
		if p.data.Shard == nil {
			return nil, invalid("co-located reading goes by shard, and %s cannot be divided by shard", p)
		}
	}
	members, err := r.members(ctx, nodes)
	if err != nil {
		return nil, err
	}
	holders, err := r.holders(ctx, partitions)
	if err != nil {
		return nil, err
	}
	// beside holds, for each partition, the node on which each member that is beside it would read it.
	beside := make([]map[int]string, len(partitions))
	choices := make([][]int, len(partitions))
	var stranded []string
	for i, p := range partitions {
		beside[i] = map[int]string{}
		for member, own := range members {
			for _, node := range holders[shardID{p.data.Index, *p.data.Shard}] {
				if slices.Contains(own, node) {
					beside[i][member] = node
				}
			}
		}
		if choices[i] = slices.Sorted(maps.Keys(beside[i])); len(choices[i]) == 0 {
			stranded = append(stranded, p.String())
		}
	}
	if len(stranded) > 0 {
		const named = 10
		if more := len(stranded) - named; more > 0 {
			stranded = append(stranded[:named], fmt.Sprintf("and %d more", more))
		}
		return nil, invalid("co-located reading: no member is beside a started copy of %s", strings.Join(stranded, ", "))
	}
	shares := make([][]Partition, len(members))
	for i, member := range balance(choices, len(members)) {
		p := partitions[i]
		p.data.Node = beside[i][member]
		shares[member] = append(shares[member], p)
	}
	return shares, nil
}

// balance gives each shard to one of its choices of member, with the largest share as small as it can
// be. Each new shard goes to the least loaded member that it can reach, directly or by passing earlier
// shards along a chain.
func balance(choices [][]int, members int) (owners []int) {
	type step struct{ shard, from int }
	held := make([][]int, members)
	owners = make([]int, len(choices))
	for shard := range choices {
		steps := map[int]step{}
		var reached []int
		reach := func(moved, from int) {
			for _, member := range choices[moved] {
				if _, seen := steps[member]; !seen {
					steps[member] = step{moved, from}
					reached = append(reached, member)
				}
			}
		}
		reach(shard, -1)
		for i := 0; i < len(reached) && len(reached) < members; i++ {
			for _, moved := range held[reached[i]] {
				reach(moved, reached[i])
			}
		}
		to := slices.MinFunc(reached, func(a, b int) int { return len(held[a]) - len(held[b]) })
		for to >= 0 {
			s := steps[to]
			held[to], owners[s.shard] = append(held[to], s.shard), to
			if to = s.from; to >= 0 {
				held[to] = slices.DeleteFunc(held[to], func(other int) bool { return other == s.shard })
			}
		}
	}
	return owners
}

type shardID struct {
	index string
	shard int
}

// holders gives the ids of the nodes that can serve each shard.
func (r *Reader) holders(ctx context.Context, partitions []Partition) (map[shardID][]string, error) {
	type reply struct {
		Shards [][]struct {
			Index string `json:"index"`
			Shard int    `json:"shard"`
			State string `json:"state"`
			Node  string `json:"node"`
		} `json:"shards"`
	}
	holders, asked := map[shardID][]string{}, map[string]bool{}
	for _, p := range partitions {
		names := p.data.Names
		if !wire.FitsPath(names) {
			names = p.data.target()
		}
		if asked[names] {
			continue
		}
		asked[names] = true
		operation := fmt.Sprintf("locate the shards of %q", names)
		located, err := wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
			return esapi.SearchShardsRequest{Index: wire.Names(names)}
		}, func(located reply) error { return wire.Expect(operation, "shards", located.Shards != nil) })
		if err != nil {
			return nil, err
		}
		for _, shardCopy := range slices.Concat(located.Shards...) {
			if shardCopy.State == "STARTED" || shardCopy.State == "RELOCATING" {
				id := shardID{shardCopy.Index, shardCopy.Shard}
				holders[id] = append(holders[id], shardCopy.Node)
			}
		}
	}
	return holders, nil
}

type nodeInfo struct {
	Name string `json:"name"`
	Host string `json:"host"`
	IP   string `json:"ip"`
	HTTP struct {
		// Address is ip:port, [ip]:port or host/ip:port.
		Address string `json:"publish_address"`
	} `json:"http"`
}

// is reports whether place is one of the ways to name the node.
func (n nodeInfo) is(id, place string) bool {
	host, address, named := strings.Cut(n.HTTP.Address, "/")
	if !named {
		host, address = "", host
	}
	ip, port, _ := net.SplitHostPort(address)
	return place != "" && slices.Contains([]string{id, n.Name, n.Host, n.IP, host, ip, address, net.JoinHostPort(host, port)}, place)
}

// members gives the ids of the nodes beside each member.
func (r *Reader) members(ctx context.Context, nodes []string) ([][]string, error) {
	places := make([][]string, len(nodes))
	for member, node := range nodes {
		places[member] = []string{node}
	}
	if len(nodes) == 0 {
		own, err := ownAddresses()
		if err != nil {
			return nil, err
		}
		places = append(places, own)
	}
	type reply struct {
		Nodes map[string]nodeInfo `json:"nodes"`
	}
	const operation = "list the nodes for co-located reading"
	cluster, err := wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.NodesInfoRequest{Metric: []string{"http"}}
	}, func(cluster reply) error { return wire.Expect(operation, "nodes", cluster.Nodes != nil) })
	if err != nil {
		return nil, err
	}
	members := make([][]string, len(places))
	for member, own := range places {
		var known []string
		for id, node := range cluster.Nodes {
			known = append(known, fmt.Sprintf("%s (%s)", node.Name, node.HTTP.Address))
			if slices.ContainsFunc(own, func(place string) bool { return node.is(id, place) }) {
				members[member] = append(members[member], id)
			}
		}
		// A member whose node has left may have been given shards by the others' plans.
		if len(members[member]) == 0 {
			slices.Sort(known)
			return nil, invalid("co-located reading: member %d, at %s, is beside none of the nodes: %s",
				member, strings.Join(own, " "), strings.Join(known, ", "))
		}
	}
	return members, nil
}

func ownAddresses() ([]string, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	var ips []string
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			ips = append(ips, network.IP.String())
		}
	}
	return ips, nil
}
