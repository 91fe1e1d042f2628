// Package report keeps the account of a run: its counts, its messages and the item log.
package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/verify"
)

// mostMessages bounds the warnings and failures that a result quotes. The item log has them all.
const mostMessages = 100

// Unchanged is the outcome that is counted and never logged.
const Unchanged verify.Outcome = "unchanged"

// Kind says which counts an outcome belongs in.
type Kind int

// The kinds.
const (
	Records Kind = iota
	Links
)

// Counts is the number of records with each outcome. A conflict is counted beside its outcome.
type Counts struct {
	Created, Updated, Deleted, Unchanged, Skipped, Conflicts, Failed int64
	InSync, Different, OnlyInIndex, OnlyInThread                     int64
}

// Total is the number of records.
func (c Counts) Total() int64 {
	return c.Created + c.Updated + c.Deleted + c.Unchanged + c.Skipped + c.Failed +
		c.InSync + c.Different + c.OnlyInIndex + c.OnlyInThread
}

func (c Counts) plus(o Counts) Counts {
	return Counts{
		c.Created + o.Created, c.Updated + o.Updated, c.Deleted + o.Deleted, c.Unchanged + o.Unchanged,
		c.Skipped + o.Skipped, c.Conflicts + o.Conflicts, c.Failed + o.Failed,
		c.InSync + o.InSync, c.Different + o.Different, c.OnlyInIndex + o.OnlyInIndex, c.OnlyInThread + o.OnlyInThread,
	}
}

func (c *Counts) add(outcome verify.Outcome, conflict bool) {
	if conflict {
		c.Conflicts++
	}
	switch outcome {
	case verify.Created:
		c.Created++
	case verify.Updated:
		c.Updated++
	case verify.Deleted:
		c.Deleted++
	case Unchanged:
		c.Unchanged++
	case verify.Skipped:
		c.Skipped++
	case verify.Failed:
		c.Failed++
	case verify.InSync:
		c.InSync++
	case verify.Different:
		c.Different++
	case verify.OnlyInIndex:
		c.OnlyInIndex++
	case verify.OnlyInThread:
		c.OnlyInThread++
	case verify.Warning:
	}
}

// Result is what a batch, a part or a whole run has done.
type Result struct {
	Records, Links     Counts
	Warnings, Failures []string
	// Failed has the subjects of the failures.
	Failed []Failure `json:",omitzero"`
	// FullReason says why the run compared everything. It is empty for a delta run.
	FullReason string
	Notes
}

// Notes is what a stage tells those that follow it.
type Notes struct {
	// Doomed counts, by index, the deletes that wait for the mass-delete guard.
	Doomed map[string]int64
	// Adopted counts, by index, the documents that a mirror found without a base.
	Adopted map[string]int64
	// Settled and SettledLinks count what the run looked at and left in sync.
	Settled, SettledLinks int64
	// Created lists the indices that the run made, or would make.
	Created []string
	// Met adds up, by index, the fingerprints of the records whose documents a scan saw in their place.
	Met map[string]int64
	// Written counts the writes to the cluster. It may be too low, never too high.
	Written map[digest.Sum]int64
	// Listed counts the items that a sorted comparison has read, which it does before it has any outcome.
	Listed int64 `json:"-"`
	// FeedCursor is how far the thread's feed was read.
	FeedCursor string
	// Misplaced lists the indices in which a pipeline sent a write elsewhere.
	Misplaced []string `json:",omitzero"`
	// Unchecked counts, by index, the known records that a verify met and had to leave out.
	Unchecked map[string]int64 `json:",omitzero"`
}

// Plus returns the sum of two results, which shares nothing that can change with either.
func (r Result) Plus(o Result) Result {
	return Result{
		Records:    r.Records.plus(o.Records),
		Links:      r.Links.plus(o.Links),
		Warnings:   withMessages(r.Warnings, o.Warnings...),
		Failures:   withMessages(r.Failures, o.Failures...),
		Failed:     withMessages(r.Failed, o.Failed...),
		FullReason: r.FullReason,
		Notes: Notes{
			Doomed:       sumByKey(r.Doomed, o.Doomed),
			Adopted:      sumByKey(r.Adopted, o.Adopted),
			Settled:      r.Settled + o.Settled,
			SettledLinks: r.SettledLinks + o.SettledLinks,
			Created:      slices.Concat(r.Created, o.Created),
			Met:          sumByKey(r.Met, o.Met),
			Written:      sumByKey(r.Written, o.Written),
			Listed:       r.Listed + o.Listed,
			FeedCursor:   cmp.Or(o.FeedCursor, r.FeedCursor),
			Misplaced:    withMessages(r.Misplaced, o.Misplaced...),
			Unchecked:    sumByKey(r.Unchecked, o.Unchecked),
		},
	}
}

func (r Result) clone() Result { return r.Plus(Result{}) }

// Tally adds an entry's outcome, once that is final.
func (r *Result) Tally(kind Kind, entry verify.Entry) {
	counts := &r.Records
	if kind == Links {
		counts = &r.Links
	}
	counts.add(entry.Outcome, entry.Conflict)
	switch entry.Outcome {
	case verify.Failed:
		r.Failures, r.Failed = withMessages(r.Failures, FailureOf(entry).String()), withMessages(r.Failed, FailureOf(entry))
	case verify.Warning:
		r.Warnings = withMessages(r.Warnings, FailureOf(entry).String())
	default:
	}
}

func withMessages[T comparable](messages []T, more ...T) []T {
	for _, message := range more {
		if len(messages) < mostMessages && !slices.Contains(messages, message) {
			messages = append(slices.Clip(messages), message)
		}
	}
	return messages
}

func sumByKey[K comparable](a, b map[K]int64) map[K]int64 {
	sum := make(map[K]int64, len(a))
	maps.Copy(sum, a)
	for key, count := range b {
		sum[key] += count
	}
	return sum
}
