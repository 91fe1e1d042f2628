package geo

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/peterstace/simplefeatures/geom"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
)

// Geometry is a point, line or polygon, or several of them. It is immutable, and the zero value is
// empty. As JSON it is a GeoJSON geometry, or null when empty.
type Geometry struct {
	shape shape
	multi bool
	// pieces holds each point, line or polygon; members is for a collection.
	pieces  []piece
	members []Geometry
}

// shape counts the brackets around a position in GeoJSON's coordinates of a single geometry.
type shape int

const (
	point shape = iota
	line
	polygon
)

var shapeNames = [...]string{point: "Point", line: "LineString", polygon: "Polygon"}

const collectionName = "GeometryCollection"

// A piece is a polygon's rings, or the one path of a line or point.
type (
	piece []path
	path  []position
)

type position struct{ x, y, z ordinate }

// ordinate keeps a number's text beside its value. A height that is absent has no text.
type ordinate struct {
	value float64
	text  string
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{eserr.ErrInvalid}, args...)...)
}

var errNesting = fmt.Errorf("the geometry's nesting is %w: the limit is %d levels", eserr.ErrTooLarge, maxNesting)

// maxNesting leaves a document around the geometry well within [mapping.MaxNesting].
const maxNesting = mapping.MaxNesting / 10

func computed(value float64) ordinate {
	return ordinate{value, strconv.FormatFloat(value, 'f', -1, 64)}
}

func parseOrdinate(text string) (ordinate, error) {
	text = strings.TrimSpace(text)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return ordinate{}, invalid("the coordinate %.40q is not a finite number", text)
	}
	if !jsontext.Value(text).IsValid() { // Such as "+1" or ".5".
		return computed(value), nil
	}
	return ordinate{value, text}, nil
}

func parsePosition(texts ...string) (p position, err error) {
	if len(texts) != 2 && len(texts) != 3 {
		return p, invalid("a position needs two or three numbers, not %d", len(texts))
	}
	for i, target := range []*ordinate{&p.x, &p.y, &p.z}[:len(texts)] {
		if *target, err = parseOrdinate(texts[i]); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p position) xy() geom.XY { return geom.XY{X: p.x.value, Y: p.y.value} }

func (p position) String() string { return "[" + p.x.text + ", " + p.y.text + "]" }

func (p position) turned(turns int) position {
	if turns != 0 {
		p.x = computed(p.x.value + 360*float64(turns))
	}
	return p
}

func midpoint(a, b position) position {
	middle := position{x: computed((a.x.value + b.x.value) / 2), y: computed((a.y.value + b.y.value) / 2)}
	if a.z.text != "" {
		middle.z = computed((a.z.value + b.z.value) / 2)
	}
	return middle
}

func (p path) longitudes() (west, east float64) {
	west, east = math.Inf(1), math.Inf(-1)
	for _, at := range p {
		west, east = min(west, at.x.value), max(east, at.x.value)
	}
	return west, east
}

func (p path) turned(turns int) path {
	moved := make(path, len(p))
	for i, at := range p {
		moved[i] = at.turned(turns)
	}
	return moved
}

func pointAt(p position) Geometry { return Geometry{pieces: []piece{{{p}}}} }

func collect(members []Geometry) Geometry {
	return Geometry{members: slices.DeleteFunc(members, Geometry.IsEmpty)}
}

// IsEmpty reports whether the geometry has no position.
func (g Geometry) IsEmpty() bool { return len(g.pieces) == 0 && len(g.members) == 0 }

func (g Geometry) isPoint() bool { return g.shape == point && !g.multi && len(g.pieces) == 1 }

func (g Geometry) typeName() string {
	switch {
	case len(g.pieces) == 0:
		return collectionName
	case g.multi:
		return "Multi" + shapeNames[g.shape]
	}
	return shapeNames[g.shape]
}

// mapPieces gives a copy of the geometry with each piece replaced.
func (g Geometry) mapPieces(change func(shape, piece) (piece, error)) (_ Geometry, err error) {
	g.pieces, g.members = slices.Clone(g.pieces), slices.Clone(g.members)
	for i := range g.pieces {
		if g.pieces[i], err = change(g.shape, slices.Clone(g.pieces[i])); err != nil {
			return Geometry{}, err
		}
	}
	for i := range g.members {
		if g.members[i], err = g.members[i].mapPieces(change); err != nil {
			return Geometry{}, err
		}
	}
	return g, nil
}

// allPieces iterates over the pieces, those of a collection's members too.
func (g Geometry) allPieces(yield func(shape, piece) bool) { g.walkPieces(yield) }

func (g Geometry) walkPieces(yield func(shape, piece) bool) bool {
	return !slices.ContainsFunc(g.pieces, func(p piece) bool { return !yield(g.shape, p) }) &&
		!slices.ContainsFunc(g.members, func(member Geometry) bool { return !member.walkPieces(yield) })
}

func (g Geometry) positions() path {
	var all path
	for _, paths := range g.allPieces {
		for _, p := range paths {
			all = append(all, p...)
		}
	}
	return all
}

// simple converts the geometry for the simplefeatures library, in two dimensions and unchecked.
func (g Geometry) simple() geom.Geometry {
	switch {
	case len(g.pieces) == 0:
		return geom.NewGeometryCollection(convert(g.members, Geometry.simple)).AsGeometry()
	case !g.multi:
		return g.pieces[0].geom(g.shape)
	case g.shape == point:
		return geom.NewMultiPoint(convert(g.pieces, piece.point)).AsGeometry()
	case g.shape == line:
		return geom.NewMultiLineString(convert(g.pieces, piece.line)).AsGeometry()
	}
	return geom.NewMultiPolygon(convert(g.pieces, piece.polygon)).AsGeometry()
}

func (p piece) geom(s shape) geom.Geometry {
	switch s {
	case point:
		return p.point().AsGeometry()
	case line:
		return p.line().AsGeometry()
	default:
		return p.polygon().AsGeometry()
	}
}

func (p piece) point() geom.Point     { return p[0][0].xy().AsPoint() }
func (p piece) line() geom.LineString { return p[0].line() }
func (p piece) polygon() geom.Polygon { return geom.NewPolygon(convert(p, path.line)) }

func (p path) line() geom.LineString {
	values := make([]float64, 0, 2*len(p))
	for _, at := range p {
		values = append(values, at.x.value, at.y.value)
	}
	return geom.NewLineString(geom.NewSequence(values, geom.DimXY))
}

func (p path) isClockwise() bool { return piece{p}.polygon().Area(geom.SignedArea) < 0 }

func convert[From, To any](values []From, one func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = one(value)
	}
	return converted
}
