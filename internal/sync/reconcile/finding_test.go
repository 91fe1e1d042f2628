package reconcile_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/verify"
)

// spelled gives each difference as its name, the index's value and the thread's. Metadata is in brackets.
func spelled(differences []verify.Difference) (texts []string) {
	for _, d := range differences {
		text := fmt.Sprintf("%s %s %s", d.Name, cmp.Or(string(d.Index), "-"), cmp.Or(string(d.Thread), "-"))
		if d.Metadata {
			text = "[" + text + "]"
		}
		texts = append(texts, text)
	}
	return texts
}

func TestWhatAVerifyFinds(t *testing.T) {
	type finding struct {
		outcome     verify.Outcome
		moved       verify.Side
		differences []string
	}
	different := func(moved verify.Side, differences ...string) finding {
		return finding{verify.Different, moved, differences}
	}
	var (
		inSync        = finding{outcome: verify.InSync}
		failed        = finding{outcome: verify.Failed}
		editedUnseen  = func(w *world) { w.found.Documents[0].Source = []byte(`{"a":2,"b":1}`) }
		pipelineAdded = all(piped, subscribed(`{"a":1}`), ran(hard), serverMade(`{"a":1,"added":1}`))
	)
	for _, c := range []struct {
		name   string
		given  event
		want   finding
		reason string
	}{
		{name: "a published document", given: published, want: inSync},
		{name: "a copy", given: copied, want: inSync},
		{
			name: "the same edit, spelled otherwise", given: all(published, document(`{"a":2.0}`), item(`{"a":2}`)),
			want: inSync,
		},
		{name: "an edit outside the shape", given: all(onlyA, published, document(`{"a":1,"b":2}`)), want: inSync},
		{
			name: "an edited document", given: all(published, document(`{"a":2,"b":1}`)),
			want: different(verify.Index, "a 2 1"),
		},
		{
			name: "content, whatever the tokens say", given: all(published, editedUnseen),
			want: different(verify.Index, "a 2 1"),
		},
		{name: "an edited item", given: all(published, item(`{"a":1}`)), want: different(verify.Thread, "b 1 -")},
		{
			name: "both edited", given: all(published, document(`{"a":2,"b":1}`), item(`{"a":1,"b":null}`)),
			want: different(verify.Both, "a 2 1", "b 1 null"),
		},
		{name: "no base to tell by", given: all(published, item(`{"a":1}`), ledgerLost), want: different("", "b 1 -")},

		{
			name: "a new document", given: document(`{}`),
			want: finding{outcome: verify.OnlyInIndex, moved: verify.Index},
		},
		{
			name: "a new item", given: subscribed(`{}`),
			want: finding{outcome: verify.OnlyInThread, moved: verify.Thread},
		},
		{
			name: "a deleted document", given: all(published, documentDeleted),
			want: finding{outcome: verify.OnlyInThread, moved: verify.Index},
		},
		{
			name: "a deleted item and an edit", given: all(published, itemDeleted, document(`{}`)),
			want: finding{outcome: verify.OnlyInIndex, moved: verify.Both},
		},
		{
			name: "an ended subscription", given: all(copied, unsubscribed),
			want: finding{outcome: verify.OnlyInIndex, moved: verify.Thread}, reason: "the subscription has ended",
		},

		{
			name: "another owner", given: all(published, ownedBy("yard")),
			want: different("", `[ownership "fleet" "yard"]`),
		},
		{
			name: "a lost shape", given: all(published, shaped("wreck")),
			want: different("", `[shape "starship" ["wreck"]]`),
		},
		{
			name: "a copy's new owner", given: all(copied, ownedBy("navy")),
			want: different("", `[ownership "yard" "navy"]`),
		},
		{
			name: "no control entry", given: all(copied, controlLost),
			want: different("", `[control "missing" "confirmed"]`),
		},
		{
			name: "a pending entry", given: all(subscribed(`{}`), interrupted, document(`{}`)),
			want: different("", `[control "pending" "confirmed"]`),
		},
		{
			name: "another routing", given: all(sharded, published, item(`{"a":1,"b":1,"_routing":"r"}`)),
			want: different("", `[routing "" "r"]`),
		},

		{
			name: "the same misfit", given: all(onlyA, document(`{"a":"x"}`), item(`{"a":"x"}`)),
			want: failed, reason: `"a"`,
		},
		{name: "properties that are no object", given: all(published, item(`[]`)), want: failed, reason: "properties"},
		{name: "a twin", given: all(published, twin), want: failed, reason: "exists twice"},
		{name: "out of scope", given: all(published, document(`{}`), unlisted)},

		{name: "a mirror, which has no control entries", given: mirrored, want: inSync},
		{name: "what a pipeline added", given: pipelineAdded, want: different(verify.Index, "added 1 -")},
		{
			name: "what someone added to a mirror", given: all(mirror, pipelineAdded, document(`{"a":1,"added":2}`)),
			want: different(verify.Index, "added 2 -"),
		},
		{
			name: "what a pipeline added to a mirror", given: all(mirror, pipelineAdded),
			want: finding{verify.InSync, verify.Index, nil},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules, p := newWorld(t, c.given).planned(verifying)
			got := rules.Finding(p)
			assert.Equal(t, c.want, finding{got.Outcome, got.Moved, spelled(got.Differences)})
			assert.Contains(t, got.Reason, c.reason)
			assert.Equal(t, got.Outcome == verify.OnlyInIndex, got.Document != nil, "the whole document")
			assert.Equal(t, got.Outcome == verify.OnlyInThread, got.Item != nil, "the whole item")
			assert.Zero(t, p.Action())
		})
	}
}

