package thread

import (
	"context"
	"time"

	"github.com/esthread/esthread/mapping"
)

// Feed is a thread that can tell what changed. With it, a run's work follows the change and not the
// size of the thread.
type Feed interface {
	// Changes returns a page of what changed after the request's cursor. An empty cursor asks only
	// for the present position.
	//
	// It names every item and link whose lookup would now give another answer: one that was written
	// or deleted, and one whose subscription started or ended. It may name more, and may name one
	// twice. It must not miss a transaction that began before a cursor was given and committed after.
	Changes(ctx context.Context, request ChangesRequest) (ChangePage, error)
}

// ChangesRequest asks for one page of a feed.
type ChangesRequest struct {
	// Cursor is that of an earlier page, or empty.
	Cursor string
	// Limit is the most entries that the page may hold. It is positive.
	Limit int
	// Except, unless empty, lets the feed leave out the items and links that were written by a request
	// with this Origin, and not since. A feed that ignores it is right too, but slower after a large run.
	Except string

	_ [0]func()
}

// ChangePage is part of a feed. Items and Links together hold at most the request's Limit.
type ChangePage struct {
	Items []Changed
	Links []mapping.Link
	// Cursor is the position after this page, as UTF-8 text. It is never empty, unless Expired is set.
	Cursor string
	// More says that further changes are waiting.
	More bool
	// Expired says that the thread cannot answer for the request's cursor, because it is too old or
	// came from another store. The channel then compares everything and, unless Trimmed is set, takes
	// the thread for one that was restored: it trusts no difference in it until that is settled.
	Expired bool
	// Trimmed says of an expired cursor that it is merely too old, and that the thread has lost no write.
	Trimmed bool
	// Why may tell people why the cursor has expired.
	Why string

	_ [0]func()
}

// Changed names an item in a feed.
type Changed struct {
	ID string
	// Version is the item's version after the change, if the channel sees the item. It is optional,
	// and lets the channel pass over its own writes.
	Version string

	_ [0]func()
}

// Trimmer is a feed that keeps changes only until its readers have had them.
type Trimmer interface {
	// Trim says that the named channel will ask for nothing before the cursor. An empty cursor says that
	// it will ask for nothing at all.
	Trim(ctx context.Context, channel, cursor string) error
}

// Gauge is a feed that can tell how far behind a reader is.
type Gauge interface {
	// Backlog measures what lies after a cursor.
	Backlog(ctx context.Context, cursor string) (Backlog, error)
}

// Backlog is the changes that a reader has yet to get.
type Backlog struct {
	Changes int64
	// Age is that of the oldest.
	Age time.Duration

	_ [0]func()
}
