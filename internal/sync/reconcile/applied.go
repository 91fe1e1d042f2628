package reconcile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Applied is a plan with what became of it.
type Applied struct {
	*Planned
	// Fate is zero if nothing was sent.
	Fate side.Fate
	// Err is the plan's failure, or the write's.
	Err error
	// Unsure says that a side does not, or may not, hold exactly what the base will say.
	Unsure       error
	ControlAfter Control

	// storedDocument or storedItem is what an applied write left.
	storedDocument *side.Document
	storedItem     *mapping.Item
	itemAltered    bool
	// indexAfter differs from the observed index if that had to be made.
	indexAfter *side.Index
}

// Unapplied is a plan of which nothing has been carried out yet.
func Unapplied(p *Planned) *Applied {
	return &Applied{Planned: p, Err: p.Failure, ControlAfter: p.Control, indexAfter: p.Index}
}

// WroteDocument takes note of the server's answer.
func (a *Applied) WroteDocument(written side.Written) {
	a.Fate, a.Err, a.indexAfter = written.Fate, written.Failure(), written.Index
	if written.Fate == side.Applied {
		a.storedDocument = &written.Document
	}
}

// WroteItem takes note of the thread's answer.
func (a *Applied) WroteItem(written side.ItemWritten) {
	a.Fate, a.Err = written.Fate, written.Err
	if written.Fate == side.Applied && a.NewItem != nil {
		a.storedItem = &written.Item
	}
	if written.Altered != "" {
		a.itemAltered, a.Unsure = true, fmt.Errorf("the thread did not store %s as it was sent", written.Altered)
	}
}

// DocumentAfter is nil if there is none.
func (a *Applied) DocumentAfter() *side.Document { return cmp.Or(a.storedDocument, a.Document()) }

func (a *Applied) lookupAfter() thread.Lookup {
	if a.storedItem != nil {
		return thread.Lookup{Status: thread.Found, Item: *a.storedItem}
	}
	return a.Lookup
}

// Removed reports whether nothing is left of the record.
func (a *Applied) Removed() bool {
	if a.Err == nil && a.Role == ledger.Foreign {
		return a.Document() == nil
	}
	if a.Decision.Action.Deletes() {
		return a.Fate == side.Applied
	}
	return a.Err == nil && a.Decision.Action == decide.Forget
}

// Record is what the ledger is to hold of a record that is not removed.
func (r *Rules) Record(a *Applied) ledger.Record {
	record := r.unsettledRecord(a)
	switch action := a.Decision.Action; {
	case a.Fate == side.Lost:
		record.Marked = true
	case a.Err != nil || a.Postponed || a.Fate == side.Raced:
	case a.OutOfScope:
		record.Standing = ledger.Ignored
	case a.Decision.ForgetBase:
		record.Base = nil
	case a.untouched:
		a.settle(&record)
	case a.Decision.Verdicts != nil || action == decide.CreateItem || action == decide.CreateDocument:
		r.rebase(a, &record)
	}
	// The run's name is left out where it would be the only reason to write the record.
	if record.Standing == ledger.Unsettled || !a.Row.Holds(record) {
		record.Run = r.plan.Run
	}
	if a.Held {
		record = record.Hold()
	}
	return record
}

// unsettledRecord has all that was learned of a record, and its old base.
func (r *Rules) unsettledRecord(a *Applied) ledger.Record {
	record := a.whereabouts(a.storedDocument).Rewind(a.Rewound)
	record.Role, record.Shape, record.Doomed = a.Role, r.policy.recordedShape(a.Observed), a.Postponed
	record.Standing, record.DocumentToken, record.ItemToken, record.ItemID = ledger.Unsettled, ledger.Token{}, "", ""
	if a.Role == ledger.Copy {
		record.ItemID = a.ItemID
	}
	lookup := a.lookupAfter()
	if lookup.Status == thread.Found {
		record.Name = digest.Bytes(strconv.AppendQuote(strconv.AppendQuote(nil, lookup.Item.Name), lookup.Item.Owner))
	}
	if lookup.Status != 0 {
		record.Own = a.Own
	}
	// Behind a filtered alias a token says that our write may have hidden the document, so it is not kept idly.
	if !a.OutOfScope && a.AsWritten() && (a.Hidden || a.indexAfter.Rewrites() || !a.indexAfter.Partial()) {
		record.DocumentToken = a.Row.DocumentToken
	}
	if !a.OutOfScope && a.carriedOver() {
		record.DocumentToken = a.Document().Token
	}
	return record
}

