package geo_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping/geo"
)

var seedGeometries = []string{
	`{"type":"Polygon","coordinates":[[[170,0],[-170,0],[-170,9],[170,9],[170,0]],[[175,1],[176,1],[176,2],[175,1]]]}`,
	`{"type":"polygon","orientation":"left","coordinates":[[[-100,0,1],[-100,1,1],[100,1,1],[100,0,1]]]}`,
	`{"type":"GeometryCollection","geometries":[{"type":"MultiLineString","coordinates":[[[0,0],[1.10,1]]]},null]}`,
	`{"type":"envelope","coordinates":[[170,10],[-170,-10]]}`, `"BBOX (-180,180,90,-90)"`, `"MULTIPOINT (1 2, (+3 .4))"`,
	`"GEOMETRYCOLLECTION (POINT Z (1 2 3), LINESTRING (0 0, 190 1), MULTIPOLYGON (((0 0,1 0,1 0,1 1)), EMPTY))"`,
	`{"lat":"1.5","lon":181}`, `[[1,2],"3,4","u4pruyd",{"geohash":"s"}]`, `null`,
}

func FuzzGeometryRoundTrips(f *testing.F) {
	for _, seed := range seedGeometries {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var first, second geo.Geometry
		if first.UnmarshalJSON(text) != nil {
			return
		}
		written, err := json.Marshal(first)
		require.NoError(t, err)
		require.NoError(t, second.UnmarshalJSON(written), "%s", written)
		rewritten, err := json.Marshal(second)
		require.NoError(t, err)
		require.Equal(t, string(written), string(rewritten))
		require.Equal(t, first.IsEmpty(), first.Geom().IsEmpty())
	})
}

func FuzzWhatIsStoredCanBeReadAndStoredAgain(f *testing.F) {
	for _, seed := range seedGeometries {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, isShape bool) {
		field := geo.Field{Name: "g", Type: geo.Point}
		if isShape {
			field.Type = geo.Shape
		}
		read, err := field.Decode(text)
		if err != nil {
			return
		}
		stored, _, err := field.Encode(read)
		if err != nil || read.IsEmpty() {
			return
		}
		require.True(t, json.Valid(stored), "%s", stored)
		again, err := field.Decode(stored)
		require.NoError(t, err, "%s", stored)
		require.False(t, again.IsEmpty(), "%s", stored)
		_, _, err = field.Encode(again)
		require.NoError(t, err, "%s", stored)
	})
}

func FuzzACRSHasOneName(f *testing.F) {
	for _, seed := range []string{"epsg:27700", "4326", "urn:ogc:def:crs:OGC:1.3:CRS84", "http://www.opengis.net/def/crs/EPSG/0/3857"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if crs, err := geo.ParseCRS(text); err == nil {
			again, err := geo.ParseCRS(string(crs))
			require.NoError(t, err)
			require.Equal(t, crs, again)
		}
	})
}
