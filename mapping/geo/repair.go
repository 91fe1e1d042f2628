package geo

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrNotDegrees marks coordinates that cannot be longitude and latitude. The error also matches
// eserr.ErrInvalid.
var ErrNotDegrees = errors.New("cannot be degrees of longitude and latitude")

// roundingSlack is how far arithmetic in other tools leaves a coordinate past ±180 or ±90.
const roundingSlack = 1e-9

func (g Geometry) checkDegrees() error {
	for _, at := range g.positions() {
		x, y := math.Abs(at.x.value), math.Abs(at.y.value)
		switch {
		case x <= fullTurn && y <= 90+roundingSlack:
		case x <= 90 && y <= halfTurn:
			return invalid("the coordinates %s %w: put the longitude first, or name their coordinate system", at, ErrNotDegrees)
		default:
			return invalid("the coordinates %s %w: name their coordinate system, such as EPSG:3857", at, ErrNotDegrees)
		}
	}
	return nil
}

// repairer makes only changes that leave the place covered as its author meant it.
type repairer struct {
	warnings []string
	// needed says that a server would refuse or misread the geometry as it was.
	needed bool
}

func (r *repairer) repair(g Geometry) (Geometry, error) {
	if err := g.checkDegrees(); err != nil {
		return Geometry{}, err
	}
	return g.mapPieces(func(s shape, paths piece) (piece, error) {
		repaired, err := r.repairPiece(s, slices.Clone(paths))
		if err != nil {
			return nil, err
		}
		west, east := repaired[0].longitudes()
		r.needed = r.needed || east-west >= halfTurn || !slices.EqualFunc(paths, repaired, slices.Equal)
		if s == polygon {
			for i, ring := range repaired {
				if isHole := i > 0; ring.isClockwise() != isHole {
					slices.Reverse(ring)
				}
			}
		}
		return repaired, nil
	})
}

func (r *repairer) repairPiece(s shape, paths piece) (_ piece, err error) {
	for i, p := range paths {
		p = convert(p, position.snapped)
		switch s {
		case point:
			if math.Abs(p[0].x.value) > halfTurn {
				r.warnings = append(r.warnings, fmt.Sprintf("the longitude of %s was brought within ±180", p[0]))
			}
		case line:
			p, err = repairLine(p)
		case polygon:
			p, err = repairRing(p)
		}
		if err != nil {
			return nil, err
		}
		if paths[i], err = r.unwrap(p, s == polygon); err == nil && s == polygon {
			paths[i], err = repairRing(paths[i]) // 180 and -180 may have become one point.
		}
		if err != nil {
			return nil, err
		}
	}
	return align(paths)
}

func (p position) snapped() position {
	p.x, p.y = p.x.snapped(halfTurn), p.y.snapped(90)
	return p
}

func (o ordinate) snapped(limit float64) ordinate {
	if excess := math.Abs(o.value) - limit; excess > 0 && excess <= roundingSlack {
		return computed(math.Copysign(limit, o.value))
	}
	return o
}

func repairLine(p path) (path, error) {
	if len(p) < 2 {
		return nil, invalid("the line at %s has only one point", p[0])
	}
	if distinct := slices.Compact(slices.Clone(p)); len(distinct) > 1 {
		return distinct, nil
	}
	return p, nil
}

func repairRing(p path) (path, error) {
	samePlace := func(a, b position) bool { return a.xy() == b.xy() }
	p = slices.CompactFunc(p, samePlace)
	first, last := p[0], p[len(p)-1]
	if !samePlace(first, last) {
		p = append(p, first)
	} else if first.z.value != last.z.value {
		p[len(p)-1] = first
	}
	if len(p) < 4 {
		return nil, invalid("the ring at %s has fewer than three corners", first)
	}
	return p, nil
}

// validate refuses what no repair can mend without guessing. Polygons may overlap one another, as
// the servers allow.
func (g Geometry) validate() error {
	positions := g.positions()
	if slices.ContainsFunc(positions, func(at position) bool { return (at.z.text == "") != (positions[0].z.text == "") }) {
		return invalid("some positions have a height and some have none")
	}
	for s, paths := range g.allPieces {
		if s != polygon {
			continue
		}
		for _, ring := range paths {
			if !ring.line().IsSimple() {
				return invalid("the ring that begins at %s crosses or touches itself (self-intersection)", ring[0])
			}
		}
		if len(paths) > 1 {
			if err := paths.polygon().Validate(); err != nil {
				return invalid("the holes do not fit the polygon that begins at %s: %w", paths[0][0], err)
			}
		}
	}
	return nil
}
