// Package proj reprojects between WGS 84 and any coordinate system, with an installed PROJ.
//
// By default it uses the systems of [geo.Builtin], and for all others the programs cs2cs and projinfo of PROJ 8
// or later, which it looks for on the PATH (on Debian, proj-bin). One cs2cs runs for each system that is in use.
// With cgo and the build tag "proj" it links the library instead (on Debian, libproj-dev), which is faster.
//
// It uses no datum grids, so the result does not depend on the files that a machine has.
package proj

import "github.com/esthread/esthread/mapping/geo"

// Lookup finds the transform from a system to WGS 84. It is a [geo.Projections].
func Lookup(crs geo.CRS) (geo.Transform, error) { return lookup(crs, toDegrees) }

// Inverse finds the way from WGS 84 to a system, for [geo.Geometry.Projected]. It always needs PROJ.
func Inverse(crs geo.CRS) (func(lon, lat float64) (x, y float64, err error), error) {
	return lookup(crs, fromDegrees)
}

type direction int

const (
	toDegrees direction = iota
	fromDegrees
)
