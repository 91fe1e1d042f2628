package mapping

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

// Flattening says how a document's objects and arrays become attributes.
type Flattening int

const (
	// AllLevels makes an attribute of every value, named like "object.b" and "array{0}.d". An empty
	// object or array is a value. [Unflatten] reverses it.
	AllLevels Flattening = iota
	// ExpandArrays makes an attribute of each top-level field, and of each element of a top-level
	// array. Any other object or array becomes a string that holds its JSON.
	ExpandArrays
	// OneLevel makes an attribute of each top-level field. An object or array becomes a string that
	// holds its JSON.
	OneLevel
)

// JSONAttribute names the attribute that holds a document's original JSON.
const JSONAttribute = "elasticsearch_json"

// FlattenOptions are the settings of [Flatten].
type FlattenOptions struct {
	// Mode is AllLevels when zero.
	Mode Flattening
	// KeepJSON adds the document's text as the string attribute [JSONAttribute].
	KeepJSON bool

	_ struct{}
}

// Flatten turns a document into attributes, which share its memory. In their names, a key's own
// backslashes, dots and braces have a backslash before them, as has a top-level key that equals
// [JSONAttribute].
func Flatten(document json.RawMessage, options FlattenOptions) (Attributes, error) {
	if options.Mode < AllLevels || options.Mode > OneLevel {
		return nil, fmt.Errorf("%w: unknown flattening mode %d", eserr.ErrInvalid, options.Mode)
	}
	f := flattener{document: document, mode: options.Mode}
	var name []byte
	err := scanDocument(document, func(decoder *jsontext.Decoder) error {
		key, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if name = appendEscapedKey(name[:0], key); string(name) == JSONAttribute {
			name = append(name[:0], escapedJSONAttribute...)
		}
		return f.value(decoder, name)
	})
	if err != nil {
		return nil, err
	}
	if options.KeepJSON {
		f.attributes = append(f.attributes, Attribute{Name: JSONAttribute, Value: quoteJSONText(document)})
	}
	return f.attributes, nil
}

type flattener struct {
	document   []byte
	mode       Flattening
	attributes Attributes
	nameBytes  int
}

func (f *flattener) value(decoder *jsontext.Decoder, name []byte) error {
	kind := decoder.PeekKind()
	container := kind == '{' || kind == '['
	if container && (f.mode == AllLevels || f.mode == ExpandArrays && kind == '[' && decoder.StackDepth() == 1) {
		return f.expand(decoder, name)
	}
	value, err := readValueOf(f.document, decoder)
	if err != nil {
		return err
	}
	if container {
		value = quoteJSONText(value)
	}
	return f.add(name, value)
}

func (f *flattener) expand(decoder *jsontext.Decoder, name []byte) error {
	before := len(f.attributes)
	empty, child := "[]", func(index int) error {
		if index > MaxListIndex {
			return listIndexError(string(name))
		}
		return f.value(decoder, append(strconv.AppendInt(append(name, '{'), int64(index), 10), '}'))
	}
	if decoder.PeekKind() == '{' {
		empty, child = "{}", func(int) error {
			key, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			return f.value(decoder, appendEscapedKey(append(name, '.'), key))
		}
	}
	if err := scanChildren(decoder, child); err != nil || len(f.attributes) > before {
		return err
	}
	return f.add(name, []byte(empty))
}

func (f *flattener) add(name, value []byte) error {
	// Each name repeats the keys above it, so a small document can have huge names.
	if f.nameBytes += len(name); f.nameBytes > MaxDocumentBytes {
		return fmt.Errorf("once flattened, %w", errDocumentBytes)
	}
	f.attributes = append(f.attributes, Attribute{Name: string(name), Value: value})
	return nil
}

func quoteJSONText(text []byte) []byte {
	quoted, _ := jsontext.AppendQuote(nil, bytes.TrimSpace(text)) // The text is known to be UTF-8.
	return quoted
}

func listIndexError(name string) error {
	return fmt.Errorf("attribute %.80q: the list index is %w: the limit is %d", name, eserr.ErrTooLarge, MaxListIndex)
}
