package geo

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/mapping"
)

func mapElements(elements []json.RawMessage, change func([]byte) ([]byte, error)) (_ []byte, err error) {
	for i := range elements {
		if elements[i], err = change(elements[i]); err != nil {
			return nil, err
		}
	}
	return appendArray(nil, elements, func(element json.RawMessage, text []byte) []byte { return append(text, element...) }), nil
}

// fieldEdit gives a field's new value, or nil to remove it. It must not remove one that is in a list.
type fieldEdit func(value []byte, inList bool) ([]byte, error)

// editField finds a field as the server does: through objects, dotted keys and arrays of objects.
// An object that loses its last member goes too.
func editField(object []byte, name string, inList bool, edit fieldEdit) ([]byte, error) {
	members, err := mapping.ParseObject(object)
	if err != nil {
		return nil, invalid("%w", err)
	}
	for i, m := range members {
		if m.Name == name {
			members[i].Value, err = edit(m.Value, inList)
		} else if rest, ok := strings.CutPrefix(name, m.Name+"."); ok {
			members[i].Value, err = editBelow(m.Value, rest, inList, edit)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(members, func(m mapping.Member) bool { return m.Value == nil }).JSON(), nil
}

func editBelow(value []byte, name string, inList bool, edit fieldEdit) ([]byte, error) {
	switch jsontext.Value(value).Kind() {
	case '{':
		edited, err := editField(value, name, inList, edit)
		if string(edited) == "{}" && bytes.ContainsRune(value, ':') {
			return nil, err
		}
		return edited, err
	case '[':
		elements, err := elementsOf(value)
		if err != nil {
			return nil, err
		}
		return mapElements(elements, func(element []byte) ([]byte, error) { return editBelow(element, name, true, edit) })
	default:
		return value, nil
	}
}

// setField stores a value under a dotted name, making the objects on the way. It replaces only null.
func setField(object []byte, name string, value []byte) ([]byte, error) {
	members, err := mapping.ParseObject(object)
	if err != nil {
		return nil, invalid("%w", err)
	}
	first, rest, nested := strings.Cut(name, ".")
	at := slices.IndexFunc(members, func(m mapping.Member) bool { return m.Name == first })
	if at < 0 {
		at, members = len(members), append(members, mapping.Member{Name: first, Value: []byte("null")})
	}
	switch kind := jsontext.Value(members[at].Value).Kind(); {
	case kind == 'n' && !nested:
		members[at].Value = value
	case kind == 'n':
		members[at].Value, err = setField([]byte("{}"), rest, value)
	case kind == '{' && nested:
		members[at].Value, err = setField(members[at].Value, rest, value)
	default:
		err = invalid("the attribute %q is in its place; give the geometry field another name", first)
	}
	return members.JSON(), err
}
