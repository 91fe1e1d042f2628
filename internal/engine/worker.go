package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// worker does one step of a run: its plan, a part, or its finish.
type worker struct {
	*Engine
	plan    *Plan
	request Request
	rules   decide.Rules
	store   *state.Store
	// writer is nil in a run that changes nothing.
	writer *state.Writer
	// A dry run has to heed the surviving marks, as it cannot take them into the records.
	markedDocuments map[mapping.Locator]bool
	markedLinks     map[mapping.Link]bool
	// given holds the ids that the run is limited to, and is nil if it is not.
	given map[string]bool
	// last is set in the plan.
	last state.Position

	pace   pace
	part   Part
	result Result
	cursor Progress
	report func(Progress)
}

func (e *Engine) newWorker(ctx context.Context, plan *Plan, name string) (*worker, error) {
	w := &worker{Engine: e, plan: plan, request: plan.Request, rules: e.rules(plan.Request), store: e.store, report: func(Progress) {}}
	w.pace.most = e.BatchSize
	if len(w.request.IDs) > 0 {
		w.given = setOf(w.request.IDs)
	}
	if err := w.loadCopyIndices(ctx); err != nil {
		return nil, err
	}
	if !w.request.writes() {
		return w, w.heedMarks(ctx)
	}
	var err error
	w.store = e.store.Fenced(plan.Run)
	w.store.Unwritten = w.unwritten
	w.writer, err = w.store.Writer(ctx, name)
	return w, err
}

func setOf[T comparable](elements []T) map[T]bool {
	set := make(map[T]bool, len(elements))
	for _, element := range elements {
		set[element] = true
	}
	return set
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(element T) bool { return !keep(element) })
}

func (w *worker) progress() Progress {
	return Progress{Result: w.result.Plus(Result{}), Key: w.cursor.Key, Hits: w.cursor.Hits}
}

// advance notes that everything up to a cursor is done.
func (w *worker) advance(ctx context.Context, key string) error {
	w.cursor.Key = key
	progress := w.progress()
	w.report(progress)
	return cmp.Or(w.journal.advance(ctx, progress), ctx.Err())
}

func (w *worker) warn(ctx context.Context, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !slices.Contains(w.result.Warnings, message) {
		w.Logger.WarnContext(ctx, message)
	}
	w.result.Warnings = withMessages(w.result.Warnings, message)
}

// wanted reports whether the run covers an item.
func (w *worker) wanted(itemID string) bool { return w.given == nil || w.given[itemID] }

// visited reports whether this run has already dealt with a record.
func (w *worker) visited(run string) bool { return run == w.plan.Run }

// log writes to the item log, which has to succeed before the data that it speaks of changes.
func (w *worker) log(ctx context.Context, entries []verify.Entry) error {
	if w.Log == nil {
		return nil
	}
	if entries = only(entries, func(entry verify.Entry) bool { return entry.Outcome != unchanged && entry.Outcome != "" }); len(entries) == 0 {
		return nil
	}
	for i := range entries {
		entries[i].Operation, entries[i].DryRun = w.request.Operation, w.request.DryRun
	}
	if err := w.Log.Write(ctx, entries); err != nil {
		return fmt.Errorf("write the item log: %w", state.FromHost(err))
	}
	return nil
}

// count adds an entry's outcome to the result, once that is final.
func (w *worker) count(counts *Counts, entry verify.Entry) {
	counts.count(entry.Outcome, entry.Conflict)
	if entry.Outcome != verify.Failed && entry.Outcome != verify.Warning {
		return
	}
	subject := fmt.Sprintf("item %q", entry.ItemID)
	switch {
	case entry.Locator != mapping.Locator{}:
		subject = fmt.Sprintf("document %q of %q", entry.Locator.ID, entry.Locator.Index)
	case entry.Link != mapping.Link{}:
		subject = fmt.Sprintf("link %q from %q to %q", entry.Link.Name, entry.Link.Source, entry.Link.Target)
	}
	messages := map[verify.Outcome]*[]string{verify.Failed: &w.result.Failures, verify.Warning: &w.result.Warnings}[entry.Outcome]
	*messages = withMessages(*messages, subject+": "+entry.Reason)
}

