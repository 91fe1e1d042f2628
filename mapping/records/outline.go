package records

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// outlineBytes is how far an object that looks like a FeatureCollection is searched for a sign that
// it is a document. A collection can be of any size, so the search cannot wait for its end.
const outlineBytes = 1 << 20

// outline is what an object's members have shown so far of whether it is a FeatureCollection or a
// user's own document.
type outline struct {
	typed, hasCRS, hasList, holdsFeature bool
	// own says that it has a member which only its type would excuse.
	own bool
	// mark is the first member that no collection has, as a message names it.
	mark string
}

// noteKey takes a member's key, in its quotes.
func (o *outline) noteKey(key []byte) {
	switch string(key) {
	case `"_id"`, `"_routing"`, `"_index"`:
		o.mark = cmp.Or(o.mark, string(key))
	case `"crs"`:
		o.hasCRS = true
	case `"type"`, `"features"`, `"bbox"`:
	default:
		o.own = true
	}
}

func (o *outline) noteType(value []byte) {
	if o.typed = bytes.EqualFold(value, []byte(`"FeatureCollection"`)); !o.typed {
		o.mark = cmp.Or(o.mark, `a "type" other than "FeatureCollection"`)
	}
}

// objection is why the object is a document if it ends here. It is empty for a collection.
func (o *outline) objection() string {
	if o.mark == "" && o.own && !o.typed {
		return `members of its own and no type "FeatureCollection"`
	}
	return o.mark
}

// likely is true by the object's type or, since members come in any order, by a Feature among its features.
func (o *outline) likely() bool {
	return o.mark == "" && (o.typed && o.hasList || o.holdsFeature)
}

// settled ends the search: the object is too long, or its features need not wait for a "crs".
func (o *outline) settled(decoder *jsontext.Decoder) bool {
	return o.likely() && (decoder.InputOffset() > outlineBytes || o.hasCRS && o.objection() == "")
}

// skipUnlessCollection reads a value to its end, unless it shows itself to be a FeatureCollection.
func skipUnlessCollection(decoder *jsontext.Decoder) (bool, error) {
	if decoder.PeekKind() != '{' {
		return false, decoder.SkipValue()
	}
	var o outline
	_, err := decoder.ReadToken()
	for err == nil && !o.settled(decoder) && decoder.PeekKind() != '}' {
		err = o.skipMember(decoder)
	}
	if err != nil || o.settled(decoder) {
		return o.likely(), err // In a collection, a broken feature fails alone.
	}
	_, err = decoder.ReadToken()
	return o.likely() && o.objection() == "", err
}

func (o *outline) skipMember(decoder *jsontext.Decoder) error {
	key, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	switch o.noteKey(key); string(key) {
	case `"features"`:
		return o.skipFeatures(decoder)
	case `"type"`:
		value, err := decoder.ReadValue()
		if err == nil {
			o.noteType(value)
		}
		return err
	}
	return decoder.SkipValue()
}

func (o *outline) skipFeatures(decoder *jsontext.Decoder) error {
	kind := decoder.PeekKind()
	o.hasList = kind == '[' || kind == 'n' // Go writes a list that is empty as null.
	if kind != '[' {
		return decoder.SkipValue()
	}
	_, err := decoder.ReadToken()
	if err == nil && !o.typed && decoder.PeekKind() == '{' {
		o.holdsFeature, err = skipFeature(decoder)
	}
	for err == nil && !o.settled(decoder) {
		if decoder.PeekKind() == ']' {
			_, err = decoder.ReadToken()
			break
		}
		err = decoder.SkipValue()
	}
	return err
}

// skipFeature reads an object, and reports whether it is a Feature. A user's own can have that type
// too, so it must also have a geometry.
func skipFeature(decoder *jsontext.Decoder) (isFeature bool, err error) {
	typed, hasGeometry := false, false
	_, err = decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		var text jsontext.Value
		if text, err = decoder.ReadValue(); string(text) == `"type"` {
			text, err = decoder.ReadValue()
			typed = bytes.EqualFold(text, []byte(`"Feature"`))
		} else if err == nil {
			hasGeometry = hasGeometry || string(text) == `"geometry"`
			err = decoder.SkipValue()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return typed && hasGeometry, err
}
