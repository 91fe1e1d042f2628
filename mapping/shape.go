package mapping

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Shape says how one kind of item maps to a document. With no properties declared, every field passes
// under its own name.
type Shape struct {
	// NameProperty is the one whose value names the item. It is part of the shape, declared or not.
	NameProperty string `json:"name,omitzero"`
	// Properties are those that pass between the sides, by the name that the item uses.
	Properties map[string]Property `json:"properties,omitzero"`
	// Others lets every other field pass too, under its own name, unless a declaration has taken that.
	Others bool `json:"others,omitzero"`

	_ [0]func()
}

// Property is the declaration of one property.
type Property struct {
	// Type is empty for a property that takes any value.
	Type Type `json:"type,omitzero"`
	// Field is the top-level field of the document. Empty means the property's name.
	Field string `json:"field,omitzero"`

	_ [0]func()
}

// validate reports an unknown type, and two properties that share a field.
func (s Shape) validate() error {
	users := map[string]string{}
	for _, name := range s.names() {
		property, _ := s.Property(name)
		switch other, taken := users[property.Field]; {
		case name == "":
			return errors.New("a property has no name")
		case property.Type != "" && property.Type.fieldMapping() == nil:
			return fmt.Errorf("property %q: unknown type %q: the types are %s", name, property.Type, typeNames)
		case taken:
			return fmt.Errorf("properties %q and %q both use the field %q", other, name, property.Field)
		}
		users[property.Field] = name
	}
	return nil
}

// names lists the properties of a shape that declares some, in a fixed order.
func (s Shape) names() []string {
	names := slices.Sorted(maps.Keys(s.Properties))
	if _, declared := s.Properties[s.NameProperty]; len(names) > 0 && s.NameProperty != "" && !declared {
		names = append(names, s.NameProperty)
	}
	return names
}

// Property returns a property's declaration with its field filled in, and whether it is in the shape.
func (s Shape) Property(name string) (Property, bool) {
	property, declared := s.Properties[name]
	property.Field = cmp.Or(property.Field, name)
	return property, declared || s.passes(name) || name == s.NameProperty && name != ""
}

// passes reports whether a name is in the shape without a declaration.
func (s Shape) passes(name string) bool {
	if name == RoutingProperty || len(s.Properties) > 0 && !s.Others {
		return false
	}
	for declared, property := range s.Properties {
		if name == declared || name == property.Field {
			return false
		}
	}
	return true
}

// DocumentProperties picks the shape's properties out of a document's fields.
func (s Shape) DocumentProperties(document Object) (Object, error) {
	if len(s.Properties) == 0 {
		return document, nil
	}
	byField := s.namesByField()
	var properties Object
	for _, field := range document {
		if name, inShape := byField[field.Name]; inShape {
			properties = append(properties, Member{Name: name, Value: field.Value})
		} else if s.passes(field.Name) {
			properties = append(properties, field)
		}
	}
	for field, name := range byField {
		outer, _, dotted := strings.Cut(field, ".")
		if dotted && document.Get(field) == nil && bytes.HasPrefix(document.Get(outer), []byte("{")) {
			return nil, fmt.Errorf("property %q: the field %q is inside an object, and only top-level fields map: declare %q with the type json", name, field, outer)
		}
	}
	return properties, nil
}

func (s Shape) namesByField() map[string]string {
	byField := make(map[string]string, len(s.Properties)+1)
	if _, declared := s.Properties[s.NameProperty]; s.NameProperty != "" && !declared {
		byField[s.NameProperty] = s.NameProperty
	}
	for name, property := range s.Properties {
		byField[cmp.Or(property.Field, name)] = name
	}
	return byField
}

// ItemProperties picks the shape's properties out of all of an item's.
func (s Shape) ItemProperties(all Object) Object {
	if len(s.Properties) == 0 && all.Get(RoutingProperty) == nil {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(member Member) bool {
		_, inShape := s.Property(member.Name)
		return !inShape
	})
}

// ItemName is the text of the naming property, or fallback if that is absent, null or empty.
func (s Shape) ItemName(properties Object, fallback string) string {
	if s.NameProperty == "" {
		return fallback
	}
	value := properties.Get(s.NameProperty)
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return cmp.Or(text, fallback)
}

// DocumentFields renames the shape's properties to the document's fields.
func (s Shape) DocumentFields(properties Object) Object {
	fields := slices.Clone(properties)
	for i, member := range fields {
		if field := s.Properties[member.Name].Field; field != "" {
			fields[i] = Member{Name: field, Value: member.Value}
		}
	}
	return fields
}

func (s Shape) check(properties Object) error {
	for _, member := range properties {
		if _, err := s.Properties[member.Name].Type.Comparable(member.Value); err != nil {
			return fmt.Errorf("property %q: %w", member.Name, err)
		}
	}
	return nil
}

// IndexMapping is the "mappings" object of a new index for this shape. Date detection is off: one
// text that looks like a date would make the server refuse every later text in its field.
func (s Shape) IndexMapping() json.RawMessage {
	var fields Object
	for _, name := range s.names() {
		if property, _ := s.Property(name); property.Type != "" {
			fields = append(fields, Member{Name: property.Field, Value: property.Type.fieldMapping()})
		}
	}
	return fmt.Appendf(nil, `{"date_detection":false,"properties":%s}`, fields.JSON())
}
