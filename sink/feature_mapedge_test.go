package sink_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/sink"
)

const notched = "POLYGON ((160 0,180 0,180 5,180 10,170 10,170 20,180 20,180 25,180 30,160 30,160 0))"

func newShapeRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, sink.Config{})
	servertest.NeedModule(t, r.Server, "spatial")
	return r
}

func TestANotchInTheAntimeridianIsOutside(t *testing.T) {
	r := newShapeRig(t)
	r.mustWriteFeatures(sink.FeatureIndex{Geometry: []geo.Field{{Name: "geometry", Type: geo.Shape}}},
		shaped(t, "part", notched), attributed("attribute", `{"geometry":`+strconv.Quote(notched)+`}`))
	assert.Empty(t, r.foundAt(175, 15))
	assert.Equal(t, []string{"attribute", "part"}, r.foundAt(175, 5))
	assert.Equal(t, []string{"attribute", "part"}, r.foundAt(179.99, 25))
}

// tiling is a grid whose cells are cut into triangles, some of which make a shape.
type tiling struct{ lons, lats []float64 }

// triangles gives four for each cell, so that shapes also touch a border with a single corner.
func (g tiling) triangles() (all []geom.Geometry) {
	for i, east := range g.lons[1:] {
		for j, north := range g.lats[1:] {
			west, south := g.lons[i], g.lats[j]
			corners := []float64{west, south, east, south, east, north, west, north, west, south}
			for k := 0; k < 8; k += 2 {
				ring := slices.Concat(corners[k:k+4], []float64{(west + east) / 2, (south + north) / 2}, corners[k:k+2])
				all = append(all, geom.NewPolygon([]geom.LineString{geom.NewLineString(geom.NewSequence(ring, geom.DimXY))}).AsGeometry())
			}
		}
	}
	return all
}

// shapes unites random triangles, or whole cells, into polygons.
func (g tiling) shapes(t *testing.T, random *rand.Rand, count int) (polygons []geom.Geometry) {
	t.Helper()
	for len(polygons) < count {
		var chosen []geom.Geometry
		group, take := []int{2, 4}[random.IntN(2)], false
		for i, triangle := range g.triangles() {
			if i%group == 0 {
				take = random.IntN(10) < 7
			}
			if take {
				chosen = append(chosen, triangle)
			}
		}
		united, err := geom.UnionMany(chosen)
		require.NoError(t, err)
		for _, polygon := range united.Dump() {
			// Holes that touch a ring are the servers' weakness anywhere on the map.
			if apart, _ := polygon.Boundary().IsSimple(); apart {
				polygons = append(polygons, polygon)
			}
		}
	}
	return polygons
}

func TestShapesAlongTheEdgesOfTheMapCoverWhatTheyDoOnIt(t *testing.T) {
	for name, grid := range map[string]tiling{
		"east":   {[]float64{150, 160, 170, 180}, []float64{0, 10, 20, 30, 40, 50}},
		"west":   {[]float64{-180, -170, -160, -150}, []float64{-90, -80, -70, -60, -50}},
		"across": {[]float64{160, 170, 180, 190, 200}, []float64{50, 60, 70, 80, 90}},
		"world":  {[]float64{-180, -90, 0, 90, 180}, []float64{-90, -50, 0, 50, 90}},
		"bands":  {[]float64{-180, -10, 180}, []float64{-90, -50, 0, 50, 90}},
	} {
		for _, orientation := range []string{"right", "left"} {
			t.Run(name+" "+orientation, func(t *testing.T) {
				r := newShapeRig(t)
				polygons := grid.shapes(t, rand.New(rand.NewPCG(16, uint64(len(orientation)))), 100)
				var features []geo.Feature
				for i, polygon := range polygons {
					features = append(features, shaped(t, strconv.Itoa(i), polygon.AsText()))
				}
				body := `{"mappings":{"properties":{"geometry":{"type":"geo_shape","orientation":"` + orientation + `"}}}}`
				run := r.writeFeatures(sink.FeatureIndex{Body: json.RawMessage(body)}, features...)
				require.NoError(t, run.refusal)
				wrong := map[int]string{}
				for tag, err := range run.failures {
					wrong[int(tag-1)] = err.Error()
				}
				for _, triangle := range grid.triangles() {
					at, _ := triangle.Centroid().XY()
					found := " " + strings.Join(r.foundAt(math.Remainder(at.X, 360), at.Y), " ") + " "
					for i, polygon := range polygons {
						covers := geom.Intersects(polygon, at.AsPoint().AsGeometry())
						if covers != strings.Contains(found, fmt.Sprintf(" %d ", i)) && wrong[i] == "" {
							wrong[i] = fmt.Sprintf("it covers %v: %t", at, covers)
						}
					}
				}
				for i, fault := range wrong {
					t.Errorf("%s: %s", polygons[i].AsText(), fault)
				}
			})
		}
	}
}

func TestWideShapesAndLinesAlongTheEdgesOfTheMap(t *testing.T) {
	for _, c := range []struct {
		wkt     string
		in, out [2]float64
	}{
		{"POLYGON ((-180 -90,180 -90,180 90,-180 90),(10 10,20 10,20 20,10 20))", [2]float64{179, 89}, [2]float64{15, 15}},
		{"POLYGON ((-180 80,180 80,180 90,-180 90))", [2]float64{0, 85}, [2]float64{0, 75}},
		{"POLYGON ((-180 0,180 0,180 10,170 10,170 20,180 20,180 30,-180 30))", [2]float64{0, 15}, [2]float64{175, 15}},
		{"POLYGON ((-180 0,100 0,100 10,-180 10))", [2]float64{0, 5}, [2]float64{140, 5}},
		{"POLYGON ((-180 0,0 0,0 10,-180 10))", [2]float64{-90, 5}, [2]float64{90, 5}},
		{"POLYGON ((0 0,180 0,180 10,0 10))", [2]float64{90, 5}, [2]float64{-90, 5}},
		{"POLYGON ((-180 0,180 0,0 50))", [2]float64{0, 25}, [2]float64{170, 25}},
		{"POLYGON ((160 0,180 0,180 30,160 30),(180 15,170 10,170 20))", [2]float64{165, 15}, [2]float64{173, 15}},
		{"LINESTRING (170 0,180 0,180 10,170 10)", [2]float64{175, 10}, [2]float64{0, 10}},
		{"LINESTRING (-170 0,-180 0,-180 10,-170 10)", [2]float64{-175, 10}, [2]float64{0, 10}},
		{"LINESTRING (170 0,180 0,-180 0,-170 0)", [2]float64{-175, 0}, [2]float64{0, 10}},
		{"LINESTRING (180 0,180 10)", [2]float64{-179.99, 5}, [2]float64{0, 5}},
		{"LINESTRING (-180 0,180 0)", [2]float64{0, 0}, [2]float64{0, 5}},
	} {
		t.Run(c.wkt, func(t *testing.T) {
			r := newShapeRig(t)
			r.mustWriteFeatures(sink.FeatureIndex{}, shaped(t, "a", c.wkt))
			assert.Len(t, r.foundAt(c.in[0], c.in[1]), 1)
			assert.Empty(t, r.foundAt(c.out[0], c.out[1]))
		})
	}
}
