// Package discover finds what needs a look. Its streams give pages of keys, each with the cursor that
// follows it, and its other functions turn a page into candidates. A full run sweeps the thread, the
// indices and the ledger. A delta run first notes what both feeds name in the ledger, and then visits that.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// Page is some keys that are dealt with together.
type Page[T any] struct {
	Keys []T
	// Next is where a part resumes once this page and those before it are done.
	Next plan.Cursor
	// Final marks the last page of a listing, after which there is no cursor.
	Final bool
	// Small says that its records are known to be small, so that several such pages may be held at once.
	Small bool
}

// Stream gives the pages after some cursor.
type Stream[T any] = iter.Seq2[Page[T], error]

// pace bounds in bytes the batches that begin as a number of keys. The first is small, and what is read
// during each one sizes the next.
type pace struct {
	meter *side.Meter
	size  int
	read  int64
	// A batch of more keys than usual has to stay within fullBatchBytes.
	usual, most int
}

func newPace(s *step.Step, most int) *pace {
	usual := s.Config.BatchSize
	return &pace{meter: s.Meter, size: min(hits.FirstSize, usual), read: s.Meter.Load(), usual: usual, most: most}
}

// done ends a batch of so many keys.
func (p *pace) done(count int) {
	read := p.meter.Load()
	size := max(int(read-p.read), 1)
	most := min(max(p.usual, fullBatchBytes*count/size), p.most)
	p.size, p.read = min(hits.NextSize(p.size, count, size), most), read
}

// ledgerPages gives a range of the ledger, in which each element knows the cursor that follows it.
func ledgerPages[T any](s *step.Step, from string, scan func(ledger.Page) ([]T, error), key func(T) string) Stream[T] {
	return func(yield func(Page[T], error) bool) {
		for batch := newPace(s, s.Config.BatchSize); ; {
			keys, err := scan(ledger.Page{After: from, Limit: batch.size})
			if err != nil {
				yield(Page[T]{}, err)
			}
			if err != nil || len(keys) == 0 {
				return
			}
			from = key(keys[len(keys)-1])
			if !yield(Page[T]{Keys: keys, Next: plan.Cursor{Key: from}}, nil) || len(keys) < batch.size {
				return
			}
			batch.done(len(keys))
		}
	}
}

// RowScan is one of the ledger's scans of an index's records, and LinkScan one of links.
type (
	RowScan  func(context.Context, string, ledger.Page) ([]*ledger.Row, error)
	LinkScan func(context.Context, ledger.Page) ([]ledger.LinkRow, error)
)

// Rows gives records of the part's index.
func Rows(ctx context.Context, s *step.Step, from plan.Cursor, scan RowScan) Stream[*ledger.Row] {
	return ledgerPages(s, from.Key,
		func(page ledger.Page) ([]*ledger.Row, error) { return scan(ctx, s.Part.Index, page) },
		func(row *ledger.Row) string { return row.Key })
}

// LinkRows gives records of links.
func LinkRows(ctx context.Context, s *step.Step, from plan.Cursor, scan LinkScan) Stream[ledger.LinkRow] {
	return ledgerPages(s, from.Key,
		func(page ledger.Page) ([]ledger.LinkRow, error) { return scan(ctx, page) },
		func(row ledger.LinkRow) string { return row.Cursor })
}

// Queued gives the ids of the items that wait for a look.
func Queued(ctx context.Context, s *step.Step, from plan.Cursor) Stream[*ledger.Cell[string]] {
	return ledgerPages(s, from.Key,
		func(page ledger.Page) ([]*ledger.Cell[string], error) { return s.Store.ScanQueuedItems(ctx, page) },
		func(cell *ledger.Cell[string]) string { return cell.Key })
}

// listing gives one of the thread's listings, whose last page has no next cursor.
func listing[T any](
	s *step.Step, from string, most int, list func(thread.PageRequest) (keys []T, next string, _ error),
) Stream[T] {
	return func(yield func(Page[T], error) bool) {
		for batch := newPace(s, most); ; batch.done(batch.size) {
			keys, next, err := list(thread.PageRequest{Cursor: from, Limit: batch.size})
			if err == nil {
				err = checkNext(from, next)
			}
			page := Page[T]{Keys: keys, Next: plan.Cursor{Key: next}, Final: next == "", Small: batch.size >= batch.usual}
			if !yield(page, err) || err != nil || page.Final {
				return
			}
			from = next
		}
	}
}

