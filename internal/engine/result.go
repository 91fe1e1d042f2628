package engine

import (
	"maps"
	"slices"

	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/verify"
)

// mostMessages bounds the warnings and failures that a result quotes. The item log has them all.
const mostMessages = 100

// Counts is the number of records with each outcome. A conflict is counted beside its outcome.
type Counts struct {
	Created, Updated, Deleted, Unchanged, Skipped, Conflicts, Failed int64
	InSync, Different, OnlyInIndex, OnlyInThread                     int64
}

// unchanged is the outcome that is counted and never logged.
const unchanged verify.Outcome = "unchanged"

func (c *Counts) count(outcome verify.Outcome, conflict bool) {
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
	case unchanged:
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

// Total is the number of records.
func (c Counts) Total() int64 {
	return c.Created + c.Updated + c.Deleted + c.Unchanged + c.Skipped + c.Failed + c.InSync + c.Different + c.OnlyInIndex + c.OnlyInThread
}

func (c Counts) plus(o Counts) Counts {
	return Counts{
		c.Created + o.Created, c.Updated + o.Updated, c.Deleted + o.Deleted, c.Unchanged + o.Unchanged,
		c.Skipped + o.Skipped, c.Conflicts + o.Conflicts, c.Failed + o.Failed,
		c.InSync + o.InSync, c.Different + o.Different, c.OnlyInIndex + o.OnlyInIndex, c.OnlyInThread + o.OnlyInThread,
	}
}

// Result is what a part, or a whole run, has done.
type Result struct {
	Records, Links     Counts
	Warnings, Failures []string
	// FullReason says why the run compared everything. It is empty for a delta run.
	FullReason string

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
	Written cluster.Writes
	// FeedCursor is how far the thread's feed was read.
	FeedCursor string
	// Misplaced lists the indices in which a pipeline sent a write elsewhere.
	Misplaced []string `json:",omitzero"`
	// Unchecked counts, by index, the known records that a verify met and had to leave aside.
	Unchecked map[string]int64 `json:",omitzero"`
}

// Plus returns the sum of two results.
func (r Result) Plus(o Result) Result {
	r.Records, r.Links = r.Records.plus(o.Records), r.Links.plus(o.Links)
	r.Warnings, r.Failures = withMessages(r.Warnings, o.Warnings...), withMessages(r.Failures, o.Failures...)
	r.Doomed, r.Adopted = sumByIndex(r.Doomed, o.Doomed), sumByIndex(r.Adopted, o.Adopted)
	r.Met, r.Written = sumByIndex(r.Met, o.Met), sumByIndex(r.Written, o.Written)
	r.Settled, r.SettledLinks = r.Settled+o.Settled, r.SettledLinks+o.SettledLinks
	r.Created = slices.Concat(r.Created, o.Created)
	r.Misplaced, r.Unchecked = withMessages(r.Misplaced, o.Misplaced...), sumByIndex(r.Unchecked, o.Unchecked)
	if o.FeedCursor != "" {
		r.FeedCursor = o.FeedCursor
	}
	return r
}

func withMessages(messages []string, more ...string) []string {
	for _, message := range more {
		if len(messages) < mostMessages && !slices.Contains(messages, message) {
			messages = append(slices.Clip(messages), message)
		}
	}
	return messages
}

func sumByIndex[K comparable](a, b map[K]int64) map[K]int64 {
	sum := make(map[K]int64, len(a))
	maps.Copy(sum, a)
	for index, count := range b {
		sum[index] += count
	}
	return sum
}
