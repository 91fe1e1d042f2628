package geo_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/mapping/geo"
)

var (
	pointField = geo.Field{Name: "point", Type: geo.Point}
	shapeField = geo.Field{Name: "shape", Type: geo.Shape}
)

func wkt(t *testing.T, text string) geo.Geometry {
	t.Helper()
	var g geo.Geometry
	require.NoError(t, g.UnmarshalJSON([]byte(`"`+text+`"`)))
	return g
}

func geoJSON(t *testing.T, g geo.Geometry) string {
	t.Helper()
	text, err := g.MarshalJSON()
	require.NoError(t, err)
	return string(text)
}

func TestDecodePoints(t *testing.T) {
	for want, spellings := range map[string][]string{
		"POINT (74.10 -40.5)": {
			`{"lat":-40.5,"lon":74.10}`, `{"lon":"74.10","lat":"-40.5"}`, `[74.10,-40.5]`, `"-40.5, 74.10"`,
			`"point(74.10 -40.5)"`, `{"type":"Point","coordinates":[74.10,-40.5]}`,
		},
		"POINT (1 2 3)":                   {`[1,2,3]`, `"2,1,3"`, `"POINT (1 2 3)"`, `"+2,1.,3"`},
		"POINT (0 45)":                    {`"u"`, `{"geohash":"u"}`},
		"MULTIPOINT (1 2, 3 4)":           {`[[1,2],[3,4]]`, `["2,1",null,{"lat":4,"lon":3}]`},
		"MULTIPOINT (-180 -45, -135 -90)": {`["20","10"]`},
		"POINT EMPTY":                     {`null`, `[]`},
	} {
		for _, spelling := range spellings {
			got, err := pointField.Decode(json.RawMessage(spelling))
			require.NoError(t, err, spelling)
			assert.Equal(t, geoJSON(t, wkt(t, want)), geoJSON(t, got), spelling)
		}
	}
	for _, refused := range []string{`""`, `"Bristol"`, `[1]`, `[1,2,3,4]`, `{"Lat":1,"Lon":2}`, `"NaN,1"`, `true`} {
		_, err := pointField.Decode(json.RawMessage(refused))
		require.ErrorIs(t, err, eserr.ErrInvalid, refused)
	}
}

func TestSixSpellingsAreOnePoint(t *testing.T) {
	mappingText, err := os.ReadFile(sharedtest.Path(t, "es/geopoints.mapping.json"))
	require.NoError(t, err)
	var body struct{ Mappings json.RawMessage }
	require.NoError(t, json.Unmarshal(mappingText, &body))
	fields, err := geo.MappedFields(body.Mappings)
	require.NoError(t, err)
	bulk, err := os.ReadFile(sharedtest.Path(t, "es/geopoints.bulk.ndjson"))
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(bulk)), "\n")
	require.Len(t, lines, 12)
	for i := 1; i < len(lines); i += 2 {
		feature, _, err := geo.ReadFeature(json.RawMessage(lines[i]), fields)
		require.NoError(t, err)
		require.Len(t, feature.Parts, 1)
		at, _ := feature.Parts[0].Geometry.Geom().MustAsPoint().XY()
		assert.InDelta(t, 74, at.X, 360.0/(1<<30), lines[i])
		assert.InDelta(t, 40.71, at.Y, 180.0/(1<<30), lines[i])
	}
}

