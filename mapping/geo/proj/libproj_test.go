//go:build proj

package proj_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/geo/proj"
)

func TestTheWholeTableIsWithinAMetre(t *testing.T) {
	assert.Equal(t, 44, checkTable(t, proj.Lookup))
}

func TestBuiltinUTMAgreesWithPROJ(t *testing.T) {
	for _, codes := range [][2]int{{32601, 32660}, {32701, 32760}, {25828, 25837}, {26910, 26919}} {
		for code := codes[0]; code <= codes[1]; code += 3 {
			crs := geo.CRS(fmt.Sprint("EPSG:", code))
			ours, err := geo.Builtin(crs)
			require.NoError(t, err)
			theirs, err := proj.Lookup(crs)
			require.NoError(t, err)
			lon, lat, err := ours(170_000, 6_000_000)
			require.NoError(t, err)
			wantLon, wantLat, err := theirs(170_000, 6_000_000)
			require.NoError(t, err)
			assert.Less(t, metresApart(lon, lat, wantLon, wantLat), 0.01, crs)
		}
	}
}

func TestAPositionOutsideTheSystemIsAnError(t *testing.T) {
	transform, err := proj.Lookup("EPSG:3035")
	require.NoError(t, err)
	_, _, err = transform(1e9, 1e9)
	require.ErrorContains(t, err, "PROJ: ")
}
