package plan

import (
	"sort"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/source"
)

// Plan is what a run found when it began.
type Plan struct {
	Run     string
	Request Request
	// Indices holds the listed indices and those with copies, by name. Relations is set if the thread has links.
	Indices   []Index
	Relations *Index
	// Delta says that only changes need a look.
	Delta bool
	// FeedCursor is where a delta run reads on in the thread's feed, and where a full run began.
	FeedCursor string
	// LastRun is the run whose own writes the feed may leave out.
	LastRun string
	// NoControl says that the control index is not used: in a mirror, or for want of rights.
	NoControl bool
	// Control is the generation of the control index.
	Control digest.Sum
	// Estimate is roughly how many records there are.
	Estimate int64
	Breaks   Breaks `json:",omitzero"`
	// Former lists the indices whose records are to be removed.
	Former []string `json:",omitzero"`
	// Copy says that both sides are indices.
	Copy bool `json:"-"`
	// Routine says of a full run that a delta would have done.
	Routine bool `json:"-"`
	// Surveyed says that the ledger has a record for each document, but for what others have just written.
	Surveyed bool `json:"-"`
}

// Index is one index of a run.
type Index struct {
	Name string
	// Shape is that of its native documents, and empty if the index is not listed.
	Shape   string
	Missing bool
	// Listed is the name that it is a generation of, if it is one.
	Listed string `json:",omitzero"`
	// Standby says that searches go to another generation, and Building that this one is not yet whole.
	Standby, Building bool `json:",omitzero"`
	// WasAlias says of a missing one that it was an alias, whose name no index must take.
	WasAlias bool `json:",omitzero"`
	// Unwritten says that it has never had a document.
	Unwritten bool `json:",omitzero"`
	// Known is the number of records with a base.
	Known int64
	// Peak is the most that a follower has seen of them of late.
	Peak int64 `json:"-"`
	// Fingerprints is the sum of those of all its records.
	Fingerprints int64
	// Checkpoint is the index's state at the start, and Changes what a delta run has to read to get there.
	Checkpoint source.Checkpoint
	Changes    []source.Partition
}

// Count takes an index's numbers from the ledger's tallies.
func (x *Index) Count(tallies ledger.Tallies, following *Following) {
	x.Known = tallies[ledger.Tally{Kind: ledger.Bases, Index: x.Name}]
	x.Fingerprints = tallies[ledger.Tally{Kind: ledger.Fingerprints, Index: x.Name}]
	if following != nil {
		x.Peak = following.Peak(x.Name, x.Known)
	}
}

// EveryIndex lists the indices, and then the relations index.
func (p *Plan) EveryIndex() []*Index {
	indices := make([]*Index, 0, len(p.Indices)+1)
	for i := range p.Indices {
		indices = append(indices, &p.Indices[i])
	}
	if p.Relations != nil {
		indices = append(indices, p.Relations)
	}
	return indices
}

// Index gives the index of this name, or the zero one.
func (p *Plan) Index(name string) Index {
	at := sort.Search(len(p.Indices), func(i int) bool { return p.Indices[i].Name >= name })
	switch {
	case at < len(p.Indices) && p.Indices[at].Name == name:
		return p.Indices[at]
	case p.Relations != nil && p.Relations.Name == name:
		return *p.Relations
	}
	return Index{}
}

// Sweeps reports whether the run's stages take an index. Fresh changes go to the others too.
func (p *Plan) Sweeps(name string) bool {
	if p.Request.Only != "" {
		return name == p.Request.Only
	}
	return p.Request.Operation != Verify || !p.Index(name).Standby
}

// Called is the name by which people know an index: its alias, if it is the live generation.
func (x Index) Called() string {
	if x.Listed == "" || x.Standby {
		return x.Name
	}
	return x.Listed
}

// Has reports whether the run has planned for an index.
func (p *Plan) Has(name string) bool { return p.Index(name).Name != "" }

// Visited reports whether a record that bears a run's name has been dealt with by this one.
func (p *Plan) Visited(run string) bool { return run == p.Run }

// Breaks is what a plan found of broken histories, and has not noted in the records. See package history.
type Breaks struct {
	Thread bool `json:",omitzero"`
	// Links says that the relations index was replaced or rolled back.
	Links bool `json:",omitzero"`
	// Intact gives, for each concrete index that lost writes, a sequence number up to which it lost none.
	Intact map[string]int64 `json:",omitzero"`
}

// Rewinds gives the sides on which a record is rewound, by these breaks or by earlier ones.
func (b Breaks) Rewinds(record ledger.Record) decide.Sides {
	if record.Base == nil {
		return 0
	}
	sides := record.Base.Rewound
	if b.Thread {
		sides |= decide.ThreadSide
	}
	intact, lostWrites := b.Intact[record.Place.Index]
	if lostWrites && (record.DocumentToken.IsZero() || record.DocumentToken.SeqNo > intact) {
		sides |= decide.IndexSide
	}
	return sides
}

// RewindsLink is [Breaks.Rewinds] for a link.
func (b Breaks) RewindsLink(record ledger.LinkRecord) decide.Sides {
	sides := record.Rewound
	if b.Thread {
		sides |= decide.ThreadSide
	}
	if b.Links {
		sides |= decide.IndexSide
	}
	return sides
}
