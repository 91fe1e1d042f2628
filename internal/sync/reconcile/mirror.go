package reconcile

import (
	"cmp"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/verify"
)

// mirror is the policy of a one-way channel. The thread is the master, and every document is a copy.
type mirror struct{ *Rules }

func (r mirror) identify(o *Identified) {
	itemID := cmp.Or(o.standingClaim().ItemID, o.Locator().ID)
	r.assign(o, ledger.Copy, itemID, r.plan.Index(o.Locator().Index).Shape)
}

// Whatever became of either side, the thread is right.
func (mirror) rewound(*ledger.Record, *side.Index, *side.Document) decide.Sides { return 0 }

func (mirror) ends(*Observed) bool { return true }

// It keeps the shape that the document was last mirrored under, which the guard against a mistyped one needs.
func (mirror) recordedShape(o *Observed) string {
	if o.Item() == nil && o.Row.Base != nil {
		return o.Row.Shape
	}
	return o.Shape.Name
}

func (mirror) takesServersChanges() bool { return false }

// It leaves out the fields that the server added to the channel's own write, which no run would change.
func (mirror) qualify(p *Planned, finding *verify.Entry) {
	finding.Differences = lists.Keep(finding.Differences, func(difference verify.Difference) bool {
		return !p.Facts.AsWritten || difference.Thread != nil || difference.Moved != verify.Index
	})
}
