package mapping

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
)

// The limits on a document that is flattened, unflattened or read from a file. Past one, the error
// matches [eserr.ErrTooLarge].
const (
	// MaxDocumentBytes is the size of the largest request that a server takes by default.
	MaxDocumentBytes = 100 << 20
	// MaxNesting counts the objects and arrays around a value.
	MaxNesting = 1000
	// MaxListIndex is the highest N in an attribute name such as "a{N}".
	MaxListIndex = 999_999
)

var (
	errDocumentBytes = fmt.Errorf("the document is %w: the limit is %d bytes", eserr.ErrTooLarge, MaxDocumentBytes)
	errNesting       = fmt.Errorf("the document's nesting is %w: the limit is %d levels", eserr.ErrTooLarge, MaxNesting)
)

// Attribute is one named value of a feature.
type Attribute struct {
	Name string
	// Value is JSON text.
	Value json.RawMessage
}

// Attributes are a feature's values, in order. As JSON they are one object.
type Attributes []Attribute

// ParseAttributes gives the members of a JSON object, with their values as written. It refuses what
// a server would: broken JSON, text that is not UTF-8, and a key that occurs twice in an object.
// The values share the object's memory.
func ParseAttributes(object json.RawMessage) (Attributes, error) {
	var attributes Attributes
	err := scanDocument(object, func(decoder *jsontext.Decoder) error {
		name, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		attribute := Attribute{Name: name.String()}
		attribute.Value, err = readValueOf(object, decoder)
		attributes = append(attributes, attribute)
		return err
	})
	if err != nil {
		return nil, err
	}
	return attributes, nil
}

// Value gives the named attribute's value, or nil if there is none.
func (a Attributes) Value(name string) json.RawMessage {
	for _, attribute := range a {
		if attribute.Name == name {
			return attribute.Value
		}
	}
	return nil
}

// MarshalJSON writes the attributes as one object, with their values as they are.
func (a Attributes) MarshalJSON() ([]byte, error) {
	object := []byte{'{'}
	for i, attribute := range a {
		if i > 0 {
			object = append(object, ',')
		}
		var err error
		if object, err = jsontext.AppendQuote(object, attribute.Name); err != nil {
			return nil, fmt.Errorf("%w: attribute %q: the name is not UTF-8", eserr.ErrInvalid, attribute.Name)
		}
		object = append(append(object, ':'), attribute.Value...)
	}
	return append(object, '}'), nil
}

// UnmarshalJSON is [ParseAttributes] on a copy of the object.
func (a *Attributes) UnmarshalJSON(object []byte) (err error) {
	*a, err = ParseAttributes(bytes.Clone(object))
	return err
}

// scanDocument checks a document against the limits, and calls member before each top-level key.
func scanDocument(document []byte, member func(*jsontext.Decoder) error) error {
	switch {
	case len(document) > MaxDocumentBytes:
		return errDocumentBytes
	case !utf8.Valid(document):
		return fmt.Errorf("%w: the text is not UTF-8; save it as UTF-8", eserr.ErrInvalid)
	case nestsTooDeep(document):
		return errNesting
	}
	// The servers accept the escape of half a surrogate pair, which only this option lets through.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() != '{' {
		return fmt.Errorf("%w: not a JSON object", eserr.ErrInvalid)
	}
	err := scanChildren(decoder, func(int) error { return member(decoder) })
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("%w: the key %q occurs twice in one object", eserr.ErrInvalid, syntax.JSONPointer.LastToken())
		}
		return fmt.Errorf("%w: not valid JSON: %w", eserr.ErrInvalid, syntax.Err)
	}
	if err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: not valid JSON: text follows the object", eserr.ErrInvalid)
	}
	return nil
}

// scanChildren reads the object or array that comes next, calling child before each member or element.
func scanChildren(decoder *jsontext.Decoder, child func(position int) error) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for position := 0; decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; position++ {
		if err := child(position); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// readValueOf gives the next value as a slice of the decoder's input, which outlives the next read.
func readValueOf(input []byte, decoder *jsontext.Decoder) ([]byte, error) {
	value, err := decoder.ReadValue()
	end := int(decoder.InputOffset())
	return input[end-len(value) : end : end], err
}

func nestsTooDeep(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxNesting {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxNesting; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxNesting
}
