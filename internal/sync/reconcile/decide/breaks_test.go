package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/esthread/esthread/internal/sync/reconcile/decide" //nolint:revive // The tables read as the manual's.
)

func rewound(sides Sides, record Record) Record {
	record.Rewound = sides
	return record
}

func TestEveryCellAfterABreak(t *testing.T) {
	lostNative := itemOnly(true, true, old)
	lostNative.Native = true
	contested := [...]cell{leave, conflict(writeItem), leave, leave, conflict(writeDocument)}
	for _, row := range []struct {
		name     string
		record   Record
		disputed Sides
		cells    [5]cell
	}{
		{"same", rewound(IndexSide|ThreadSide, native(same, editedAlike)), 0, [...]cell{agree, agree, agree, agree, agree}},
		{"index: document differs", rewound(IndexSide, native(documentEdit)), IndexSide, contested},
		{"index: both differ", rewound(IndexSide, subscribed(editedApart)), IndexSide, contested},
		{"index: item differs", rewound(IndexSide, native(itemEdit)), 0, [...]cell{leave, writeItem, writeDocument, writeDocument, writeDocument}},
		{"index: native missing", rewound(IndexSide, lostNative), IndexSide, [...]cell{leave, conflict(deleteItem), createDocument, createDocument, createDocument}},
		{"index: copy missing", rewound(IndexSide, itemOnly(true, true, old)), IndexSide, [...]cell{leave, leave, createDocument, createDocument, createDocument}},
		{"index: item deleted", rewound(IndexSide, documentOnly(true, true, ItemDeleted, old)), 0, [...]cell{leave, leave, deleteDocument, deleteDocument, deleteDocument}},
		{"index: item deleted, document differs", rewound(IndexSide, documentOnly(true, true, ItemDeleted, edit)), IndexSide, [...]cell{leave, conflict(createItem), leave, leave, conflict(deleteDocument)}},
		{"thread: item differs", rewound(ThreadSide, ownCopy(itemEdit)), ThreadSide, contested},
		{"thread: document differs", rewound(ThreadSide, native(documentEdit)), 0, [...]cell{writeItem, writeItem, leave, leave, writeDocument}},
		{"thread: own item missing", rewound(ThreadSide, documentOnly(true, true, ItemDeleted, old)), ThreadSide, [...]cell{createItem, createItem, leave, leave, conflict(deleteDocument)}},
		{"thread: subscribed item missing", rewound(ThreadSide, documentOnly(false, true, ItemDeleted, old)), 0, [...]cell{leave, leave, leave, leave, leave}},
	} {
		assert.Equal(t, row.disputed, row.record.Disputed(), row.name)
		for i, want := range row.cells {
			got := Decide(columns[i].rules, row.record)
			assert.Equal(t, want, cell{action: got.Action, conflict: got.Conflict, forget: got.ForgetBase}, "%s/%s", row.name, columns[i].name)
		}
	}
}

func TestASideStaysRewoundWhileAPropertyIsDisputed(t *testing.T) {
	record := rewound(IndexSide|ThreadSide, native(documentEdit, same))
	assert.Equal(t, ThreadSide, Decide(Rules{Operation: Publish}, record).Restored)
	assert.Equal(t, IndexSide|ThreadSide, Decide(Rules{Operation: HardRefresh}, record).Restored)

	merged := Decide(Rules{Operation: SoftRefresh, Merge: true}, rewound(IndexSide, native(documentEdit, itemEdit)))
	assert.Equal(t, []Verdict{{}, {Write: true}}, merged.Verdicts)
	assert.Zero(t, merged.Restored)
}

func TestWhatTheServerMadeOfAWriteIsNotWrittenAgain(t *testing.T) {
	added, andEdited := native(Property{Document: edit}), native(Property{Document: edit}, itemEdit)
	added.AsWritten, andEdited.AsWritten = true, true
	for operation, want := range map[Operation]Action{Publish: WriteItem, HardRefresh: Leave, Mirror: Agree} {
		assert.Equal(t, want, Decide(Rules{Operation: operation}, added).Action)
		assert.True(t, Decide(Rules{Operation: operation}, andEdited).Action.Writes())
	}
}