func TestTheLogIsToldOfWhatIsAboutToGo(t *testing.T) {
	intent := func(request plan.Request, history ...event) verify.Entry {
		_, p := newWorld(t, published, all(history...)).planned(request)
		return p.Intent()
	}
	overwritten := intent(hard, document(`{"a":2,"b":1}`))
	assert.Equal(t, verify.Updated, overwritten.Outcome)
	assert.Equal(t, []verify.Difference{
		{Name: "a", Index: []byte("2"), Thread: []byte("1"), Moved: verify.Index, Overwritten: verify.Index},
	}, overwritten.Differences)

	deletedDocument := intent(hard, itemDeleted)
	assert.Equal(t, verify.Index, deletedDocument.Written)
	assert.Equal(t, `{"a":1,"b":1}`, string(deletedDocument.Document))

	deletedItem := intent(publish, documentDeleted)
	assert.Equal(t, verify.Thread, deletedItem.Written)
	assert.Equal(t, `{"a":1,"b":1}`, string(deletedItem.Item.Properties))
}

func TestTheLosingValueOfAConflictIsKept(t *testing.T) {
	type loss struct {
		property   string
		loser      verify.Side
		lost, kept string
	}
	const index, thread = verify.Index, verify.Thread
	clash := all(document(`{"a":2,"b":5}`), item(`{"a":3,"b":1}`))
	for _, c := range []struct {
		name    string
		given   event
		request plan.Request
		want    []loss
	}{
		{"no conflict", all(published, document(`{"a":2}`)), hard, []loss{}},
		{"a publish", all(published, clash), publish, []loss{{"a", thread, "3", "2"}}},
		{"a hard refresh", all(published, clash), hard, []loss{{"a", index, "2", "3"}}},
		{"a soft refresh passes over the item", all(published, clash), soft, []loss{{"a", thread, "3", "2"}}},
		{"a publish passes over a copy", all(copied, clash), publish, []loss{{"a", index, "2", "3"}}},
		{"unless it overwrites", all(copied, clash), overwrite, []loss{{"a", thread, "3", "2"}}},
		{"a removal", all(published, document(`{"b":1}`), item(`{"a":3,"b":1}`)), hard, []loss{{"a", index, "", "3"}}},
		{"under a mark", all(published, clash, marked), hard, []loss{{"a", index, "2", "3"}, {"b", index, "5", "1"}}},
		{
			"a delete under a mark", all(published, marked, documentDeleted),
			publish, []loss{{"", thread, `{"a":1,"b":1}`, ""}},
		},
		{"a delete in the index", all(published, item(`{}`), documentDeleted), publish, []loss{{"", index, "", `{}`}}},
		{
			"a delete in the thread", all(published, document(`{}`), itemDeleted),
			publish, []loss{{"", thread, "", `{}`}},
		},
		{"a reset", all(copied, document(`{"a":2}`), unsubscribed), reset, []loss{{"", index, `{"a":2}`, ""}}},
		{"a mirror", all(mirrored, clash, marked), hard, []loss{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, now := newWorld(t, c.given), time.Unix(1e9, 0)
			rules, p := w.planned(c.request)
			assert.Equal(t, c.want, lists.Map(rules.Conflicts(p.Intent(), now), func(got ledger.Conflict) loss {
				assert.Equal(t, w.item.ID, got.ItemID)
				assert.Equal(t, locator, got.Locator)
				assert.EqualValues(t, c.request.Operation, got.Operation)
				assert.Equal(t, now, got.Time)
				return loss{got.Property, verify.Side(got.Loser), got.Lost, got.Kept}
			}))
		})
	}
}
