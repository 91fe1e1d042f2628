package geo

import (
	"strings"
)

// wktParser reads the servers' dialect of WKT, which simplefeatures does not: BBOX, a third number
// without the keyword Z, and a MULTIPOINT without inner brackets. It also keeps the digits.
type wktParser struct{ rest string }

const wktSpace = " \t\r\n"

func parseWKT(text string) (Geometry, error) {
	parser := wktParser{rest: text}
	g, err := parser.geometry(0)
	if err == nil && parser.peek() != "" {
		return Geometry{}, parser.expected("the end")
	}
	return g, err
}

func (p *wktParser) peek() string {
	p.rest = strings.TrimLeft(p.rest, wktSpace)
	end := strings.IndexAny(p.rest, "(),"+wktSpace)
	if end < 0 {
		return p.rest
	}
	return p.rest[:max(end, 1)]
}

func (p *wktParser) next() string {
	token := p.peek()
	p.rest = p.rest[len(token):]
	return token
}

func (p *wktParser) accept(token string) bool {
	found := strings.EqualFold(p.peek(), token)
	if found {
		p.next()
	}
	return found
}

func (p *wktParser) expected(what string) error {
	return invalid("not valid WKT: expected %s, found %.20q", what, p.rest)
}

// list reads EMPTY, or items in brackets.
func (p *wktParser) list(depth int, item func() error) error {
	switch {
	case depth > maxNesting:
		return errNesting
	case p.accept("EMPTY"):
		return nil
	case !p.accept("("):
		return p.expected(`a type and then "("`)
	}
	for more := true; more; more = p.accept(",") {
		if err := item(); err != nil {
			return err
		}
	}
	if !p.accept(")") {
		return p.expected(`")"`)
	}
	return nil
}

func (p *wktParser) geometry(depth int) (Geometry, error) {
	typeName := strings.ToUpper(p.next())
	p.accept("Z")
	if strings.EqualFold(typeName, collectionName) {
		var members []Geometry
		err := p.list(depth, func() error {
			member, err := p.geometry(depth + 1)
			members = append(members, member)
			return err
		})
		return collect(members), err
	}
	c, err := p.coordinates(depth)
	if err != nil {
		return Geometry{}, err
	}
	switch typeName {
	case "BBOX":
		return boundingBox(c)
	case "POINT":
		c = c.unbracketed()
	case "MULTIPOINT":
		c.lists = convert(c.lists, coordinates.unbracketed)
	}
	return c.build(typeName)
}

func (p *wktParser) coordinates(depth int) (coordinates, error) {
	var c coordinates
	err := p.list(depth, func() (err error) {
		var item coordinates
		if token := p.peek(); token == "(" || strings.EqualFold(token, "EMPTY") {
			item, err = p.coordinates(depth + 1)
			c.lists = append(c.lists, item)
			return err
		}
		for strings.Trim(p.peek(), "(),") != "" {
			item.numbers = append(item.numbers, p.next())
		}
		if len(item.numbers) == 0 {
			return p.expected("a number")
		}
		c.lists = append(c.lists, item)
		return nil
	})
	return c, err
}

func (c coordinates) unbracketed() coordinates {
	if len(c.lists) == 1 {
		return c.lists[0]
	}
	return c
}

func boundingBox(c coordinates) (Geometry, error) {
	var sides []string
	for _, side := range c.lists {
		sides = append(sides, side.numbers...)
	}
	if len(sides) != 4 {
		return Geometry{}, invalid("a BBOX is (west, east, north, south)")
	}
	return coordinates{lists: []coordinates{{numbers: []string{sides[0], sides[2]}}, {numbers: []string{sides[1], sides[3]}}}}.envelope()
}
