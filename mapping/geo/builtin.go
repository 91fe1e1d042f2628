package geo

import (
	"math"
	"strconv"
	"strings"
)

// Builtin knows the systems that need no PROJ: Web Mercator, the British National Grid, WGS 84,
// ETRS89 and NAD83 in degrees, and the UTM zones on those three. ETRS89 and NAD83 are taken to
// coincide with WGS 84.
func Builtin(crs CRS) (Transform, error) {
	code, _ := strconv.Atoi(strings.TrimPrefix(string(crs), "EPSG:"))
	switch {
	case code == 4326 || code == 4258 || code == 4269:
		return func(x, y float64) (float64, float64, error) { return x, y, nil }, nil
	case code == 3857:
		return fromWebMercator, nil
	case code == 27700:
		return fromBritishGrid, nil
	case code >= 32601 && code <= 32660:
		return utm(wgs84Ellipsoid, code-32600, 0), nil
	case code >= 32701 && code <= 32760:
		return utm(wgs84Ellipsoid, code-32700, 10_000_000), nil
	case code >= 25828 && code <= 25838:
		return utm(grs80, code-25800, 0), nil
	case code >= 26901 && code <= 26923:
		return utm(grs80, code-26900, 0), nil
	case laterNAD83Zones[code] != 0:
		return utm(grs80, laterNAD83Zones[code], 0), nil
	}
	return nil, invalid("%w %s: only Web Mercator, the British grid, and degrees and UTM on WGS 84, ETRS89 "+
		"and NAD83 are built in; for any other, install PROJ (on Debian, proj-bin), which package mapping/geo/proj uses", ErrUnknownCRS, crs)
}

var laterNAD83Zones = map[int]int{9712: 24, 3372: 59, 3373: 60}

const degree = math.Pi / 180

type ellipsoid struct{ radius, flattening float64 }

var (
	wgs84Ellipsoid = ellipsoid{6378137, 1 / 298.257223563}
	grs80          = ellipsoid{6378137, 1 / 298.257222101}
	airy           = ellipsoid{6377563.396, 1 / 299.3249646}
)

func (e ellipsoid) eccentricitySquared() float64 { return e.flattening * (2 - e.flattening) }

func (e ellipsoid) primeVertical(lat float64) float64 {
	sin := math.Sin(lat)
	return e.radius / math.Sqrt(1-e.eccentricitySquared()*sin*sin)
}

func fromWebMercator(x, y float64) (lon, lat float64, err error) {
	return x / wgs84Ellipsoid.radius / degree, math.Atan(math.Sinh(y/wgs84Ellipsoid.radius)) / degree, nil
}

// transverseMercator is inverted by Krüger's series in the third flattening, to the third order,
// which is good to a millimetre within 3,000 km of the central meridian.
type transverseMercator struct {
	ellipsoid
	originLon, originLat, scale, falseEasting, falseNorthing float64
}

func utm(e ellipsoid, zone int, falseNorthing float64) Transform {
	return transverseMercator{e, float64(6*zone - 183), 0, 0.9996, 500_000, falseNorthing}.toDegrees
}

func (m transverseMercator) toDegrees(x, y float64) (lon, lat float64, err error) {
	n := m.flattening / (2 - m.flattening)
	n2, n3 := n*n, n*n*n
	radius := m.scale * m.radius / (1 + n) * (1 + n2/4 + n2*n2/64)
	origin := addSines(m.originLat*degree, -3*n/2+9*n3/16, 15*n2/16, -35*n3/48)
	north, east := (y-m.falseNorthing)/radius+origin, (x-m.falseEasting)/radius
	if math.Abs(east) > 1 || math.Abs(north) > math.Pi/2+0.01 {
		return 0, 0, errOutside
	}
	sphereNorth, sphereEast := north, east
	for i, beta := range [...]float64{n/2 - 2*n2/3 + 37*n3/96, n2/48 + n3/15, 17 * n3 / 480} {
		k := 2 * float64(i+1)
		sphereNorth -= beta * math.Sin(k*north) * math.Cosh(k*east)
		sphereEast -= beta * math.Cos(k*north) * math.Sinh(k*east)
	}
	conformal := math.Asin(math.Sin(sphereNorth) / math.Cosh(sphereEast))
	lat = addSines(conformal, 2*n-2*n2/3-2*n3, 7*n2/3-8*n3/5, 56*n3/15) / degree
	lon = m.originLon + math.Atan2(math.Sinh(sphereEast), math.Cos(sphereNorth))/degree
	return math.Remainder(lon, fullTurn), lat, nil
}

func addSines(angle, twice, fourTimes, sixTimes float64) float64 {
	return angle + twice*math.Sin(2*angle) + fourTimes*math.Sin(4*angle) + sixTimes*math.Sin(6*angle)
}

// fromBritishGrid shifts the datum by EPSG's transformation 1314, as PROJ does without a grid file.
func fromBritishGrid(easting, northing float64) (lon, lat float64, err error) {
	const (
		arcSecond  = degree / 3600
		scale      = 1 - 20.489e-6
		rx, ry, rz = 0.15 * arcSecond, 0.247 * arcSecond, 0.842 * arcSecond
	)
	lon, lat, err = transverseMercator{airy, -2, 49, 0.9996012717, 400_000, -100_000}.toDegrees(easting, northing)
	lon, lat = lon*degree, lat*degree
	vertical := airy.primeVertical(lat)
	x, y := vertical*math.Cos(lat)*math.Cos(lon), vertical*math.Cos(lat)*math.Sin(lon)
	z := vertical * (1 - airy.eccentricitySquared()) * math.Sin(lat)

	x, y, z = 446.448+scale*(x-rz*y+ry*z), -125.157+scale*(rz*x+y-rx*z), 542.06+scale*(-ry*x+rx*y+z)

	for range 4 {
		lat = math.Atan2(z+wgs84Ellipsoid.eccentricitySquared()*wgs84Ellipsoid.primeVertical(lat)*math.Sin(lat), math.Hypot(x, y))
	}
	return math.Atan2(y, x) / degree, lat / degree, err
}
