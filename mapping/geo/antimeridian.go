package geo

import (
	"fmt"
	"math"
	"slices"
)

const (
	halfTurn = 180.0
	fullTurn = 360.0
	// longestFlatEdge is the threshold of the rule in the package comment.
	longestFlatEdge = 270.0
)

// unwrap applies the antimeridian rule: after a crossing, longitudes count on past ±180.
func (r *repairer) unwrap(p path, ring bool) (path, error) {
	crossings := make([]int, len(p))
	total, alongPole, flat := 0, 0, ring && p.endsAtMapEdge()
	for i := 1; i < len(p); i++ {
		from, to := p[i-1], p[i]
		span := math.Abs(to.x.value - from.x.value)
		switch {
		case ring && math.Abs(from.y.value) == 90 && from.y.value == to.y.value:
			alongPole = i
		case span <= halfTurn || span == fullTurn:
		case span <= longestFlatEdge || flat:
			r.warnOfEdge(from, to, "straight across the map, not over the antimeridian")
		default:
			r.warnOfEdge(from, to, "over the antimeridian")
			crossings[i] = int(math.Round((from.x.value - to.x.value) / fullTurn))
			total += crossings[i]
		}
	}
	if ring && total != 0 {
		if alongPole == 0 {
			return nil, invalid("the ring that begins at %s crosses the antimeridian and does not cross back; "+
				"to enclose a pole, close it along latitude 90 or -90, and otherwise add a point to its longest edge", p[0])
		}
		// An edge along a pole has no length, so it can go either way.
		crossings[alongPole] = -total
	}
	unwrapped, turns := make(path, len(p)), 0
	for i, at := range p {
		turns += crossings[i]
		unwrapped[i] = at.turned(turns)
	}
	return unwrapped, nil
}

func (r *repairer) warnOfEdge(from, to position, way string) {
	if len(r.warnings) == 0 {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"the edge from %s to %s was taken to run %s; to choose the way, add a point in its middle", from, to, way))
	}
}

// align moves unwrapped paths by whole turns: the first to have its middle within ±180, the holes into it.
func align(paths piece) (piece, error) {
	west, east := paths[0].longitudes()
	if east-west > fullTurn {
		return nil, invalid("the shape that begins at %s spans more than 360 degrees of longitude", paths[0][0])
	}
	turns := -int(math.RoundToEven((west + east) / 2 / fullTurn))
	paths[0] = paths[0].turned(turns)
	middle := (west+east)/2 + fullTurn*float64(turns)
	for i := 1; i < len(paths); i++ {
		holeWest, holeEast := paths[i].longitudes()
		paths[i] = paths[i].turned(int(math.Round((middle - (holeWest+holeEast)/2) / fullTurn)))
	}
	return paths, nil
}

// withShortEdges halves each edge that a reader could take to cross the antimeridian.
func (p path) withShortEdges() path {
	short := make(path, 0, len(p))
	for i, at := range p {
		if i > 0 {
			if span := math.Abs(at.x.value - p[i-1].x.value); span > halfTurn && span != fullTurn {
				short = append(short, midpoint(p[i-1], at))
			}
		}
		short = append(short, at)
	}
	return short
}

// resolve spells out what the server takes a stored shape to mean: a ring that is wider than 180
// degrees and winds against the field's orientation crosses the antimeridian, and nothing else does.
func (r shapeReader) resolve(g Geometry) Geometry {
	if !r.stored {
		return g
	}
	resolved, _ := g.mapPieces(func(s shape, paths piece) (piece, error) {
		west, east := paths[0].longitudes()
		if s == polygon && east-west > halfTurn && east-west != fullTurn && paths[0].isClockwise() != r.clockwise {
			paths = convert(paths, path.eastOfGreenwich)
		}
		return convert(paths, path.withShortEdges), nil
	})
	return resolved
}

func (p path) eastOfGreenwich() path {
	moved := slices.Clone(p)
	for i, at := range moved {
		if at.x.value < 0 {
			moved[i] = at.turned(1)
		}
	}
	return moved
}

// centroid takes pieces on both sides of the antimeridian, such as Fiji's, as lying together.
func (g Geometry) centroid() position {
	joined, _ := g.mapPieces(func(_ shape, paths piece) (piece, error) {
		if _, east := paths[0].longitudes(); east < 0 {
			return convert(paths, func(p path) path { return p.turned(1) }), nil
		}
		return paths, nil
	})
	west, east := g.positions().longitudes()
	if joinedWest, joinedEast := joined.positions().longitudes(); east-west > halfTurn && joinedEast-joinedWest < min(east-west, longestFlatEdge) {
		g = joined
	}
	centre, ok := g.simple().Centroid().XY()
	if !ok || math.IsNaN(centre.X+centre.Y) || math.IsInf(centre.X+centre.Y, 0) { // There is no area or no length.
		centre, _ = g.simple().Envelope().Center().XY()
	}
	return position{x: computed(math.Remainder(centre.X, fullTurn)), y: computed(centre.Y)}
}
