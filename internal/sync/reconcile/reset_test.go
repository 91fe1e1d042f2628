package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/sync/plan"
)

var (
	resetAll     = plan.Request{Operation: plan.Reset, All: true}
	resetOrphans = plan.Request{Operation: plan.Reset, Orphans: true}
)

func TestWhatAResetIsMeantFor(t *testing.T) {
	ownCopy := all(copied, ownedBy(channel), ran(hard))
	for _, c := range []struct {
		name           string
		given          event
		plain, withAll bool
	}{
		{"a subscribed copy", copied, false, true},
		{"an ended subscription", all(copied, unsubscribed), true, true},
		{"a shape that its owner removed", all(copied, shaped("wreck")), true, true},
		{"an item that its owner deleted", all(copied, itemDeleted), true, true},
		{"an own item's copy", ownCopy, false, false},
		{"a deleted own item's copy, which a refresh removes", all(ownCopy, itemDeleted), false, false},
		{"a control entry with neither side", all(ownCopy, itemDeleted, documentDeleted, ledgerLost), true, true},
		{"a native document", all(published, unsubscribed), false, false},
		{"another channel's copy", all(document(`{}`), controlledBy("navy")), false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			resets := func(request plan.Request, ids ...string) bool {
				request.IDs = ids
				rules := w.rules(request)
				return rules.Resets(w.observe(rules))
			}
			assert.Equal(t, c.plain, resets(reset))
			assert.Equal(t, c.withAll, resets(resetAll), "with All")
			assert.Equal(t, c.plain, resets(reset, copyID), "limited to its item")
			assert.False(t, resets(resetAll, "y-wing"), "limited to another item")
		})
	}
}

func TestACopyThatNobodyVouchesForIsAnOrphan(t *testing.T) {
	unknown := all(copied, ledgerLost, itemDeleted)
	for _, c := range []struct {
		name   string
		given  event
		orphan bool
	}{
		{"the ledger has its base", all(copied, itemDeleted), false},
		{"the thread has its item", all(copied, ledgerLost), false},
		{"neither has", unknown, true},
		{"the channel does not see the item", all(copied, ledgerLost, unsubscribed), true},
		{"the base is of another thread", all(copied, itemDeleted, threadBroke), true},
		{"the ledger has a mark", all(unknown, marked), false},
		{"a mark has not been taken in", all(unknown, markSurvives), false},
		{"there is no document to lose", all(unknown, documentDeleted), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.given)
			rules := w.rules(resetAll)
			assert.Equal(t, c.orphan, rules.Orphaned(w.observe(rules)))
			rules = w.rules(resetOrphans)
			assert.False(t, rules.Orphaned(w.observe(rules)), "with Orphans")
		})
	}
}

func TestAResetKeepsWhatWasNeverPublished(t *testing.T) {
	ended, edit, kept := all(copied, unsubscribed), `{"a":2,"b":1}`, inConflict(deletesDocument)
	checkPlans(t, []planCase{
		{"no edit", ended, reset, deletesDocument},
		{"an edit", all(ended, document(edit)), reset, kept},
		{"a removed field", all(ended, document(`{"a":1}`)), reset, kept},
		{"an edit outside the shape", all(onlyA, ended, document(`{"a":1,"z":1}`)), reset, kept},
		{"an edit that was published", all(copied, document(edit), ran(publish), unsubscribed), reset, deletesDocument},
		{"an edit that the item has too", all(copied, document(edit), item(edit)), resetAll, deletesDocument},
		{"an edit of the item", all(copied, item(edit)), resetAll, deletesDocument},
		{"a mark", all(ended, marked), reset, kept},
		{"no base, and an equal item", all(copied, ledgerLost), resetAll, deletesDocument},
		{"no base, and no item", all(ended, ledgerLost), resetOrphans, kept},
		{"an orphan", all(ended, ledgerLost), reset, fails("--orphans")},
		{"no document", all(ended, documentDeleted), reset, forgets},
		{"a new subscription", copied, reset, leavesBecause("begun again")},
		{"an index that is no longer listed", all(ended, unlisted), reset, deletesDocument},
		{"no sequence numbers", all(ended, indexIs(catalog.Index{NoSeqNo: true})), reset, fails("refused")},
	})
}
