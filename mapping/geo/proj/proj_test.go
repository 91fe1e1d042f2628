package proj_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/sharedtest"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/geo/proj"
)

func ExampleLookup() {
	transform, err := proj.Lookup("EPSG:27700")
	if err != nil {
		panic(err)
	}
	lon, lat, err := transform(530043, 180358)
	fmt.Printf("%.3f %.3f %v\n", lon, lat, err)
	// Output: -0.128 51.507 <nil>
}

func metresApart(lon1, lat1, lon2, lat2 float64) float64 {
	const metresPerDegree = 111_700 // The most, at a pole.
	return metresPerDegree * math.Hypot(math.Remainder(lon1-lon2, 360)*math.Cos(lat1*math.Pi/180), lat1-lat2)
}

// checkTable returns how many of the reference positions are in a system that projections knows.
func checkTable(t *testing.T, projections geo.Projections) (known int) {
	t.Helper()
	file, err := os.Open(sharedtest.Path(t, "geo/reprojection.csv"))
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	for _, row := range rows[1:] {
		var numbers [4]float64
		for i := range numbers {
			numbers[i], err = strconv.ParseFloat(row[i+1], 64)
			require.NoError(t, err)
		}
		transform, err := projections(geo.CRS("EPSG:" + row[0]))
		if errors.Is(err, geo.ErrUnknownCRS) {
			continue
		}
		require.NoError(t, err)
		lon, lat, err := transform(numbers[0], numbers[1])
		require.NoError(t, err)
		assert.Less(t, metresApart(lon, lat, numbers[2], numbers[3]), 1.0, row)
		known++
	}
	return known
}

func TestBuiltinSystemsAreWithinAMetre(t *testing.T) {
	assert.Equal(t, 25, checkTable(t, geo.Builtin))
}

func TestAnUnknownSystemIsRefusedByName(t *testing.T) {
	_, err := proj.Lookup("EPSG:999999")
	require.ErrorIs(t, err, geo.ErrUnknownCRS)
	require.ErrorContains(t, err, "EPSG:999999")
}

func TestTheInstalledProgramsAreWithinAMetre(t *testing.T) {
	assert.Equal(t, 44, checkTable(t, proj.ByProgram))
	transform, err := proj.ByProgram("EPSG:3035")
	require.NoError(t, err)
	_, _, err = transform(1e9, 1e9)
	require.ErrorContains(t, err, "no result")
	_, err = proj.ByProgram("EPSG:999999")
	require.ErrorIs(t, err, geo.ErrUnknownCRS)
}

func TestWithoutPROJTheErrorSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := proj.ByProgram("EPSG:2157")
	require.ErrorIs(t, err, geo.ErrUnknownCRS)
	require.ErrorContains(t, err, "proj-bin")
}

// Each system's false origin lies at a place that its definition names, whichever axis it lists first.
func TestNationalGridsGoBothWays(t *testing.T) {
	for crs, origin := range map[geo.CRS]struct{ x, y, lon, lat float64 }{
		"EPSG:2154": {700_000, 6_600_000, 3, 46.5}, "EPSG:3035": {4_321_000, 3_210_000, 10, 52},
		"EPSG:7856": {500_000, 10_000_000, 153, 0}, "EPSG:2193": {1_600_000, 10_000_000, 173, 0}, "ESRI:102003": {0, 0, -96, 37.5},
	} {
		forward, err := proj.Lookup(crs)
		require.NoError(t, err)
		lon, lat, err := forward(origin.x, origin.y)
		require.NoError(t, err)
		assert.Less(t, metresApart(lon, lat, origin.lon, origin.lat), 1.0, crs)
		back, err := proj.Inverse(crs)
		require.NoError(t, err)
		x, y, err := back(lon, lat)
		require.NoError(t, err)
		assert.Less(t, math.Hypot(x-origin.x, y-origin.y), 0.01, crs)
	}
}
