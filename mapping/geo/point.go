package geo

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/mapping"
)

// readPoints reads the spellings of a geo_point. An array of points gives a MultiPoint.
func readPoints(value []byte, depth int) (Geometry, error) {
	if depth > maxNesting {
		return Geometry{}, errNesting
	}
	switch jsontext.Value(value).Kind() {
	case 'n':
		return Geometry{}, nil
	case '"':
		return readPointText(textOf(value))
	case '{':
		return readPointObject(value)
	case '[':
		return readPointArray(value, depth)
	default:
		return Geometry{}, invalid("%.40s is not a point", value)
	}
}

func readPointText(text string) (Geometry, error) {
	if strings.Contains(text, "(") {
		return parseWKT(text)
	}
	numbers := strings.Split(text, ",")
	if len(numbers) == 1 {
		return decodeGeohash(text)
	}
	numbers[0], numbers[1] = numbers[1], numbers[0]
	return pointOf(numbers...)
}

func readPointObject(object []byte) (Geometry, error) {
	members, err := mapping.ParseDocument(object)
	if err != nil {
		return Geometry{}, err
	}
	lat, lon, geohash := members.Get("lat"), members.Get("lon"), members.Get("geohash")
	switch {
	case lat != nil && lon != nil && len(members) == 2:
		return pointOf(textOf(lon), textOf(lat))
	case geohash != nil && len(members) == 1:
		return decodeGeohash(textOf(geohash))
	case members.Get("type") != nil:
		return shapeReader{}.read(object, 0)
	}
	return Geometry{}, invalid(`a point as an object has just "lat" and "lon", or "geohash", or is GeoJSON`)
}

func readPointArray(array []byte, depth int) (Geometry, error) {
	elements, err := elementsOf(array)
	if err != nil {
		return Geometry{}, err
	}
	if len(elements) > 0 && jsontext.Value(elements[0]).Kind() == '0' {
		numbers := make([]string, len(elements))
		for i, element := range elements {
			numbers[i] = textOf(element)
		}
		return pointOf(numbers...)
	}
	points, err := readEach(array, func(element []byte) (Geometry, error) { return readPoints(element, depth+1) })
	return gather(points), err
}

// gather joins a field's several values: points as a MultiPoint, anything else as a collection.
func gather(values []Geometry) Geometry {
	collection := collect(values)
	points := Geometry{multi: true}
	for _, member := range collection.members {
		if member.shape != point || len(member.members) > 0 {
			return collection
		}
		points.pieces = append(points.pieces, member.pieces...)
	}
	return points
}

func pointOf(numbers ...string) (Geometry, error) {
	at, err := parsePosition(numbers...)
	if err != nil {
		return Geometry{}, err
	}
	return pointAt(at), nil
}

// decodeGeohash gives the cell's south-west corner, as the servers do.
func decodeGeohash(hash string) (Geometry, error) {
	const alphabet, longest = "0123456789bcdefghjkmnpqrstuvwxyz", 12
	if hash == "" || strings.Trim(hash, alphabet) != "" {
		return Geometry{}, invalid(`%.40q is not a point: neither "lat,lon", WKT nor a geohash`, hash)
	}
	corner, size := [2]float64{-180, -90}, [2]float64{360, 180}
	for bit := range 5 * min(len(hash), longest) {
		axis := bit % 2
		size[axis] /= 2
		if strings.IndexByte(alphabet, hash[bit/5])&(16>>(bit%5)) != 0 {
			corner[axis] += size[axis]
		}
	}
	return pointAt(position{x: computed(corner[0]), y: computed(corner[1])}), nil
}
