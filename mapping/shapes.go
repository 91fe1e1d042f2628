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

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Shapes holds declared shapes by their names. A shape that is not in it lets every field pass.
type Shapes map[string]Shape

// ParseShapes reads shapes from JSON such as
//
//	{"starship": {"name": "title", "properties": {"built": {"type": "timestamp", "field": "built_at"}}}}
//
// Type names may be in any case. An unknown or repeated key is an error.
func ParseShapes(text []byte) (Shapes, error) {
	var shapes Shapes
	if err := jsonv2.Unmarshal(text, &shapes, jsonv2.RejectUnknownMembers(true)); err != nil {
		return nil, invalid(explainShapesError(text, err))
	}
	for _, shape := range shapes {
		for name, property := range shape.Properties {
			property.Type = Type(strings.ToLower(strings.TrimSpace(string(property.Type))))
			shape.Properties[name] = property
		}
	}
	return shapes, shapes.Validate()
}

func explainShapesError(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: not valid JSON at %q: %w", line(syntax.ByteOffset), syntax.JSONPointer, syntax.Err)
	}
	semantic, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return err
	}
	problem := "has the wrong kind of value"
	if errors.Is(err, jsonv2.ErrUnknownName) {
		problem = "is not a known key"
	}
	return fmt.Errorf(`line %d: %q %s: the form is {"SHAPE": {"name": "PROPERTY", "properties": {"PROPERTY": {"type": "TYPE", "field": "FIELD"}}}}`,
		line(semantic.ByteOffset), semantic.JSONPointer, problem)
}

// Validate reports a missing name, an unknown type, and two properties of a shape that share a field.
func (s Shapes) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if name == "" {
			return invalid(errors.New("a shape has no name"))
		}
		if err := s[name].validate(); err != nil {
			return invalid(fmt.Errorf("shape %q: %w", name, err))
		}
	}
	return nil
}

// ToItem makes the item that a channel publishes for a document of the named shape. It fails if a value
// does not fit its type.
func (s Shapes) ToItem(channel, shape string, document Locator, source json.RawMessage) (Item, error) {
	fields, err := ParseObject(source)
	if err != nil {
		return Item{}, invalid(fmt.Errorf("the document is %w", err))
	}
	declared := s[shape]
	properties, err := declared.DocumentProperties(fields)
	if err = cmp.Or(err, declared.check(properties)); err != nil {
		return Item{}, invalid(err)
	}
	return Item{
		ID:         PublishedID(channel, document),
		Shapes:     []string{shape},
		Name:       declared.ItemName(properties, document.ID),
		Properties: properties.JSON(),
		Owner:      channel,
		Locator:    document,
	}, nil
}

// ToDocument makes the source of an item's new document of the named shape. It fails if a value does
// not fit its type.
func (s Shapes) ToDocument(shape string, item Item) (json.RawMessage, error) {
	all, err := ParseObject(item.Properties)
	if err != nil {
		return nil, invalid(fmt.Errorf("the item's properties are %w", err))
	}
	declared := s[shape]
	properties := declared.ItemProperties(all)
	if err := declared.check(properties); err != nil {
		return nil, invalid(err)
	}
	return declared.DocumentFields(properties).JSON(), nil
}
