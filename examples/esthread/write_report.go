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
	app    *app
	inputs []*input
	stop   func()

	mu       sync.Mutex
	counts   writeCounts
	messages messageGroups
	// unknown is how many of the failed may have been written.
	unknown int
	// outage is the first failure that was not an item's own.
	outage  error
	ignored map[string]bool
}

func newWriteReport(a *app, stop func()) *writeReport {
	return &writeReport{app: a, stop: stop, messages: messageGroups{app: a}, ignored: map[string]bool{}}
}

// lineBits is the part of a tag that holds the line. The rest is the number of the file.
const lineBits = 40

func tagOf(file, line int) int64 { return int64(file)<<lineBits | int64(line) }

// place names the file only if there are several.
func (r *writeReport) place(tag int64) string {
	line := fmt.Sprintf("line %d", tag&(1<<lineBits-1))
	if len(r.inputs) > 1 {
		return r.inputs[tag>>lineBits].name() + ": " + line
	}
	return line
}

type writeCounts struct {
	Operation string `json:"operation"`
	State     string `json:"state"`
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	// Deleted and Unchanged are for the actions of a bulk file. A delete of what is not there changes nothing.
	Deleted   int `json:"deleted,omitzero"`
	Unchanged int `json:"unchanged,omitzero"`
	Failed    int `json:"failed"`
	Warnings  int `json:"warnings"`
}

func (r *writeReport) record(record records.Record, tag int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if record.Err != nil {
		r.counts.Failed++
		r.messages.addf(r.place(tag)+": ", "%v", record.Err)
	}
	for _, name := range record.Ignored {
		if !r.ignored[name] {
			r.ignored[name] = true
			r.counts.Warnings++
			r.messages.addf("warning: "+r.place(tag)+": ", "the member %q is outside the record's properties or _source, and is never written", name)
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
	case result.Outcome == sink.Deleted:
		r.counts.Deleted++
	case result.Err == nil && (result.Action == sink.Delete || result.Outcome == sink.Noop):
		r.counts.Unchanged++
	case result.Err == nil:
		r.counts.Created++
	case !result.BadItem:
		// The rest would fail the same way, each batch after all its retries.
		r.counts.Failed++
		r.outage = cmp.Or(r.outage, fmt.Errorf("stopped at %s: %w", r.place(result.Tag), result.Err))
		r.stop()
	case errors.Is(result.Err, eserr.ErrConflict) && result.Action == sink.Create:
		r.counts.Failed++
		r.messages.addf(r.place(result.Tag)+": ", "the id %q already exists in %q; --replace replaces it", result.ID, result.Index)
	default:
		r.counts.Failed++
		r.messages.addf(r.place(result.Tag)+": ", "%v", result.Err)
	}
}

func (r *writeReport) warning(warning sink.FeatureWarning) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.Warnings++
	if warning.Tag == 0 {
		r.app.messagef("warning: index %q: %s", warning.Index, warning.Text)
	} else {
		r.messages.addf("warning: "+r.place(warning.Tag)+": ", "%s", warning.Text)
	}
}

func (r *writeReport) fileWarning(text string) {
	r.counts.Warnings++
	r.messages.addf("warning: ", "%s", text)
}

// finish prints the counts, and returns what the command ends with.
func (r *writeReport) finish(err error) error {
	r.messages.finish()
	counts := r.counts
	counts.Operation = "write"
	done := counts.Created + counts.Updated + counts.Deleted + counts.Unchanged
	switch {
	case errors.Is(err, context.Canceled):
		counts.State = "canceled"
	case err != nil:
		counts.State = "failed"
	case counts.Failed > 0:
		counts.State = "partial"
		err = fmt.Errorf("%w: %d of %d", eserr.ErrPartial, counts.Failed, counts.Failed+done)
	case done == 0:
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
	changes := ""
	if counts.Deleted+counts.Unchanged > 0 {
		changes = fmt.Sprintf(" %d deleted, %d unchanged,", counts.Deleted, counts.Unchanged)
	}
	_, printErr := fmt.Fprintf(r.app.reports(), "write %s: %d created, %d updated,%s %d failed\n", counts.State, counts.Created, counts.Updated, changes, counts.Failed)
	return cmp.Or(err, printErr)
}
