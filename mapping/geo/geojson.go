package geo

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/mapping"
)

// UnmarshalJSON reads a GeoJSON geometry or null, or a string of WKT. The coordinates may be in any
// system, and the shape may need repair.
func (g *Geometry) UnmarshalJSON(text []byte) (err error) {
	*g, err = shapeReader{}.read(text, 0)
	return err
}

// shapeReader reads the spellings of a geo_shape.
type shapeReader struct {
	// stored says that the value is in an index, and means what the server takes it to mean.
	stored    bool
	clockwise bool
}

func (r shapeReader) read(value []byte, depth int) (Geometry, error) {
	if depth > maxNesting {
		return Geometry{}, errNesting
	}
	switch jsontext.Value(value).Kind() {
	case 'n':
		return Geometry{}, nil
	case '"':
		g, err := parseWKT(textOf(value))
		return r.resolve(g), err
	case '{':
		return r.readObject(value, depth)
	case '[':
		members, err := readEach(value, func(element []byte) (Geometry, error) { return r.read(element, depth+1) })
		return collect(members), err
	default:
		return Geometry{}, invalid("a shape is a GeoJSON geometry or a string of WKT, not %.40s", value)
	}
}

func (r shapeReader) readObject(object []byte, depth int) (Geometry, error) {
	members, err := mapping.ParseDocument(object)
	if err != nil {
		return Geometry{}, err
	}
	if orientation := members.Get("orientation"); orientation != nil {
		r.clockwise = meansClockwise(textOf(orientation))
	}
	typeName, lists := textOf(members.Get("type")), members.Get("coordinates")
	if strings.EqualFold(typeName, collectionName) {
		if geometries := members.Get("geometries"); jsontext.Value(geometries).Kind() == '[' {
			return r.read(geometries, depth)
		}
		return Geometry{}, invalid(`a %s needs an array of "geometries"`, collectionName)
	}
	if typeName == "" || jsontext.Value(lists).Kind() != '[' {
		return Geometry{}, invalid(`a GeoJSON geometry needs a "type" and an array of "coordinates"`)
	}
	parsed, err := readCoordinates(jsontext.NewDecoder(bytes.NewBuffer(lists)))
	if err != nil {
		return Geometry{}, err
	}
	g, err := parsed.build(typeName)
	if strings.EqualFold(typeName, "envelope") {
		return g, err
	}
	return r.resolve(g), err
}

func meansClockwise(orientation string) bool {
	orientation = strings.ToLower(orientation)
	return orientation == "left" || orientation == "clockwise" || orientation == "cw"
}

func readCoordinates(decoder *jsontext.Decoder) (coordinates, error) {
	var c coordinates
	if _, err := decoder.ReadToken(); err != nil {
		return c, invalid("%w", err)
	}
	for decoder.PeekKind() != ']' {
		if decoder.PeekKind() == '[' {
			inner, err := readCoordinates(decoder)
			if err != nil {
				return c, err
			}
			c.lists = append(c.lists, inner)
			continue
		}
		number, err := decoder.ReadValue()
		if err != nil {
			return c, invalid("%w", err)
		}
		c.numbers = append(c.numbers, textOf(number))
	}
	_, err := decoder.ReadToken()
	return c, err
}

// textOf gives the text of a JSON string, and any other value as written.
func textOf(value []byte) string {
	if jsontext.Value(value).Kind() == '"' {
		if text, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(value)); err == nil {
			return string(text)
		}
	}
	return string(value)
}

func elementsOf(array []byte) ([]json.RawMessage, error) {
	var elements []json.RawMessage
	if err := json.Unmarshal(array, &elements); err != nil {
		return nil, invalid("%w", err)
	}
	return elements, nil
}

func readEach(array []byte, read func([]byte) (Geometry, error)) ([]Geometry, error) {
	elements, err := elementsOf(array)
	if err != nil {
		return nil, err
	}
	geometries := make([]Geometry, len(elements))
	for i, element := range elements {
		if geometries[i], err = read(element); err != nil {
			return nil, err
		}
	}
	return geometries, nil
}

// MarshalJSON writes a GeoJSON geometry, or null for an empty one.
func (g Geometry) MarshalJSON() ([]byte, error) { return g.appendJSON(nil), nil }

func (g Geometry) appendJSON(text []byte) []byte {
	if g.IsEmpty() {
		return append(text, "null"...)
	}
	text = append(text, `{"type":"`+g.typeName()+`",`...)
	switch {
	case len(g.members) > 0:
		text = appendArray(append(text, `"geometries":`...), g.members, Geometry.appendJSON)
	case g.multi:
		text = appendArray(append(text, `"coordinates":`...), g.pieces, g.shape.appendPiece)
	default:
		text = g.shape.appendPiece(g.pieces[0], append(text, `"coordinates":`...))
	}
	return append(text, '}')
}

func (s shape) appendPiece(p piece, text []byte) []byte {
	switch s {
	case point:
		return p[0][0].appendJSON(text)
	case line:
		return p[0].appendJSON(text)
	default:
		return appendArray(text, p, path.appendJSON)
	}
}

func (p path) appendJSON(text []byte) []byte { return appendArray(text, p, position.appendJSON) }

func (p position) appendJSON(text []byte) []byte {
	text = append(append(text, '['), p.x.text...)
	text = append(append(text, ','), p.y.text...)
	if p.z.text != "" {
		text = append(append(text, ','), p.z.text...)
	}
	return append(text, ']')
}

func appendArray[T any](text []byte, elements []T, appendOne func(T, []byte) []byte) []byte {
	text = append(text, '[')
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendOne(element, text)
	}
	return append(text, ']')
}
