package verify

import (
	"context"
	"slices"
)

// Summary is a [Log] that keeps what a person wants to see first, in bounded memory. Read it once the
// operation has ended.
type Summary struct {
	// Next, unless nil, gets every entry too.
	Next Log
	// Findings has the first ten entries in which a verify found the sides to differ.
	Findings []Entry
	// Skipped counts the skipped records and links by their reason.
	Skipped map[string]int64

	_ [0]func()
}

const mostFindings = 10

// Write implements [Log].
func (s *Summary) Write(ctx context.Context, entries []Entry) error {
	for _, entry := range entries {
		switch {
		case entry.Outcome == Skipped:
			if s.Skipped == nil {
				s.Skipped = map[string]int64{}
			}
			s.Skipped[entry.Reason]++
		case len(s.Findings) < mostFindings && slices.Contains([]Outcome{Different, OnlyInIndex, OnlyInThread}, entry.Outcome):
			s.Findings = append(s.Findings, entry)
		}
	}
	if s.Next == nil {
		return nil
	}
	return s.Next.Write(ctx, entries)
}
