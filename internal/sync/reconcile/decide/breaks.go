package decide

// Sides is a set of the two sides. Its numbers are stored.
type Sides uint8

// The sides.
const (
	IndexSide Sides = 1 << iota
	ThreadSide
)

// disputed gives the rewound sides whose value may be an older one, and not an edit.
func (p Property) disputed(rewound Sides) Sides {
	if p.Agreed() || p.fills() {
		return 0
	}
	if !p.DocumentMoved() {
		rewound &^= IndexSide
	}
	if !p.ItemMoved() {
		rewound &^= ThreadSide
	}
	return rewound
}

// Disputed gives the rewound sides on which the record is not as it was last agreed.
func (r Record) Disputed() (sides Sides) {
	switch hasItem := r.Item == ItemPresent; {
	case !r.HasBase:
	case r.HasDocument && hasItem:
		for _, property := range r.Properties {
			sides |= property.disputed(r.Rewound)
		}
	case hasItem:
		return r.Rewound & IndexSide
	case r.HasDocument && r.Item == ItemDeleted && (r.Own || r.Link):
		if r.DocumentEdited() {
			return r.Rewound
		}
		return r.Rewound & ThreadSide
	}
	return sides
}

// takesSides reports whether the operation makes one side the master, and so may settle a dispute.
func (r Rules) takesSides() bool {
	return r.Operation == HardRefresh || r.Operation == Publish && r.Overwrite
}

const (
	mayBeOlder   = "a side's history broke, so the difference may be an older value and no edit"
	mayBeMissing = "a side's history broke, so what is missing may never have been deleted"
)

// lostDocument decides an item whose document is missing from a rewound index.
func (r Rules) lostDocument(record Record) Decision {
	switch {
	case r.Operation != Publish:
		return Decision{Action: CreateDocument}
	case r.Overwrite && record.Native && record.Own:
		return Decision{Action: DeleteItem, Conflict: true}
	}
	return leave(mayBeMissing)
}

// lostItem decides a document whose item is missing from a rewound thread, or was deleted while the
// document may have gone back.
func (r Rules) lostItem(record Record) Decision {
	deleted := record.Rewound&ThreadSide == 0
	switch {
	case r.Operation == HardRefresh:
		return Decision{Action: DeleteDocument, Conflict: true}
	case r.Operation == Publish && (!deleted || r.Overwrite):
		return Decision{Action: CreateItem, Conflict: deleted}
	case deleted:
		return leave(mayBeOlder)
	}
	return leave(mayBeMissing)
}
