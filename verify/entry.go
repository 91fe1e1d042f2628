// Package verify compares a document with its item, and renders the item-by-item log of an operation.
package verify

import (
	"context"
	"encoding/json"

	"github.com/esthread/esthread/mapping"
)

// Log receives the item-by-item log of an operation, one call at a time.
type Log interface {
	// Write returns once the entries are safe. An entry for an overwrite or a delete is written
	// before the data changes, and an error stops that change. Write must not keep the slice.
	Write(ctx context.Context, entries []Entry) error
}

// Outcome is what an operation does with a record, or what verify finds.
type Outcome string

// The outcomes of the writing operations. Records that are unchanged are not logged.
const (
	Created Outcome = "created"
	Updated Outcome = "updated"
	Deleted Outcome = "deleted"
	Skipped Outcome = "skipped"
	// Failed can follow an earlier entry for the same record, whose write was then refused.
	Failed Outcome = "failed"
	// Warning is about a record that is not counted, such as a relation entry whose end is missing.
	Warning Outcome = "warning"
)

// The findings of verify, which can also give Failed and Warning.
const (
	InSync       Outcome = "inSync"
	Different    Outcome = "different"
	OnlyInIndex  Outcome = "onlyInIndex"
	OnlyInThread Outcome = "onlyInThread"
)

// Operation is what a channel's run does: publish, refresh, soft-refresh, verify or reset. Package
// adapter has the constants.
type Operation string

// Side is one side of a channel, or both. Empty means neither, or that it is not known.
type Side string

// The sides.
const (
	Index  Side = "index"
	Thread Side = "thread"
	Both   Side = "both"
)

// Entry is one record's line in the log: a document with its item, or a link with its entries.
type Entry struct {
	Operation Operation `json:"operation"`
	// DryRun says that the outcome was only worked out.
	DryRun  bool    `json:"dryRun,omitzero"`
	Outcome Outcome `json:"outcome"`
	// Written is the side that is created, updated or deleted.
	Written Side `json:"written,omitzero"`
	// Moved is the side that changed since the two last agreed.
	Moved Side `json:"moved,omitzero"`
	// Conflict says that both sides changed, or may have.
	Conflict bool `json:"conflict,omitzero"`

	// ItemID and Name are the item's.
	ItemID string `json:"itemId,omitzero"`
	Name   string `json:"name,omitzero"`
	// Locator is the document or, for a link, its entry in the relations index.
	Locator mapping.Locator `json:"locator,omitzero"`
	// Link is zero unless the entry is about a link.
	Link mapping.Link `json:"link,omitzero"`

	// Differences holds both sides' values as they were before any write.
	Differences []Difference `json:"differences,omitzero"`
	// Document is the whole document, where it is deleted or has no item.
	Document json.RawMessage `json:"document,omitzero"`
	// Item is the whole item, where it is deleted or has no document.
	Item *mapping.Item `json:"item,omitzero"`
	// Reason explains a skip, a failure or a warning.
	Reason string `json:"reason,omitzero"`

	_ [0]func()
}

// Difference is a property, or a piece of metadata, on which the sides disagree.
type Difference struct {
	// Name is the property's name. For metadata it is shape, name, ownership, locator or control.
	Name string `json:"name"`
	// Metadata says that Name is not a property's.
	Metadata bool `json:"metadata,omitzero"`
	// Index and Thread are the values as JSON, and nil where the side has none.
	Index  json.RawMessage `json:"index,omitzero"`
	Thread json.RawMessage `json:"thread,omitzero"`
	// Moved is the side that changed since the two last agreed.
	Moved Side `json:"moved,omitzero"`
	// Conflict says that both sides changed it, or may have.
	Conflict bool `json:"conflict,omitzero"`
	// Overwritten is the side whose value the operation replaces.
	Overwritten Side `json:"overwritten,omitzero"`

	_ [0]func()
}
