package records

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// Format is a kind of file that a [Writer] writes.
type Format int

const (
	// JSONLines has a line for each document, with "_index", "_id", "_source" and, if there is one,
	// "_routing".
	JSONLines Format = iota
	// GeoJSON is a FeatureCollection with a feature on each line. A feature also has "_index" and
	// "_routing". Named parts are the members of a GeometryCollection, each with its "name".
	GeoJSON
)

const collectionStart = `{"type":"FeatureCollection","features":[`

// Writer writes features in a form that [Read] gives back. It is not safe for concurrent use.
type Writer struct {
	output  *bufio.Writer
	format  Format
	started bool
	closed  bool
}

// NewWriter starts a file, which Close finishes.
func NewWriter(output io.Writer, format Format) *Writer {
	return &Writer{output: bufio.NewWriterSize(output, 64<<10), format: format}
}

// Write adds a feature. For GeoJSON it must be in WGS 84; for JSON lines it must have no parts, which
// [geo.Feature.Document] puts among the properties.
func (w *Writer) Write(feature geo.Feature) error {
	if w.closed {
		return errors.New("the file is already closed")
	}
	members, err := w.membersOf(feature)
	if err != nil {
		return err
	}
	line := w.output.AvailableBuffer()
	switch {
	case w.format == GeoJSON && w.started:
		line = append(line, ",\n"...)
	case w.format == GeoJSON:
		line = append(line, collectionStart+"\n"...)
	}
	line, err = jsontext.AppendFormat(line, members.JSON(), jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return invalid("document %q: not valid JSON: %w", feature.ID, err)
	}
	if w.format != GeoJSON {
		line = append(line, '\n')
	}
	w.started = true
	_, err = w.output.Write(line)
	return err
}

func (w *Writer) membersOf(feature geo.Feature) (mapping.Object, error) {
	properties := feature.Properties
	if len(properties) == 0 {
		properties = json.RawMessage("{}")
	}
	switch {
	case w.format != GeoJSON && len(feature.Parts) > 0:
		return nil, invalid("document %q: JSON lines have no place for geometry outside the properties", feature.ID)
	case w.format != GeoJSON:
		members := withText(withText(withText(nil, "_index", feature.Index), "_id", feature.ID), "_routing", feature.Routing)
		return append(members, mapping.Member{Name: "_source", Value: properties}), nil
	case feature.CRS != "" && feature.CRS != geo.WGS84:
		return nil, invalid("feature %q: GeoJSON is in WGS 84, not %s", feature.ID, feature.CRS)
	}
	members := withText(withText(nil, "type", "Feature"), "id", feature.ID)
	members = withText(withText(members, "_index", feature.Index), "_routing", feature.Routing)
	geometry, err := geometryOf(feature.Parts)
	return append(members, mapping.Member{Name: "properties", Value: properties}, mapping.Member{Name: "geometry", Value: geometry}), err
}

func withText(members mapping.Object, name, text string) mapping.Object {
	if text == "" {
		return members
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 becomes U+FFFD.
	return append(members, mapping.Member{Name: name, Value: quoted})
}

func geometryOf(parts []geo.Part) (json.RawMessage, error) {
	if len(parts) == 1 && parts[0].Name == "" {
		return parts[0].Geometry.MarshalJSON()
	}
	var list []byte
	for _, part := range parts {
		if part.Geometry.IsEmpty() {
			continue
		}
		text, err := part.Geometry.MarshalJSON()
		if err != nil {
			return nil, err
		}
		members, err := mapping.ParseObject(text)
		if err != nil {
			return nil, err
		}
		list = append(append(list, ','), withText(members, "name", part.Name).JSON()...)
	}
	if list == nil {
		return json.RawMessage("null"), nil
	}
	return json.RawMessage(`{"type":"GeometryCollection","geometries":[` + string(list[1:]) + `]}`), nil
}

// Flush writes out the features so far. After a failed read, call it instead of Close, so that a
// FeatureCollection that lacks features does not look whole.
func (w *Writer) Flush() error { return w.output.Flush() }

// Close finishes the file. It does not close the output.
func (w *Writer) Close() error {
	if w.format == GeoJSON && !w.closed {
		if !w.started {
			_, _ = w.output.WriteString(collectionStart) // Flush returns the error.
		}
		_, _ = w.output.WriteString("\n]}\n")
	}
	w.closed = true
	return w.Flush()
}
