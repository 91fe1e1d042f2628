package reconcile

import (
	"cmp"
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// twoWay is the policy of a channel on which either side can be edited. A document is native, and has
// an item made from it, unless a control entry or its record says that it is a copy.
type twoWay struct{ *Rules }

func (r twoWay) identify(o *Identified) {
	record, entry, claim := &o.Row.Record, &o.Control, o.standingClaim()
	listedShape := r.plan.Index(record.Locator.Index).Shape
	native := func() {
		r.assign(o, ledger.Native, mapping.PublishedID(r.config.Channel, record.Locator), cmp.Or(listedShape, record.Shape))
		o.OutOfScope = listedShape == ""
	}
	switch {
	case record.Role == ledger.Native && record.Base != nil:
		native()
	case entry.Err != nil:
		r.assign(o, record.Role, record.ItemID, record.Shape)
		o.Problem = cmp.Or(o.Problem, entry.Err)
	case entry.Exists() && entry.Channel == r.config.Channel:
		r.assign(o, ledger.Copy, entry.ItemID, entry.Shape)
	case record.Role == ledger.Copy && record.Base != nil:
		r.assign(o, ledger.Copy, record.ItemID, record.Shape)
		if entry.Exists() {
			o.Problem = cmp.Or(o.Problem, claimedBy(entry.Channel))
		}
	case entry.Exists():
		r.assign(o, ledger.Foreign, "", "")
	case o.Document() == nil && claim.ItemID != "":
		r.assign(o, ledger.Copy, claim.ItemID, claim.Shape)
	case listedShape != "":
		native()
	default:
		r.assign(o, ledger.Foreign, "", "")
	}
	o.Controlled = o.Role == ledger.Copy
}

func (r twoWay) rewound(record *ledger.Record, index *side.Index, document *side.Document) decide.Sides {
	if record.Base == nil {
		return 0
	}
	sides := r.plan.Breaks.Rewinds(*record)
	if index.Replaced(record.Place) || document.WentBack(record) {
		sides |= decide.IndexSide
	}
	return sides
}

// An item that still has the shape is still subscribed: the settings have sent that shape elsewhere.
func (twoWay) ends(o *Observed) bool { return !slices.Contains(o.Lookup.Item.Shapes, o.Shape.Name) }

func (twoWay) recordedShape(o *Observed) string { return o.Shape.Name }

func (twoWay) takesServersChanges() bool { return true }

func (twoWay) insist(*Planned) {}

func (r twoWay) qualify(p *Planned, finding *verify.Entry) {
	if finding.Outcome != verify.InSync {
		if p.ItemState == decide.ItemEnded {
			finding.Reason = "the subscription has ended"
		}
		return
	}
	differs := func(name, index, thread string) {
		if index != thread {
			finding.Differences = append(finding.Differences, metadataDifference(name, index, thread))
		}
	}
	switch owner := p.Item().Owner; {
	case p.Role == ledger.Native:
		differs("ownership", r.config.Channel, owner)
	case !p.Control.Exists():
		differs("control", "missing", "confirmed")
	default:
		if p.Control.Pending {
			differs("control", "pending", "confirmed")
		}
		differs("ownership", p.Control.Owner, owner)
		differs("shape", p.Control.Shape, p.Shape.Name)
	}
}
