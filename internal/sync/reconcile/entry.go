package reconcile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// Entry is a document of the relations index, and the link that it names.
type Entry struct {
	// Candidate holds the entry's own row and document.
	Candidate
	Content relations.Entry
	// Link is zero if it cannot be told.
	Link mapping.Link
	// Source and Target are set for the ends that lie in the channel's indices.
	Source, Target *Observed
	// Foreign says that the source is not this channel's.
	Foreign bool
	// Problem is why the entry cannot be used for now.
	Problem error
}

// Usable reports whether the entry speaks for its link.
func (e *Entry) Usable() bool { return e.Problem == nil && !e.Foreign }

// ErrDangling is the problem of an entry that has an end missing.
var ErrDangling = errors.New("the entry waits for an end that is missing")

// Dangling says which end is missing.
func Dangling(field string, at mapping.Locator, why string) error {
	return fmt.Errorf("%w: its %s, document %q of %q, %s", ErrDangling, field, at.ID, at.Index, why)
}

// ItemAt is the item at one end of an entry. The entry's own hint counts only if the document is gone.
func (r *Rules) ItemAt(end *Observed, field, hint string) (itemID string, problem error) {
	at := end.Locator()
	switch {
	case end.Problem != nil:
		return end.ItemID, fmt.Errorf("its %s, document %q of %q, cannot be used: %w", field, at.ID, at.Index, end.Problem)
	case end.Document() == nil:
		itemID = end.ItemID
		if hint != "" && r.scope.DocumentID(hint) == at.ID {
			itemID = hint
		}
		if r.request.DryRun && r.request.Operation == plan.Refresh && end.Item() != nil {
			return itemID, nil // The real run would have restored it by now.
		}
		return itemID, Dangling(field, at, "does not exist")
	case end.Role != ledger.Foreign:
		return end.ItemID, nil
	case end.Control.Exists():
		return end.Control.ItemID, nil
	}
	return "", Dangling(field, at, "is not this channel's")
}

// Record is what the ledger is to hold of an entry as it was read.
func (e *Entry) Record() ledger.Record {
	return entryRecord(&e.Candidate, nil, e.Link, e.Problem == nil)
}

// entryRecord keeps the last link that could be told, so that a later change still reaches that link.
func entryRecord(entry *Candidate, stored *side.Document, link mapping.Link, sound bool) ledger.Record {
	record := entry.whereabouts(stored)
	record.Role, record.Link, record.Marked = ledger.Entry, cmp.Or(link, record.Link), false
	record.Standing, record.DocumentToken = ledger.Unsettled, ledger.Token{}
	if sound {
		record.Standing, record.DocumentToken = ledger.Ignored, cmp.Or(stored, entry.Document()).Token
	}
	return record
}