// rebase gives a record the base that its decision leads to.
func (r *Rules) rebase(a *Applied, record *ledger.Record) {
	action, index := a.Decision.Action, a.indexAfter
	base, agreed := a.baseAfter()
	a.noteRounding(base)
	if action != decide.CreateDocument {
		base.Rewound = a.Rewound &^ a.Decision.Restored
	}
	rewritten := action.WritesDocument() && index.Rewrites()
	if rewritten && a.Shape.declaration != 0 {
		base.DocumentRest = decide.Unknown // What a pipeline adds is no edit.
	}
	// The edit may be one that another copy has yet to get, which only a refresh brings about.
	awaitsRefresh := a.Facts.ItemRestMoved && a.Own && a.Role == ledger.Copy && r.request.Operation == plan.Publish
	if awaitsRefresh {
		base.ItemRest = a.Row.Base.ItemRest
	}
	record.Base = base
	// A value that the thread altered would pass for an edit, and overwrite the original in silence.
	record.Marked = record.Marked && !agreed || a.itemAltered

	repaired := (len(a.repairs) == 0 || action == decide.WriteItem) && (a.Moves || a.misrouted() == nil)
	switch {
	case rewritten && r.policy.takesServersChanges(), action.WritesDocument() && index.Partial(), agreed && a.Hidden:
		// A later run has to look at what the server made of the write, and to know it for ours.
		record.DocumentToken = a.DocumentAfter().Token
	case agreed && repaired && !awaitsRefresh:
		a.settle(record)
	case !index.Partial() && a.Decision.LeavesDocumentAtBase(a.Facts):
		record.DocumentToken = a.DocumentAfter().Token
	}
}

// baseAfter is the base once the decision has been carried out, and whether the sides then agree throughout.
func (a *Applied) baseAfter() (base *ledger.Base, agreed bool) {
	base = &ledger.Base{
		Declaration: a.Shape.declaration, Properties: make([]ledger.Agreed, 0, len(a.sides.Properties)),
		DocumentRest: a.sides.Rests.Document, ItemRest: a.sides.Rests.Item,
	}
	if a.storedItem != nil && !bytes.Equal(a.storedItem.Properties, a.NewItem.Properties) {
		// What the host adds outside the shape is no edit. Properties that cannot be read count as altered.
		stored, _ := compare.Parse(a.Shape.Shape, nil, a.storedItem.Properties)
		base.ItemRest = stored.Rests.Item
	}
	agreed = true
	for i, property := range a.sides.Properties {
		fact := a.Facts.Properties[i]
		value := fact.Base
		switch {
		case fact.Agreed(), a.writesProperty(i) && a.Decision.Action.WritesItem():
			value = fact.Document
		case a.writesProperty(i):
			value = fact.Item
		default:
			agreed = false
		}
		if value != decide.Absent {
			base.Properties = append(base.Properties, ledger.Agreed{Key: a.Shape.key(property.Name), Value: value})
		}
	}
	slices.SortFunc(base.Properties, func(a, b ledger.Agreed) int { return cmp.Compare(a.Key, b.Key) })
	return base, agreed
}

func (a *Applied) settle(record *ledger.Record) {
	if a.Unsure == nil && !a.Hidden {
		record.Standing = ledger.InSync
		record.DocumentToken, record.ItemToken = a.DocumentAfter().Token, a.lookupAfter().Item.Version
	}
}
