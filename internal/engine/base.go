package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// shape is a shape with the digests that tie a base to it.
type shape struct {
	mapping.Shape
	name string
	// declaration changes when a property enters or leaves the shape, or is compared in another way.
	declaration digest.Sum
	keys        map[string]digest.Sum
}

// mostCached bounds the caches whose keys come from the data.
const mostCached = 10_000

func (e *Engine) shapeNamed(name string) *shape {
	if known := e.shapes[name]; known != nil {
		return known
	}
	if len(e.shapes) == mostCached {
		clear(e.shapes)
	}
	s := &shape{Shape: e.Shapes[name], name: name, keys: map[string]digest.Sum{}}
	if len(s.Properties) > 0 {
		text, _ := json.Marshal(s.Shape)
		s.declaration = digest.Bytes(text)
	}
	e.shapes[name] = s
	return s
}

// key names a property in a base. With another field, or compared in another way, it is another property.
func (s *shape) key(name string) digest.Sum {
	key, known := s.keys[name]
	if !known {
		if len(s.keys) == mostCached {
			clear(s.keys)
		}
		property, _ := s.Property(name)
		key = digest.Bytes(fmt.Appendf(nil, "%d:%s%d:%s%t", len(name), name, len(property.Field), property.Field, property.Type == mapping.Timestamp))
		s.keys[name] = key
	}
	return key
}

// against puts each property beside its base. Those that only the base still has come last.
func (s *shape) against(base *state.Base, properties []compare.Property) []decide.Property {
	unlisted := decide.Absent
	var agreed []state.Agreed
	switch {
	case base == nil:
		unlisted = decide.Unknown
	case base.Declaration != s.declaration:
		unlisted, agreed = decide.Entered, base.Properties
	default:
		agreed = base.Properties
	}
	lined, used := make([]decide.Property, len(properties)), make([]bool, len(agreed))
	for i, property := range properties {
		lined[i] = decide.Property{Base: unlisted, Document: property.Document.Sum, Item: property.Item.Sum}
		if len(agreed) == 0 {
			continue
		}
		if at, found := findAgreed(agreed, s.key(property.Name)); found {
			lined[i].Base, used[at] = agreed[at].Value, true
		}
	}
	for at := range agreed {
		// Under another declaration, such a property may merely have left the shape.
		if !used[at] && unlisted == decide.Absent {
			lined = append(lined, decide.Property{Base: agreed[at].Value})
		}
	}
	return lined
}

// baseAfter is the base once a decision has been carried out, and whether the sides then agree throughout.
func (s *shape) baseAfter(sides compare.Sides, lined []decide.Property, decision decide.Decision) (*state.Base, bool) {
	base := &state.Base{
		Declaration: s.declaration, Properties: make([]state.Agreed, 0, len(sides.Properties)),
		DocumentRest: sides.Rests.Document, ItemRest: sides.Rests.Item,
	}
	agreed := true
	for i, property := range sides.Properties {
		value := lined[i].Base
		switch written := decision.Verdicts == nil || decision.Verdicts[i].Write; {
		case lined[i].Agreed(), written && decision.Action.WritesItem():
			value = lined[i].Document
		case written:
			value = lined[i].Item
		default:
			agreed = false
		}
		if value != decide.Absent {
			base.Properties = append(base.Properties, state.Agreed{Key: s.key(property.Name), Value: value})
		}
	}
	slices.SortFunc(base.Properties, func(a, b state.Agreed) int { return cmp.Compare(a.Key, b.Key) })
	return base, agreed
}
