package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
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
	if err := json.Unmarshal(text, &shapes, json.RejectUnknownMembers(true)); err != nil {
		return nil, explainShapesError(text, err)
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
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	problem := "has the wrong kind of value"
	if errors.Is(err, json.ErrUnknownName) {
		problem = "is not a known key"
	}
	return fmt.Errorf(`line %d: %q %s: the form is {"SHAPE": {"name": "PROPERTY", "properties": {"PROPERTY": {"type": "TYPE", "field": "FIELD"}}}}`,
		line(semantic.ByteOffset), semantic.JSONPointer, problem)
}

// Validate checks every shape.
func (s Shapes) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if name == "" {
			return errors.New("a shape has no name")
		}
		if err := s[name].Validate(); err != nil {
			return fmt.Errorf("shape %q: %w", name, err)
		}
	}
	return nil
}
