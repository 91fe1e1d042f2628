package ledger

import (
	"cmp"
	"context"

	"github.com/esthread/esthread/source"
)

// Witness is a cursor of the thread's feed that is no older than anything which some part of a run has
// recorded of the thread. A thread that cannot answer for it may have lost that.
type Witness = Cell[string]

// Position is how far the ledger knows both sides.
type Position struct {
	Checkpoint *Cell[Checkpoint]
	// Witnesses are those of the runs since the last that finished a checkpoint.
	Witnesses []*Witness
}

// Position returns the checkpoint and the witnesses.
func (s *Store) Position(ctx context.Context) (position Position, err error) {
	position.Checkpoint, err = s.Checkpoint(ctx)
	if err == nil {
		position.Witnesses, err = allCells[string](ctx, s, keysWitness)
	}
	return position, err
}

// Cursors lists the latest cursors of the thread's feed.
func (p Position) Cursors() (cursors []string) {
	for _, witness := range p.Witnesses {
		cursors = append(cursors, witness.Value)
	}
	if last := cmp.Or(p.Checkpoint.Value.Reached, p.Checkpoint.Value.Feed); len(cursors) == 0 && last != "" {
		return []string{last}
	}
	return cursors
}

// Covering is an index's checkpoint if the ledger knows of no write past it, and otherwise the zero one.
func (p Position) Covering(index string) source.Checkpoint {
	if last := p.Checkpoint.Value; last.Feed != "" && !last.Behind && len(p.Witnesses) == 0 {
		return last.Indices[index]
	}
	return source.Checkpoint{}
}

// Aliases returns the channel's names that were aliases when they last existed.
func (s *Store) Aliases(ctx context.Context) (*Cell[[]string], error) {
	return loadCell[[]string](ctx, s, keyAliases)
}
