package mapping

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
)

// listedField is a line of what the schema command prints.
type listedField struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Derived  bool   `json:"derived"`
	Excluded bool   `json:"excluded"`
}

// parameterizedTypes cannot be mapped by their name alone.
var parameterizedTypes = []string{"alias", "join", "scaled_float", "token_count", "knn_vector", "aggregate_metric_double"}

// listEntries splits JSON lines or an array into their values. It gives nil for any other text, such
// as one line that declares the attributes "name" and "type".
func listEntries(text []byte) (entries []json.RawMessage) {
	if len(text) > MaxDocumentBytes || json.Unmarshal(text, &entries) == nil {
		return entries
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		var entry json.RawMessage
		if decoder.Decode(&entry) != nil {
			return nil
		}
		entries = append(entries, entry)
	}
	if len(entries) != 1 {
		return entries
	}
	field, err := parseListedField(entries[0])
	typeName, _, _ := strings.Cut(field.Name, ",")
	if _, unknown := (Attribute{Type: Type(typeName)}).fieldMapping(); err != nil || unknown == nil {
		return nil
	}
	return entries
}

func parseListedField(entry json.RawMessage) (field listedField, err error) {
	decoder := json.NewDecoder(bytes.NewReader(entry))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&field) != nil || field.Name == "" || field.Type == "" {
		return field, fmt.Errorf(`%w: in a list of fields each has just a "name" and a "type", unlike %.80s`, eserr.ErrInvalid, entry)
	}
	return field, nil
}

// fieldDefinition is a field of a mapping. The server expands the dots in its name.
type fieldDefinition struct {
	Type        string                      `json:"type"`
	IgnoreAbove int                         `json:"ignore_above,omitempty"`
	Fields      map[string]*fieldDefinition `json:"fields,omitempty"`
}

func (s *Schema) fromFieldList(entries []json.RawMessage) (_ json.RawMessage, err error) {
	fields := make([]listedField, len(entries))
	for i, entry := range entries {
		if fields[i], err = parseListedField(entry); err != nil {
			return nil, err
		}
	}
	if len(fields) == 1 {
		s.warnf("it is taken for a list of one field, %q", fields[0].Name)
	}
	slices.SortStableFunc(fields, func(a, b listedField) int { return strings.Compare(a.Name, b.Name) })
	properties := map[string]*fieldDefinition{}
	for i, field := range fields {
		if i > 0 && fields[i-1].Name == field.Name && fields[i-1].Type != field.Type {
			return nil, fmt.Errorf("%w: the field %q is listed both as %s and as %s", eserr.ErrInvalid, field.Name, fields[i-1].Type, field.Type)
		}
		dot := strings.LastIndex(field.Name, ".")
		parent, leaf := properties[field.Name[:max(dot, 0)]], field.Name[dot+1:]
		isMultiField := parent != nil && parent.Type != "object" && parent.Type != "nested"
		definition := &fieldDefinition{Type: field.Type}
		switch {
		case slices.Contains(parameterizedTypes, field.Type) || field.Derived && !isMultiField:
			s.warnf("the field %q is not declared, since a list gives only its type, %s; the reply to GET /INDEX has all of it", field.Name, field.Type)
		case isMultiField:
			if field.Type == "keyword" && leaf == "keyword" {
				definition.IgnoreAbove = 256 // As the server makes it, so that long text is not refused.
			}
			if parent.Fields == nil {
				parent.Fields = map[string]*fieldDefinition{}
			}
			parent.Fields[leaf] = definition
		default:
			properties[field.Name] = definition
		}
	}
	text, err := json.Marshal(properties)
	return fmt.Appendf(nil, `{"mappings":{"properties":%s}}`, text), err
}
