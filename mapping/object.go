package mapping

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is the top level of a JSON object, in its written order.
type Object []Member

// Member is one name and value of an [Object].
type Member struct {
	Name string
	// Value is the JSON text exactly as it was written.
	Value json.RawMessage

	// spelling is the name as written, kept only where Name cannot reproduce it.
	spelling []byte
}

var objectDecoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// ParseObject splits a JSON object into its members, whose values share text's memory. Empty text is
// an empty object. It refuses what the servers refuse, such as a repeated name or invalid UTF-8, and
// like them accepts an escaped half of a surrogate pair.
func ParseObject(text json.RawMessage) (Object, error) {
	if len(text) == 0 {
		return nil, nil
	}
	if !utf8.Valid(text) {
		return nil, errors.New("not valid UTF-8")
	}
	decoder, _ := objectDecoders.Get().(*jsontext.Decoder)
	defer objectDecoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))

	if open, err := decoder.ReadToken(); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	} else if open.Kind() != '{' {
		return nil, errors.New("not a JSON object")
	}
	object, err := readMembers(decoder, text)
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("not valid JSON: text follows the object")
	}
	return object, nil
}

func readMembers(decoder *jsontext.Decoder, text []byte) (Object, error) {
	next := func() ([]byte, error) {
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		return text[end-len(value) : end : end], err
	}
	object := make(Object, 0, 16)
	for decoder.PeekKind() != '}' {
		name, err := next()
		if err != nil {
			return nil, err
		}
		member := Member{Name: string(name[1 : len(name)-1])}
		if bytes.IndexByte(name, '\\') >= 0 {
			unquoted, lossy := jsontext.AppendUnquote(nil, name)
			member.Name = string(unquoted)
			if lossy != nil {
				member.spelling = name
			}
		}
		if member.Value, err = next(); err != nil {
			return nil, err
		}
		object = append(object, member)
	}
	_, err := decoder.ReadToken()
	return object, err
}

// Get returns the value of a name, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// With gives a copy in which each change replaces the member of its name or, if there is none, comes last.
// A change with no value removes its member.
func (o Object) With(changes ...Member) Object {
	result, positions := slices.Clone(o), make(map[string]int, len(o)+len(changes))
	for i, member := range o {
		positions[member.Name] = i
	}
	for _, change := range changes {
		if at, exists := positions[change.Name]; exists {
			result[at].Value = change.Value
		} else {
			result, positions[change.Name] = append(result, change), len(result)
		}
	}
	return slices.DeleteFunc(result, func(member Member) bool { return member.Value == nil })
}

// JSON writes the object, with each value as it is.
func (o Object) JSON() json.RawMessage {
	size := 2
	for _, member := range o {
		size += len(member.Name) + len(member.Value) + 4
	}
	text := append(make([]byte, 0, size), '{')
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		if member.spelling != nil {
			text = append(text, member.spelling...)
		} else {
			text, _ = jsontext.AppendQuote(text, member.Name) // Invalid UTF-8 becomes U+FFFD.
		}
		text = append(append(text, ':'), member.Value...)
	}
	return append(text, '}')
}
