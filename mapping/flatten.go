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

	_ [0]func()
}

// Flatten turns a document into attributes, which share its memory. In their names, a key's own
// backslashes, dots and braces have a backslash before them, as has a top-level key that equals
// [JSONAttribute].
func Flatten(document json.RawMessage, options FlattenOptions) (Object, error) {
	if options.Mode < AllLevels || options.Mode > OneLevel {
		return nil, fmt.Errorf("%w: unknown flattening mode %d", eserr.ErrInvalid, options.Mode)
	}
	fields, err := ParseDocument(document)
	if err != nil {
		return nil, err
	}
	f := flattener{mode: options.Mode, attributes: make(Object, 0, len(fields))}
	var name []byte
	for _, field := range fields {
		switch {
		case field.spelling != nil:
			name = appendEscapedKey(name[:0], field.spelling)
		case field.Name == JSONAttribute:
			name = append(name[:0], escapedJSONAttribute...)
		default:
			name = appendEscapedText(name[:0], []byte(field.Name))
		}
		if err := f.field(name, field.Value); err != nil {
			return nil, err
		}
	}
	if options.KeepJSON {
		f.attributes = append(f.attributes, Member{Name: JSONAttribute, Value: quoteJSONText(document)})
	}
	return f.attributes, nil
}

type flattener struct {
	mode       Flattening
	attributes Object
	nameBytes  int
	// decoder reads text, the object or array of the top-level field at hand.
	decoder jsontext.Decoder
	text    []byte
}

func isContainer(kind jsontext.Kind) bool { return kind == '{' || kind == '[' }

func (f *flattener) field(name, value []byte) error {
	if !isContainer(jsontext.Value(value).Kind()) {
		return f.add(name, value)
	}
	f.text = value
	// The servers accept the escape of half a surrogate pair, which only this option lets through.
	f.decoder.Reset(bytes.NewBuffer(value), jsontext.AllowInvalidUTF8(true))
	return f.value(name)
}

func (f *flattener) value(name []byte) error {
	kind := f.decoder.PeekKind()
	if isContainer(kind) && f.mode == AllLevels || kind == '[' && f.mode == ExpandArrays && f.decoder.StackDepth() == 0 {
		return f.expand(name, kind)
	}
	value, err := f.decoder.ReadValue()
	if err != nil {
		return err
	}
	if isContainer(kind) {
		return f.add(name, quoteJSONText(value))
	}
	end := int(f.decoder.InputOffset())
	return f.add(name, f.text[end-len(value):end:end])
}

func (f *flattener) expand(name []byte, kind jsontext.Kind) error {
	if _, err := f.decoder.ReadToken(); err != nil {
		return err
	}
	count := 0
	for ; f.decoder.PeekKind() != '}' && f.decoder.PeekKind() != ']'; count++ {
		child, err := f.childName(name, kind, count)
		if err == nil {
			err = f.value(child)
		}
		if err != nil {
			return err
		}
	}
	closing, err := f.decoder.ReadToken()
	if err != nil || count > 0 {
		return err
	}
	return f.add(name, []byte{byte(kind), byte(closing.Kind())})
}

func (f *flattener) childName(name []byte, kind jsontext.Kind, index int) ([]byte, error) {
	if kind == '[' {
		if index > MaxListIndex {
			return nil, listIndexError(string(name))
		}
		return append(strconv.AppendInt(append(name, '{'), int64(index), 10), '}'), nil
	}
	key, err := f.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return appendEscapedKey(append(name, '.'), key), nil
}

func (f *flattener) add(name, value []byte) error {
	// Each name repeats the keys above it, so a small document can have huge names.
	if f.nameBytes += len(name); f.nameBytes > MaxDocumentBytes {
		return fmt.Errorf("once flattened, %w", errDocumentBytes)
	}
	f.attributes = append(f.attributes, Member{Name: string(name), Value: value})
	return nil
}

func quoteJSONText(text []byte) []byte {
	quoted, _ := jsontext.AppendQuote(nil, bytes.TrimSpace(text)) // The text is known to be UTF-8.
	return quoted
}

func listIndexError(name string) error {
	return fmt.Errorf("attribute %.80q: the list index is %w: the limit is %d", name, eserr.ErrTooLarge, MaxListIndex)
}
