package dialecttest

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/esthread/esthread/mapping"
)

// These edit JSON and keep every byte that they are not asked to change, since documents must come
// through as they were written. Text of another kind than expected passes untouched.

// member follows names through nested objects, and gives nil if one is missing.
func member(text json.RawMessage, names ...string) json.RawMessage {
	for _, name := range names {
		object, _ := mapping.ParseObject(text)
		text = object.Get(name)
	}
	return text
}

func textOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

// with sets a member, or removes it if the value is nil.
func with(text json.RawMessage, name string, value json.RawMessage) json.RawMessage {
	object, err := mapping.ParseObject(text)
	at := slices.IndexFunc(object, func(m mapping.Member) bool { return m.Name == name })
	switch {
	case err != nil || at < 0 && value == nil:
		return text
	case at < 0:
		object = append(object, mapping.Member{Name: name, Value: value})
	case value == nil:
		object = slices.Delete(object, at, at+1)
	default:
		object[at].Value = value
	}
	return object.JSON()
}

// editAt changes the value at the end of a path of names, if there is one.
func editAt(text json.RawMessage, change func(json.RawMessage) json.RawMessage, names ...string) json.RawMessage {
	if len(names) == 0 {
		return change(text)
	}
	inner := member(text, names[0])
	if inner == nil {
		return text
	}
	return with(text, names[0], editAt(inner, change, names[1:]...))
}

// elements takes any other value for a list of one, as the servers do.
func elements(text json.RawMessage) (values []json.RawMessage) {
	if text != nil && json.Unmarshal(text, &values) != nil {
		return []json.RawMessage{text}
	}
	return values
}

func list(values []json.RawMessage) json.RawMessage {
	text := []byte{'['}
	for _, value := range values {
		text = append(append(text, value...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte{','}), ']')
}

func eachElement(change func(json.RawMessage) json.RawMessage) func(json.RawMessage) json.RawMessage {
	return func(text json.RawMessage) json.RawMessage {
		values := elements(text)
		for i, value := range values {
			values[i] = change(value)
		}
		return list(values)
	}
}

// bulkActions gives the action lines of a bulk body, without the documents between them.
func bulkActions(body []byte) (actions []json.RawMessage) {
	isDocument := false
	for line := range bytes.Lines(body) {
		if !isDocument {
			actions = append(actions, line)
		}
		isDocument = !isDocument && member(line, "delete") == nil
	}
	return actions
}
