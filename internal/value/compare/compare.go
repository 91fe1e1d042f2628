// Package compare lines up the properties of a document and an item under their shape.
package compare

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Value is a property on one side. It is zero where the side has none.
type Value struct {
	mapping.Member
	Sum digest.Sum
	// Misfit is set if the value does not fit the property's type.
	Misfit error
}

// Property is a property of the shape that at least one side has.
type Property struct {
	Name           string
	Document, Item Value
}

// Sides is a document and an item, parsed.
type Sides struct {
	// Fields and ItemProperties are everything that each side holds, in the shape or not.
	Fields, ItemProperties mapping.Object
	Properties             []Property
	Rests                  Rests
}

// Rests has a digest of all that each side holds outside the shape, or zero where that is nothing.
type Rests struct{ Document, Item digest.Sum }

// Parse lines up a document's source and an item's properties. Either may be nil.
func Parse(shape mapping.Shape, source, properties json.RawMessage) (Sides, error) {
	var sides Sides
	var err error
	if sides.Fields, err = mapping.ParseObject(source); err != nil {
		return Sides{}, fmt.Errorf("the document is %w", err)
	}
	if sides.ItemProperties, err = mapping.ParseObject(properties); err != nil {
		return Sides{}, fmt.Errorf("the item's properties are %w", err)
	}
	inDocument, err := shape.DocumentProperties(sides.Fields)
	if err != nil {
		return Sides{}, err
	}
	inItem := shape.ItemProperties(sides.ItemProperties)
	if len(inDocument) < len(sides.Fields) {
		sides.Rests.Document = restOf(sides.Fields, shape.DocumentFields(inDocument))
	}
	if len(inItem) < len(sides.ItemProperties) {
		sides.Rests.Item = restOf(sides.ItemProperties, inItem)
	}

	sides.Properties = make([]Property, len(inDocument), max(len(inDocument), len(inItem)))
	for i, member := range inDocument {
		sides.Properties[i] = Property{Name: member.Name, Document: valueOf(shape, member)}
	}
	find := finder(inDocument)
	for i, member := range inItem {
		at, shared := find(i, member.Name)
		switch {
		case !shared:
			sides.Properties = append(sides.Properties, Property{Name: member.Name, Item: valueOf(shape, member)})
		case string(member.Value) == string(inDocument[at].Value):
			sides.Properties[at].Item = sides.Properties[at].Document
		default:
			sides.Properties[at].Item = valueOf(shape, member)
		}
	}
	return sides, nil
}

func restOf(all, inShape mapping.Object) digest.Sum {
	find := finder(inShape)
	return digest.Value(slices.DeleteFunc(slices.Clone(all), func(member mapping.Member) bool {
		_, found := find(0, member.Name)
		return found
	}).JSON())
}

// finder locates names in an object. Both sides mostly keep one order, so it tries a guess first.
func finder(object mapping.Object) func(guess int, name string) (int, bool) {
	var positions map[string]int
	return func(guess int, name string) (int, bool) {
		if guess < len(object) && object[guess].Name == name {
			return guess, true
		}
		if positions == nil {
			positions = make(map[string]int, len(object))
			for i, member := range object {
				positions[member.Name] = i
			}
		}
		at, found := positions[name]
		return at, found
	}
}

func valueOf(shape mapping.Shape, member mapping.Member) Value {
	form, err := shape.Properties[member.Name].Type.Comparable(member.Value)
	if err != nil {
		return Value{Member: member, Sum: digest.Value(member.Value), Misfit: fmt.Errorf("property %q: %w", member.Name, err)}
	}
	return Value{Member: member, Sum: digest.Value(form)}
}
