package geo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
)

func TestParseCRS(t *testing.T) {
	for want, spellings := range map[geo.CRS][]string{
		"EPSG:27700": {
			"EPSG:27700", " epsg:27700 ", "EPSG: 27700", "EPSG 27700", "EPSG27700", "EPSG::27700", "27700", "+init=epsg:27700",
			"urn:ogc:def:crs:EPSG::27700", "urn:ogc:def:crs:EPSG:6.6:27700", "urn:x-ogc:def:crs:EPSG:27700",
			"http://www.opengis.net/def/crs/EPSG/0/27700", "http://www.opengis.net/gml/srs/epsg.xml#27700",
			"https://spatialreference.org/ref/epsg/27700/proj4/",
		},
		geo.WGS84: {
			"EPSG:4326", "WGS84", "CRS84", "CRS:84", "urn:ogc:def:crs:OGC:1.3:CRS84", "urn:ogc:def:crs:OGC::CRS84",
			"http://www.opengis.net/def/crs/OGC/1.3/CRS84",
		},
		"EPSG:3857":   {"EPSG:900913", "ESRI:102100"},
		"ESRI:102003": {"esri:102003"},
	} {
		for _, spelling := range spellings {
			got, err := geo.ParseCRS(spelling)
			require.NoError(t, err, spelling)
			assert.Equal(t, want, got, spelling)
		}
	}
	for _, refused := range []string{"", "EPSG:", "British grid", "+proj=merc"} {
		_, err := geo.ParseCRS(refused)
		require.ErrorIs(t, err, eserr.ErrInvalid, refused)
	}
}

func TestEveryUTMZoneHasItsMeridian(t *testing.T) {
	for crs, meridian := range map[geo.CRS]float64{
		"EPSG:32601": -177, "EPSG:32660": 177, "EPSG:25828": -15, "EPSG:25838": 45,
		"EPSG:26901": -177, "EPSG:26923": -45, "EPSG:9712": -39, "EPSG:3372": 171, "EPSG:3373": 177,
	} {
		transform, err := geo.Builtin(crs)
		require.NoError(t, err)
		lon, _, err := transform(500_000, 5_000_000)
		require.NoError(t, err)
		assert.InDelta(t, meridian, lon, 1e-9, crs)
	}
}

func TestAMissingSystemIsRefusedByName(t *testing.T) {
	err := geo.Feature{CRS: "EPSG:2154"}.CheckCoordinates(nil)
	require.ErrorIs(t, err, geo.ErrUnknownCRS)
	require.ErrorContains(t, err, "EPSG:2154")
	require.ErrorContains(t, err, "proj-bin")
}

func TestCoordinatesOutsideTheirSystem(t *testing.T) {
	for _, crs := range []geo.CRS{"EPSG:27700", "EPSG:4258"} {
		feature := geo.Feature{CRS: crs, Parts: []geo.Part{{Geometry: wkt(t, "POINT (16832542 -4011198)")}}}
		require.ErrorContains(t, feature.CheckCoordinates(nil), "[16832542, -4011198] lie outside "+string(crs))
	}
}

func TestAProjectedEdgeKeepsItsWayRoundTheWorld(t *testing.T) {
	for _, c := range []struct {
		crs    geo.CRS
		line   string
		length float64
	}{
		{"EPSG:3857", "LINESTRING (-18924313.434857 0, 18924313.434857 0)", 340},
		{"EPSG:32660", "LINESTRING (500000 0, 1000000 0)", 4.49},
	} {
		feature := geo.Feature{CRS: c.crs, Parts: []geo.Part{{Geometry: wkt(t, c.line)}}}
		document, _, err := feature.Document(geo.DocumentOptions{Fields: []geo.Field{shapeField}})
		require.NoError(t, err)
		read, _, err := geo.ReadFeature(document, []geo.Field{shapeField})
		require.NoError(t, err)
		assert.InDelta(t, c.length, read.Parts[0].Geometry.Geom().Length(), 0.01)
	}
}
