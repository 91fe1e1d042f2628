package geo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/mapping"
)

// Feature is a document's attributes and its geometry.
type Feature struct {
	// Index is where the document was read from, if that is known.
	Index string
	// ID and Routing are the document's _id and _routing, and may be empty.
	ID, Routing string
	// Properties holds the attributes as a JSON object. Empty stands for {}.
	Properties json.RawMessage
	// Parts is the geometry: one part without a name, or a part for each of several fields.
	Parts []Part
	// CRS is the system of the coordinates. Empty means WGS 84.
	CRS CRS

	_ [0]func()
}

// Part is the geometry of one field.
type Part struct {
	// Name is the field's. A part without one goes to an index's only geometry field, or else to
	// [DefaultField].
	Name     string
	Geometry Geometry

	_ [0]func()
}

// ReadFeature takes the geometry fields out of a document. With several fields, each part is named
// after its own. A value stays among the properties if it is empty, if it is inside an array of
// objects, or if it cannot be read, which gives a warning.
func ReadFeature(document json.RawMessage, fields []Field) (feature Feature, warnings []string, err error) {
	for _, field := range fields {
		var found Geometry
		document, found, err = field.extract(document, func(unreadable error) {
			warnings = append(warnings, fmt.Sprintf("geometry field %q is left among the properties: %v", field.Name, unreadable))
		})
		if err != nil {
			return Feature{}, nil, err
		}
		part := Part{Geometry: found}
		if len(fields) > 1 {
			part.Name = field.Name
		}
		if !found.IsEmpty() {
			feature.Parts = append(feature.Parts, part)
		}
	}
	feature.Properties = document
	return feature, warnings, nil
}

func (f Field) extract(document []byte, unreadable func(error)) (rest []byte, found Geometry, err error) {
	var values []Geometry
	rest, err = editField(document, f.Name, false, func(value []byte, inList bool) ([]byte, error) {
		g, failure := f.Decode(value)
		if failure != nil {
			unreadable(failure)
		} else if !g.IsEmpty() {
			if values = append(values, g); !inList {
				value = nil
			}
		}
		return value, nil
	})
	if len(values) == 1 {
		return rest, values[0], err
	}
	return rest, gather(values), err
}

// DocumentOptions are the settings of [Feature.Document].
type DocumentOptions struct {
	// Fields are the index's geometry fields, which take the feature's parts.
	Fields []Field
	// Mend lists fields whose values among the properties are reprojected and repaired too. The
	// values of any other field stay as written.
	Mend []Field
	// Projections is [Builtin] when nil.
	Projections Projections

	_ [0]func()
}

// Document gives the properties with each part in its field, in WGS 84 and repaired. A part that
// matches no field gives a warning.
func (f Feature) Document(options DocumentOptions) (document json.RawMessage, warnings []string, err error) {
	transform, err := options.Projections.find(f.CRS)
	if err != nil {
		return nil, nil, err
	}
	b := documentBuilder{document: f.Properties, transform: transform, wasStored: f.Index != ""}
	if len(b.document) == 0 {
		b.document = []byte("{}")
	}
	if len(f.Parts)+len(options.Mend) == 0 {
		return b.document, nil, nil
	}
	if _, err := mapping.ParseDocument(b.document); err != nil {
		return nil, nil, err
	}
	for _, field := range options.Mend {
		if err := b.mend(field); err != nil {
			return nil, nil, fmt.Errorf("geometry field %q: %w", field.Name, err)
		}
	}
	for _, part := range f.Parts {
		if part.Geometry.IsEmpty() {
			continue
		}
		if field, ok := fieldFor(part, options.Fields); !ok {
			b.warnOfStray(part, options.Fields)
		} else if err := b.place(part.Geometry, field); err != nil {
			return nil, nil, fmt.Errorf("geometry field %q: %w", field.Name, err)
		}
	}
	return b.document, b.warnings, nil
}

// CheckCoordinates fails unless the parts can be given in degrees on WGS 84. Projections is
// [Builtin] when nil.
func (f Feature) CheckCoordinates(projections Projections) error {
	transform, err := projections.find(f.CRS)
	if err != nil {
		return err
	}
	for _, part := range f.Parts {
		g, err := part.Geometry.reproject(transform)
		if err == nil {
			err = g.checkDegrees()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type documentBuilder struct {
	document  []byte
	transform Transform
	// wasStored says that the feature was read from an index, where a geo_point can hold several points.
	wasStored bool
	warnings  []string
}

func (b *documentBuilder) mend(field Field) (err error) {
	var r repairer
	b.document, err = editField(b.document, field.Name, false, func(value []byte, _ bool) ([]byte, error) {
		return field.mend(value, b.transform, &r)
	})
	b.warnings = append(b.warnings, r.warnings...)
	return err
}

func (b *documentBuilder) place(g Geometry, field Field) error {
	_, present, err := field.extract(b.document, func(error) {})
	if err != nil {
		return err
	}
	if !present.IsEmpty() {
		// ReadFeature leaves in place what is inside an array of objects.
		if b.transform == nil && bytes.Equal(present.appendJSON(nil), g.appendJSON(nil)) {
			return nil
		}
		return invalid("the attributes hold other geometry under that name; give the geometry field another name")
	}
	if g, err = g.reproject(b.transform); err != nil {
		return err
	}
	var r repairer
	var value []byte
	if b.wasStored && field.Type == Point && g.shape == point && g.multi {
		g, err = r.repair(g)
		value = appendArray(nil, g.positions(), position.appendJSON)
	} else {
		value, err = field.encode(g, &r)
	}
	if err != nil {
		return err
	}
	b.warnings = append(b.warnings, r.warnings...)
	b.document, err = setField(b.document, field.Name, value)
	return err
}

func (b *documentBuilder) warnOfStray(part Part, fields []Field) {
	what := fmt.Sprintf("the geometry part %q", part.Name)
	if part.Name == "" {
		what = "the geometry, which has no name,"
	}
	names := slices.Sorted(slices.Values(convert(fields, func(f Field) string { return f.Name })))
	b.warnings = append(b.warnings, fmt.Sprintf("%s was not written: it matches none of the geometry fields %q", what, names))
}
