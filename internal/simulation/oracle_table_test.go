package simulation

import "maps"

// The operations, by the words that histories use.
const (
	publish     = "publish"
	softRefresh = "soft"
	hardRefresh = "refresh"
	reset       = "reset"
	verifying   = "verify"
)

// operation is what a run is asked to do.
type operation struct {
	kind                                                    string
	overwrite, merge, all, dry, full, allowDeletes, orphans bool
	// only limits the run to one item.
	only string
}

func (o operation) refreshes() bool { return o.kind == softRefresh || o.kind == hardRefresh }

// agreement holds each property as last agreed, with "" for one that both sides lacked. A property that
// was never agreed has no key, and nil is a record with no base.
type agreement map[string]string

func (a agreement) changed(property string, side values) bool {
	agreed, has := a[property]
	return !has || agreed != side[property]
}

func (a agreement) edited(s shape, side values) bool {
	for property := range s.fields {
		if a.changed(property, side) {
			return true
		}
	}
	return false
}

func agreeOn(s shape, both values) agreement {
	agreed := agreement{}
	for property := range s.fields {
		agreed[property] = both[property]
	}
	return agreed
}

// standing is a record before or after a run.
type standing struct {
	document, item values
	base           agreement
}

// verdict is what the two tables in docs/sync.md say of a record.
type verdict struct {
	standing
	// conflicts names properties, or holds "" for the whole record.
	conflicts []string
	// open says that the rules allow more than one result.
	open bool
}

// byTheTables decides a record. itemExists tells a deleted item from one that is not live for another reason.
func byTheTables(o operation, r record, was standing, itemExists bool) verdict {
	v := verdict{standing: was}
	// The subscription has ended, or the item has lost this shape, or another owner has deleted it.
	ended := was.item == nil && (itemExists || !r.own)
	switch {
	case o.kind == reset:
		if ended || o.all && !r.own {
			v.document, v.base = nil, nil
		}
	case was.document != nil && was.item != nil:
		return byProperty(o, r, was)
	case was.item != nil:
		return withoutDocument(o, r, was)
	case was.document == nil:
		v.base, v.open = nil, itemExists && was.base != nil
	case !ended:
		return withoutOwnItem(o, r, was)
	}
	return v
}

func withoutDocument(o operation, r record, was standing) verdict {
	v := verdict{standing: was}
	switch {
	case o.kind == hardRefresh, o.kind == softRefresh && was.base == nil:
		v.document, v.base = was.item, agreeOn(r.shape, was.item)
	case o.kind != publish || !r.own || was.base == nil:
	case was.base.edited(r.shape, was.item):
		v.conflicts, v.base = []string{""}, nil
	default:
		v.item, v.base = nil, nil
	}
	return v
}

func withoutOwnItem(o operation, r record, was standing) verdict {
	v := verdict{standing: was}
	edited := was.base.edited(r.shape, was.document)
	switch {
	case was.base == nil && !r.native:
		v.open = true // A copy is no new document, and without a base nothing says that its item was deleted.
	case was.base == nil:
		if o.kind == publish {
			v.item, v.base = was.document, agreeOn(r.shape, was.document)
		}
	case o.kind == publish:
		if edited {
			v.conflicts, v.item, v.base = []string{""}, was.document, agreeOn(r.shape, was.document)
		}
	case o.kind == softRefresh && edited:
		v.conflicts, v.base = []string{""}, nil
	default:
		v.document, v.base = nil, nil
	}
	return v
}

func byProperty(o operation, r record, was standing) verdict {
	v := verdict{standing: standing{was.document, was.item, agreement{}}}
	maps.Copy(v.base, was.base)
	unpublished := false
	for property := range r.shape.fields {
		unpublished = unpublished || was.base.changed(property, was.document) && was.document[property] != was.item[property]
	}
	for _, property := range keysOf(r.shape.fields) {
		inDocument, inItem := was.base.changed(property, was.document), was.base.changed(property, was.item)
		toItem, toDocument := false, o.kind == hardRefresh
		switch {
		case was.document[property] == was.item[property]:
		case inDocument && inItem:
			v.conflicts = append(v.conflicts, property)
			toItem = o.kind == publish && (r.own || o.overwrite)
		case inDocument:
			toItem = o.kind == publish
		default:
			toItem = o.kind == publish && o.overwrite && r.native
			toDocument = toDocument || o.kind == softRefresh && (!unpublished || o.merge)
		}
		if toItem {
			v.item = v.item.with(property, was.document[property])
		}
		if toDocument {
			v.document = v.document.with(property, was.item[property])
		}
		if v.document[property] == v.item[property] {
			v.base[property] = v.item[property]
		}
	}
	return v
}

// linkByTheTable decides a link whose ends are both there, by the table for records.
func linkByTheTable(o operation, own, based, inIndex, inThread bool) (staysInIndex, staysInThread bool) {
	switch {
	case inIndex == inThread:
	case inIndex && !based:
		inThread = o.kind == publish
	case inIndex:
		inIndex = !o.refreshes()
	case !based:
		inIndex = o.refreshes()
	default:
		inIndex, inThread = o.kind == hardRefresh, o.kind != publish || !own
	}
	return inIndex, inThread
}
