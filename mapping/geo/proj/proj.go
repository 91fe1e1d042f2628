// Package proj reprojects from any coordinate system, with the PROJ library. It needs cgo, PROJ 8 or
// later with pkg-config (on Debian, libproj-dev), and the build tag "proj". Without the tag it has
// only the systems of [geo.Builtin], so a host can wire in [Lookup] either way.
//
// It uses no datum grids, so the result does not depend on the files that a machine has.
package proj

import "github.com/esthread/esthread/mapping/geo"

// Lookup finds the transform from a system to WGS 84. It is a [geo.Projections].
func Lookup(crs geo.CRS) (geo.Transform, error) { return lookup(crs) }
