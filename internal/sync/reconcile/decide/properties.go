package decide

import (
	"slices"

	"github.com/esthread/esthread/internal/value/digest"
)

// Agreed reports whether both sides have the same value, or both have none.
func (p Property) Agreed() bool { return p.Document == p.Item }

// DocumentMoved reports whether the document's value differs from the base.
func (p Property) DocumentMoved() bool { return p.moved(p.Document) }

// ItemMoved reports whether the item's value differs from the base.
func (p Property) ItemMoved() bool { return p.moved(p.Item) }

func (p Property) moved(value digest.Sum) bool {
	if p.Base == Entered {
		return value != Absent
	}
	return value != p.Base
}

// fills reports whether the property is new to the shape and only one side has it. It is then copied to
// the other side, and never erased.
func (p Property) fills() bool {
	return p.Base == Entered && (p.Document == Absent || p.Item == Absent)
}

func (p Property) unpublishedEdit() bool { return !p.Agreed() && p.DocumentMoved() && !p.fills() }

func (r Rules) bothSides(record Record) Decision {
	held := r.Operation == SoftRefresh && !r.Merge && slices.ContainsFunc(record.Properties, Property.unpublishedEdit)
	decision := Decision{Action: Agree, Verdicts: make([]Verdict, len(record.Properties)), Restored: record.Rewound}
	writes := false
	for i, property := range record.Properties {
		if property.Agreed() {
			continue
		}
		verdict := Verdict{
			Write:    !held && r.writes(record, property),
			Conflict: property.DocumentMoved() && property.ItemMoved(),
		}
		if disputed := property.disputed(record.Rewound); disputed != 0 {
			verdict = Verdict{Write: r.takesSides(), Conflict: r.takesSides()}
			if !verdict.Write {
				decision.Restored &^= disputed
			}
		}
		decision.Verdicts[i] = verdict
		decision.Action = Leave
		decision.Conflict = decision.Conflict || verdict.Conflict
		writes = writes || verdict.Write
	}
	switch {
	case writes && r.Operation == Publish:
		decision.Action = WriteItem
	case writes && record.inVain() && r.Operation == Mirror:
		return Decision{Action: Agree}
	case writes && record.inVain():
		return leave("the server changed the document as it was written; a publish takes that")
	case writes:
		decision.Action = WriteDocument
	case decision.Action == Agree:
	case decision.Restored != record.Rewound:
		decision.Reason = mayBeOlder
	case decision.Conflict && r.Operation == Publish:
		decision.Reason = "both sides changed, and the item has another owner; a resolve settles it"
	case decision.Conflict:
		decision.Reason = "both sides changed; a resolve settles it"
	case r.Operation != Publish:
		decision.Reason = "the document has values that are not published"
	default:
		decision.Reason = "the item has changed; a refresh takes it"
	}
	return decision
}

// inVain reports whether the document is what the server made of these very values.
func (r Record) inVain() bool {
	return r.AsWritten && r.Rewound == 0 && !slices.ContainsFunc(r.Properties, Property.ItemMoved)
}

func (r Rules) writes(record Record, property Property) bool {
	document, item := property.DocumentMoved(), property.ItemMoved()
	switch {
	case r.Operation == Mirror:
		return true
	case property.fills():
		return document == (r.Operation == Publish)
	case r.Operation == HardRefresh:
		return true
	case r.Operation == SoftRefresh:
		return !document
	case document && item:
		return record.Own || r.Overwrite
	case item:
		return record.Native && r.Overwrite
	}
	return true
}
