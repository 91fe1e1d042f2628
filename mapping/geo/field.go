package geo

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// FieldType is the server's name for a type of geometry field.
type FieldType string

// The types of geometry field.
const (
	Point FieldType = "geo_point"
	Shape FieldType = "geo_shape"
)

// DefaultField names the field for geometry that has no name of its own.
const DefaultField = "geometry"

// Field is a geometry field of an index.
type Field struct {
	// Name has a dot after each enclosing object, as in "address.location".
	Name string
	Type FieldType
	// Clockwise is true of a geo_shape that is mapped with the orientation "left".
	Clockwise bool

	_ [0]func()
}

// ParseField reads "NAME:geo_point" or "NAME:geo_shape".
func ParseField(text string) (Field, error) {
	colon := strings.LastIndex(text, ":")
	if colon < 0 {
		return Field{}, invalid("the geometry field %q needs a type: NAME:geo_point or NAME:geo_shape", text)
	}
	field := Field{Name: strings.TrimSpace(text[:colon]), Type: FieldType(strings.ToLower(strings.TrimSpace(text[colon+1:])))}
	return field, field.Validate()
}

// Validate checks the name and the type.
func (f Field) Validate() error {
	if f.Type != Point && f.Type != Shape {
		return invalid("geometry field %q: the type is %s or %s, not %q", f.Name, Point, Shape, f.Type)
	}
	if slices.Contains(strings.Split(f.Name, "."), "") {
		return invalid("geometry field %q: the name, or a part of it between dots, is empty", f.Name)
	}
	return nil
}

type fieldMapping struct {
	Type        FieldType               `json:"type"`
	Orientation string                  `json:"orientation"`
	Properties  map[string]fieldMapping `json:"properties"`
}

// MappedFields lists, by name, the geometry fields of an index's mapping: the object that holds
// "properties".
func MappedFields(mappings json.RawMessage) ([]Field, error) {
	var root fieldMapping
	if err := json.Unmarshal(mappings, &root); err != nil {
		return nil, invalid("not an index's mapping: %w", err)
	}
	return root.geometryFields(""), nil
}

func (m fieldMapping) geometryFields(prefix string) []Field {
	var fields []Field
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		inner := m.Properties[name]
		if inner.Type == Point || inner.Type == Shape {
			fields = append(fields, Field{Name: prefix + name, Type: inner.Type, Clockwise: meansClockwise(inner.Orientation)})
		}
		fields = append(fields, inner.geometryFields(prefix+name+".")...)
	}
	return fields
}

// Decode reads a stored value of the field, in any spelling that the servers accept, and with the
// meaning that they give it. Null and [] are empty.
func (f Field) Decode(value json.RawMessage) (Geometry, error) {
	if f.Type == Point {
		return readPoints(value, 0)
	}
	return shapeReader{stored: true, clockwise: f.Clockwise}.read(value, 0)
}

// Encode repairs a geometry in WGS 84 and gives the value to store: GeoJSON for a geo_shape, and
// [lon, lat] for a geo_point, which gets the centroid of anything but a point. The warnings say
// where a choice was made.
func (f Field) Encode(g Geometry) (value json.RawMessage, warnings []string, err error) {
	var r repairer
	value, err = f.encode(g, &r)
	return value, r.warnings, err
}

func (f Field) encode(g Geometry, r *repairer) ([]byte, error) {
	g, err := r.repair(g)
	switch {
	case err != nil:
		return nil, err
	case g.IsEmpty():
		return g.appendJSON(nil), nil
	case f.Type == Point && g.isPoint():
		return g.pieces[0][0][0].appendJSON(nil), nil
	case f.Type == Point:
		r.needed = true
		return g.centroid().appendJSON(nil), nil
	}
	if err := g.validate(); err != nil {
		return nil, err
	}
	g, _ = g.mapPieces(func(s shape, paths piece) (piece, error) {
		if s != polygon {
			return paths, nil
		}
		cleared, moved := paths.clearOfAntimeridian()
		r.needed = r.needed || moved
		return cleared, nil
	})
	if f.Clockwise {
		g, _ = g.mapPieces(reverseRings)
	}
	return g.appendJSON(nil), nil
}

func reverseRings(s shape, paths piece) (piece, error) {
	if s == polygon {
		for i := range paths {
			paths[i] = slices.Clone(paths[i])
			slices.Reverse(paths[i])
		}
	}
	return paths, nil
}

// mend reprojects and repairs a value that a document has for the field. A value that needs neither
// stays as written, and an array of values stays one.
func (f Field) mend(value []byte, transform Transform, r *repairer) ([]byte, error) {
	if jsontext.Value(value).Kind() == '[' {
		elements, err := elementsOf(value)
		if err != nil {
			return nil, err
		}
		if len(elements) == 0 || jsontext.Value(elements[0]).Kind() != '0' {
			return mapElements(elements, func(element []byte) ([]byte, error) { return f.mend(element, transform, r) })
		}
	}
	g, err := readPoints(value, 0)
	r.needed = transform != nil
	if f.Type == Shape {
		asShape, shapeErr := shapeReader{}.read(value, 0)
		switch {
		case shapeErr == nil:
			g, err = asShape, nil
		case err == nil && jsontext.Value(value).Kind() != '"':
			r.needed = true // A point, spelled as only a geo_point takes it.
		default:
			err = shapeErr
		}
	}
	if err != nil {
		return nil, err
	}
	if g, err = g.reproject(transform); err != nil {
		return nil, err
	}
	mended, err := f.encode(g, r)
	if err == nil && !r.needed {
		return value, nil
	}
	return mended, err
}

// fieldFor finds the field that a part belongs in.
func fieldFor(part Part, fields []Field) (Field, bool) {
	if part.Name == "" && len(fields) == 1 {
		return fields[0], true
	}
	found := slices.IndexFunc(fields, func(f Field) bool { return f.Name == cmp.Or(part.Name, DefaultField) })
	if found < 0 {
		return Field{}, false
	}
	return fields[found], true
}
