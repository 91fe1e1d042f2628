package ledger

import (
	"context"

	"github.com/esthread/esthread/internal/value/digest"
)

// Lineage is the concrete indices that a mirror keeps for one listed name. Which of them is live is not
// stored: the alias says so, and a swap is then one step.
type Lineage struct {
	Name string `json:"name"`
	// Generations has the oldest first.
	Generations []Generation `json:"generations,omitzero"`
	// Last is the highest number that a generation has had.
	Last int `json:"last,omitzero"`
	// Rollback is the generation that an unfinished rollback is for, so that its rerun goes no further back.
	Rollback string `json:"rollback,omitzero"`
	// Former lists the indices that are no longer kept, until their records have been removed.
	Former []string `json:"former,omitzero"`
}

// Generation is one concrete index of a lineage.
type Generation struct {
	Index string `json:"index"`
	// Identity tells it from a later index of the same name. It is zero until the index has been seen.
	Identity digest.Sum      `json:"identity,string,omitzero"`
	State    GenerationState `json:"state"`
}

// GenerationState is what may become of a generation.
type GenerationState string

// The states.
const (
	// Building gets every change, and has not passed a verify.
	Building GenerationState = "building"
	// Complete gets every change, and may be live.
	Complete GenerationState = "complete"
	// Doomed gets no change, and is about to be deleted.
	Doomed GenerationState = "doomed"
)

// Lineage returns the entry of a listed name.
func (s *Store) Lineage(ctx context.Context, name string) (*Cell[Lineage], error) {
	return loadCell[Lineage](ctx, s, keysLineage+keyPart(name))
}

// Lineages returns those of all names.
func (s *Store) Lineages(ctx context.Context) ([]*Cell[Lineage], error) {
	return allCells[Lineage](ctx, s, keysLineage)
}
