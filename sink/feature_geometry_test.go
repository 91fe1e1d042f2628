package sink_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/sink"
)

func shaped(t *testing.T, id, wkt string) geo.Feature {
	t.Helper()
	var g geo.Geometry
	require.NoError(t, g.UnmarshalJSON([]byte(strconv.Quote(wkt))))
	return geo.Feature{ID: id, Parts: []geo.Part{{Geometry: g}}}
}

// foundAt lists the documents whose geometry comes within a hundredth of a degree of a place.
func (r *rig) foundAt(lon, lat float64) (ids []string) {
	query := fmt.Sprintf(`{"size":1000,"query":{"geo_shape":{"geometry":{"shape":{"type":"envelope","coordinates":[[%g,%g],[%g,%g]]}}}}}`,
		lon-0.01, lat+0.01, lon+0.01, lat-0.01)
	var reply struct {
		Hits struct {
			Hits []struct {
				ID string `json:"_id"`
			}
		}
	}
	require.NoError(r, json.Unmarshal(r.Do("POST", "/"+r.Index+"/_search", query), &reply))
	for _, hit := range reply.Hits.Hits {
		ids = append(ids, hit.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestARepeatedPointIsDropped(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	r.mustWriteFeatures(sink.FeatureIndex{}, shaped(t, "a", "POLYGON ((0 0,1 0,1 0,1 1,0 0))"))
	assert.JSONEq(t, `{"geometry":{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,0]]]}}`, r.Stored()["a"])
	assert.Equal(t, []string{"a"}, r.foundAt(0.7, 0.3))
}

func TestWideShapesAreFoundWhereTheirAuthorsMeant(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	for _, orientation := range []string{"right", "left"} {
		t.Run(orientation, func(t *testing.T) {
			r := newRig(t, sink.Config{})
			body := `{"mappings":{"properties":{"geometry":{"type":"geo_shape","orientation":"` + orientation + `"}}}}`
			run := r.mustWriteFeatures(sink.FeatureIndex{Body: json.RawMessage(body)},
				shaped(t, "wide cw", "POLYGON ((-100 -10,-100 10,100 10,100 -10,-100 -10))"),
				shaped(t, "wide ccw", "POLYGON ((-100 -10,100 -10,100 10,-100 10,-100 -10))"),
				shaped(t, "over 1", "POLYGON ((170 -10,-170 -10,-170 10,170 10,170 -10))"),
				shaped(t, "over 2", "POLYGON ((-170 -10,170 -10,170 10,-170 10),(-176 4,-174 4,-174 6,-176 6))"),
				shaped(t, "over line", "LINESTRING (-170 0,170 0)"),
				shaped(t, "world", "POLYGON ((-180 20,-180 30,180 30,180 20))"))
			assert.Len(t, run.warnings, 5)
			assert.Equal(t, []string{"wide ccw", "wide cw"}, r.foundAt(0, 0))
			assert.Equal(t, []string{"over 1", "over 2", "over line"}, r.foundAt(175, 0))
			assert.Equal(t, []string{"over 1", "over 2", "over line"}, r.foundAt(-175, 0))
			assert.Equal(t, []string{"over 1"}, r.foundAt(-175, 5))
			assert.Empty(t, r.foundAt(135, 0))
			assert.Equal(t, []string{"world"}, r.foundAt(0, 25))
			assert.Equal(t, []string{"world"}, r.foundAt(179, 25))
		})
	}
}

func TestBandsWithShortEdgesAreFoundWhereTheyLie(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	random := rand.New(rand.NewPCG(9, 1))
	var features []geo.Feature
	covers := map[string]func(lon float64) bool{}
	for i := range 60 {
		west, step := float64(10*random.IntN(36)-180), float64(10*(1+random.IntN(8)))
		var ring [][2]float64
		for _, corner := range [][2]float64{{0, -5}, {1, -6}, {2, -5}, {3, -6}, {4, -5}, {4, 5}, {3, 6}, {2, 5}, {1, 6}, {0, 5}} {
			ring = append(ring, [2]float64{math.Remainder(west+step*corner[0], 360), corner[1]})
		}
		if random.IntN(2) == 0 {
			slices.Reverse(ring)
		}
		coordinates, err := json.Marshal(ring)
		require.NoError(t, err)
		feature := geo.Feature{ID: fmt.Sprint(i, ring), Parts: make([]geo.Part, 1)}
		require.NoError(t, feature.Parts[0].Geometry.UnmarshalJSON(fmt.Appendf(nil, `{"type":"Polygon","coordinates":[%s]}`, coordinates)))
		features = append(features, feature)
		covers[feature.ID] = func(lon float64) bool { return math.Mod(lon-west+360, 360) < 4*step }
	}
	r.mustWriteFeatures(sink.FeatureIndex{}, features...)
	for lon := -175.0; lon < 180; lon += 30 {
		var want []string
		for id, covered := range covers {
			if covered(lon) {
				want = append(want, id)
			}
		}
		assert.ElementsMatch(t, want, r.foundAt(lon, 0), "at %g", lon)
	}
}

func TestPartsGoToTheFieldsOfTheirNames(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	square := shaped(t, "", "POLYGON ((0 0,2 0,2 2,0 2,0 0))").Parts[0].Geometry
	feature := geo.Feature{ID: "a", Parts: []geo.Part{{Name: "address.location", Geometry: square}, {Name: "roof", Geometry: square}}}
	run := r.mustWriteFeatures(sink.FeatureIndex{Geometry: []geo.Field{{Name: "address.location", Type: geo.Point}}}, feature)
	assert.Contains(t, run.warnings[1], `"roof" was not written`)
	assert.JSONEq(t, `{"address":{"location":[1,1]}}`, r.Stored()["a"])

	r.mustWriteFeatures(sink.FeatureIndex{}, shaped(t, "b", "POINT (1.10 2)"))
	assert.Equal(t, `{"address":{"location":[1.10,2]}}`, r.Stored()["b"])

	feature.ID = "c"
	assert.Empty(t, r.mustWriteFeatures(sink.FeatureIndex{Geometry: []geo.Field{{Name: "roof", Type: geo.Shape}}}, feature).warnings)
	assert.JSONEq(t, `{"address":{"properties":{"location":{"type":"geo_point"}}},"roof":{"type":"geo_shape"}}`, r.mappedProperties())

	assert.Contains(t, r.mustWriteFeatures(sink.FeatureIndex{}, shaped(t, "d", "POINT (1 2)")).warnings[1], "has no name")
	run = r.writeFeatures(sink.FeatureIndex{Geometry: []geo.Field{{Name: "roof", Type: geo.Point}}}, feature)
	require.ErrorContains(t, run.refusal, "mapped as a geo_shape")
}

func TestGeometryIsMappedEvenIfTheFirstFeatureHasNone(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	onGrid := shaped(t, "london", "POINT (530043 180358)")
	onGrid.CRS = "EPSG:27700"
	run := r.writeFeatures(sink.FeatureIndex{}, attributed("nowhere", `{}`), shaped(t, "knot", "POLYGON ((0 0,1 1,1 0,0 1))"), onGrid)
	require.NoError(t, run.refusal)
	require.Len(t, run.failures, 1)
	require.ErrorContains(t, run.failures[2], "crosses or touches itself")
	assert.Equal(t, []string{"london"}, r.foundAt(-0.1276, 51.5072))
}

func TestAGeometryAttributeIsMappedAtItsFirstValue(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	r.mustWriteFeatures(sink.FeatureIndex{}, attributed("absent", `{}`), attributed("null", `{"geometry":null}`),
		attributed("point", `{"geometry":{"type":"Point","coordinates":[1,2]}}`))
	assert.Equal(t, []string{"point"}, r.foundAt(1, 2))
}
