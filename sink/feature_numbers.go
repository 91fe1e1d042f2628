package sink

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-faster/jx"
)

// mostAwkwardFields is far more than an index may have. It bounds the memory that the keys of an
// unmapped object can take.
const mostAwkwardFields = 50_000

// awkwardNumbers finds the numbers that the server rounds in silence, if their field has the type
// that it guesses from another number: a fraction in a long, or a large whole number in a float.
type awkwardNumbers struct {
	// first holds, for a field and a type, the first number that would not fit.
	first   map[typedField]awkwardNumber
	decoder jx.Decoder
	path    []byte
}

type awkwardNumber struct {
	tag           int64
	text, indexed string
}

func (a *awkwardNumbers) note(document []byte, tag int64) {
	a.decoder.ResetBytes(document)
	a.path = a.path[:0]
	_ = a.walk(tag) // A broken document fails when it is written.
}

func (a *awkwardNumbers) walk(tag int64) error {
	switch a.decoder.Next() {
	case jx.Object:
		parent := len(a.path)
		return a.decoder.ObjBytes(func(_ *jx.Decoder, key []byte) error {
			a.path = append(append(a.path, '.'), key...)
			err := a.walk(tag)
			a.path = a.path[:parent]
			return err
		})
	case jx.Array:
		return a.decoder.Arr(func(*jx.Decoder) error { return a.walk(tag) })
	default:
		value, err := a.decoder.Raw()
		// The server takes a number in quotes as the number.
		if text := bytes.Trim(value, " \t\r\n\""); len(a.path) > 0 && len(text) > 0 && len(bytes.TrimLeft(text, "0123456789.eE+-")) == 0 {
			a.noteNumber(text, tag)
		}
		return err
	}
}

func (a *awkwardNumbers) noteNumber(text []byte, tag int64) {
	number, err := strconv.ParseFloat(string(text), 64)
	fieldType, indexed := "long", math.Trunc(number)
	if indexed == number {
		fieldType, indexed = "float", float64(float32(number))
	}
	// An exponent says that a number is no count or code, and may be rounded as any fraction in a float.
	if err != nil || indexed == number || fieldType == "float" && bytes.ContainsAny(text, "eE") {
		return
	}
	if _, known := a.first[typedField{string(a.path[1:]), fieldType}]; !known && len(a.first) < mostAwkwardFields {
		a.first[typedField{string(a.path[1:]), fieldType}] = awkwardNumber{tag, string(text), strconv.FormatFloat(indexed, 'f', -1, 64)}
	}
}
