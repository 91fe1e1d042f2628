// Package entries holds what the control index and the relations index have in common: reading an
// entry's fields, and finding entries however their index is mapped.
package entries

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

// ID is the SHA-256, in hex, of the parts, each written as its length in bytes, a colon and itself.
func ID(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// CheckText refuses what JSON would store as other text.
func CheckText(values ...string) error {
	for _, value := range values {
		if !utf8.ValidString(value) {
			return fmt.Errorf("%w: %q is not valid UTF-8", eserr.ErrInvalid, value)
		}
	}
	return nil
}

// Fields reads the fields of one entry. It carries on after a fault, and keeps the first.
type Fields struct {
	// NumbersAsText lets a number stand for its digits.
	NumbersAsText bool

	object mapping.Object
	// parent is the member called parentName, which is kept because its fields are read one after another.
	parentName string
	parent     mapping.Object
	err        error
}

// Parse prepares an entry's source for reading.
func Parse(source json.RawMessage) *Fields {
	object, err := mapping.ParseObject(source)
	if err != nil {
		err = fmt.Errorf("%w: %w", eserr.ErrInvalid, err)
	}
	return &Fields{object: object, err: err}
}

// Err is the first fault, if any, led by the kind of entry and its _id.
func (f *Fields) Err(kind, id string) error {
	if f.err == nil {
		return nil
	}
	return fmt.Errorf("%s entry %q: %w", kind, id, f.err)
}

// Fail records a field's fault.
func (f *Fields) Fail(path, fault string) {
	f.err = cmp.Or(f.err, fmt.Errorf("%w: field %q %s", eserr.ErrInvalid, path, fault))
}

func present(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

// spellings returns a path's values as one dotted key and inside an object, which a server takes alike.
func (f *Fields) spellings(path string) (dotted, nested json.RawMessage) {
	dotted = present(f.object.Get(path))
	outer, inner, isNested := strings.Cut(path, ".")
	if !isNested {
		return dotted, nil
	}
	if outer != f.parentName {
		var err error
		f.parentName = outer
		if f.parent, err = mapping.ParseObject(present(f.object.Get(outer))); err != nil {
			f.Fail(outer, "is not an object")
		}
	}
	return dotted, present(f.parent.Get(inner))
}

// Text returns a field's text, which is empty if the field is absent or null.
func (f *Fields) Text(path string) string {
	dottedValue, nestedValue := f.spellings(path)
	dotted, nested := f.text(path, dottedValue), f.text(path, nestedValue)
	if dotted != "" && nested != "" && dotted != nested {
		f.Fail(path, "has two different values")
	}
	return cmp.Or(nested, dotted)
}

func (f *Fields) text(path string, value json.RawMessage) string {
	if value == nil {
		return ""
	}
	if f.NumbersAsText && (value[0] == '-' || '0' <= value[0] && value[0] <= '9') {
		return string(value)
	}
	if value[0] == '"' && bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		f.Fail(path, "is not text")
	}
	return text
}

// Required is Text for a field that must not be empty.
func (f *Fields) Required(path string) string {
	text := f.Text(path)
	if text == "" {
		f.Fail(path, "is missing or empty")
	}
	return text
}

// Locator reads an object of index and elasticsearchId.
func (f *Fields) Locator(path string) mapping.Locator {
	return mapping.Locator{Index: f.Required(path + ".index"), ID: f.Required(path + ".elasticsearchId")}
}

// Bool reads a top-level field that must be true or false.
func (f *Fields) Bool(name string) bool {
	value := string(f.object.Get(name))
	if value != "true" && value != "false" {
		f.Fail(name, "is neither true nor false")
	}
	return value == "true"
}

// Version checks the format's version. Call it first: in a newer format no other fault counts.
func (f *Fields) Version(known int, required bool) {
	const name = "formatVersion"
	value := present(f.object.Get(name))
	version, err := strconv.Atoi(string(value))
	switch {
	case value == nil && !required:
	case version > known:
		f.err = fmt.Errorf("%w: field %q is %s, and this release reads up to %d", eserr.ErrNewerFormat, name, value, known)
	case err != nil || version < 1:
		f.Fail(name, "is not a version number")
	}
}
