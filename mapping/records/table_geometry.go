package records

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/esthread/esthread/mapping/geo"
)

// placeGeometry names the field that each column of geometry goes to: the one of its name, else the only one that
// is left, else a new one if the index has none. Any other column stays text.
func (t *Table) placeGeometry() {
	fields := slices.Clone(t.options.Geometry)
	if t.options.Latitude != "" {
		fields = slices.DeleteFunc(fields, func(field geo.Field) bool { return field.Name == t.options.pointField() })
	}
	var unplaced []*column
	for _, c := range t.columns {
		if at := slices.IndexFunc(fields, func(field geo.Field) bool { return field.Name == c.field }); at >= 0 {
			c.kind, c.part, c.spellings = geometryKind, c.field, fields[at]
			fields = slices.Delete(fields, at, at+1)
		} else if c.kind == geometryKind && c.values > 0 {
			unplaced = append(unplaced, c)
		}
	}
	for _, c := range unplaced {
		switch {
		case c.declared || len(t.options.Geometry) == 0:
			c.part = c.field
		case len(unplaced) == 1 && len(fields) == 1:
			c.part = fields[0].Name
		default:
			c.kind, c.warning = textKind, fmt.Sprintf("column %q holds shapes, and is kept as text: "+
				"declare a geometry field of its name (--geometry)", c.name)
		}
	}
}

// sridStart is how PostGIS names the system of its WKT.
var sridStart = regexp.MustCompile(`(?is)^SRID=(\d+); *(.+)`)

// addPart reads WKT or GeoJSON and, for a field of points, the servers' other spellings.
func (c *column) addPart(feature *geo.Feature, cell string) (err error) {
	cell = strings.TrimSpace(cell)
	if named := sridStart.FindStringSubmatch(cell); named != nil {
		if crs, err := geo.ParseCRS(named[1]); err != nil || crs != cmp.Or(feature.CRS, geo.WGS84) {
			return invalid("it is in EPSG:%s, which CRS (--crs) must say too", named[1])
		}
		cell = named[2]
	}
	value := json.RawMessage(cell)
	if cell[0] != '{' && cell[0] != '[' {
		value, _ = json.Marshal(cell)
	}
	part := geo.Part{Name: c.part}
	if err = part.Geometry.UnmarshalJSON(value); err != nil && c.spellings.Type == geo.Point {
		part.Geometry, err = c.spellings.Decode(value)
	}
	if err == nil && !part.Geometry.IsEmpty() {
		feature.Parts = append(feature.Parts, part)
	}
	return err
}
