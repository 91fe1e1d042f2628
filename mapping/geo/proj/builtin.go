//go:build !proj

package proj

import "github.com/esthread/esthread/mapping/geo"

func lookup(crs geo.CRS) (geo.Transform, error) { return geo.Builtin(crs) }
