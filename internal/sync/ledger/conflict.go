package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/esthread/esthread/mapping"
)

// Conflict is a losing value. Values are JSON kept as text, so that encoding changes nothing in them.
type Conflict struct {
	ItemID   string          `json:"item,omitzero"`
	Locator  mapping.Locator `json:"locator,omitzero"`
	Link     mapping.Link    `json:"link,omitzero"`
	Property string          `json:"property,omitzero"`
	Loser    string          `json:"loser"`
	Lost     string          `json:"lost,omitzero"`

	Kept      string    `json:"kept,omitzero"`
	Operation string    `json:"operation"`
	Time      time.Time `json:"time"`
}

// ID is the same for the same loss, so that a conflict met on every run is kept once.
func (c Conflict) ID() string {
	return keyPart(c.ItemID) + "/" +
		hashed(c.Locator.Index, c.Locator.ID, c.Link.Name, c.Link.Target, c.Property, c.Loser, c.Lost)
}

// KeepConflicts stores conflicts, each replacing an earlier account of the same loss.
func (s *Store) KeepConflicts(ctx context.Context, conflicts []Conflict) error {
	byID := make(map[string]*Conflict, len(conflicts))
	for _, conflict := range conflicts {
		byID[conflict.ID()] = &conflict
	}
	return s.replaceConflicts(ctx, byID)
}

// ClearConflicts removes the conflicts with these ids.
func (s *Store) ClearConflicts(ctx context.Context, ids []string) error {
	byID := make(map[string]*Conflict, len(ids))
	for _, id := range ids {
		byID[id] = nil
	}
	return s.replaceConflicts(ctx, byID)
}

// replaceConflicts tries until it wins, because a host clears conflicts without holding the lease.
func (s *Store) replaceConflicts(ctx context.Context, byID map[string]*Conflict) error {
	keys, conflicts := make([]string, 0, len(byID)), make([]*Conflict, 0, len(byID))
	for id, conflict := range byID {
		keys, conflicts = append(keys, s.prefix+keysConflict+id), append(conflicts, conflict)
	}
	const tries = 10
	err := ErrContended
	for try := 0; try < tries && errors.Is(err, ErrContended); try++ {
		var cells []*Cell[Conflict]
		cells, err = loadCells[Conflict](ctx, s, keys)
		if err != nil {
			return err
		}
		tx := s.Begin()
		for i, cell := range cells {
			if conflicts[i] == nil {
				cell.Delete(tx)
			} else {
				cell.Set(tx, *conflicts[i])
			}
		}
		err = tx.Commit(ctx)
	}
	return err
}
