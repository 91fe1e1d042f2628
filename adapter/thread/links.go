package thread

import (
	"context"

	"github.com/esthread/esthread/mapping"
)

// Linker is a thread that has links. Without it, a channel leaves the relations index alone.
//
// A channel sees a link when it sees the link's source. Deleting an item deletes the links from it
// and to it. Links are no part of an item's version.
type Linker interface {
	// ListLinks returns a page of the links that the channel sees, as [Reader.List] does for items.
	ListLinks(ctx context.Context, request PageRequest) (LinkPage, error)
	// GetLinks returns one status for each link, in the same order.
	GetLinks(ctx context.Context, links []mapping.Link) ([]Status, error)
	// ApplyLinks returns one result for each change, in the same order. Adding a link that exists and
	// removing one that does not are both Applied. A change is Rejected if the channel does not see
	// the source, except that removing a link whose source is deleted is Applied.
	ApplyLinks(ctx context.Context, request ApplyLinksRequest) ([]Result, error)
}

// LinkPage is part of a listing of links.
type LinkPage struct {
	Links []mapping.Link
	// Next is empty on the last page.
	Next string

	_ [0]func()
}

// ApplyLinksRequest is a batch of changes to links.
type ApplyLinksRequest struct {
	Changes []LinkChange
	// Origin may be ignored. See [ChangesRequest.Except].
	Origin string

	_ [0]func()
}

// LinkChange adds or removes one link.
type LinkChange struct {
	Link   mapping.Link
	Remove bool

	_ [0]func()
}
