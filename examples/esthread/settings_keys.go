package main

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keys holds a reader for each key that a mapping of the settings file may have.
type keys map[string]keyReader

// keyReader takes a key's value. A [wrongValue] is completed with the key and its line.
type keyReader func(value *yaml.Node) error

// wrongValue says what a key takes.
type wrongValue string //nolint:errname // It is half of a message, and never leaves keys.read.

func (w wrongValue) Error() string { return string(w) }

// read passes over a key with no value, and one that begins with "x-", which is there to hold anchors.
func (k keys) read(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errorAt(node.Line, `expected keys with values, as in "key: value" with a space after the colon`)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		read, known := k[key.Value]
		if !known && !strings.HasPrefix(key.Value, "x-") {
			hint := ""
			if node.Style == yaml.FlowStyle && isNull(value) {
				hint = ". Between braces, a value with a comma needs quotes"
			}
			return errorAt(key.Line, "unknown key %s; the nearest known one is %q%s", quoteKey(key.Value), k.nearest(key.Value), hint)
		}
		if !known || isNull(value) {
			continue
		}
		err := read(value)
		if wanted, wrong := errors.AsType[wrongValue](err); wrong {
			return errorAt(key.Line, "%s takes %s", key.Value, string(wanted))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k keys) nearest(typed string) string {
	name, _ := nearest(typed, slices.Sorted(maps.Keys(k)))
	return name
}

func textKey(target *string) keyReader {
	return func(value *yaml.Node) error {
		if value.Kind != yaml.ScalarNode {
			return wrongValue("one piece of text")
		}
		*target = value.Value
		return nil
	}
}

func namesKey(target *[]string) keyReader {
	return func(value *yaml.Node) error {
		for _, element := range elements(value) {
			if element.Kind != yaml.ScalarNode {
				return wrongValue("a list of names")
			}
			*target = append(*target, element.Value)
		}
		return nil
	}
}

func switchKey(target *bool) keyReader {
	return func(value *yaml.Node) error {
		if (&yaml.Node{Kind: value.Kind, Value: value.Value}).Decode(target) != nil {
			return wrongValue("true or false")
		}
		return nil
	}
}

func countKey(target *int64) keyReader {
	return func(value *yaml.Node) error {
		if json.Unmarshal([]byte(value.Value), target) != nil {
			return wrongValue("a whole number, in digits alone")
		}
		return nil
	}
}

func objectKey(target *json.RawMessage) keyReader {
	return func(value *yaml.Node) (err error) {
		if value.Kind != yaml.MappingNode {
			return wrongValue("keys with values, as in the request that creates an index")
		}
		*target, err = toJSON(value)
		return err
	}
}
