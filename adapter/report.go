package adapter

import (
	"context"
	"errors"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/mapping"
)

// State is how an operation ended.
type State string

// The finish states. The last three come with an error.
const (
	Succeeded State = "succeeded"
	// Warnings means that the run met conflicts, or has something to say in [Report.Warnings].
	Warnings State = "warnings"
	// Partial means that the run finished, but some items failed. The error matches [eserr.ErrPartial].
	Partial  State = "partial"
	Failed   State = "failed"
	Canceled State = "canceled"
)

// Counts is the number of records, or of links, with each outcome.
type Counts struct {
	Created   int64 `json:"created"`
	Updated   int64 `json:"updated"`
	Deleted   int64 `json:"deleted"`
	Unchanged int64 `json:"unchanged"`
	// Skipped records differ, and are not this operation's to change.
	Skipped int64 `json:"skipped"`
	// Conflicts counts records that also have one of the outcomes above.
	Conflicts int64 `json:"conflicts"`
	Failed    int64 `json:"failed"`

	// The rest are verify's.
	InSync       int64 `json:"inSync"`
	Different    int64 `json:"different"`
	OnlyInIndex  int64 `json:"onlyInIndex"`
	OnlyInThread int64 `json:"onlyInThread"`

	_ struct{}
}

func countsOf(c engine.Counts) Counts {
	return Counts{
		Created: c.Created, Updated: c.Updated, Deleted: c.Deleted, Unchanged: c.Unchanged, Skipped: c.Skipped, Conflicts: c.Conflicts,
		Failed: c.Failed, InSync: c.InSync, Different: c.Different, OnlyInIndex: c.OnlyInIndex, OnlyInThread: c.OnlyInThread,
	}
}

// Report is the account of an operation. After a failure it holds what was done until then.
type Report struct {
	Operation Operation `json:"operation"`
	Channel   string    `json:"channel"`
	State     State     `json:"state"`
	DryRun    bool      `json:"dryRun,omitzero"`
	// Counts is of records: documents with their items.
	Counts
	// Links counts links, which are not among the records.
	Links Counts `json:"links"`
	// Warnings and Failures hold the first hundred messages of each kind.
	Warnings []string `json:"warnings,omitzero"`
	Failures []string `json:"failures,omitzero"`
	// FailedItems has the same failures as Failures, for a program.
	FailedItems []Failure `json:"failedItems,omitzero"`
	// Indices is how an operation on generations has left them.
	Indices []IndexStatus `json:"indices,omitzero"`
	// Error is the text of the operation's error.
	Error string `json:"error,omitzero"`
	// FullReason says why the run compared everything. It is empty if it followed the change feeds.
	FullReason string    `json:"fullReason,omitzero"`
	Started    time.Time `json:"started"`
	Finished   time.Time `json:"finished"`

	_ [0]func()
}

// Failure is a record or a link that has failed alone.
type Failure struct {
	// ItemID is empty for a link, and for a document whose item is not known.
	ItemID string `json:"itemId"`
	// Locator is the document or, for a link, its entry. Link is zero for a record. A status has neither.
	Locator mapping.Locator `json:"locator,omitzero"`
	Link    mapping.Link    `json:"link,omitzero"`
	// Reason is for people, and its wording can change.
	Reason string `json:"reason"`
	// Since is when a follower first met it. It is zero in a report.
	Since time.Time `json:"since,omitzero"`

	_ [0]func()
}

// HasDifferences reports whether a verify found a record or a link on which the sides disagree.
func (r Report) HasDifferences() bool {
	return r.Different+r.OnlyInIndex+r.OnlyInThread+r.Links.Different+r.Links.OnlyInIndex+r.Links.OnlyInThread > 0
}

func (r Report) finished(ctx context.Context, result engine.Result, err error) Report {
	r.Counts, r.Links, r.Finished = countsOf(result.Records), countsOf(result.Links), time.Now().UTC()
	r.Warnings, r.Failures, r.FullReason = result.Warnings, result.Failures, result.FullReason
	for _, failure := range result.Failed {
		r.FailedItems = append(r.FailedItems, Failure{ItemID: failure.ItemID, Locator: failure.Locator, Link: failure.Link, Reason: failure.Reason})
	}
	switch {
	case errors.Is(err, eserr.ErrPartial):
		r.State = Partial
	case err != nil && ctx.Err() != nil:
		r.State = Canceled
	case err != nil:
		r.State = Failed
	case len(r.Warnings) > 0 || r.Conflicts+r.Links.Conflicts > 0:
		r.State = Warnings
	default:
		r.State = Succeeded
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}
