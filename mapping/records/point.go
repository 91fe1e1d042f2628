package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// pointField is the name of the field that takes a point of two attributes, or "" if that is left open.
func (o *ReadOptions) pointField() string {
	if at := slices.IndexFunc(o.Geometry, func(field geo.Field) bool { return field.Type == geo.Point }); at >= 0 {
		return o.Geometry[at].Name
	}
	return ""
}

// isInPointField reports a name such as "location.lat", which cannot stay beside the field "location".
func (o *ReadOptions) isInPointField(name string) bool {
	return (name == o.Latitude || name == o.Longitude) && strings.HasPrefix(name, o.pointField()+".")
}

// addPoint gives a feature the point of its two attributes, if those are named.
func (o *ReadOptions) addPoint(feature *geo.Feature) error {
	if o.Latitude == "" {
		return nil
	}
	attributes, err := mapping.ParseObject(feature.Properties)
	if err != nil {
		return err
	}
	named := attributes
	if attributes.Get(o.Latitude) == nil || attributes.Get(o.Longitude) == nil {
		flat, err := mapping.Flatten(feature.Properties, mapping.FlattenOptions{})
		if err != nil {
			return err
		}
		named = slices.Concat(attributes, flat)
	}
	lat, lon := coordinate(named.Get(o.Latitude)), coordinate(named.Get(o.Longitude))
	switch {
	case lat == nil && lon == nil:
		return nil
	case lat == nil || lon == nil:
		return invalid("only one of %q and %q has a value, and a point needs both", o.Latitude, o.Longitude)
	}
	part := geo.Part{Name: o.pointField()}
	if !isNumber(lat) || !isNumber(lon) || part.Geometry.UnmarshalJSON(fmt.Appendf(nil, `{"type":"Point","coordinates":[%s,%s]}`, lon, lat)) != nil {
		return invalid("%q and %q must be numbers, not %.40q and %.40q", o.Latitude, o.Longitude, lat, lon)
	}
	feature.Parts = append(feature.Parts, part)
	if o.isInPointField(o.Latitude) && o.isInPointField(o.Longitude) {
		feature.Properties = slices.DeleteFunc(attributes, func(member mapping.Member) bool {
			inner, _ := mapping.ParseObject(member.Value)
			return o.isInPointField(member.Name) || member.Name == part.Name && len(inner) == 2
		}).JSON()
	}
	return nil
}

// coordinate takes a number out of its quotes, and is nil where there is no value.
func coordinate(value json.RawMessage) []byte {
	if text := bytes.Trim(value, `" `); len(text) > 0 && string(value) != "null" {
		return text
	}
	return nil
}

func isNumber(text []byte) bool {
	return len(text) > 0 && (text[0] == '-' || text[0]-'0' <= 9) && json.Valid(text)
}
