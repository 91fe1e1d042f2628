package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// TallyKind is something that the ledger keeps count of, so that a run need not scan for it.
type TallyKind string

// The kinds of tally.
const (
	// Documents counts the documents last seen in one generation of an index.
	Documents TallyKind = "documents"
	// Bases counts an index's records that have a base.
	Bases TallyKind = "bases"
	// Settled counts an index's records that are in sync.
	Settled TallyKind = "settled"
	// Held counts an index's records whose delete a follower holds.
	Held TallyKind = "held"
	// Fingerprints adds up the [Fingerprint] of each of an index's records, and wraps around.
	Fingerprints TallyKind = "fingerprints"
	// LinkBases and SettledLinks count the same of links.
	LinkBases    TallyKind = "linkBases"
	SettledLinks TallyKind = "settledLinks"
)

// Tally names one count.
type Tally struct {
	Kind       TallyKind  `json:"kind"`
	Index      string     `json:"index,omitzero"`
	Generation digest.Sum `json:"generation,string,omitzero"`
}

// Tallies holds counts, or changes to them.
type Tallies map[Tally]int64

// Fingerprint stands for a record in a sum. Two sets of records with the same sum are the same set.
func Fingerprint(document mapping.Locator) int64 { return int64(digest.Bytes([]byte(document.ID))) }

func (t Tallies) count(record Record, sign int64) {
	index := record.Locator.Index
	t[Tally{Kind: Fingerprints, Index: index}] += sign * Fingerprint(record.Locator)
	for _, place := range record.Places() {
		t[Tally{Kind: Documents, Index: index, Generation: place.Generation}] += sign
	}
	if record.Base != nil {
		t[Tally{Kind: Bases, Index: index}] += sign
	}
	if record.Held() {
		t[Tally{Kind: Held, Index: index}] += sign
	}
	if record.Standing == InSync {
		t[Tally{Kind: Settled, Index: index}] += sign
	}
}

// ByIndex gives the counts of one kind.
func (t Tallies) ByIndex(kind TallyKind) map[string]int64 {
	counts := map[string]int64{}
	for tally, count := range t {
		if tally.Kind == kind {
			counts[tally.Index] += count
		}
	}
	return counts
}

// Generations lists those of an index in which the ledger has documents.
func (t Tallies) Generations(index string) (generations []digest.Sum) {
	for tally := range t {
		if tally.Kind == Documents && tally.Index == index {
			generations = append(generations, tally.Generation)
		}
	}
	return generations
}

func (t Tallies) add(other Tallies) {
	for tally, count := range other {
		t[tally] += count
	}
	maps.DeleteFunc(t, func(_ Tally, count int64) bool { return count == 0 })
}

type storedTally struct {
	Tally
	Count int64 `json:"count"`
}

// MarshalJSON writes a sorted list.
func (t Tallies) MarshalJSON() ([]byte, error) {
	list := make([]storedTally, 0, len(t))
	for tally, count := range t {
		list = append(list, storedTally{tally, count})
	}
	slices.SortFunc(list, func(a, b storedTally) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Generation, b.Generation))
	})
	return json.Marshal(list)
}

// UnmarshalJSON reads the list.
func (t *Tallies) UnmarshalJSON(text []byte) error {
	var list []storedTally
	err := json.Unmarshal(text, &list)
	*t = Tallies{}
	for _, stored := range list {
		(*t)[stored.Tally] = stored.Count
	}
	return err
}

// Tallies adds up the counts. Each part of a run keeps its own, so that parts never contend for one.
func (s *Store) Tallies(ctx context.Context) (Tallies, error) {
	cells, err := allCells[Tallies](ctx, s, keysTally)
	return sumOf(cells), err
}

func sumOf(cells []*Cell[Tallies]) Tallies {
	total := Tallies{}
	for _, cell := range cells {
		total.add(cell.Value)
	}
	return total
}

// CompactTallies merges the parts' counts into one entry.
func (s *Store) CompactTallies(ctx context.Context) error {
	cells, err := allCells[Tallies](ctx, s, keysTally)
	if err != nil {
		return err
	}
	tx, total := s.Begin(), &Cell[Tallies]{Key: s.prefix + keysTally + "total"}
	for _, cell := range cells {
		if cell.Key == total.Key {
			total = cell
		} else {
			cell.Delete(tx)
		}
	}
	total.Set(tx, sumOf(cells))
	return tx.Commit(ctx)
}
