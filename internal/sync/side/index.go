package side

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

// Index is an index, alias or data stream under the name that the channel uses, as one look found it. It
// never changes.
type Index struct {
	Name        string
	target      catalog.Target
	generations map[string]digest.Sum
	// writesKeys holds the key in [Writes] of each concrete index whose generation is known.
	writesKeys map[string]digest.Sum
	// continued holds the generations that it has taken over from by a swap.
	continued []digest.Sum
	// New says that this very cluster value made the index.
	New bool
}

// Document is one stored document.
type Document struct {
	Place ledger.Place
	Token ledger.Token
	// Source is nil if it was not asked for.
	Source json.RawMessage
}

// Is reports whether this is the version that a record has a token for. No document is none.
func (d *Document) Is(record *ledger.Record) bool {
	return d != nil && d.Place == record.Place && d.Token == record.DocumentToken && !d.Token.IsZero()
}

// AsRecorded is [Document.Is] for a record that counts the document, in an index whose generation is known.
func (d *Document) AsRecorded(record *ledger.Record) bool {
	return d.Is(record) && record.Present && d.Place.Generation != 0
}

// WentBack reports whether the document cannot have come from the version that a record has.
func (d *Document) WentBack(record *ledger.Record) bool {
	if d == nil || d.Place != record.Place || d.Token.IsZero() || record.DocumentToken.IsZero() {
		return false
	}
	return d.Token != record.DocumentToken && d.Token.SeqNo <= record.DocumentToken.SeqNo
}

// NewIndex describes what a name was found to lead to.
func NewIndex(name string, target catalog.Target) *Index {
	x := &Index{Name: name, target: target}
	x.generations = make(map[string]digest.Sum, len(target.Indices))
	x.writesKeys = make(map[string]digest.Sum, len(target.Indices))
	for _, concrete := range target.Indices {
		x.generations[concrete.Name] = 0
		if concrete.UUID != "" {
			generation := generationOf(concrete.UUID, concrete.HistoryUUID)
			x.generations[concrete.Name] = generation
			x.continued = append(x.continued, continuedBy(generation, concrete.Meta)...)
			x.writesKeys[concrete.Name] = digest.Bytes(fmt.Appendf(nil, "%d %s", generation, x.Name))
		}
	}
	return x
}

// with adds a concrete index that a later look has shown.
func (x *Index) with(later *Index, concrete string) *Index {
	target := x.target
	added := lists.Keep(later.target.Indices, func(index catalog.Index) bool { return index.Name == concrete })
	target.Indices = slices.Concat(target.Indices, added)
	return NewIndex(x.Name, target)
}

// anyIndex reports whether some concrete index behind the name passes a test.
func (x *Index) anyIndex(test func(*catalog.Index) bool) bool {
	for i := range x.target.Indices {
		if test(&x.target.Indices[i]) {
			return true
		}
	}
	return false
}

func generationOf(uuid, history string) digest.Sum { return digest.Bytes([]byte(uuid + " " + history)) }

// Missing reports whether nothing has this name.
func (x *Index) Missing() bool { return len(x.target.Indices) == 0 }

// Generation tells one life of a concrete index from another. It is zero where that cannot be known.
func (x *Index) Generation(concrete string) digest.Sum { return x.generations[concrete] }

// Has reports whether a generation is that of an index behind the name.
func (x *Index) Has(generation digest.Sum) bool {
	return slices.Contains(slices.Collect(maps.Values(x.generations)), generation)
}

// Writes holds a number of writes for each name and generation of a concrete index. To another name of
// the same index, such a write is a change like any other.
type Writes map[digest.Sum]int64

// WritesIn adds up those that were made under this name.
func (x *Index) WritesIn(writes Writes) (sum int64) {
	for _, key := range x.writesKeys {
		sum += writes[key]
	}
	return sum
}

// Covers reports whether a concrete index is behind the name.
func (x *Index) Covers(concrete string) bool {
	_, covered := x.generations[concrete]
	return covered
}

// Only is the concrete index behind the name if that is an index, or an alias of just one.
func (x *Index) Only() string {
	if len(x.target.Indices) != 1 || x.target.Indices[0].DataStream != "" {
		return ""
	}
	return x.target.Indices[0].Name
}

// Concrete lists the indices behind the name, in order.
func (x *Index) Concrete() []string { return lists.SortedKeys(x.generations) }

// Aliases lists those of the indices behind the name.
func (x *Index) Aliases() (aliases []string) {
	for _, index := range x.target.Indices {
		aliases = append(aliases, index.Aliases...)
	}
	return lists.SortedDistinct(aliases)
}

