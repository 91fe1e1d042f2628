package adapter

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Conflict is a value that lost to the other side's. It stays in the ledger until it is cleared.
type Conflict struct {
	// ID is for [Channel.ClearConflicts].
	ID     string `json:"id"`
	ItemID string `json:"itemId"`
	// Locator is the document, if there is one. Link is zero unless the conflict is over a link.
	Locator mapping.Locator `json:"locator,omitzero"`
	Link    mapping.Link    `json:"link,omitzero"`
	// Property is empty where the conflict is over a whole record or link: a delete against an edit.
	Property string `json:"property,omitzero"`
	// Loser is the side whose value was overwritten or, if nothing was written, passed over.
	Loser verify.Side `json:"loser"`
	// Lost and Kept are the two values, and nil where a side had none.
	Lost json.RawMessage `json:"lost,omitzero"`
	Kept json.RawMessage `json:"kept,omitzero"`
	// Operation and Time are those of the last run that met the conflict.
	Operation Operation `json:"operation"`
	Time      time.Time `json:"time"`

	_ [0]func()
}

// Conflicts streams the kept losing values, grouped by item. An error is the last pair. It needs only
// the ledger, and the caller may clear conflicts while it reads them.
func (c *Channel) Conflicts(ctx context.Context) iter.Seq2[Conflict, error] {
	return func(yield func(Conflict, error) bool) {
		store, err := c.readableLedger(ctx)
		if err != nil {
			yield(Conflict{}, err)
			return
		}
		for page := (state.Page{Limit: c.config.BatchSize}); ; {
			cells, err := store.ScanConflicts(ctx, page)
			if err != nil {
				yield(Conflict{}, err)
				return
			}
			for _, cell := range cells {
				if page.After = cell.Key; !yield(conflictFrom(cell.Value), nil) {
					return
				}
			}
			if len(cells) < page.Limit {
				return
			}
		}
	}
}

// readableLedger refuses a later release's ledger, in which this one might merely find no conflicts.
func (c *Channel) readableLedger(ctx context.Context) (*state.Store, error) {
	store := state.New(c.config.Ledger, c.config.Channel)
	_, err := store.Channel(ctx)
	return store, err
}

func conflictFrom(stored state.Conflict) Conflict {
	value := func(text string) json.RawMessage {
		if text == "" {
			return nil
		}
		return json.RawMessage(text)
	}
	return Conflict{
		ID: stored.ID(), ItemID: stored.ItemID, Locator: stored.Locator, Link: stored.Link, Property: stored.Property,
		Loser: verify.Side(stored.Loser), Lost: value(stored.Lost), Kept: value(stored.Kept), Operation: Operation(stored.Operation), Time: stored.Time,
	}
}

// ClearConflicts forgets the conflicts with these ids. It takes ids, and not "all", so that a conflict
// which arises after the caller has looked is not lost unseen.
func (c *Channel) ClearConflicts(ctx context.Context, ids ...string) error {
	store, err := c.readableLedger(ctx)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(ids, c.config.BatchSize) {
		if err := store.ClearConflicts(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}
