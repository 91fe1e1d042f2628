package reconcile

import (
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// mirror is the policy of a one-way channel. The thread is the master, and every document is a copy.
type mirror struct{ *Rules }

func (r mirror) identify(o *Identified) {
	index := r.plan.Index(o.Locator().Index)
	shape, id := index.Shape, o.Locator().ID
	o.alias = index.Called()
	if r.config.Joined {
		id = plan.JoinedID(shape, id)
	}
	// A record remembers an id that its document's cannot spell, or one of before the readers were joined.
	if claim := o.standingClaim(); o.Claim.ItemID != "" || r.config.CopyID(claim.ItemID) == o.Locator().ID {
		id = claim.ItemID
	}
	r.assign(o, ledger.Copy, id, shape)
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

// A document moves with its item's routing. A value that the index keeps out of its source may have gone.
func (mirror) insist(p *Planned) {
	if p.Document() == nil || p.Item() == nil {
		return
	}
	p.Moves = p.Index.TakesAnyRouting() && p.asksForAnotherRouting()
	if p.Decision.Action == decide.Agree && (p.Moves || p.Index.DropsFields() && p.Facts.ItemEdited()) {
		p.Decision.Action = decide.WriteDocument
	}
	if p.Decision.Action != decide.WriteDocument {
		return
	}
	p.Decision.Verdicts = lists.Map(p.Facts.Properties, func(property decide.Property) decide.Verdict {
		return decide.Verdict{Write: !property.Agreed()}
	})
}

// It leaves out what the server made of the channel's own write, which no run would change.
func (mirror) qualify(p *Planned, finding *verify.Entry) {
	finding.Differences = lists.Keep(finding.Differences, func(difference verify.Difference) bool {
		serversDoing := p.Facts.AsWritten && difference.Moved == verify.Index
		return !serversDoing || difference.Thread != nil && !p.Index.DropsFields()
	})
}

// Uncompared names the properties that a mirror's verify has passed over, because the index keeps them, or
// parts of them, out of its source.
func (r *Rules) Uncompared(p *Planned) (names []string) {
	if !r.config.Mirror() || p.Failure != nil || !p.Facts.AsWritten || !p.Index.DropsFields() {
		return nil
	}
	for _, difference := range p.differences() {
		if difference.Moved == verify.Index && difference.Thread != nil {
			names = append(names, difference.Name)
		}
	}
	return names
}

// Wanted stands for the document that a mirror would make of an item. For one that can have none, it is like no other.
func (r *Rules) Wanted(item mapping.Item, shapeName string) side.Glimpse {
	id, shape := r.config.CopyID(item.ID), r.shapeNamed(shapeName)
	properties, err := mapping.ParseObject(item.Properties)
	routing, routingErr := routingText(properties.Get(mapping.RoutingProperty))
	if err != nil || routingErr != nil || item.Fault != "" {
		return side.GlimpseOf(id, "", nil)
	}
	return side.GlimpseOf(id, routing, shape.DocumentFields(shape.ItemProperties(properties)).JSON())
}
