package reconcile

import (
	"cmp"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// Candidate is a document's identity that needs a look, with whatever its discovery has shown of it.
type Candidate struct {
	Row   *ledger.Row
	Claim Claim
	// Sighted holds the places where a scan saw the document.
	Sighted []ledger.Place
	// Races counts the writes that it has lost in this run.
	Races int

	Reading
	// Lookup is the thread's answer for the item, if it has been asked.
	Lookup thread.Lookup
	// Unclaimed says that there can be no control entry, so that none is asked for.
	Unclaimed bool
}

// Claim is an item's call for a copy at some locator.
type Claim struct{ ItemID, Shape string }

// RecordedIn reports whether a record is that of the claimed copy or, with no claim, of a native document.
func (c Claim) RecordedIn(record *ledger.Record) bool {
	if c.ItemID == "" {
		return record.Role == ledger.Native
	}
	return record.Role == ledger.Copy && record.ItemID == c.ItemID
}

// Reading is what is known of a document.
type Reading struct {
	Index *side.Index
	side.Found
	// FromGet is false for a scan, which may be out of date and shows only one place.
	FromGet bool
}

// Known reports whether a get or a scan has told anything.
func (r *Reading) Known() bool { return r.FromGet || r.Documents != nil }

// Document is nil if there is none.
func (r *Reading) Document() *side.Document {
	if len(r.Documents) == 0 {
		return nil
	}
	return &r.Documents[0]
}

// Candidates gives one for each row.
func Candidates(rows []*ledger.Row) []Candidate {
	return lists.Map(rows, func(row *ledger.Row) Candidate { return Candidate{Row: row} })
}

// Locator names the document.
func (c *Candidate) Locator() mapping.Locator { return c.Row.Locator }

// Afresh is the same candidate with neither side read.
func (c *Candidate) Afresh() Candidate {
	return Candidate{Row: c.Row, Claim: c.Claim, Sighted: c.Sighted, Races: c.Races}
}

// AsWritten reports whether the document is the version that the record has a token for, hidden or not.
func (c *Candidate) AsWritten() bool { return c.Document().Is(&c.Row.Record) }

// carriedOver reports a hidden document in an index that has replaced the one where the record has a token.
func (c *Candidate) carriedOver() bool {
	return c.Hidden && !c.Row.DocumentToken.IsZero() && c.Index.Replaced(c.Row.Place)
}

// whereabouts is the record with the places where the document is, given what a write stored, if any.
func (c *Candidate) whereabouts(stored *side.Document) ledger.Record {
	record := c.Row.Record
	if c.Err != nil {
		// The get has told nothing, so only what a scan saw is news.
		for _, place := range c.Sighted {
			record = record.Sight(place)
		}
		return record
	}
	record.Present, record.Twins = false, nil
	if document := cmp.Or(stored, c.Document()); document != nil {
		// A write may have brought a hidden document back into its alias.
		record.Present, record.Place = !c.Hidden || stored != nil, document.Place
	}
	for i := 1; i < len(c.Documents); i++ {
		record.Twins = append(record.Twins, c.Documents[i].Place)
	}
	return record
}
