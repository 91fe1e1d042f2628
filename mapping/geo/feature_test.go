package geo_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping/geo"
)

func ExampleFeature_Document() {
	var outline geo.Geometry
	if err := json.Unmarshal([]byte(`{"type":"Polygon","coordinates":[[[0,0],[0,2],[4,2],[4,2],[4,0]]]}`), &outline); err != nil {
		panic(err)
	}
	feature := geo.Feature{
		Properties: json.RawMessage(`{"name":"Field"}`),
		Parts:      []geo.Part{{Name: "outline", Geometry: outline}, {Name: "address.location", Geometry: outline}},
	}
	document, _, err := feature.Document(geo.DocumentOptions{
		Fields: []geo.Field{{Name: "outline", Type: geo.Shape}, {Name: "address.location", Type: geo.Point}},
	})
	fmt.Println(string(document), err)
	// Output:
	// {"name":"Field","outline":{"type":"Polygon","coordinates":[[[0,0],[4,0],[4,2],[0,2],[0,0]]]},"address":{"location":[2,1]}} <nil>
}

func TestMappedFields(t *testing.T) {
	fields, err := geo.MappedFields(json.RawMessage(`{"properties":{"type":{"type":"text"},
		"shape":{"type":"geo_shape","orientation":"LEFT"},"address":{"properties":{"location":{"type":"geo_point"}}}}}`))
	require.NoError(t, err)
	assert.Equal(t, []geo.Field{{Name: "address.location", Type: geo.Point}, {Name: "shape", Type: geo.Shape, Clockwise: true}}, fields)
}

func TestReadFeatureFindsFieldsAsTheServerDoes(t *testing.T) {
	fields := []geo.Field{{Name: "a.at", Type: geo.Point}, shapeField}
	for _, c := range []struct{ document, properties, part, back string }{
		{`{"a":{"at":"2,1","n":1.10}}`, `{"a":{"n":1.10}}`, "POINT (1 2)", `{"a":{"n":1.10,"at":[1,2]}}`},
		{`{"a":{"at":[1,2]},"shape":null}`, `{"shape":null}`, "POINT (1 2)", `{"shape":null,"a":{"at":[1,2]}}`},
		{`{"a.at":[1,2]}`, `{}`, "POINT (1 2)", `{"a":{"at":[1,2]}}`},
		{`{"a":[{"at":[1,2]},{},{"at":"4,3"}]}`, `{"a":[{"at":[1,2]},{},{"at":"4,3"}]}`, "MULTIPOINT (1 2,3 4)", `{"a":[{"at":[1,2]},{},{"at":"4,3"}]}`},
	} {
		feature, warnings, err := geo.ReadFeature(json.RawMessage(c.document), fields)
		require.NoError(t, err)
		assert.Empty(t, warnings)
		assert.Equal(t, c.properties, string(feature.Properties))
		require.Len(t, feature.Parts, 1)
		assert.Equal(t, "a.at", feature.Parts[0].Name)
		assert.Equal(t, geoJSON(t, wkt(t, c.part)), geoJSON(t, feature.Parts[0].Geometry))
		back, _, err := feature.Document(geo.DocumentOptions{Fields: fields})
		require.NoError(t, err)
		assert.Equal(t, c.back, string(back))
	}
}

func TestReadFeatureKeepsWhatItCannotRead(t *testing.T) {
	feature, warnings, err := geo.ReadFeature(json.RawMessage(`{"point":"n/a"}`), []geo.Field{pointField})
	require.NoError(t, err)
	assert.Empty(t, feature.Parts)
	assert.JSONEq(t, `{"point":"n/a"}`, string(feature.Properties))
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], `"n/a" is not a point`)
}

func TestAPartThatMatchesNoFieldIsAWarning(t *testing.T) {
	for name, cause := range map[string]string{"roof": `part "roof" was not written`, "": "has no name"} {
		feature := geo.Feature{Parts: []geo.Part{{Name: name, Geometry: wkt(t, "POINT (1 2)")}, {Name: "point", Geometry: wkt(t, "POINT (3 4)")}}}
		document, warnings, err := feature.Document(geo.DocumentOptions{Fields: []geo.Field{pointField, shapeField}})
		require.NoError(t, err)
		assert.JSONEq(t, `{"point":[3,4]}`, string(document))
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], cause)
	}
}

func TestGeometryReplacesNoAttribute(t *testing.T) {
	for _, properties := range []string{`{"point":"of order"}`, `{"point":[5,6]}`} {
		feature := geo.Feature{Properties: json.RawMessage(properties), Parts: []geo.Part{{Geometry: wkt(t, "POINT (1 2)")}}}
		_, _, err := feature.Document(geo.DocumentOptions{Fields: []geo.Field{pointField}})
		require.ErrorContains(t, err, "give the geometry field another name")
	}
}

func TestMendChangesOnlyWhatNeedsIt(t *testing.T) {
	const sound = `{"point":["2.50,1",{"lat":1,"lon":2}],"shape":"POLYGON ((0 0,1 1,1 0,0 0))"}`
	for _, c := range []struct {
		crs      geo.CRS
		in, want string
	}{
		{"", sound, sound},
		{"", `{"shape":"POLYGON ((0 0,1 0,1 0,1 1))"}`, `{"shape":{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,0]]]}}`},
		{"", `{"point":"LINESTRING (0 0,2 0)","shape":[1,2]}`, `{"point":[1,0],"shape":{"type":"Point","coordinates":[1,2]}}`},
		{"EPSG:32631", `{"point":[500000,0],"shape":null}`, `{"point":[3,0],"shape":null}`},
	} {
		feature := geo.Feature{Properties: json.RawMessage(c.in), CRS: c.crs}
		document, _, err := feature.Document(geo.DocumentOptions{Mend: []geo.Field{pointField, shapeField}})
		require.NoError(t, err)
		assert.Equal(t, c.want, string(document))
	}
}