func TestDecodeShapes(t *testing.T) {
	const box = `{"type":"Polygon","coordinates":[[[1,3],[2,3],[2,4],[1,4],[1,3]]]}`
	const points = `{"type":"MultiPoint","coordinates":[[1,2],[3,4]]}`
	const two = `{"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[1,2]},` + points + `]}`
	for spelling, want := range map[string]string{
		`{"type":"polygon","bbox":[],"coordinates":[[[1,3],[2,3],[2,4],[1,4],[1,3]]]}`: box,
		`{"type":"Envelope","coordinates":[[1,4],[2,3]]}`:                              box,
		`"bbox (1, 2, 4, 3)"`:                      box,
		`"Polygon((1 3,2 3,2 4,1 4,1 3))"`:         box,
		`"MULTIPOINT (1 2, 3 4)"`:                  points,
		`"MULTIPOINT ((1 2), EMPTY, (3 4))"`:       points,
		`["POINT (1 2)",` + points + `]`:           two,
		`"LINESTRING (1.10 2 5, 3e0 4 6)"`:         `{"type":"LineString","coordinates":[[1.10,2,5],[3e0,4,6]]}`,
		`"MULTILINESTRING ((1 2, 3 4))"`:           `{"type":"MultiLineString","coordinates":[[[1,2],[3,4]]]}`,
		`"BBOX (170, -170, 4, 3)"`:                 `{"type":"Polygon","coordinates":[[[170,3],[190,3],[190,4],[170,4],[170,3]]]}`,
		`"LINESTRING (-170 0, 170 2)"`:             `{"type":"LineString","coordinates":[[-170,0],[0,1],[170,2]]}`,
		`"POLYGON ((-100 0,-100 1,100 1,-100 0))"`: `{"type":"Polygon","coordinates":[[[260,0],[260,1],[100,1],[260,0]]]}`,
		`{"type":"Polygon","orientation":"left","coordinates":[[[-100,0],[-100,1],[100,1],[-100,0]]]}`: `{"type":"Polygon",` +
			`"coordinates":[[[-100,0],[-100,1],[0,1],[100,1],[0,0.5],[-100,0]]]}`,
		`"GEOMETRYCOLLECTION (POINT (1 2), MULTIPOINT (1 2, 3 4))"`: two,
	} {
		got, err := shapeField.Decode(json.RawMessage(spelling))
		require.NoError(t, err, spelling)
		assert.Equal(t, want, geoJSON(t, got), spelling)
	}
	for spelling, cause := range map[string]string{
		`{"type":"circle","coordinates":[1,2]}`:     `"circle" is not a type`,
		`{"type":"Polygon","coordinates":[[1,2]]}`:  "brackets",
		`{"type":"Point","coordinates":[1,null]}`:   "not a finite number",
		`{"lat":1,"lon":2}`:                         `needs a "type"`,
		`"BBOX (1, 2, 3, 4)"`:                       "north, 3, is below",
		`"POINT (1 2"`:                              "not valid WKT",
		`"POINT ` + strings.Repeat("(", 5000) + `"`: "nesting",
	} {
		_, err := shapeField.Decode(json.RawMessage(spelling))
		require.ErrorContains(t, err, cause, spelling)
	}
}

func TestEncodeRepairs(t *testing.T) {
	for _, c := range []struct{ name, in, want, warning string }{
		{"repeat", "POLYGON ((0 0,1 0,1 0,1 1,0 0))", "POLYGON ((0 0,1 0,1 1,0 0))", ""},
		{"open", "POLYGON ((0 0,1.10 0,1 1))", "POLYGON ((0 0,1.10 0,1 1,0 0))", ""},
		{"closing height", "POLYGON ((0 0 5,1 0 5,1 1 5,0 0 6))", "POLYGON ((0 0 5,1 0 5,1 1 5,0 0 5))", ""},
		{"winding", "POLYGON ((0 0,9 9,9 0,0 0),(5 1,8 1,8 4,5 1))", "POLYGON ((0 0,9 0,9 9,0 0),(5 1,8 4,8 1,5 1))", ""},
		{"line", "LINESTRING (0 0,0 0,1 1)", "LINESTRING (0 0,1 1)", ""},
		{"rounding", "POINT (180.00000000000006 -90.00000000000001)", "POINT (180 -90)", ""},
		{"past 180", "POINT (350 1)", "POINT (-10 1)", "within ±180"},
		{"wide", "POLYGON ((-100 0,-100 1,100 1,100 0))", "POLYGON ((-100 0,100 0,100 1,-100 1,-100 0))", "straight across"},
		{"world", "POLYGON ((-180 0,180 0,180 1,-180 1))", "POLYGON ((-180 0,180 0,180 1,-180 1,-180 0))", ""},
		{"crossing line", "LINESTRING (-170 0,170 0)", "LINESTRING (-170 0,-190 0)", "over the antimeridian"},
		{"to the pole", "POLYGON ((170 80,-170 80,-170 90,170 90))", "POLYGON ((170 80,190 80,190 90,170 90,170 80))", "over the"},
		{
			"crossing with a hole", "POLYGON ((170 0,-170 0,-170 9,170 9),(-175 1,-174 2,-174 1))",
			"POLYGON ((170 0,190 0,190 9,170 9,170 0),(185 1,186 2,186 1,185 1))", "over the antimeridian",
		},
	} {
		value, warnings, err := shapeField.Encode(wkt(t, c.in))
		require.NoError(t, err, c.name)
		assert.Equal(t, geoJSON(t, wkt(t, c.want)), string(value), c.name)
		assert.Equal(t, c.warning == "", len(warnings) == 0, c.name)
		assert.Contains(t, strings.Join(warnings, ""), c.warning, c.name)
	}
}

func TestEncodeRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for in, cause := range map[string]string{
		"POLYGON ((0 0,1 1,1 0,0 1,0 0))":               "crosses or touches itself",
		"POLYGON ((0 0,1 0,2 0,0 0))":                   "crosses or touches itself",
		"POLYGON ((0 0,1 1,0 0))":                       "fewer than three corners",
		"POLYGON ((0 0,1 0,1 1,0 0),(5 5,6 5,6 6,5 5))": "holes do not fit",
		"POLYGON ((0 80,120 80,170 80,-170 80,-90 80))": "enclose a pole",
		"LINESTRING (1 2)":                              "only one point",
		"LINESTRING (1 2,3 4 5)":                        "height",
		"POINT (530043 180358)":                         "[530043, 180358] cannot be degrees",
		"POINT (35 139)":                                "put the longitude first",
	} {
		_, _, err := shapeField.Encode(wkt(t, in))
		require.ErrorIs(t, err, eserr.ErrInvalid, in)
		require.ErrorContains(t, err, cause)
	}
}

func TestAPointFieldTakesTheCentroid(t *testing.T) {
	for in, want := range map[string]string{
		"POINT (1.10 2)":                        "[1.10,2]",
		"POLYGON ((0 0,4 0,4 2,0 2))":           "[2,1]",
		"LINESTRING (0 0,4 0)":                  "[2,0]",
		"POLYGON ((0 0,1 0,2 0,0 0))":           "[1,0]",
		"MULTIPOINT (178 0,-174 2)":             "[-178,1]",
		"POLYGON ((176 0,-170 0,-170 2,176 2))": "[-177,1]",
	} {
		value, _, err := pointField.Encode(wkt(t, in))
		require.NoError(t, err, in)
		assert.Equal(t, want, string(value), in)
	}
}

func TestSimplefeaturesSeesTheSameGeometry(t *testing.T) {
	const text = "GEOMETRYCOLLECTION(MULTIPOINT((1 2),(3 4)),MULTILINESTRING((0 0,1 1)),MULTIPOLYGON(((0 0,1 0,1 1,0 0))))"
	want, err := geom.UnmarshalWKT(text)
	require.NoError(t, err)
	assert.True(t, geom.ExactEquals(want, wkt(t, text).Geom()))
}

func TestRepairIsFinal(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 1))
	stored := 0
	for range 2000 {
		ring := make([][2]int, 1+random.IntN(6))
		for i := range ring {
			ring[i] = [2]int{30*random.IntN(13) - 180, 45*random.IntN(5) - 90}
		}
		coordinates, err := json.Marshal(ring)
		require.NoError(t, err)
		var g geo.Geometry
		require.NoError(t, g.UnmarshalJSON([]byte(`{"type":"Polygon","coordinates":[`+string(coordinates)+`]}`)))
		value, _, err := shapeField.Encode(g)
		if err != nil {
			require.ErrorIs(t, err, eserr.ErrInvalid)
			continue
		}
		stored++
		read, err := shapeField.Decode(value)
		require.NoError(t, err)
		again, _, err := shapeField.Encode(read)
		require.NoError(t, err, string(value))
		reread, err := shapeField.Decode(again)
		require.NoError(t, err)
		require.Equal(t, geoJSON(t, read), geoJSON(t, reread))
	}
	assert.Greater(t, stored, 300)
}
