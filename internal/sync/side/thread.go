package side

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
)

// Thread is the host's thread, whose every answer is checked. It is safe for concurrent use.
type Thread struct {
	config *plan.Config
	meter  *Meter
}

// NewThread makes no call.
func NewThread(config *plan.Config, meter *Meter) *Thread {
	return &Thread{config: config, meter: meter}
}

// List gives a page of the items that the channel sees.
func (t *Thread) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	page, err := t.config.Reader.List(ctx, request)
	if err != nil {
		return page, fmt.Errorf("list the thread: %w", ledger.FromHost(err))
	}
	for _, item := range page.Items {
		t.meter.Add(int64(len(item.Properties)))
	}
	return page, nil
}

// Get looks up items.
func (t *Thread) Get(ctx context.Context, ids []string) (map[string]thread.Lookup, error) {
	found := make(map[string]thread.Lookup, len(ids))
	for chunk := range slices.Chunk(lists.SortedDistinct(ids), t.config.LargestBatch) {
		lookups, err := t.config.Reader.Get(ctx, chunk)
		if err := answered("get items", len(chunk), len(lookups), err); err != nil {
			return nil, err
		}
		for i, lookup := range lookups {
			gone := lookup.Status == thread.Deleted || lookup.Status == thread.Unsubscribed
			if !gone && (lookup.Status != thread.Found || lookup.Item.ID != chunk[i]) {
				return nil, fmt.Errorf("get items from the thread: its answer for %q has no status, or is another item",
					chunk[i])
			}
			found[chunk[i]] = lookup
			t.meter.Add(int64(len(lookup.Item.Properties)))
		}
	}
	return found, nil
}

// Changes reads the feed, which the thread must have.
func (t *Thread) Changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	page, err := t.config.Feed.Changes(ctx, request)
	if err == nil {
		err = CheckCursor(page.Cursor)
	}
	if err != nil {
		return page, fmt.Errorf("read the thread's changes: %w", ledger.FromHost(err))
	}
	return page, nil
}

// Present is the feed's position now, and empty if there is no feed.
func (t *Thread) Present(ctx context.Context) (cursor string, err error) {
	if t.config.Feed == nil {
		return "", nil
	}
	page, err := t.Changes(ctx, thread.ChangesRequest{Limit: 1})
	return page.Cursor, err
}

// Trim tells a feed that keeps changes for its readers how far the channel has got.
func (t *Thread) Trim(ctx context.Context, cursor string) error {
	trimmer, trims := t.config.Feed.(thread.Trimmer)
	if !trims {
		return nil
	}
	if err := trimmer.Trim(ctx, t.config.Channel, cursor); err != nil {
		return fmt.Errorf("trim the thread's changes: %w", ledger.FromHost(err))
	}
	return nil
}

// Backlog measures what a feed has after a cursor. Where it is no gauge, the count is of one page, with no age.
func Backlog(ctx context.Context, feed thread.Feed, cursor string) (thread.Backlog, error) {
	const mostCounted = 5000
	if feed == nil || cursor == "" {
		return thread.Backlog{}, nil
	}
	if gauge, measures := feed.(thread.Gauge); measures {
		return gauge.Backlog(ctx, cursor)
	}
	page, err := feed.Changes(ctx, thread.ChangesRequest{Cursor: cursor, Limit: mostCounted})
	return thread.Backlog{Changes: int64(len(page.Items) + len(page.Links))}, err
}

// CheckCursor refuses what would come back from the ledger's JSON as another cursor.
func CheckCursor(cursor string) error {
	if !utf8.ValidString(cursor) {
		return fmt.Errorf("%w: its cursor %q is not UTF-8; encode binary cursors, for example in Base64",
			eserr.ErrInvalid, cursor)
	}
	return nil
}

func answered(call string, asked, answers int, err error) error {
	if err == nil && answers != asked {
		err = fmt.Errorf("it gave %d answers for %d", answers, asked)
	}
	if err != nil {
		return fmt.Errorf("%s in the thread: %w", call, ledger.FromHost(err))
	}
	return nil
}