// IsStream reports whether the name is a data stream.
func (x *Index) IsStream() bool { return x.target.Kind == catalog.KindDataStream }

// Types lists the mapping types behind the name, before Elasticsearch 7.
func (x *Index) Types() []string { return x.target.Types() }

// RequireType refuses one that the indices lack.
func (x *Index) RequireType(name string) error { return x.target.RequireTypes(name) }

// Partial reports whether a search through the name can miss documents that a get finds.
func (x *Index) Partial() bool {
	return x.target.Filtered || x.target.Routed || x.target.Limited && x.target.Kind != catalog.KindIndex
}

// Names lists what a concrete index behind this name may be called, this name first.
func (x *Index) Names(concrete string) []string {
	names := []string{x.Name}
	for _, index := range x.target.Indices {
		if index.Name == concrete {
			names = append(append(names, concrete), index.Aliases...)
		}
	}
	return append(names[:1], slices.DeleteFunc(names[1:], func(name string) bool { return name == x.Name })...)
}

// AlsoCalled reports whether another name leads to the same documents.
func (x *Index) AlsoCalled(name string) bool {
	return x.anyIndex(func(index *catalog.Index) bool {
		return index.Name == name || slices.Contains(index.Aliases, name)
	})
}

// FromHit is the document of a search hit.
func (x *Index) FromHit(hit source.Hit) Document {
	return x.document(hit.Index, hit.Routing, hit.SeqNo, hit.PrimaryTerm, hit.Source)
}

func (x *Index) document(concrete, routing string, seqNo, term int64, source json.RawMessage) Document {
	place := ledger.Place{Index: concrete, Generation: x.Generation(concrete), Routing: routing}
	document := Document{Place: place, Source: source}
	if seqNo >= 0 && term > 0 {
		document.Token = ledger.Token{SeqNo: seqNo, Term: term}
	}
	return document
}

// IsAlias reports whether the name is an alias.
func (x *Index) IsAlias() bool { return x.target.Kind == catalog.KindAlias }

// Sharded reports whether a document's routing can matter.
func (x *Index) Sharded() bool {
	return x.anyIndex(func(index *catalog.Index) bool { return index.Shards != 1 })
}

// JoinField names the field that makes a document another's child, if there is one.
func (x *Index) JoinField() string {
	for _, index := range x.target.Indices {
		if index.JoinField != "" {
			return index.JoinField
		}
	}
	return ""
}

// Piped reports whether an ingest pipeline sees the writes.
func (x *Index) Piped() bool {
	return x.anyIndex(func(index *catalog.Index) bool { return index.Pipeline })
}

// Rewrites reports whether what is read back can differ from what was written.
func (x *Index) Rewrites() bool {
	return x.Piped() || x.DropsFields() || x.anyIndex(func(index *catalog.Index) bool { return index.SourceSynthetic })
}

// DropsFields reports whether the mapping keeps fields out of the source.
func (x *Index) DropsFields() bool {
	return x.anyIndex(func(index *catalog.Index) bool { return index.SourceFiltered })
}

// TakesAnyRouting reports whether a write's routing is the writer's to choose.
func (x *Index) TakesAnyRouting() bool { return !x.target.Routed && !x.Piped() }

// Readable fails for an index that keeps no source.
func (x *Index) Readable() error {
	for _, index := range x.target.Indices {
		if index.SourceDisabled {
			return fmt.Errorf("%w: index %q has _source disabled, so its documents cannot be read",
				eserr.ErrInvalid, index.Name)
		}
	}
	return nil
}

const noSeqNo = "its sequence numbers are off, so a write could not be conditional"

func refuse(index, reason string) error {
	return fmt.Errorf("writing to %q is refused: %s", index, reason)
}

// Writable says why documents must not be written back, or deleted, here. A writer that has all of a
// document drops no field.
func (x *Index) Writable(deleting, hasAll bool) error {
	for _, index := range x.target.Indices {
		switch {
		case index.DataStream != "":
			return refuse(x.Name, "it is a data stream, whose documents are not rewritten")
		case index.NoSeqNo:
			return refuse(index.Name, noSeqNo)
		case deleting:
		case x.target.Limited:
			return refuse(x.Name, "without the privilege view_index_metadata, "+
				"it cannot be checked that no field would be dropped")
		case index.SourceFiltered && !hasAll:
			return refuse(index.Name, "its mapping excludes fields from _source, which a write would drop")
		}
	}
	return nil
}
