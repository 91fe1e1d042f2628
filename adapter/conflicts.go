package adapter

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Conflict is a property, a record or a link that both sides have changed. It stays in the ledger, with both
// values, until it is resolved or cleared.
type Conflict struct {
	// ID is for [Channel.ClearConflicts].
	ID     string `json:"id"`
	ItemID string `json:"itemId"`
	// Locator is the document, if there is one. Link is zero unless the conflict is over a link.
	Locator mapping.Locator `json:"locator,omitzero"`
	Link    mapping.Link    `json:"link,omitzero"`
	// Property is empty where the conflict is over a whole record or link: a delete against an edit.
	Property string `json:"property,omitzero"`
	// Open says that the sides still differed at the last run, which wrote neither.
	Open bool `json:"open"`
	// Index and Thread are the two values as they were then, and nil where a side had none.
	Index  json.RawMessage `json:"index,omitzero"`
	Thread json.RawMessage `json:"thread,omitzero"`
	// Loser is the side whose value was overwritten or, if nothing was written, passed over.
	Loser verify.Side `json:"loser"`
	// Lost and Kept are the same two values, as the loser's and the other.
	Lost json.RawMessage `json:"lost,omitzero"`
	Kept json.RawMessage `json:"kept,omitzero"`
	// Operation and Time are those of the last run that met the conflict.
	Operation Operation `json:"operation"`
	Time      time.Time `json:"time"`

	_ [0]func()
}

// Conflicts streams the kept conflicts, grouped by item. An error is the last pair. It needs only
// the ledger, and the caller may clear conflicts while it reads them.
func (c *Channel) Conflicts(ctx context.Context) iter.Seq2[Conflict, error] {
	return func(yield func(Conflict, error) bool) {
		for listed, err := range c.listedConflicts(ctx) {
			if err != nil {
				yield(Conflict{}, err)
				return
			}
			if !yield(conflictFrom(listed), nil) {
				return
			}
		}
	}
}

func (c *Channel) listedConflicts(ctx context.Context) iter.Seq2[state.Listed, error] {
	return func(yield func(state.Listed, error) bool) {
		store, err := c.readableLedger(ctx)
		if err != nil {
			yield(state.Listed{}, err)
			return
		}
		for page, err := range store.Conflicts(ctx, c.config.BatchSize) {
			if err != nil {
				yield(state.Listed{}, err)
				return
			}
			for _, listed := range page {
				if !yield(listed, nil) {
					return
				}
			}
		}
	}
}

// ConflictsOf gives the conflicts that some ids name. An id is an item's, a conflict's own, or a document's
// where only one item with conflicts has it. One that names nothing gives [eserr.ErrItemNotFound].
func (c *Channel) ConflictsOf(ctx context.Context, ids ...string) ([]Conflict, error) {
	listed, err := c.findConflicts(ctx, ids)
	return lists.Map(listed, conflictFrom), err
}

func (c *Channel) findConflicts(ctx context.Context, ids []string) (found []state.Listed, _ error) {
	given, exact, byDocument := lists.Set(ids), map[string][]state.Listed{}, map[string][]state.Listed{}
	for listed, err := range c.listedConflicts(ctx) {
		if err != nil {
			return nil, err
		}
		for _, id := range []string{listed.ItemID, listed.ID()} {
			if given[id] {
				exact[id] = append(exact[id], listed)
			}
		}
		if id := listed.Locator.ID; given[id] && !listed.IsOfLink() {
			byDocument[id] = append(byDocument[id], listed)
		}
	}
	for _, id := range ids {
		switch items := itemsOf(byDocument[id]); {
		case len(exact[id]) > 0:
			found = append(found, exact[id]...)
		case len(items) == 0:
			return nil, fmt.Errorf("%w: no conflict is listed for %q", eserr.ErrItemNotFound, id)
		case len(items) > 1:
			return nil, fmt.Errorf("%w: %q is the id of several items' documents; give one of %q", eserr.ErrInvalid, id, items)
		default:
			found = append(found, byDocument[id]...)
		}
	}
	found, _ = lists.FirstOfEach(found, func(listed state.Listed) (string, bool) { return listed.ID(), true })
	return found, nil
}

func itemsOf(conflicts []state.Listed) []string {
	return lists.Distinct(lists.Map(conflicts, func(listed state.Listed) string { return listed.ItemID }))
}

// readableLedger refuses a later release's ledger, in which this one might merely find no conflicts.
func (c *Channel) readableLedger(ctx context.Context) (*state.Store, error) {
	store := state.New(c.config.Ledger, c.config.Channel)
	_, err := store.Channel(ctx)
	return store, err
}

func conflictFrom(stored state.Listed) Conflict {
	value := func(text string) json.RawMessage {
		if text == "" {
			return nil
		}
		return json.RawMessage(text)
	}
	index, thread := stored.Values()
	return Conflict{
		Open: stored.Open, Index: value(index), Thread: value(thread),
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
		accounts, err := store.Accounts(ctx, chunk)
		if err == nil {
			err = store.ClearConflicts(ctx, accounts)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