// announce logs and counts outcomes that involve no write.
func (w *worker) announce(ctx context.Context, counts *Counts, entries []verify.Entry) error {
	for _, entry := range entries {
		w.count(counts, entry)
	}
	return w.log(ctx, entries)
}

// eachPage visits the rest of a ledger range. A page's cursor comes from its last element.
func eachPage[T any](ctx context.Context, w *worker, scan func(context.Context, state.Page) ([]T, error), cursor func(T) string, visit func([]T) error) error {
	for {
		page, err := scan(ctx, state.Page{After: w.cursor.Key, Limit: w.pace.size()})
		if err != nil || len(page) == 0 {
			return err
		}
		next, last := cursor(page[len(page)-1]), len(page) < w.pace.size()
		if err := visit(page); err != nil {
			return err
		}
		w.pace.done(len(page))
		if err := w.advance(ctx, next); err != nil || last {
			return err
		}
	}
}

// eachRowPage visits the records of the part's index that a scan gives.
func (w *worker) eachRowPage(ctx context.Context, scan func(context.Context, string, state.Page) ([]*state.Row, error), visit func([]*state.Row) error) error {
	ofIndex := func(ctx context.Context, page state.Page) ([]*state.Row, error) { return scan(ctx, w.part.Index, page) }
	return eachPage(ctx, w, ofIndex, func(row *state.Row) string { return row.Key }, visit)
}

// eachListing visits the rest of one of the thread's listings. visit returns the next cursor.
func (w *worker) eachListing(ctx context.Context, visit func(thread.PageRequest) (string, error)) error {
	for {
		next, err := visit(thread.PageRequest{Cursor: w.cursor.Key, Limit: w.pace.size()})
		if err != nil {
			return err
		}
		w.pace.done(w.pace.size())
		if next == "" {
			w.report(w.progress())
			return nil
		}
		if next == w.cursor.Key {
			return fmt.Errorf("list the thread: it gave the cursor %q twice", next)
		}
		if err := checkCursor(next); err != nil {
			return fmt.Errorf("list the thread: %w", err)
		}
		if err := w.advance(ctx, next); err != nil {
			return err
		}
	}
}

func (w *worker) list(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	page, err := w.Reader.List(ctx, request)
	if err != nil {
		return page, fmt.Errorf("list the thread: %w", state.FromHost(err))
	}
	for _, item := range page.Items {
		w.pace.weigh(item.Properties)
	}
	return page, nil
}

// checkCursor refuses what would come back from the ledger's JSON as another cursor.
func checkCursor(cursor string) error {
	if !utf8.ValidString(cursor) {
		return fmt.Errorf("%w: its cursor %q is not UTF-8; encode binary cursors, for example in Base64", eserr.ErrInvalid, cursor)
	}
	return nil
}

// lookUp asks the thread for items, and checks that it answers as it must.
func (w *worker) lookUp(ctx context.Context, ids []string) (map[string]thread.Lookup, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	found := make(map[string]thread.Lookup, len(ids))
	for chunk := range slices.Chunk(ids, w.LargestBatch) {
		lookups, err := w.Reader.Get(ctx, chunk)
		if err = answered("get items", len(chunk), len(lookups), err); err != nil {
			return nil, err
		}
		for i, lookup := range lookups {
			known := lookup.Status == thread.Deleted || lookup.Status == thread.Unsubscribed
			if !known && (lookup.Status != thread.Found || lookup.Item.ID != chunk[i]) {
				return nil, fmt.Errorf("get items from the thread: its answer for %q has no status, or is another item", chunk[i])
			}
			found[chunk[i]] = lookup
			w.pace.weigh(lookup.Item.Properties)
		}
	}
	return found, nil
}

func answered(call string, asked, answers int, err error) error {
	if err == nil && answers != asked {
		err = fmt.Errorf("it gave %d answers for %d", answers, asked)
	}
	if err != nil {
		return fmt.Errorf("%s in the thread: %w", call, state.FromHost(err))
	}
	return nil
}
