package memserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
)

// document is never changed once it is stored.
type document struct {
	id          string
	seqNo, term int64
	source      []byte
	// texts holds the strings in the source, by their paths.
	texts map[string]string
}

type shard struct {
	live map[string]*document
	// searchable is the documents at the last refresh, by sequence number.
	searchable          []*document
	maxSeqNo, refreshed int64
}

type index struct {
	name, uuid string
	shards     []shard
	dynamic    bool
	pipeline   string
	term       int64
	// process changes with each restart.
	process string
	// types holds the mapped fields by their paths.
	types map[string]string
}

type field struct {
	Type       string           `json:"type"`
	Dynamic    *bool            `json:"dynamic"`
	Properties map[string]field `json:"properties"`
}

type definition struct {
	Settings json.RawMessage `json:"settings"`
	Mappings json.RawMessage `json:"mappings"`
}

func (s *Server) create(name string, d definition) *index {
	var (
		settings struct {
			Shards   int    `json:"number_of_shards"`
			Pipeline string `json:"default_pipeline"`
		}
		root field
	)
	// Either may be left out.
	_, _ = json.Unmarshal(d.Settings, &settings), json.Unmarshal(d.Mappings, &root)
	x := &index{name: name, uuid: s.newID(), dynamic: root.Dynamic == nil || *root.Dynamic, types: map[string]string{}}
	x.pipeline, x.term, x.process = settings.Pipeline, 1, s.newID()
	for range max(settings.Shards, 1) {
		x.shards = append(x.shards, shard{live: map[string]*document{}, maxSeqNo: -1, refreshed: -1})
	}
	x.declare("", root)
	s.indices[name] = x
	return x
}

func (x *index) declare(prefix string, parent field) {
	for name, child := range parent.Properties {
		x.types[prefix+name] = cmp.Or(child.Type, "object")
		x.declare(prefix+name+".", child)
	}
}

func (x *index) clone() *index {
	clone := *x
	clone.types, clone.shards = maps.Clone(x.types), slices.Clone(x.shards)
	for i := range clone.shards {
		clone.shards[i].live = maps.Clone(x.shards[i].live)
	}
	return &clone
}

// shardOf routes as the server does, so that both meet documents in the same order.
func (x *index) shardOf(id string) *shard { return &x.shards[x.shardNumber(id)] }

func (x *index) shardNumber(id string) int {
	factor := 1 << (10 - bits.Len(uint(len(x.shards)-1)))
	ring := len(x.shards) * factor
	return (int(murmur3(utf16.Encode([]rune(id))))%ring + ring) % ring / factor
}

func murmur3(units []uint16) int32 {
	scramble := func(block uint32) uint32 { return bits.RotateLeft32(block*0xcc9e2d51, 15) * 0x1b873593 }
	var hash uint32
	for pair := range slices.Chunk(units, 2) {
		if len(pair) == 1 {
			hash ^= scramble(uint32(pair[0]))
			break
		}
		hash = bits.RotateLeft32(hash^scramble(uint32(pair[0])|uint32(pair[1])<<16), 13)*5 + 0xe6546b64
	}
	hash ^= uint32(2 * len(units))
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return int32(hash ^ hash>>16)
}

// indexed gives the strings of a source that can be searched, and maps new ones if the index is dynamic.
func (x *index) indexed(source []byte) map[string]string {
	texts := map[string]string{}
	var walk func(prefix string, object map[string]any)
	walk = func(prefix string, object map[string]any) {
		for name, value := range object {
			switch value := value.(type) {
			case map[string]any:
				walk(prefix+name+".", value)
			case string:
				path := prefix + name
				if x.types[path] == "" && x.dynamic {
					x.types[path], x.types[path+".keyword"] = "text", "keyword"
				}
				for _, mapped := range []string{path, path + ".keyword"} {
					if x.types[mapped] != "" {
						texts[mapped] = value
					}
				}
			}
		}
	}
	walk("", decode[map[string]any](source))
	return texts
}

func (x *index) refresh() {
	for i := range x.shards {
		if s := &x.shards[i]; s.refreshed != s.maxSeqNo {
			s.searchable = slices.SortedFunc(maps.Values(s.live), func(a, b *document) int { return cmp.Compare(a.seqNo, b.seqNo) })
			s.refreshed = s.maxSeqNo
		}
	}
}

func (x *index) statistics(trailing bool) reply {
	var shards []string
	for number, s := range x.shards {
		global := s.maxSeqNo
		if trailing {
			global = s.refreshed
		}
		shards = append(shards, fmt.Sprintf(`"%d":[{"routing":{"primary":true},"commit":{"id":%q},"seq_no":{"max_seq_no":%d,"global_checkpoint":%d}}]`,
			number, x.process, s.maxSeqNo, global))
	}
	return ok(`{"indices":{%q:{"uuid":%q,"shards":{%s}}}}`, x.name, x.uuid, strings.Join(shards, ","))
}

func (x *index) locations(routing string) reply {
	var shards []string
	for number := range x.shards {
		if routing == "" || number == x.shardNumber(routing) {
			shards = append(shards, fmt.Sprintf(`[{"index":%q,"shard":%d,"primary":true,"node":"node"}]`, x.name, number))
		}
	}
	return ok(`{"nodes":{"node":{"ephemeral_id":%q}},"shards":[%s]}`, x.process, strings.Join(shards, ","))
}

func (x *index) capabilities() reply {
	var fields []string
	for path, kind := range x.types {
		fields = append(fields, fmt.Sprintf(`%q:{%q:{"searchable":%t,"aggregatable":%t}}`, path, kind, kind != "object", kind == "keyword"))
	}
	return ok(`{"indices":[%q],"fields":{%s}}`, x.name, strings.Join(fields, ","))
}
