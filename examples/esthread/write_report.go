package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/sink"
)

// writeReport prints what becomes of a file's records, and counts them.
type writeReport struct {
	app  *app
	stop func()

	mu     sync.Mutex
	counts writeCounts
	// unknown is how many of the failed may have been written.
	unknown int
	// outage is the first failure that was not an item's own.
	outage  error
	ignored map[string]bool
}

type writeCounts struct {
	Operation string `json:"operation"`
	State     string `json:"state"`
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	Failed    int    `json:"failed"`
	Warnings  int    `json:"warnings"`
}

func (r *writeReport) record(record records.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if record.Err != nil {
		r.counts.Failed++
		r.app.messagef("line %d: %v", record.Line, record.Err)
	}
	for _, name := range record.Ignored {
		if !r.ignored[name] {
			r.ignored[name] = true
			r.counts.Warnings++
			r.app.messagef("warning: line %d: the member %q is outside the record's properties or _source, and is never written", record.Line, name)
		}
	}
}

func (r *writeReport) result(result sink.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result.MaybeApplied {
		r.unknown++
	}
	switch {
	case result.Outcome == sink.Updated:
		r.counts.Updated++
	case result.Err == nil:
		r.counts.Created++
	case !result.BadItem:
		// The rest would fail the same way, each batch after all its retries.
		r.counts.Failed++
		r.outage = cmp.Or(r.outage, fmt.Errorf("stopped at line %d: %w", result.Tag, result.Err))
		r.stop()
	case errors.Is(result.Err, eserr.ErrConflict):
		r.counts.Failed++
		r.app.messagef("line %d: the id %q already exists in %q; --replace replaces it", result.Tag, result.ID, result.Index)
	default:
		r.counts.Failed++
		r.app.messagef("line %d: %v", result.Tag, result.Err)
	}
}

func (r *writeReport) warning(warning sink.FeatureWarning) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.Warnings++
	if warning.Tag == 0 {
		r.app.messagef("warning: index %q: %s", warning.Index, warning.Text)
	} else {
		r.app.messagef("warning: line %d: %s", warning.Tag, warning.Text)
	}
}

// finish prints the counts, and returns what the command ends with.
func (r *writeReport) finish(err error) error {
	counts := r.counts
	counts.Operation = "write"
	switch {
	case errors.Is(err, context.Canceled):
		counts.State = "canceled"
	case err != nil:
		counts.State = "failed"
	case counts.Failed > 0:
		counts.State = "partial"
		err = fmt.Errorf("%w: %d of %d", eserr.ErrPartial, counts.Failed, counts.Failed+counts.Created+counts.Updated)
	case counts.Created+counts.Updated == 0:
		counts.State = "warnings"
		counts.Warnings++
		r.app.messagef("warning: the input holds no documents, so the index is untouched")
	case counts.Warnings > 0:
		counts.State = "warnings"
	default:
		counts.State = "succeeded"
	}
	if r.unknown > 0 {
		r.app.messagef("%d of the %d failed may have been written: they were sent, and the server did not confirm them", r.unknown, counts.Failed)
	}
	if r.app.json {
		printErr := json.NewEncoder(r.app.stdout).Encode(counts)
		return cmp.Or(err, printErr)
	}
	_, printErr := fmt.Fprintf(r.app.stdout, "write %s: %d created, %d updated, %d failed\n", counts.State, counts.Created, counts.Updated, counts.Failed)
	return cmp.Or(err, printErr)
}
