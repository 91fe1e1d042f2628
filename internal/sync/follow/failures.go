package follow

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

const (
	firstRest, longestRest = time.Second, 5 * time.Minute
	// mostTracked bounds the items that have a timer. The ledger has them all, and a run tries the others.
	mostTracked = 10_000
	// mostQuoted bounds the failures that a status or a round's messages name.
	mostQuoted  = 20
	longestText = 1000
)

// failures is the item log of a follower's runs. It passes entries on to the host's, and learns from them
// which items fail. It is safe for concurrent use.
type failures struct {
	next verify.Log
	// standsBy tells an index that no search reaches.
	standsBy func(index string) bool

	mu      sync.Mutex
	failing map[string]*failure
	// untracked counts those that the last run met beyond the bound, and passed those since.
	untracked, passed int64
	// met holds what the log has been told since the last conclusion: a reason, or none for another outcome.
	met      map[string]string
	warnings map[string]string
}

type failure struct {
	ledger.Failure
	rest time.Duration
	due  time.Time
}

// news is what has begun to fail, and by index why its deletes were held, or that it falls behind.
type news struct {
	failed   []ledger.Failure
	warnings map[string]string
}

func newFailures(config *plan.Config) *failures {
	listed := lists.Set(lists.Map(config.Indices, func(binding mapping.Binding) string { return binding.Index }))
	return &failures{
		next: config.Log, standsBy: func(index string) bool { return config.Mirror() && index != "" && !listed[index] },
		failing: map[string]*failure{}, met: map[string]string{}, warnings: map[string]string{},
	}
}

func (f *failures) Write(ctx context.Context, entries []verify.Entry) error {
	f.mu.Lock()
	for _, entry := range entries {
		f.note(entry)
	}
	f.mu.Unlock()
	if f.next == nil {
		return nil
	}
	return f.next.Write(ctx, entries)
}

func (f *failures) note(entry verify.Entry) {
	id := cmp.Or(entry.ItemID, entry.Link.Source, entry.Locator.String())
	_, known := f.failing[id]
	reason, met := f.met[id]
	failed := entry.Outcome == verify.Failed
	if failed && strings.HasPrefix(entry.Reason, eserr.ErrMassDelete.Error()) {
		f.warnings[entry.Locator.Index], failed = entry.Reason, false
	}
	switch index := entry.Locator.Index; {
	case f.standsBy(index):
		// An old mapping may refuse every item. They wait in the ledger for a run, and fail no wait.
		if failed {
			f.warnings[index] = fmt.Sprintf("items fail in the generation %q, which cannot be swapped in while they do", index)
		}
	case failed && (known || met || len(f.failing)+len(f.met) < mostTracked):
		f.met[id] = fmt.Sprintf("%.*s", longestText, entry.Reason)
	case failed:
		f.passed++
	case known:
		f.met[id] = reason
	}
}

// conclude has each item that failed rest for longer, and forgets the others that were tried.
func (f *failures) conclude(tried []string) (found news) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range tried {
		if f.failing[id] != nil && f.met[id] == "" {
			delete(f.failing, id)
		}
	}
	now := time.Now()
	for _, id := range lists.SortedKeys(f.met) {
		known, reason := f.failing[id], f.met[id]
		switch {
		case reason == "":
			delete(f.failing, id)
		case known == nil:
			f.failing[id] = &failure{ledger.Failure{ItemID: id, Reason: reason, Since: now.UTC()}, firstRest, now.Add(firstRest)}
			found.failed = append(found.failed, f.failing[id].Failure)
		default:
			known.Reason, known.rest = reason, min(2*known.rest, longestRest)
			known.due = now.Add(known.rest)
		}
	}
	found.warnings, f.warnings, f.met = f.warnings, map[string]string{}, map[string]string{}
	return found
}

// recount is for the end of a run, which has tried every item that has no timer.
func (f *failures) recount() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.untracked, f.passed = f.passed, 0
}

func (f *failures) overflows() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.untracked+f.passed > 0
}

// due lists the items whose rest is over.
func (f *failures) due() (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for id, known := range f.failing {
		if now.After(known.due) {
			ids = append(ids, id)
		}
	}
	return ids
}

// resting is false for an item that a run has just met, since it has then changed.
func (f *failures) resting(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, met := f.met[id]
	return !met && f.failing[id] != nil && time.Now().Before(f.failing[id].due)
}

// among finds a failing item among some ids or, with none, among all.
func (f *failures) among(ids []string) (ledger.Failure, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(ids) == 0 {
		ids = lists.SortedKeys(f.failing)
	}
	for _, id := range ids {
		if known := f.failing[id]; known != nil {
			return known.Failure, true
		}
	}
	return ledger.Failure{}, false
}

func (f *failures) summary() (count int64, first []ledger.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids := lists.SortedKeys(f.failing)
	for _, id := range ids[:min(len(ids), mostQuoted)] {
		first = append(first, f.failing[id].Failure)
	}
	return int64(len(ids)) + max(f.untracked, f.passed), first
}