func checkNext(cursor, next string) error {
	if next != "" && next == cursor {
		return fmt.Errorf("list the thread: it gave the cursor %q twice", next)
	}
	if err := side.CheckCursor(next); err != nil {
		return fmt.Errorf("list the thread: %w", err)
	}
	return nil
}

// Items gives the items that the channel sees.
func Items(ctx context.Context, s *step.Step, from plan.Cursor) Stream[mapping.Item] {
	list := func(request thread.PageRequest) ([]mapping.Item, string, error) {
		page, err := s.Thread.List(ctx, request)
		return page.Items, page.Next, err
	}
	return func(yield func(Page[mapping.Item], error) bool) {
		for page, err := range listing(s, from.Key, s.Config.LargestBatch, list) {
			// The page's size was chosen by the one before, whose items may have been much smaller.
			size := 0
			for _, item := range page.Keys {
				size += len(item.Properties)
			}
			page.Small = page.Small && size <= smallPageBytes
			if !yield(page, err) {
				return
			}
		}
	}
}

// Links gives the links that the channel sees.
func Links(ctx context.Context, s *step.Step, from plan.Cursor) Stream[mapping.Link] {
	return listing(s, from.Key, s.Config.BatchSize, func(request thread.PageRequest) ([]mapping.Link, string, error) {
		page, err := s.Thread.ListLinks(ctx, request)
		return page.Links, page.Next, err
	})
}

// Changes gives the thread's feed since the checkpoint. Each page has one element.
func Changes(ctx context.Context, s *step.Step, from plan.Cursor) Stream[thread.ChangePage] {
	read := func(request thread.PageRequest) (_ []thread.ChangePage, next string, _ error) {
		page, err := s.Thread.Changes(ctx, thread.ChangesRequest{
			Cursor: request.Cursor, Limit: request.Limit, Except: s.Plan.LastRun,
		})
		if err == nil && (page.Expired || page.Cursor == "") {
			err = errors.New("read the thread's changes: the cursor expired during the run")
		}
		if page.More {
			next = page.Cursor
		}
		return []thread.ChangePage{page}, next, err
	}
	return listing(s, cmp.Or(from.Key, s.Plan.FeedCursor), s.Config.BatchSize, read)
}

// Given gives the ids that the run is limited to.
func Given(s *step.Step, from plan.Cursor) Stream[string] {
	rest := lists.Keep(lists.SortedDistinct(s.Request.IDs), func(id string) bool { return id > from.Key })
	return ledgerPages(s, from.Key, func(page ledger.Page) ([]string, error) {
		ids := rest[:min(page.Limit, len(rest))]
		rest = rest[len(ids):]
		return ids, nil
	}, func(id string) string { return id })
}

// Paced gives some keys in batches. It begins with the size that it is given, and leaves the next one there.
func Paced[T any](s *step.Step, keys []T, size *int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		batch := newPace(s, s.Config.BatchSize)
		batch.size = cmp.Or(*size, batch.size)
		for rest := keys; len(rest) > 0; {
			count := min(batch.size, len(rest))
			if !yield(rest[:count]) {
				return
			}
			batch.done(count)
			rest, *size = rest[count:], batch.size
		}
	}
}

// Controlled gives the channel's control entries. It has no cursor.
func Controlled(ctx context.Context, s *step.Step) Stream[control.Record] {
	return func(yield func(Page[control.Record], error) bool) {
		batch := newPace(s, s.Config.BatchSize)
		all := s.Cluster.Control.OfChannel(ctx, s.Config.Channel)
		for records, err := range lists.Chunks(all, func() int { return batch.size }) {
			if !yield(Page[control.Record]{Keys: records}, err) {
				return
			}
			batch.done(batch.size)
		}
	}
}
