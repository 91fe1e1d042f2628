package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
)

// A server can give back a vector rounded, or with synthetic source a list sorted or a date respelled.
// Beside such a property, a base holds a digest of what the server made of the value.
// While the document still has that, it counts as having the value itself.

// roundedKey names that digest in a base.
func (s *shape) roundedKey(name string) digest.Sum {
	return digest.Bytes(fmt.Appendf(nil, "rounded %s", s.key(name)))
}

func findAgreed(agreed []state.Agreed, key digest.Sum) (int, bool) {
	return slices.BinarySearchFunc(agreed, key, func(a state.Agreed, key digest.Sum) int { return cmp.Compare(a.Key, key) })
}

// undoRounding puts the agreed digest in place of each rounded one, and gives the base without those.
func (p *pair) undoRounding() *state.Base {
	if p.row.Base == nil || !p.index.MayRound() {
		return p.row.Base
	}
	base := *p.row.Base
	base.Properties = slices.Clone(base.Properties)
	for i := range p.sides.Properties {
		property := &p.sides.Properties[i]
		rounded, found := findAgreed(base.Properties, p.shape.roundedKey(property.Name))
		if !found {
			continue
		}
		exact, agreed := findAgreed(base.Properties, p.shape.key(property.Name))
		if agreed && property.Document.Sum == base.Properties[rounded].Value && property.Document.Sum != property.Item.Sum {
			property.Document.Sum = base.Properties[exact].Value
		}
		base.Properties = slices.Delete(base.Properties, rounded, rounded+1)
	}
	return &base
}

// noteRounding completes a pair's new base, from the document as it is after the decision.
func (p *pair) noteRounding(base *state.Base) {
	document := p.documentAfter()
	if document == nil || !p.index.Rounds(document.Source) {
		return
	}
	stored, err := compare.Parse(p.shape.Shape, document.Source, nil)
	if err != nil {
		return
	}
	wrote := p.decision.Action.WritesDocument() && p.fate == cluster.Applied
	if wrote {
		base.DocumentRest = stored.Rests.Document
	}
	for i, property := range p.sides.Properties {
		exact, agreed := findAgreed(base.Properties, p.shape.key(property.Name))
		if !agreed {
			continue
		}
		value, now := base.Properties[exact].Value, decide.Absent
		if at := slices.IndexFunc(stored.Properties, func(other compare.Property) bool { return other.Name == property.Name }); at >= 0 {
			now = stored.Properties[at].Document.Sum
		}
		switch written := p.decision.Verdicts == nil || p.decision.Verdicts[i].Write; {
		case now == value:
		case written && p.decision.Action.WritesItem():
			base.Properties[exact].Value = now // The item has just been given the rounded value.
		case written && wrote || property.Document.Sum == value:
			key := p.shape.roundedKey(property.Name)
			place, _ := findAgreed(base.Properties, key)
			base.Properties = slices.Insert(base.Properties, place, state.Agreed{Key: key, Value: now})
		}
	}
}
