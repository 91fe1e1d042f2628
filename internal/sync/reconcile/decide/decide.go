// Package decide holds the rules of sync as one pure function: the last agreed state and both sides go
// in, and what to do comes out.
package decide

import "github.com/esthread/esthread/internal/value/digest"

// Operation is a writing operation that compares the two sides.
type Operation int

// The operations.
const (
	Publish Operation = iota + 1
	SoftRefresh
	HardRefresh
	// Mirror is the refresh of a one-way channel.
	Mirror
)

// Rules is an operation with its options.
type Rules struct {
	Operation Operation
	Overwrite bool
	Merge     bool
}

// Three digests are set aside, and are part of the ledger's format.
const (
	// Absent is a property that a side does not have.
	Absent digest.Sum = iota
	// Unknown is the base of a property on which the sides were never seen to agree.
	Unknown
	// Entered is the base of a property that came into the shape after the sides last agreed.
	Entered
)

// Property is one top-level property as last agreed and as each side has it now.
type Property struct {
	Base, Document, Item digest.Sum
}

// ItemState is what the thread says of a record's item.
type ItemState int

// The states of an item.
const (
	ItemPresent ItemState = iota + 1
	ItemDeleted
	// ItemEnded is an item that exists, but that the channel no longer sees in this shape.
	ItemEnded
)

// Record is a document with its item, or the entries of a link with that link.
type Record struct {
	HasDocument bool
	Item        ItemState
	Own         bool
	Native      bool
	Link        bool
	HasBase     bool
	// Marked says that a write was begun, and that the sides have not been seen to agree since.
	Marked     bool
	Properties []Property
	// DocumentRestMoved and ItemRestMoved say that a side has changed outside the shape. That is never
	// copied, but it is an edit which a delete would take with it.
	DocumentRestMoved, ItemRestMoved bool
	// Rewound holds the sides whose history has broken since the base, and which may so be behind it.
	Rewound Sides
	// AsWritten says that nobody has touched the document since the base, so that any way in which it
	// differs from that is the server's doing.
	AsWritten bool
}

// Action is what to do with a record.
type Action int

// The actions.
const (
	// Leave writes nothing, though the sides differ.
	Leave Action = iota + 1
	// Agree writes nothing, because the sides are equal.
	Agree
	// Forget drops a record of which nothing is left.
	Forget
	CreateItem
	WriteItem
	DeleteItem
	CreateDocument
	WriteDocument
	DeleteDocument
)

// WritesItem reports whether the action changes the thread.
func (a Action) WritesItem() bool { return a == CreateItem || a == WriteItem || a == DeleteItem }

// WritesDocument reports whether the action changes an index.
func (a Action) WritesDocument() bool {
	return a == CreateDocument || a == WriteDocument || a == DeleteDocument
}

// Writes reports whether the action changes either side.
func (a Action) Writes() bool { return a.WritesItem() || a.WritesDocument() }

// Deletes reports whether the action removes a document or an item.
func (a Action) Deletes() bool { return a == DeleteItem || a == DeleteDocument }

// Verdict is what to do with one property of a record that has both sides.
type Verdict struct {
	// Write says that the action replaces this property.
	Write    bool
	Conflict bool
}

// Decision is the answer for one record.
type Decision struct {
	Action     Action
	Conflict   bool
	ForgetBase bool
	// Verdicts has one entry for each property, if the record has both sides.
	Verdicts []Verdict
	// Reason explains a record that is left.
	Reason string
	// Restored holds the sides that are no longer rewound once the action has been carried out.
	Restored Sides
}

// Decide applies the rules to one record.
func Decide(rules Rules, record Record) Decision {
	var decision Decision
	switch hasItem := record.Item == ItemPresent; {
	case record.HasDocument && hasItem:
		decision = rules.bothSides(record)
	case hasItem && record.Disputed() != 0:
		decision = rules.lostDocument(record)
	case record.Disputed() != 0:
		decision = rules.lostItem(record)
	case record.HasDocument:
		decision = rules.documentOnly(record)
	case hasItem:
		decision = rules.itemOnly(record)
	default:
		return Decision{Action: Forget}
	}
	switch {
	case decision.Action == CreateItem || decision.Action == CreateDocument:
		// It replaces no value, so even under a mark there is none to keep.
		decision.Restored = record.Rewound
	case rules.Operation == Mirror:
		// The thread is the master, so a document's value is never in dispute.
		decision.flag(func(Verdict) bool { return false })
		decision.Conflict = false
	case record.Marked && decision.Action.Writes():
		// The base may predate a write that did land, and then an edit can look like no change.
		decision.flag(func(verdict Verdict) bool { return verdict.Conflict || verdict.Write })
		decision.Conflict = true
	}
	return decision
}

// LeavesDocumentAtBase reports whether no edit of the document is left to publish.
func (d Decision) LeavesDocumentAtBase(record Record) bool {
	for i, verdict := range d.Verdicts {
		if property := record.Properties[i]; !verdict.Write && !property.Agreed() && property.DocumentMoved() {
			return false
		}
	}
	return true
}

func (d *Decision) flag(conflict func(Verdict) bool) {
	for i, verdict := range d.Verdicts {
		d.Verdicts[i].Conflict = conflict(verdict)
	}
}
