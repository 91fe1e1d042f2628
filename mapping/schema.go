package mapping

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// Schema is what a schema file says of an index.
type Schema struct {
	// Body creates the index.
	Body json.RawMessage
	// Warnings tell what Body lacks of the file, and where the file could be read in two ways.
	Warnings []string

	_ [0]func()
}

// ReadSchema reads a schema file. The file declares attributes, as in
//
//	{"name": "text", "code": "string,NotAnalyzed", "note": {"type": "text", "index": "NotIndexed"}}
//
// or is the body that creates an index, the "mappings" of one, the server's reply to GET /INDEX or
// GET /INDEX/_mapping, or a list of fields that each have a "name" and a "type". A reply gives
// neither its aliases nor the settings that the server owns. The one type of a mapping from before
// version 7 is unwrapped.
func ReadSchema(text json.RawMessage) (Schema, error) {
	var s Schema
	var err error
	if entries := listEntries(text); len(entries) > 0 {
		s.Body, err = s.fromFieldList(entries)
	} else {
		s.Body, err = s.fromObject(text)
	}
	if err != nil {
		return Schema{}, err
	}
	return s, nil
}

// ParseSchema gives the Body of [ReadSchema].
func ParseSchema(text json.RawMessage) (json.RawMessage, error) {
	schema, err := ReadSchema(text)
	return schema.Body, err
}

func (s *Schema) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *Schema) fromObject(text json.RawMessage) (json.RawMessage, error) {
	members, err := ParseDocument(text)
	switch {
	case err != nil:
		return nil, err
	case isIndexBody(members):
		return s.fromBody(members)
	case holdsFields(members.Get("properties")):
		return s.fromBody(Object{{Name: "mappings", Value: text}})
	case len(members) > 0 && !slices.ContainsFunc(members, func(m Member) bool { return !isIndexBody(m.object()) }):
		return s.fromReply(members)
	case len(members) == 1 && holdsFields(members[0].Value) && holdsFields(members[0].object().Get("properties")):
		if name := members[0].Name; name != "_doc" && name != "doc" {
			s.warnf(`%q is taken for the type of an old mapping; if it is a field, put it under "properties"`, name)
		}
		return s.fromBody(Object{{Name: "mappings", Value: members[0].Value}})
	}
	attributes := make([]Attribute, len(members))
	for i, member := range members {
		if attributes[i], err = parseAttribute(member); err != nil {
			return nil, fmt.Errorf("%w: attribute %q: %w", eserr.ErrInvalid, member.Name, err)
		}
	}
	return IndexBody(attributes)
}

// object gives the members of a value, or none if it is no object.
func (m Member) object() Object {
	members, _ := ParseObject(m.Value)
	return members
}

func isIndexBody(members Object) bool {
	return holdsFields(members.Get("mappings")) || holdsFields(members.Get("settings"))
}

// holdsFields tells a part of an index's body from the declaration of an attribute of the same name.
func holdsFields(value json.RawMessage) bool {
	object, err := ParseObject(value)
	return value != nil && err == nil && !strings.HasPrefix(string(object.Get("type")), `"`)
}
