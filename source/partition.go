package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// formatVersion is the version of stored partitions, cursors and checkpoints.
const formatVersion = 1

// Partition is a share of a read that can be read alone, usually one shard. It is plain data: as
// JSON it can be stored, or sent to another process.
type Partition struct{ data partition }

type partition struct {
	Version int `json:"version"`
	// Names is the request's expression.
	Names string `json:"names"`
	// The index is absent in a partition that spans all of Names, and the shard in one that spans an index.
	location
	Shard   *int     `json:"shard,omitempty"`
	Slice   *slice   `json:"slice,omitempty"`
	Routing []string `json:"routing,omitempty"`
	// Range is set in a partition of changes.
	Range *seqRange `json:"range,omitempty"`
	// Node is the id of the node whose copy is preferred.
	Node string `json:"node,omitempty"`
}

// location is one life of a concrete index, and the way to search it.
type location struct {
	Index   string   `json:"index,omitempty"`
	UUID    string   `json:"uuid,omitempty"`
	History string   `json:"history,omitempty"`
	Via     []string `json:"via,omitempty"`
	NoSeqNo bool     `json:"noSeqNo,omitempty"`
	Vectors bool     `json:"vectors,omitempty"`
}

type slice struct {
	ID  int `json:"id"`
	Max int `json:"max"`
}

type seqRange struct {
	After   int64 `json:"after"`
	Through int64 `json:"through"`
}

func (r seqRange) filter() json.RawMessage {
	return fmt.Appendf(nil, `{"range":{"_seq_no":{"gt":%d,"lte":%d}}}`, r.After, r.Through)
}

// Index is the concrete index, or empty if the partition spans all of its request's indices.
func (p Partition) Index() string { return p.data.Index }

// String names the partition for people.
func (p Partition) String() string { return p.data.String() }

// MarshalJSON implements [json.Marshaler].
func (p Partition) MarshalJSON() ([]byte, error) { return marshalVersioned(p.data.Version, p.data) }

// UnmarshalJSON refuses a newer format with [eserr.ErrNewerFormat].
func (p *Partition) UnmarshalJSON(data []byte) error {
	return unmarshalVersioned("partition", data, &p.data)
}

func (p partition) valid() bool {
	return p.Names != "" && (p.Shard == nil || *p.Shard >= 0 && p.Index != "") && (p.Range == nil || p.Shard != nil)
}

func (p partition) String() string {
	name := strconv.Quote(cmp.Or(p.Index, p.Names))
	switch {
	case p.Shard != nil:
		return fmt.Sprintf("shard %d of %s", *p.Shard, name)
	case p.Slice != nil:
		return fmt.Sprintf("slice %d of %s", p.Slice.ID, name)
	}
	return name
}

// target is the expression to search.
func (p partition) target() string { return cmp.Or(strings.Join(p.Via, ","), p.Index, p.Names) }

func (p partition) preference(openSearch bool) string {
	if p.Shard == nil {
		return ""
	}
	preference := "_shards:" + strconv.Itoa(*p.Shard)
	switch {
	case p.Range != nil && openSearch:
		// Under segment replication, a replica can trail the refresh that the checkpoint made.
		return preference + "|_primary"
	case p.Node != "":
		return preference + "|_prefer_nodes:" + p.Node
	}
	return preference
}

// filters narrow a search of the target to the partition.
func (p partition) filters() []json.RawMessage {
	var filters []json.RawMessage
	if len(p.Via) > 0 {
		filters = append(filters, fmt.Appendf(nil, `{"term":{"_index":%s}}`, quote(p.Index)))
	}
	if p.Range != nil {
		filters = append(filters, p.Range.filter())
	}
	return filters
}

// fingerprint ties a cursor to its partition, whichever copy of the shard is read.
func (p partition) fingerprint() string {
	identity := fmt.Appendf(nil, "%s %q %q %q %q", p, p.UUID, p.History, p.Via, p.Routing)
	if p.Range != nil {
		identity = fmt.Appendf(identity, " %d %d", p.Range.After, p.Range.Through)
	}
	sum := sha256.Sum256(identity)
	return hex.EncodeToString(sum[:8])
}

// Cursor is a place in a partition; the zero value is its start. Like a partition it is plain data,
// and it does not depend on anything that the server keeps.
type Cursor struct {
	data cursor

	_ [0]func()
}

type cursor struct {
	Version   int    `json:"version"`
	Partition string `json:"partition"`
	// After is the last sequence number read. It is absent where the order is another.
	After *int64 `json:"after,omitempty"`
	Done  bool   `json:"done,omitempty"`
}

func (c cursor) valid() bool { return c.Partition != "" }

// Done reports whether the partition was read to its end.
func (c Cursor) Done() bool { return c.data.Done }

// MarshalJSON implements [json.Marshaler]. The zero value is null.
func (c Cursor) MarshalJSON() ([]byte, error) { return marshalVersioned(c.data.Version, c.data) }

// UnmarshalJSON refuses a newer format with [eserr.ErrNewerFormat].
func (c *Cursor) UnmarshalJSON(data []byte) error { return unmarshalVersioned("cursor", data, &c.data) }

type stored interface{ valid() bool }

func marshalVersioned(version int, value stored) ([]byte, error) {
	if version == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(value)
}

func unmarshalVersioned[T stored](what string, data []byte, into *T) error {
	var value T
	var head *struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return invalid("not a %s: %v", what, err)
	}
	if head != nil {
		if head.Version > formatVersion {
			return fmt.Errorf("%s of version %d: %w", what, head.Version, eserr.ErrNewerFormat)
		}
		if err := json.Unmarshal(data, &value); err != nil {
			return invalid("not a %s: %v", what, err)
		}
		if head.Version < 1 || !value.valid() {
			return invalid("not a %s: parts of it are missing", what)
		}
	}
	*into = value
	return nil
}
