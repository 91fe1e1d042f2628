package geo

import "strings"

// WKT gives the geometry as well-known text, with the digits that it has. An empty one gives "".
func (g Geometry) WKT() string {
	if g.IsEmpty() {
		return ""
	}
	name := strings.ToUpper(g.typeName())
	if g.positions()[0].z.text != "" {
		name += " Z"
	}
	switch {
	case len(g.members) > 0:
		return name + " " + wktList(g.members, Geometry.WKT)
	case g.multi:
		return name + " " + wktList(g.pieces, g.shape.wkt)
	}
	return name + " " + g.shape.wkt(g.pieces[0])
}

func (s shape) wkt(p piece) string {
	if s == polygon {
		return wktList(p, path.wkt)
	}
	return p[0].wkt()
}

func (p path) wkt() string {
	return wktList(p, func(at position) string { return strings.TrimSpace(at.x.text + " " + at.y.text + " " + at.z.text) })
}

func wktList[T any](items []T, text func(T) string) string {
	return "(" + strings.Join(convert(items, text), ", ") + ")"
}
