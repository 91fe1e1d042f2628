package geo

import (
	"slices"
	"strings"
)

// coordinates are the nested lists of GeoJSON or WKT: one position's numbers, or more lists.
type coordinates struct {
	numbers []string
	lists   []coordinates
}

func (c coordinates) isEmpty() bool {
	return len(c.numbers) == 0 && !slices.ContainsFunc(c.lists, func(inner coordinates) bool { return !inner.isEmpty() })
}

// build makes the geometry of a type, whose name may be in any case.
func (c coordinates) build(typeName string) (Geometry, error) {
	lower := strings.ToLower(typeName)
	if lower == "envelope" {
		return c.envelope()
	}
	single, multi := strings.CutPrefix(lower, "multi")
	found := slices.IndexFunc(shapeNames[:], func(name string) bool { return strings.EqualFold(name, single) })
	if found < 0 {
		return Geometry{}, invalid("%.40q is not a type of geometry that the servers index", typeName)
	}
	g := Geometry{shape: shape(found), multi: multi}
	each := []coordinates{c}
	if multi && len(c.numbers) == 0 {
		each = c.lists
	}
	for _, one := range each {
		if one.isEmpty() {
			continue
		}
		built, err := one.piece(g.shape)
		if err != nil {
			return Geometry{}, err
		}
		g.pieces = append(g.pieces, built)
	}
	return g, nil
}

func (c coordinates) piece(s shape) (piece, error) {
	for range polygon - s {
		c = coordinates{lists: []coordinates{c}}
	}
	misnested := func() error { return invalid("the brackets of the coordinates do not fit a %s", shapeNames[s]) }
	if len(c.numbers) > 0 {
		return nil, misnested()
	}
	paths := make(piece, len(c.lists))
	for i, list := range c.lists {
		if len(list.numbers) > 0 || len(list.lists) == 0 {
			return nil, misnested()
		}
		paths[i] = make(path, len(list.lists))
		for j, at := range list.lists {
			if len(at.lists) > 0 {
				return nil, misnested()
			}
			var err error
			if paths[i][j], err = parsePosition(at.numbers...); err != nil {
				return nil, err
			}
		}
	}
	return paths, nil
}

// envelope reads [[west, north], [east, south]]. It runs eastwards, over the antimeridian if need be.
func (c coordinates) envelope() (Geometry, error) {
	corners, err := c.piece(line)
	if err != nil || len(corners[0]) != 2 {
		return Geometry{}, invalid("an envelope is [[west, north], [east, south]]")
	}
	first, second := corners[0][0], corners[0][1]
	if second.x.value < first.x.value {
		second = second.turned(1)
	}
	west, north, east, south := first.x, first.y, second.x, second.y
	switch {
	case north.value < south.value:
		return Geometry{}, invalid("the envelope's north, %s, is below its south, %s", north.text, south.text)
	case first.xy() == second.xy():
		return pointAt(first), nil
	case west.value == east.value || north.value == south.value:
		return Geometry{shape: line, pieces: []piece{{path{first, second}.withShortEdges()}}}, nil
	}
	ring := path{{x: west, y: south}, {x: east, y: south}, {x: east, y: north}, {x: west, y: north}, {x: west, y: south}}
	return Geometry{shape: polygon, pieces: []piece{{ring.withShortEdges()}}}, nil
}
