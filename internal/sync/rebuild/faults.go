package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

const (
	// mostNamed bounds the items that a report names, and mostReasons those whose failure is remembered.
	mostNamed   = 100
	mostReasons = 10_000
)

// faults is the item log of an operation. It remembers why items fail or differ, and passes on all but the
// findings that say nothing. The verify and the fresh changes call it at once.
type faults struct {
	next verify.Log

	mu        sync.Mutex
	reasons   map[mapping.Locator]report.Failure
	differing map[string][]report.Failure
}

func newFaults(next verify.Log) *faults {
	return &faults{next: next, reasons: map[mapping.Locator]report.Failure{}, differing: map[string][]report.Failure{}}
}

func describe(entry verify.Entry, what string) report.Failure {
	entry.Reason = fmt.Sprintf("%.1000s", what)
	return report.FailureOf(entry)
}

func (f *faults) Write(ctx context.Context, entries []verify.Entry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries = lists.Keep(entries, func(entry verify.Entry) bool { return entry.Outcome != verify.InSync })
	for _, entry := range entries {
		f.note(entry)
	}
	if f.next == nil || len(entries) == 0 {
		return nil
	}
	return f.next.Write(ctx, entries)
}

func (f *faults) note(entry verify.Entry) {
	var difference string
	switch entry.Outcome {
	case verify.Failed:
		if len(f.reasons) < mostReasons {
			f.reasons[entry.Locator] = describe(entry, entry.Reason)
		}
	case verify.OnlyInIndex:
		difference = "it has no item"
	case verify.OnlyInThread:
		difference = "it is missing"
	case verify.Different:
		names := lists.Map(entry.Differences, func(d verify.Difference) string { return d.Name })
		difference = "it differs in " + strings.Join(names, ", ")
	default:
	}
	if index := entry.Locator.Index; difference != "" && len(f.differing[index]) < mostNamed {
		f.differing[index] = append(f.differing[index], describe(entry, difference))
	}
}

func (f *faults) reason(document mapping.Locator) report.Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	unexplained := report.Failure{Locator: document, Reason: "it is not as its item is; the item log says why"}
	return cmp.Or(f.reasons[document], unexplained)
}

func (f *faults) differences(index string) []report.Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.differing[index]
}
