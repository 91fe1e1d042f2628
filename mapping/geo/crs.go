package geo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// CRS names a coordinate system by authority and code, as in "EPSG:27700". In every system x is the
// easting or longitude, as in GeoJSON.
type CRS string

// WGS84 is longitude and latitude as the servers and GeoJSON have them.
const WGS84 CRS = "EPSG:4326"

const webMercator CRS = "EPSG:3857"

// ErrUnknownCRS marks a coordinate system that this build cannot reproject. The error also matches
// eserr.ErrInvalid.
var ErrUnknownCRS = errors.New("unknown coordinate system")

var (
	crsSpelling = regexp.MustCompile(
		`^(?:URN:(?:X-)?OGC:DEF:CRS:|HTTPS?://[^/]+/(?:DEF/CRS|GML/SRS|REF)/|\+INIT=)?` +
			`(EPSG|ESRI|OGC|CRS|IGNF)(?:\.XML#|[:/](?:[0-9.]*[:/])??|) *([A-Z0-9_]+)(?:/(?:PROJ4|OGCWKT|ESRIWKT))?/?$`)
	crsCode    = regexp.MustCompile(`^[0-9]+$`)
	crsAliases = map[CRS]CRS{
		"WGS84": WGS84, "WGS 84": WGS84, "LL-WGS84": WGS84, "CRS:84": WGS84, "OGC:CRS84": WGS84,
		"OGC:CRS84H": WGS84, "EPSG:4979": WGS84,
		"CRS:83": "EPSG:4269", "OGC:CRS83": "EPSG:4269", "CRS:27": "EPSG:4267", "OGC:CRS27": "EPSG:4267",
		"EPSG:900913": webMercator, "EPSG:3785": webMercator, "EPSG:102100": webMercator,
		"ESRI:102100": webMercator, "ESRI:102113": webMercator,
	}
)

// ParseCRS reads a system's usual spellings: "EPSG:27700" in any case, a bare code, and the OGC's
// URNs and URLs. Names of one system, such as CRS84 and EPSG:4326, give the same result.
func ParseCRS(text string) (CRS, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if crsCode.MatchString(name) {
		name = "EPSG:" + name
	}
	match := crsSpelling.FindStringSubmatch(name)
	if match != nil {
		name = match[1] + ":" + match[2]
	}
	if alias, ok := crsAliases[CRS(name)]; ok {
		return alias, nil
	}
	if match == nil {
		return "", invalid("%.80q does not name a coordinate system: give its code, such as EPSG:27700", text)
	}
	return CRS(name), nil
}

// Transform turns a position into degrees on WGS 84. It is safe for concurrent use.
type Transform func(x, y float64) (lon, lat float64, err error)

// Projections finds the transform from a system, such as [Builtin] does. It is called for each
// feature, with a name as [ParseCRS] gives it.
type Projections func(CRS) (Transform, error)

// find gives nil where nothing is to be done, so that coordinates keep their digits.
func (p Projections) find(crs CRS) (Transform, error) {
	if crs == "" || crs == WGS84 {
		return nil, nil //nolint:nilnil // No transform is a result.
	}
	crs, err := ParseCRS(string(crs))
	if err != nil || crs == WGS84 {
		return nil, err
	}
	if p == nil {
		p = Builtin
	}
	transform, err := p(crs)
	if err != nil {
		return nil, err
	}
	return func(x, y float64) (lon, lat float64, err error) {
		lon, lat, err = transform(x, y)
		if err != nil || !(math.Abs(lon) <= fullTurn && math.Abs(lat) <= 90) {
			return 0, 0, fmt.Errorf("lie outside %s: %w", crs, cmp.Or(err, errOutside))
		}
		return lon, lat, nil
	}, nil
}

var errOutside = errors.New("is that their coordinate system?")

// Projected gives a geometry in WGS 84 with its positions in another system, to a ten-millionth of its unit.
// The function turns a longitude and a latitude into that system's x and y.
func (g Geometry) Projected(to func(lon, lat float64) (x, y float64, err error)) (Geometry, error) {
	return g.mapPieces(func(_ shape, paths piece) (piece, error) {
		for i := range paths {
			paths[i] = slices.Clone(paths[i])
			for j, at := range paths[i] {
				x, y, err := to(at.x.value, at.y.value)
				if err != nil {
					return nil, invalid("the coordinates %s cannot be projected: %w", at, err)
				}
				paths[i][j].x, paths[i][j].y = computed(math.Round(x*1e7)/1e7), computed(math.Round(y*1e7)/1e7)
			}
		}
		return paths, nil
	})
}

func (g Geometry) reproject(transform Transform) (Geometry, error) {
	if transform == nil {
		return g, nil
	}
	return g.mapPieces(func(_ shape, paths piece) (_ piece, err error) {
		for i := range paths {
			if paths[i], err = paths[i].reproject(transform); err != nil {
				return nil, err
			}
		}
		return paths, nil
	})
}

func (p path) reproject(transform Transform) (path, error) {
	projected := make(path, 0, len(p))
	for i, at := range p {
		to, err := at.reproject(transform)
		if err != nil {
			return nil, err
		}
		// On a projected map, an edge's middle shows which way round the world it goes.
		inDegrees := math.Abs(to.x.value-at.x.value) < 1
		if i > 0 && !inDegrees && math.Abs(to.x.value-projected[len(projected)-1].x.value) > halfTurn {
			middle, err := midpoint(p[i-1], at).reproject(transform)
			if err != nil {
				return nil, err
			}
			projected = append(projected, middle)
		}
		projected = append(projected, to)
	}
	return projected, nil
}

func (p position) reproject(transform Transform) (position, error) {
	lon, lat, err := transform(p.x.value, p.y.value)
	if err != nil {
		return position{}, invalid("the coordinates %s %w", p, err)
	}
	// A billionth of a degree is a tenth of a millimetre.
	p.x, p.y = computed(math.Round(lon*1e9)/1e9), computed(math.Round(lat*1e9)/1e9)
	return p, nil
}
