package adapter

import (
	"context"
	"encoding/json"
	"time"

	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/indexcopy"
	"github.com/esthread/esthread/verify"
)

// DiffOptions holds the options of a diff.
type DiffOptions struct {
	PairOptions
	// DocumentsOnly leaves out mappings and settings.
	DocumentsOnly bool

	_ [0]func()
}

// DiffReport is the account of a diff. After a failure it holds what was found until then.
type DiffReport struct {
	State State `json:"state"`
	// These count documents. One that has failed could not be compared.
	InSync    int64 `json:"inSync"`
	Different int64 `json:"different"`
	OnlyInA   int64 `json:"onlyInA"`
	OnlyInB   int64 `json:"onlyInB"`
	Failed    int64 `json:"failed"`
	// Definition lists where mappings and settings differ.
	Definition []DefinitionDifference `json:"definition,omitzero"`
	// These are as in [Report].
	Warnings    []string  `json:"warnings,omitzero"`
	Failures    []string  `json:"failures,omitzero"`
	FailedItems []Failure `json:"failedItems,omitzero"`
	Error       string    `json:"error,omitzero"`
	Started     time.Time `json:"started"`
	Finished    time.Time `json:"finished"`

	_ [0]func()
}

// DefinitionDifference is a value on which two indices' definitions disagree.
type DefinitionDifference struct {
	// Path is such as "mappings.properties.title.type" or "settings.index.number_of_shards".
	Path string `json:"path"`
	// A and B are nil where an index has no such value.
	A json.RawMessage `json:"a,omitzero"`
	B json.RawMessage `json:"b,omitzero"`

	_ [0]func()
}

// HasDifferences reports whether documents, mappings or settings differ.
func (r DiffReport) HasDifferences() bool {
	return r.Different+r.OnlyInA+r.OnlyInB > 0 || len(r.Definition) > 0
}

// Diff compares two indices document by document, as a verify does, and their mappings and settings. Differences
// are its result, not an error. It needs only the right to read, and keeps nothing but a temporary file.
func Diff(ctx context.Context, a, b Endpoint, options DiffOptions) (DiffReport, error) {
	var (
		report      Report
		differences []verify.Difference
	)
	pair, err := newPair(a, b, options.PairOptions)
	if err != nil {
		report = report.finished(ctx, engine.Result{}, err)
	} else {
		report, err = pair.account(ctx, engine.Request{Operation: Verify}, time.Now(), func(ctx context.Context) (result engine.Result, err error) {
			result, differences, err = indexcopy.Diff(ctx, pair.config, !options.DocumentsOnly, observerOf(options.OnProgress))
			return result, failureOf(ctx, "diff", err)
		})
	}
	found := DiffReport{
		State: report.State, InSync: report.InSync, Different: report.Different, OnlyInA: report.OnlyInIndex, OnlyInB: report.OnlyInThread,
		Failed: report.Failed, Warnings: report.Warnings, Failures: report.Failures, FailedItems: report.FailedItems,
		Error: report.Error, Started: report.Started, Finished: report.Finished,
	}
	for _, difference := range differences {
		found.Definition = append(found.Definition, DefinitionDifference{Path: difference.Name, A: difference.Index, B: difference.Thread})
	}
	return found, err
}
