//go:build !proj

package proj

import "github.com/esthread/esthread/mapping/geo"

func lookup(crs geo.CRS, way direction) (geo.Transform, error) {
	if transform, err := geo.Builtin(crs); err == nil && way == toDegrees {
		return transform, nil
	}
	return throughPrograms(crs, way)
}
