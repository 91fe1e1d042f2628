package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/mapping"
)

// Follower is what the last follower has told of itself.
type Follower struct {
	Updated time.Time `json:"updated"`
	// Indices is what its settings list.
	Indices []string `json:"indices,omitzero"`
	// Cursor is the position in the thread's feed up to which all is indexed, if there is one.
	Cursor string `json:"cursor,omitzero"`
	// Behind is when it last was caught up, and zero while it is.
	Behind time.Time `json:"behind,omitzero"`
	// Work says what it does between fresh changes, and Outage why it does nothing.
	Work   string `json:"work,omitzero"`
	Outage string `json:"outage,omitzero"`
	// Failing counts the items that fail, and Failures has the first of them.
	Failing  int64     `json:"failing,omitzero"`
	Failures []Failure `json:"failures,omitzero"`
	// Compared is when everything was last compared.
	Compared time.Time `json:"compared,omitzero"`
}

// Neglect says which of another process's indices the follower does not keep, if there is one.
func (f Follower) Neglect(indices mapping.Indices) string {
	for _, binding := range indices {
		if len(f.Indices) > 0 && !binding.IsPattern() && !slices.Contains(f.Indices, binding.Index) {
			return fmt.Sprintf("the follower has other settings, and does not keep %q: "+
				"give all of a channel's replicas the same, or give these another channel", binding.Index)
		}
	}
	return ""
}

// Failure is an item that a follower cannot index.
type Failure struct {
	ItemID string    `json:"itemId"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// Follower returns the entry that outlasts each follower.
func (s *Store) Follower(ctx context.Context) (*Cell[Follower], error) {
	return loadCell[Follower](ctx, s, keyFollower)
}

// AskKind is what a process wants of a follower. One that is not known is left to a release that knows it.
type AskKind string

// The kinds.
const (
	// ForTurn is that it give up the lease.
	ForTurn AskKind = "turn"
	// ForCatchUp is that it say when all that was committed is indexed, and ForSearchable when searches find it.
	ForCatchUp    AskKind = "catchUp"
	ForSearchable AskKind = "searchable"
)

// Ask is a request to a follower. Whoever asks keeps it from expiring, and removes it.
type Ask struct {
	Kind AskKind `json:"kind"`
	// IDs names the items whose failure matters. None means all.
	IDs     []string  `json:"ids,omitzero"`
	Expires time.Time `json:"expires"`

	Answered bool `json:"answered,omitzero"`
	// Shortfall says what is not indexed after all.
	Shortfall string `json:"shortfall,omitzero"`
}

// Ask returns one entry, and Asks all.
func (s *Store) Ask(ctx context.Context, name string) (*Cell[Ask], error) {
	return loadCell[Ask](ctx, s, keysAsk+keyPart(name))
}

// Asks includes those that have expired.
func (s *Store) Asks(ctx context.Context) ([]*Cell[Ask], error) {
	return allCells[Ask](ctx, s, keysAsk)
}

// Answer answers the ask under a key, if it is still there.
func (s *Store) Answer(ctx context.Context, key, shortfall string) error {
	cells, err := loadCells[Ask](ctx, s, []string{key})
	if err != nil || !cells[0].Exists() || cells[0].Value.Answered {
		return err
	}
	answered, tx := cells[0].Value, s.Begin()
	answered.Answered, answered.Shortfall = true, shortfall
	cells[0].Set(tx, answered)
	return tx.Commit(ctx)
}

// LastRun returns the account of an operation's last run.
func LastRun[T any](ctx context.Context, s *Store, operation string) (*Cell[T], error) {
	return loadCell[T](ctx, s, keysLastRun+keyPart(operation))
}

// LastRuns returns those of all operations.
func LastRuns[T any](ctx context.Context, s *Store) ([]*Cell[T], error) {
	return allCells[T](ctx, s, keysLastRun)
}
