package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/esthread/esthread/internal/sync/reconcile/decide" //nolint:revive // The tables read as the manual's.
	"github.com/esthread/esthread/internal/value/digest"
)

const old, edit, otherEdit digest.Sum = 10, 11, 12

var (
	same         = Property{Base: old, Document: old, Item: old}
	documentEdit = Property{Base: old, Document: edit, Item: old}
	itemEdit     = Property{Base: old, Document: old, Item: edit}
	editedAlike  = Property{Base: old, Document: edit, Item: edit}
	editedApart  = Property{Base: old, Document: edit, Item: otherEdit}
)

// cell is the expected answer in one column of a table.
type cell struct {
	action   Action
	conflict bool
	forget   bool
}

var (
	agree, leave, forget       = cell{action: Agree}, cell{action: Leave}, cell{action: Forget}
	createItem, createDocument = cell{action: CreateItem}, cell{action: CreateDocument}
	writeItem, writeDocument   = cell{action: WriteItem}, cell{action: WriteDocument}
	deleteItem, deleteDocument = cell{action: DeleteItem}, cell{action: DeleteDocument}
	keepAndForget              = cell{action: Leave, conflict: true, forget: true}
)

func conflict(c cell) cell { return cell{action: c.action, conflict: true} }

var columns = []struct {
	name  string
	rules Rules
}{
	{"publish", Rules{Operation: Publish}},
	{"overwrite", Rules{Operation: Publish, Overwrite: true}},
	{"soft", Rules{Operation: SoftRefresh}},
	{"merge", Rules{Operation: SoftRefresh, Merge: true}},
	{"hard", Rules{Operation: HardRefresh}},
	{"mirror", Rules{Operation: Mirror}},
}

type row struct {
	name   string
	record Record
	cells  [6]cell
}

func native(properties ...Property) Record {
	return Record{HasDocument: true, Item: ItemPresent, Own: true, Native: true, HasBase: true, Properties: properties}
}

func ownCopy(properties ...Property) Record {
	return Record{HasDocument: true, Item: ItemPresent, Own: true, HasBase: true, Properties: properties}
}

func subscribed(properties ...Property) Record {
	return Record{HasDocument: true, Item: ItemPresent, HasBase: true, Properties: properties}
}

var propertyTable = []row{
	{"same", native(same), [...]cell{agree, agree, agree, agree, agree, agree}},
	{"document changed", native(documentEdit), [...]cell{writeItem, writeItem, leave, leave, writeDocument, writeDocument}},
	{"copy changed", subscribed(documentEdit), [...]cell{writeItem, writeItem, leave, leave, writeDocument, writeDocument}},
	{"item changed", native(itemEdit), [...]cell{leave, writeItem, writeDocument, writeDocument, writeDocument, writeDocument}},
	{"item of own copy changed", ownCopy(itemEdit), [...]cell{leave, leave, writeDocument, writeDocument, writeDocument, writeDocument}},
	{"subscribed item changed", subscribed(itemEdit), [...]cell{leave, leave, writeDocument, writeDocument, writeDocument, writeDocument}},
	{"each changed its own property", native(documentEdit, itemEdit), [...]cell{writeItem, writeItem, leave, writeDocument, writeDocument, writeDocument}},
	{"changed alike", native(editedAlike), [...]cell{agree, agree, agree, agree, agree, agree}},
	{"changed alike beside an item's change", native(editedAlike, itemEdit), [...]cell{leave, writeItem, writeDocument, writeDocument, writeDocument, writeDocument}},
	{"changed otherwise, own", native(editedApart), [...]cell{conflict(writeItem), conflict(writeItem), conflict(leave), conflict(leave), conflict(writeDocument), writeDocument}},
	{"changed otherwise, subscribed", subscribed(editedApart), [...]cell{conflict(leave), conflict(writeItem), conflict(leave), conflict(leave), conflict(writeDocument), writeDocument}},
	{"no base, equal", native(Property{Base: Unknown, Document: old, Item: old}), [...]cell{agree, agree, agree, agree, agree, agree}},
	{"no base, on one side only", native(Property{Base: Unknown, Item: old}), [...]cell{conflict(writeItem), conflict(writeItem), conflict(leave), conflict(leave), conflict(writeDocument), writeDocument}},
	{"entered from the document", native(Property{Base: Entered, Document: old}), [...]cell{writeItem, writeItem, leave, leave, leave, writeDocument}},
	{"entered from the item", native(Property{Base: Entered, Item: old}), [...]cell{leave, leave, writeDocument, writeDocument, writeDocument, writeDocument}},
	{"entered from both", native(Property{Base: Entered, Document: old, Item: edit}), [...]cell{conflict(writeItem), conflict(writeItem), conflict(leave), conflict(leave), conflict(writeDocument), writeDocument}},
}

