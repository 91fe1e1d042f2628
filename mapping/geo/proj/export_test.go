package proj

import "github.com/esthread/esthread/mapping/geo"

// ByProgram is the default build's way to a system that is not built in, which the tests try in either build.
func ByProgram(crs geo.CRS) (geo.Transform, error) { return throughPrograms(crs, toDegrees) }
