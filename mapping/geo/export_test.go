package geo

import "github.com/peterstace/simplefeatures/geom"

// Geom lets the tests measure a geometry.
func (g Geometry) Geom() geom.Geometry { return g.simple() }
