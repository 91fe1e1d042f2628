package decide

import "slices"

func leave(reason string) Decision { return Decision{Action: Leave, Reason: reason} }

func keepInConflict(reason string) Decision {
	return Decision{Action: Leave, Conflict: true, ForgetBase: true, Reason: reason + "; a resolve settles it"}
}

// DocumentEdited reports whether the document differs from the base.
func (r Record) DocumentEdited() bool {
	return r.DocumentRestMoved || slices.ContainsFunc(r.Properties, Property.DocumentMoved)
}

// ItemEdited reports whether the item differs from the base.
func (r Record) ItemEdited() bool {
	return r.ItemRestMoved || slices.ContainsFunc(r.Properties, Property.ItemMoved)
}

func (r Rules) documentOnly(record Record) Decision {
	switch {
	case r.Operation == Mirror:
		return Decision{Action: DeleteDocument}
	case record.Item == ItemEnded, !record.Own && !record.Link:
		return leave("the subscription has ended, or the item is gone; a reset removes its copies")
	case !record.HasBase && r.Operation == Publish:
		return Decision{Action: CreateItem}
	case !record.HasBase:
		return leave("it is new in the index; a publish takes it")
	}
	switch edited := record.DocumentEdited(); {
	case r.Operation == Publish && edited:
		return Decision{Action: CreateItem, Conflict: true}
	case r.Operation == Publish:
		return leave("it was deleted in the thread; a refresh removes it")
	case r.Operation == SoftRefresh && edited:
		return keepInConflict("the item was deleted, but the document has been edited since")
	}
	return Decision{Action: DeleteDocument}
}

func (r Rules) itemOnly(record Record) Decision {
	switch {
	case !record.HasBase && r.Operation == Publish:
		return leave("it is new in the thread; a refresh takes it")
	case !record.HasBase, r.Operation == HardRefresh, r.Operation == Mirror:
		return Decision{Action: CreateDocument}
	case r.Operation == SoftRefresh, !record.Own:
		return leave("it was deleted in the index; a hard refresh restores it")
	case record.ItemEdited():
		return keepInConflict("the document was deleted, but the item has been edited since")
	}
	return Decision{Action: DeleteItem}
}
