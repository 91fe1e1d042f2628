package dialecttest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/mapping"
)

type typeName struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// value is a use of a type.
type value struct {
	Kind  string   `json:"kind"`
	Type  typeName `json:"type"`
	Items []value  `json:"items"`
	// SingleKey limits a dictionary to one entry.
	SingleKey bool `json:"singleKey"`
	// Value is a literal, or the value that describes the elements of an array or dictionary.
	Value json.RawMessage `json:"value"`
}

func instanceOf(name, namespace string) value {
	return value{Kind: "instance_of", Type: typeName{name, namespace}}
}

type property struct {
	Name         string       `json:"name"`
	Aliases      []string     `json:"aliases"`
	Required     bool         `json:"required"`
	Availability availability `json:"availability"`
	Type         value        `json:"type"`
	// Beside says that it may stand next to the one variant of a container.
	Beside bool `json:"containerProperty"`
}

// definition is an interface, an enumeration, an alias or a request.
type definition struct {
	Kind       string     `json:"kind"`
	Name       typeName   `json:"name"`
	Properties []property `json:"properties"`
	Inherits   *struct {
		Type typeName `json:"type"`
	} `json:"inherits"`
	Behaviors []struct {
		Type     typeName `json:"type"`
		Generics []value  `json:"generics"`
	} `json:"behaviors"`
	Shortcut string `json:"shortcutProperty"`
	Variants struct {
		Kind string `json:"kind"`
		Tag  string `json:"tag"`
		// DefaultTag is the variant of a value that names none.
		DefaultTag string `json:"defaultTag"`
	} `json:"variants"`

	Members []property `json:"members"`
	IsOpen  bool       `json:"isOpen"`
	Alias   value      `json:"type"`

	// Attached names the sets of parameters that a request shares with others.
	Attached []string   `json:"attachedBehaviors"`
	Path     []property `json:"path"`
	Query    []property `json:"query"`
	Body     struct {
		Kind       string     `json:"kind"`
		Properties []property `json:"properties"`
		Value      value      `json:"value"`
	} `json:"body"`
}

func (s *specification) find(properties []property, name string) (property, bool) {
	for _, p := range properties {
		if (p.Name == name || slices.Contains(p.Aliases, name)) && p.Availability.includes(s.release) {
			return p, true
		}
	}
	return property{}, false
}

func unwanted(text json.RawMessage, wanted string) error {
	return fmt.Errorf("%.60s is no %s", text, wanted)
}

func (s *specification) checkValue(v value, text json.RawMessage) error {
	switch v.Kind {
	case "instance_of":
		return s.checkInstance(v.Type, text)
	case "array_of", "dictionary_of":
		return s.checkCollection(v, text)
	case "union_of":
		var first error
		for _, item := range v.Items {
			err := s.checkValue(item, text)
			if err == nil {
				return nil
			}
			// The longest complaint is from the alternative that got furthest.
			if first == nil || len(err.Error()) > len(first.Error()) {
				first = err
			}
		}
		return first
	case "literal_value":
		if !bytes.Equal(v.Value, text) {
			return unwanted(text, string(v.Value))
		}
		return nil
	case "user_defined_value":
		return nil
	}
	return fmt.Errorf("the specification has a value of the unknown kind %q", v.Kind)
}

func (s *specification) checkCollection(v value, text json.RawMessage) error {
	var element value
	if err := json.Unmarshal(v.Value, &element); err != nil {
		return err
	}
	var members mapping.Object
	if v.Kind == "array_of" {
		if jsontext.Value(text).Kind() != '[' {
			return unwanted(text, "list")
		}
		for _, each := range elements(text) {
			members = append(members, mapping.Member{Name: "[]", Value: each})
		}
	} else {
		var err error
		if members, err = mapping.ParseObject(text); err != nil {
			return err
		}
		if v.SingleKey && len(members) != 1 {
			return unwanted(text, "object of one member")
		}
	}
	for _, m := range members {
		if err := s.checkValue(element, m.Value); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

var builtinKinds = map[string][]jsontext.Kind{"string": {'"'}, "number": {'0'}, "boolean": {'t', 'f'}, "null": {'n'}}

func (s *specification) checkInstance(name typeName, text json.RawMessage) error {
	kind, defined := jsontext.Value(text).Kind(), s.byName[name]
	switch {
	case name.Namespace == "_builtins":
		if !slices.Contains(builtinKinds[name.Name], kind) {
			return unwanted(text, name.Name)
		}
		return nil
	case defined == nil:
		return nil // A type parameter, such as the user's document.
	case defined.Kind == "enum":
		word := textOf(text)
		if kind == 't' || kind == 'f' {
			word = string(text)
		}
		if _, known := s.find(defined.Members, word); !known && !defined.IsOpen {
			return unwanted(text, name.Name)
		}
		return nil
	case defined.Kind == "type_alias":
		if variants := defined.Variants; variants.DefaultTag != "" && member(text, variants.Tag) == nil {
			text = with(text, variants.Tag, encode(variants.DefaultTag))
		}
		return s.checkValue(s.narrowed(defined, text), text)
	case kind != '{' && defined.Shortcut != "":
		text = with(nil, defined.Shortcut, text)
	}
	return s.checkObject(defined, text)
}

// narrowed picks the alternative of a tagged union that the text names, for the sake of a clear complaint.
func (s *specification) narrowed(union *definition, text json.RawMessage) value {
	if union.Variants.Tag == "" {
		return union.Alias
	}
	tag := member(text, union.Variants.Tag)
	for _, item := range union.Alias.Items {
		if own, tagged := s.find(s.byName[item.Type].Properties, union.Variants.Tag); tagged && tag != nil && bytes.Equal(own.Type.Value, tag) {
			return item
		}
	}
	return union.Alias
}

// flattened gives a definition's properties with the inherited ones, and the type of any others that it takes.
func (s *specification) flattened(defined *definition) (properties []property, others *value) {
	for defined != nil {
		properties = append(properties, defined.Properties...)
		for _, behavior := range defined.Behaviors {
			if behavior.Type.Name == "AdditionalProperty" || behavior.Type.Name == "AdditionalProperties" {
				others = &behavior.Generics[1]
			}
		}
		if defined.Inherits == nil {
			break
		}
		defined = s.byName[defined.Inherits.Type]
	}
	return properties, others
}

func (s *specification) checkObject(defined *definition, text json.RawMessage) error {
	members, err := mapping.ParseObject(text)
	if err != nil {
		return unwanted(text, "object")
	}
	properties, others := s.flattened(defined)
	variants := 0
	for _, m := range members {
		p, known := s.find(properties, m.Name)
		withheld := slices.ContainsFunc(properties, func(p property) bool { return p.Name == m.Name })
		switch {
		case known:
		case withheld:
			return fmt.Errorf("%q is not in this release", m.Name)
		case others == nil:
			return fmt.Errorf("unknown member %q", m.Name)
		default:
			p.Type = *others
		}
		if err := s.checkValue(p.Type, m.Value); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		if slices.ContainsFunc(defined.Properties, func(own property) bool { return own.Name == p.Name }) && !p.Beside || !known {
			variants++
		}
	}
	if defined.Variants.Kind == "container" && variants != 1 {
		return errors.New(defined.Name.Name + " takes exactly one variant")
	}
	for _, p := range properties {
		if p.Required && members.Get(p.Name) == nil {
			return fmt.Errorf("member %q is missing", p.Name)
		}
	}
	return nil
}
