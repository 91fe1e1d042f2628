package reconcile

import (
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
)

// A server can give back a vector rounded, or with synthetic source a list sorted or a date respelled.
// Beside such a property, a base holds a digest of what the server made of the value.
// While the document still has that, it counts as having the value itself.

// roundedKey names that digest in a base.
func (s *Shape) roundedKey(name string) digest.Sum {
	return digest.Bytes(fmt.Appendf(nil, "rounded %s", s.key(name)))
}

// undoRounding puts the agreed digest in place of each rounded one, and gives the base without those.
func (p *Planned) undoRounding() *ledger.Base {
	if p.Row.Base == nil || !p.Index.MayRound() {
		return p.Row.Base
	}
	base := *p.Row.Base
	base.Properties = slices.Clone(base.Properties)
	for i := range p.sides.Properties {
		property := &p.sides.Properties[i]
		rounded, found := findAgreed(base.Properties, p.Shape.roundedKey(property.Name))
		if !found {
			continue
		}
		exact, agreed := findAgreed(base.Properties, p.Shape.key(property.Name))
		if sum := property.Document.Sum; agreed && sum == base.Properties[rounded].Value && sum != property.Item.Sum {
			property.Document.Sum = base.Properties[exact].Value
		}
		base.Properties = slices.Delete(base.Properties, rounded, rounded+1)
	}
	return &base
}

// noteRounding completes a new base, from the document as it is after the decision.
func (a *Applied) noteRounding(base *ledger.Base) {
	document := a.DocumentAfter()
	if document == nil || !a.indexAfter.Rounds(document.Source) {
		return
	}
	stored, err := compare.Parse(a.Shape.Shape, document.Source, nil)
	if err != nil {
		return
	}
	wrote := a.storedDocument != nil
	if wrote {
		base.DocumentRest = stored.Rests.Document
	}
	storedSums := map[string]digest.Sum{}
	for _, property := range stored.Properties {
		storedSums[property.Name] = property.Document.Sum
	}
	for i, property := range a.sides.Properties {
		exact, agreed := findAgreed(base.Properties, a.Shape.key(property.Name))
		if !agreed {
			continue
		}
		switch value, now := base.Properties[exact].Value, storedSums[property.Name]; {
		case now == value:
		case a.writesProperty(i) && a.Decision.Action.WritesItem():
			base.Properties[exact].Value = now // The item has just been given the rounded value.
		case a.writesProperty(i) && wrote || property.Document.Sum == value:
			key := a.Shape.roundedKey(property.Name)
			place, _ := findAgreed(base.Properties, key)
			base.Properties = slices.Insert(base.Properties, place, ledger.Agreed{Key: key, Value: now})
		}
	}
}