func documentOnly(own, hasBase bool, item ItemState, value digest.Sum) Record {
	return Record{HasDocument: true, Item: item, Own: own, HasBase: hasBase, Properties: []Property{{Base: old, Document: value}}}
}

func itemOnly(own, hasBase bool, value digest.Sum) Record {
	return Record{Item: ItemPresent, Own: own, HasBase: hasBase, Properties: []Property{{Base: old, Item: value}}}
}

var recordTable = []row{
	{"new document", documentOnly(true, false, ItemDeleted, edit), [...]cell{createItem, createItem, leave, leave, leave, deleteDocument}},
	{"new own item", itemOnly(true, false, edit), [...]cell{leave, leave, createDocument, createDocument, createDocument, createDocument}},
	{"new subscribed item", itemOnly(false, false, edit), [...]cell{leave, leave, createDocument, createDocument, createDocument, createDocument}},
	{"document deleted, item own", itemOnly(true, true, old), [...]cell{deleteItem, deleteItem, leave, leave, createDocument, createDocument}},
	{"document deleted, own item edited", itemOnly(true, true, edit), [...]cell{keepAndForget, keepAndForget, leave, leave, createDocument, createDocument}},
	{"document deleted, item subscribed", itemOnly(false, true, old), [...]cell{leave, leave, leave, leave, createDocument, createDocument}},
	{"own item deleted", documentOnly(true, true, ItemDeleted, old), [...]cell{leave, leave, deleteDocument, deleteDocument, deleteDocument, deleteDocument}},
	{"own item deleted, document edited", documentOnly(true, true, ItemDeleted, edit), [...]cell{conflict(createItem), conflict(createItem), keepAndForget, keepAndForget, deleteDocument, deleteDocument}},
	{"both gone", Record{Item: ItemDeleted, Own: true, HasBase: true}, [...]cell{forget, forget, forget, forget, forget, forget}},
	{"subscription ended", documentOnly(false, true, ItemEnded, edit), [...]cell{leave, leave, leave, leave, leave, deleteDocument}},
	{"subscribed item deleted", documentOnly(false, true, ItemDeleted, edit), [...]cell{leave, leave, leave, leave, leave, deleteDocument}},
	{"subscribed link removed", Record{Link: true, HasDocument: true, Item: ItemDeleted, HasBase: true}, [...]cell{leave, leave, deleteDocument, deleteDocument, deleteDocument, deleteDocument}},
	{"new entry of a copy", Record{Link: true, HasDocument: true, Item: ItemDeleted}, [...]cell{createItem, createItem, leave, leave, leave, deleteDocument}},
}

func eachCell(t *testing.T, check func(t *testing.T, rules Rules, record Record, want cell)) {
	t.Helper()
	for _, table := range [][]row{propertyTable, recordTable} {
		for _, row := range table {
			for i, column := range columns {
				t.Run(row.name+"/"+column.name, func(t *testing.T) { check(t, column.rules, row.record, row.cells[i]) })
			}
		}
	}
}

func TestEveryCell(t *testing.T) {
	eachCell(t, func(t *testing.T, rules Rules, record Record, want cell) {
		got := Decide(rules, record)
		assert.Equal(t, want, cell{action: got.Action, conflict: got.Conflict, forget: got.ForgetBase})
		assert.Equal(t, got.Action == Leave, got.Reason != "")
	})
}

func TestUnderAMarkEveryWriteThatReplacesAValueIsAConflict(t *testing.T) {
	eachCell(t, func(t *testing.T, rules Rules, record Record, want cell) {
		record.Marked = true
		got := Decide(rules, record)
		assert.Equal(t, want.action, got.Action)
		creates := want.action == CreateItem || want.action == CreateDocument
		assert.Equal(t, want.conflict || want.action.Writes() && !creates && rules.Operation != Mirror, got.Conflict)
		for _, verdict := range got.Verdicts {
			assert.False(t, verdict.Write && verdict.Conflict != got.Conflict)
		}
	})
}

func TestEachPropertyHasItsOwnVerdict(t *testing.T) {
	record := native(same, documentEdit, itemEdit, editedApart)
	keep, write := Verdict{}, Verdict{Write: true}
	for rules, want := range map[Rules][]Verdict{
		{Operation: Publish}:                  {keep, write, keep, {Write: true, Conflict: true}},
		{Operation: SoftRefresh}:              {keep, keep, keep, {Conflict: true}},
		{Operation: SoftRefresh, Merge: true}: {keep, keep, write, {Conflict: true}},
		{Operation: HardRefresh}:              {keep, write, write, {Write: true, Conflict: true}},
	} {
		assert.Equal(t, want, Decide(rules, record).Verdicts, "%+v", rules)
	}
}
