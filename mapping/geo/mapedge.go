package geo

import (
	"math"
	"slices"
)

// The servers cut every polygon at ±180, and pair up the places where its rings meet that line as
// if each were a crossing. A ring that only touches it can have a notch filled in, or be refused.

// hairsBreadth is about 5 mm. The servers index longitudes in steps of 8.4e-8 degrees, so a search
// cannot tell that a corner was moved by it.
const hairsBreadth = 5e-8

func (p position) onAntimeridian() bool { return math.Abs(p.x.value) == halfTurn }

// clearOfAntimeridian moves the corners where a polygon touches ±180, unless the servers get it
// right as it is. The rings must wind with the polygon's inside on their left.
func (p piece) clearOfAntimeridian() (_ piece, moved bool) {
	if p.touchesPlainly() {
		return p, false
	}
	cleared := convert(p, path.clearOfAntimeridian)
	if slices.EqualFunc(p, cleared, slices.Equal) {
		return p, false
	}
	return convert(cleared, path.withShortEdges), true
}

// touchesPlainly is true of a polygon that lies within the map, and whose outer ring alone meets
// each side of it, along one stretch at most.
func (p piece) touchesPlainly() bool {
	if west, east := p[0].longitudes(); west < -halfTurn || east > halfTurn {
		return false
	}
	arrivals := map[float64]int{}
	for i, at := range p[0][1:] {
		if at.onAntimeridian() && p[0][i].x.value != at.x.value {
			arrivals[at.x.value]++
		}
	}
	return arrivals[halfTurn] <= 1 && arrivals[-halfTurn] <= 1 &&
		!slices.ContainsFunc(p[1:], func(hole path) bool { return slices.ContainsFunc(hole, position.onAntimeridian) })
}

// clearOfAntimeridian moves an edge along ±180 towards the inside, and a lone corner there towards
// its neighbours. A corner where the ring crosses stays.
func (p path) clearOfAntimeridian() path {
	corners := p[:len(p)-1]
	cleared := slices.Clone(corners)
	for i, at := range corners {
		if !at.onAntimeridian() {
			continue
		}
		before, after := corners[(i+len(corners)-1)%len(corners)], p[i+1]
		var eastwards float64
		switch x := at.x.value; {
		case after.x.value == x:
			eastwards = at.y.value - after.y.value
		case before.x.value == x:
			eastwards = before.y.value - at.y.value
		case before.x.value < x == (after.x.value < x):
			eastwards = after.x.value - x
		default:
			continue
		}
		cleared[i].x = computed(at.x.value + math.Copysign(hairsBreadth, eastwards))
	}
	return append(cleared, cleared[0])
}

// endsAtMapEdge is true of a ring that was cut off at ±180: it runs along that line, each of its
// edges that could cross ends there, and it makes sense on the flat map.
func (p path) endsAtMapEdge() bool {
	runsAlong, long := false, false
	for i, to := range p[1:] {
		from := p[i]
		span := math.Abs(to.x.value - from.x.value)
		if span > longestFlatEdge && !from.onAntimeridian() && !to.onAntimeridian() || math.Abs(to.x.value) > halfTurn {
			return false
		}
		runsAlong, long = runsAlong || span == 0 && to.onAntimeridian(), long || span > longestFlatEdge
	}
	return runsAlong && long && p.line().IsSimple()
}
