package decide

const notChosen = "it has changes that are no part of the conflict; a publish or a refresh takes them"

// Overrule replaces a decision by a person's. That copies one side over the other, either whole or in the
// chosen properties, and is no conflict.
func Overrule(usual Decision, record Record, fromIndex, whole bool, chosen func(property int) bool) Decision {
	hasItem := record.Item == ItemPresent
	action := func(onItem, onDocument Action) Action {
		if fromIndex {
			return onItem
		}
		return onDocument
	}
	switch {
	case usual.Action == Agree || usual.Action == Forget:
		return usual
	case hasItem == record.HasDocument:
	case !whole:
		return leave(notChosen)
	case record.HasDocument == fromIndex:
		return Decision{Action: action(CreateItem, CreateDocument), Restored: record.Rewound}
	default:
		return Decision{Action: action(DeleteItem, DeleteDocument)}
	}
	decision := leave(notChosen)
	decision.Verdicts, decision.Restored = make([]Verdict, len(record.Properties)), record.Rewound
	for i, property := range record.Properties {
		switch {
		case property.Agreed():
		case whole || chosen(i):
			decision.Action, decision.Reason, decision.Verdicts[i].Write = action(WriteItem, WriteDocument), "", true
		default:
			decision.Restored &^= property.disputed(record.Rewound)
		}
	}
	return decision
}
