package report

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/verify"
)

// Sheet is the running account of one step of a run. It is safe for concurrent use, and calls the item
// log from one goroutine at a time.
type Sheet struct {
	config  *plan.Config
	request plan.Request

	mu      sync.Mutex
	result  Result
	logging sync.Mutex
}

// NewSheet goes on from a result.
func NewSheet(config *plan.Config, request plan.Request, from Result) *Sheet {
	return &Sheet{config: config, request: request, result: from.clone()}
}

// Result is the account so far.
func (s *Sheet) Result() Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.result.clone()
}

// Update changes the result, none of whose maps is nil.
func (s *Sheet) Update(change func(*Result)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.result)
}

// Add adds another result.
func (s *Sheet) Add(more Result) { s.Update(func(r *Result) { *r = r.Plus(more) }) }

// Warn adds a warning, and tells the logger if it is new.
func (s *Sheet) Warn(ctx context.Context, format string, args ...any) {
	message, repeated := fmt.Sprintf(format, args...), false
	s.Update(func(r *Result) {
		repeated = slices.Contains(r.Warnings, message)
		r.Warnings = withMessages(r.Warnings, message)
	})
	if !repeated {
		s.config.Logger.WarnContext(ctx, message)
	}
}

// WarnOfDispute tells that a record of an index differs on sides whose history has broken, if it does.
func (s *Sheet) WarnOfDispute(ctx context.Context, index string, sides decide.Sides, action decide.Action) {
	if sides == 0 {
		return
	}
	consequence := "so its differences are not taken for edits or deletes: a hard refresh settles them " +
		"for the thread, and a publish with Overwrite (--overwrite) for the indices"
	if action.Writes() && (s.request.Operation == plan.Refresh || s.request.Overwrite) {
		consequence = "and this run settles differences that came of it"
	}
	if sides&decide.IndexSide != 0 {
		s.Warn(ctx, "the index %q was replaced, restored or rolled back, %s", index, consequence)
	}
	if sides&decide.ThreadSide != 0 {
		s.Warn(ctx, "the thread was replaced or restored without its ledger, %s", consequence)
	}
}

// Announce counts and logs outcomes that involve no write.
func (s *Sheet) Announce(ctx context.Context, kind Kind, entries []verify.Entry) error {
	s.Update(func(r *Result) {
		for _, entry := range entries {
			r.Tally(kind, entry)
		}
	})
	return s.Log(ctx, entries)
}

// Log writes to the item log, if there is one.
func (s *Sheet) Log(ctx context.Context, entries []verify.Entry) error {
	if s.config.Log == nil {
		return nil
	}
	entries = lists.Keep(entries, func(e verify.Entry) bool { return e.Outcome != Unchanged && e.Outcome != "" })
	if len(entries) == 0 {
		return nil
	}
	for i := range entries {
		entries[i].Operation, entries[i].DryRun = s.request.Name(), s.request.DryRun
	}
	s.logging.Lock()
	defer s.logging.Unlock()
	if err := s.config.Log.Write(ctx, entries); err != nil {
		return fmt.Errorf("write the item log: %w", ledger.FromHost(err))
	}
	return nil
}
