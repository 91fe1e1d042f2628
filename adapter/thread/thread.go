// Package thread holds the interfaces that a host implements: its items as one channel sees them,
// and a ledger for the channel's own state.
//
// Every method may be called from several goroutines, and any call may be repeated. Results belong
// to the caller, and arguments must not be kept. Package threadtest checks an implementation.
package thread

import (
	"context"
	"strconv"

	"github.com/esthread/esthread/mapping"
)

// Reader is the reading half of a thread. A channel sees the items that it owns and the items that
// it subscribes to.
type Reader interface {
	// List returns a page of the items that the channel sees, in any stable order. An item that
	// exists throughout a listing appears in it exactly once, whatever is written meanwhile.
	List(ctx context.Context, request PageRequest) (Page, error)
	// Get returns one lookup for each id, in the same order. It must reflect every finished write.
	Get(ctx context.Context, ids []string) ([]Lookup, error)
}

// Thread is a store of items that a channel can read and write.
type Thread interface {
	Reader
	// Apply carries out each change whose condition holds, and returns one result for each, in the
	// same order. A request names an item at most once. An error means that any of the changes may
	// or may not have been made.
	Apply(ctx context.Context, request ApplyRequest) ([]Result, error)
}

// PageRequest asks for one page of a listing.
type PageRequest struct {
	// Cursor is empty for the first page, and then the previous page's Next.
	Cursor string
	// Limit is the most entries that the page may hold. It is positive.
	Limit int

	_ [0]func()
}

// Page is part of a listing of items.
type Page struct {
	Items []mapping.Item
	// Next is the following page's cursor, as UTF-8 text. It is empty on the last page.
	Next string

	_ [0]func()
}

// Status says what a channel can know of an item or a link.
type Status int

const (
	// Found means that it exists and the channel sees it.
	Found Status = iota + 1
	// Deleted means that it does not exist, whether or not it ever did.
	Deleted
	// Unsubscribed means that it exists, but the channel neither owns it nor subscribes to it.
	Unsubscribed
)

// String gives the status in lower case.
func (s Status) String() string { return nameOf(int(s), "found", "deleted", "unsubscribed") }

// Lookup is the answer for one id.
type Lookup struct {
	Status Status
	// Item is set when Status is Found.
	Item mapping.Item

	_ [0]func()
}

// ApplyRequest is a batch of changes to items.
type ApplyRequest struct {
	Changes []Change
	// Origin may be ignored. See [ChangesRequest.Except].
	Origin string

	_ [0]func()
}

// Change is a conditional put or delete of one item.
type Change struct {
	// Before is the item as it was read. The change holds only if the channel still sees the item
	// with that version or, where the version is empty, with that content. Nil means that no item
	// may have the id.
	Before *mapping.Item
	// After is the item to store, whose Version is ignored. Nil deletes the item.
	After *mapping.Item

	_ [0]func()
}

// ID is the id of the item that changes.
func (c Change) ID() string {
	if c.After != nil {
		return c.After.ID
	}
	return c.Before.ID
}

// Outcome says what became of one change.
type Outcome int

const (
	// Applied means that the change was made.
	Applied Outcome = iota + 1
	// Stale means that the condition did not hold, and nothing was changed.
	Stale
	// Rejected means that the host refuses this one change, and nothing was changed.
	Rejected
)

// String gives the outcome in lower case.
func (o Outcome) String() string { return nameOf(int(o), "applied", "stale", "rejected") }

// nameOf names a constant that counts from one. Any other value is a host's mistake, and shows as a number.
func nameOf(value int, names ...string) string {
	if value < 1 || value > len(names) {
		return strconv.Itoa(value)
	}
	return names[value-1]
}

// Result is the answer for one change.
type Result struct {
	Outcome Outcome
	// Item is what an applied put really stored, with its new version.
	Item mapping.Item
	// Reason explains a rejection.
	Reason string

	_ [0]func()
}

// Unsubscriber is a [Thread] whose subscriptions a reset can end.
type Unsubscriber interface {
	// UnsubscribeAll ends every subscription of the channel. Having none is no error.
	UnsubscribeAll(ctx context.Context) error
}
