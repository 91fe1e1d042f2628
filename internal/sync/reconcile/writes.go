package reconcile

import (
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

// writesProperty reports whether the decision copies a property. One that makes a side copies them all.
func (p *Planned) writesProperty(i int) bool {
	return p.Decision.Verdicts == nil || p.Decision.Verdicts[i].Write
}

// prepareWrite works out the item or the source that a decision writes.
func (r *Rules) prepareWrite(p *Planned) {
	switch p.Decision.Action {
	case decide.CreateDocument, decide.WriteDocument:
		p.NewSource = patched(p.sides.Fields, p.Shape.DocumentFields(p.winners())).JSON()
	case decide.CreateItem:
		p.NewItem = p.writtenInto(mapping.Item{ID: p.ItemID, Name: p.Locator().ID, Owner: r.config.Channel})
	case decide.WriteItem:
		p.NewItem = p.writtenInto(*p.Item())
	default:
	}
}

// winners lists the values that are copied. One that is nil removes its property.
func (p *Planned) winners() mapping.Object {
	winners := make(mapping.Object, 0, len(p.sides.Properties))
	for i, property := range p.sides.Properties {
		winner := property.Item.Member
		if p.Decision.Action.WritesItem() {
			winner = property.Document.Member
		}
		if winner.Value == nil {
			winner.Name = property.Name
		}
		if p.writesProperty(i) {
			winners = append(winners, winner)
		}
	}
	return winners
}

func (p *Planned) writtenInto(item mapping.Item) *mapping.Item {
	winners := p.winners()
	properties := patched(p.sides.ItemProperties, winners)
	item.Properties = properties.JSON()
	renamed := slices.ContainsFunc(winners, func(m mapping.Member) bool { return m.Name == p.Shape.NameProperty })
	if p.Own && item.Name == p.Locator().ID || renamed {
		item.Name = p.Shape.ItemName(properties, item.Name)
	}
	if p.Own && !slices.Contains(item.Shapes, p.Shape.Name) {
		item.Shapes = append(slices.Clone(item.Shapes), p.Shape.Name)
	}
	if p.Own && p.Role == ledger.Native {
		item.Locator = p.Locator()
	}
	return &item
}

// patched is [mapping.Object.With], with a short cut for a side that is being made.
func patched(object, changes mapping.Object) mapping.Object {
	if len(object) == 0 && !slices.ContainsFunc(changes, func(member mapping.Member) bool { return member.Value == nil }) {
		return changes
	}
	return object.With(changes...)
}

// AddTo lists the record's write in a mark, with the version that it replaces.
func (p *Planned) AddTo(mark *ledger.Mark) {
	target := ledger.Target{Document: len(mark.Documents)}
	mark.Documents = append(mark.Documents, p.Locator())
	switch document, item := p.Document(), p.Item(); {
	case p.Decision.Action.WritesItem() && item != nil && item.Version != "":
		target.ItemID, target.ItemToken = item.ID, item.Version
	case p.Decision.Action.WritesDocument() && document != nil && document.Place.Generation != 0:
		target.Place, target.Token = document.Place, document.Token
	default:
		return
	}
	mark.Targets = append(mark.Targets, target)
}

// ConfirmedEntry is the control entry of a copy that exists.
func (r *Rules) ConfirmedEntry(a *Applied) *control.Entry {
	entry := &control.Entry{
		Locator: a.Locator(), Channel: r.config.Channel, ItemID: a.ItemID, Shape: a.Shape.Name,
		Owner: a.ControlAfter.Owner,
	}
	if lookup := a.lookupAfter(); lookup.Status == thread.Found {
		entry.Owner = lookup.Item.Owner
	} else if a.Own {
		entry.Owner = r.config.Channel
	}
	return entry
}

// PendingEntry is that of a copy that is about to be made. Its digest tells the copy from a stranger.
func (r *Rules) PendingEntry(a *Applied) *control.Entry {
	entry := r.ConfirmedEntry(a)
	entry.Pending, entry.Digest = true, sourceDigest(a.NewSource)
	return entry
}
