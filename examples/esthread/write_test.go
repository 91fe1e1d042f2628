package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
)

// writeRig runs commands against an index that does not exist yet.
type writeRig struct{ *servertest.Sandbox }

func newWriteRig(t *testing.T) writeRig {
	t.Helper()
	t.Parallel()
	return writeRig{servertest.NewSandbox(t)}
}

func (r writeRig) given(stdin string) cli {
	return cli{flags: []string{"--url", r.Server.URL()}, stdin: stdin}
}

// lines gives what read prints, sorted and without the index's name.
func (r writeRig) lines(index string, flags ...string) []string {
	r.Helper()
	printed := r.given("").ok(r, append([]string{"read", index}, flags...)...)
	return slices.Sorted(strings.Lines(strings.ReplaceAll(printed, `"_index":"`+index+`",`, "")))
}

func TestWriteStoresTheRestOfABadFile(t *testing.T) {
	r := newWriteRig(t)
	file := strings.Join([]string{
		`{"_id":"a","n":9007199254740993}`, `{"_id":"b","n":`, ``, `{"_id":"` + strings.Repeat("€", 171) + `"}`,
		`{"_id":"c","n":"x"}`, `{"_id":"a","n":9007199254740993}`, `{"_id":"d","n":1.10}`,
	}, "\n")
	result := r.given(file).run(t, "write", r.Index, "-", "--json", "--schema", tempFile(t, "schema.json", `{"n":"integer"}`))
	assert.Equal(t, exitFailed, result.status)
	assert.JSONEq(t, `{"operation":"write","state":"partial","created":2,"updated":0,"failed":4,"warnings":0}`, result.stdout)
	for _, message := range []string{`line 2: .*not valid JSON`, `line 4: .*513 bytes`, `line 5: .*field \[n\]`, `line 6: .*"a" already exists.*--replace`} {
		assert.Regexp(t, message, result.stderr)
	}
	assert.Equal(t, []string{`{"_id":"a","_source":{"n":9007199254740993}}` + "\n", `{"_id":"d","_source":{"n":1.10}}` + "\n"}, r.lines(r.Index))

	assert.Equal(t, "write succeeded: 1 created, 1 updated, 0 failed\n",
		r.given(`[{"k":"a"},{"k":7}]`).ok(t, "write", r.Index, "-", "--id", "k", "--replace"))
}

func TestReadIntoWriteCopiesAnIndexExactly(t *testing.T) {
	r := newWriteRig(t)
	r.Do("PUT", "/"+r.Index, `{"settings":{"number_of_shards":2,"analysis":{"analyzer":{"own":{"tokenizer":"standard"}}}},
		"mappings":{"properties":{"at":{"type":"geo_point"},"free":{"type":"object","enabled":false},"t":{"type":"text","analyzer":"own"}}}}`)
	r.Do("POST", "/"+r.Index+"/_bulk?refresh", `{"index":{"_id":"a/#?"}}
{"at":{"lat":1.10,"lon":2},"t":"2020-01-01","free":{"":[[],{}],"a.b":null,"a{0}":"\ud800<","n":[1E400,-0,99926275868403174266]}}
{"index":{"_id":"twice","routing":"1"}}
{"at":"u4","t":"no date","p.q":1,"p":{"r":[]},"elasticsearch_json":"mine"}
{"index":{"_id":"twice","routing":"4"}}
{"type":"Feature","geometry":null,"at":[2,1]}
`)
	original := r.lines(r.Index)
	require.Len(t, original, 3)
	for name, flags := range map[string][2][]string{
		"-plain": {},
		"-flat":  {{"--flatten", "all"}, {"--unflatten"}},
		"-json":  {{"--flatten", "one", "--keep-json"}, {"--json-attribute", "elasticsearch_json"}},
		"":       {nil, {"--overwrite-index"}},
	} {
		printed := r.given("").ok(t, append([]string{"read", r.Index}, flags[0]...)...)
		r.given(printed).ok(t, append([]string{"write", r.Index + name, "-"}, flags[1]...)...)
		assert.Equal(t, original, r.lines(r.Index+name), name)
	}
}

func TestReshapedDocumentsDoNotTakeTheirOldMapping(t *testing.T) {
	r := newWriteRig(t)
	r.given(`{"_id":"1","a":1,"object":{"b":2,"c":3},"array":[{"d":4},{"d":5}]}`).ok(t, "write", r.Index, "-")
	for mode, attributes := range map[string]string{
		"all":    `{"a":1,"object.b":2,"object.c":3,"array{0}.d":4,"array{1}.d":5}`,
		"arrays": `{"a":1,"object":"{\"b\":2,\"c\":3}","array{0}":"{\"d\":4}","array{1}":"{\"d\":5}"}`,
		"one":    `{"a":1,"object":"{\"b\":2,\"c\":3}","array":"[{\"d\":4},{\"d\":5}]"}`,
	} {
		r.given(r.given("").ok(t, "read", r.Index, "--flatten", mode)).ok(t, "write", r.Index+mode, "-")
		assert.Equal(t, []string{`{"_id":"1","_source":` + attributes + "}\n"}, r.lines(r.Index+mode))
	}
}

func TestWriteTakesElasticdumpAndBulkFiles(t *testing.T) {
	r := newWriteRig(t)
	r.given("").ok(t, "write", r.Index, sharedtest.Path(t, "es/elasticdump-bigint.ndjson"), "--schema", tempFile(t, "s.json", `{"key":"keyword"}`))
	assert.Contains(t, r.lines(r.Index), `{"_id":"1","_source":{"key":99926275868403174266,"_uuid":"1"}}`+"\n")
	assert.Contains(t, r.given("").ok(t, "write", r.Index+"-accounts", sharedtest.Path(t, "es/accounts.bulk.ndjson")), " 1000 created")
}

func TestAFileThatCannotBeReadCostsNoIndex(t *testing.T) {
	r := newWriteRig(t)
	r.given(`{"_id":"old"}`).ok(t, "write", r.Index, "-")
	const feature = `{"type":"Feature","properties":{},"geometry":{"type":"Point","coordinates":[1,2]}}`
	for _, c := range []struct {
		file, cause string
		flags       []string
	}{
		{"{}\n{\"a\":", "line 2", nil},
		{"[{},{}", "the input ends", nil},
		{"a,b\n1,2", "line 1", nil},
		{feature + "\n" + strings.Replace(feature, "1,2", "530043,180358", 1), "cannot be degrees", nil},
		{"{}\n" + `{"at":[530043,180358]}`, "cannot be degrees", []string{"--geometry", "at:geo_point"}},
		{`{"features":[` + feature + `],"crs":"EPSG:999999"}`, "EPSG:999999", nil},
		{`{"features":[` + feature + `],"crs":"EPSG:27700"}`, "contradicts", []string{"--crs", "EPSG:3857"}},
		{"{}\n" + `{"a{999999999}":1}`, "list index", []string{"--unflatten"}},
		{`{"k":1}{}`, `"k"`, []string{"--id", "k"}},
		{`{}`, "the index is untouched", []string{"--schema", tempFile(t, "s.json", `{"a":"text","a.b":"text"}`)}},
	} {
		result := r.given(c.file).run(t, append([]string{"write", r.Index, "-", "--overwrite-index"}, c.flags...)...)
		assert.Equal(t, exitFailed, result.status, c.file)
		assert.Contains(t, result.stderr, c.cause)
	}
	assert.Equal(t, exitFailed, r.given("").run(t, "write", r.Index, "no-such-file", "--overwrite-index").status)
	assert.Contains(t, r.given("\n").run(t, "write", r.Index, "-", "--overwrite-index").stderr, "holds no documents")
	assert.Equal(t, []string{`{"_id":"old","_source":{}}` + "\n"}, r.lines(r.Index))

	r.given(`{"_id":"new"}`).ok(t, "write", r.Index, "-", "--overwrite-index")
	assert.Equal(t, []string{`{"_id":"new","_source":{}}` + "\n"}, r.lines(r.Index))
}

func TestWriteStopsWhenTheServerRefusesEverything(t *testing.T) {
	r := newWriteRig(t)
	r.OnBulk(func(_ int, call *faultproxy.Call) { call.Answer(http.StatusUnauthorized, `{}`) })
	result := cli{stdin: strings.Repeat("{}\n", 50_000)}.run(t, "write", r.Index, "-", "--url", r.Proxy.URL())
	assert.Equal(t, exitFailed, result.status)
	assert.Contains(t, result.stdout, "write failed: 0 created")
	assert.Regexp(t, `^esthread: stopped at line \d+: .*401.*\n$`, result.stderr)
	assert.Less(t, len(r.Proxy.Requests()), 20)
}

func TestWrongFlagsOfReadAndWrite(t *testing.T) {
	for cause, args := range map[string][]string{
		"needs a type":       {"write", "i", "-", "--geometry", "at"},
		`not "point"`:        {"write", "i", "-", "--geometry", "at:point"},
		"give its code":      {"write", "i", "-", "--crs", "British"},
		"cannot hold *":      {"write", "i*", "-", "--overwrite-index"},
		"all, arrays or one": {"read", "i", "--flatten", "two"},
		"tsv or geojson":     {"read", "i", "--format", "xml"},
		"needs --flatten":    {"read", "i", "--keep-json"},
	} {
		result := cli{flags: []string{"--url", estest.Start(t).URL()}}.run(t, args...)
		assert.Equal(t, exitUsage, result.status, args)
		assert.Contains(t, result.stderr, cause)
	}
}

func (r writeRig) idsNear(index string, lon, lat float64) (ids []string) {
	r.Helper()
	query := fmt.Sprintf(`{"geo_shape":{"geometry":{"shape":{"type":"envelope","coordinates":[[%g,%g],[%g,%g]]}}}}`, lon-0.05, lat+0.05, lon+0.05, lat-0.05)
	for _, line := range r.lines(index, "--query", query) {
		var hit struct {
			ID string `json:"_id"`
		}
		require.NoError(r, json.Unmarshal([]byte(line), &hit))
		ids = append(ids, hit.ID)
	}
	return ids
}

func TestNaturalEarthIsFoundWhereItBelongs(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newWriteRig(t)
	result := r.given("").run(t, "write", r.Index, sharedtest.Path(t, "geo/ne_110m_admin_0_countries.geojson"), "--id", "NAME")
	assert.Equal(t, "write partial: 176 created, 0 updated, 1 failed\n", result.stdout)
	assert.Regexp(t, `^esthread: line \d+: .*"Sudan".*crosses or touches itself`, result.stderr)
	for country, places := range map[string][][2]float64{
		"Fiji": {{178, -17.8}, {-179.9, -16.3}}, "Russia": {{37.6, 55.7}, {179, 67}, {-175, 66.5}},
		"Antarctica": {{0, -85}, {-179, -87}}, "Lesotho": {{28.2, -29.6}}, "France": {{2.3, 48.8}},
	} {
		for _, place := range places {
			assert.Equal(t, []string{country}, r.idsNear(r.Index, place[0], place[1]))
		}
	}
	assert.Empty(t, r.idsNear(r.Index, -30, 55))
	assert.Empty(t, r.idsNear(r.Index, 0, -16.5))

	places := r.Index + "-places"
	r.given("").ok(t, "write", places, sharedtest.Path(t, "geo/ne_110m_populated_places.geojson"), "--id", "NAME", "--geometry", "geometry:geo_point")
	assert.Len(t, r.lines(places), 243)
	assert.Equal(t, []string{"Suva"}, r.idsNear(places, 178.44, -18.13))

	geoJSON := r.given("").ok(t, "read", r.Index, "--format", "geojson")
	r.given(geoJSON).ok(t, "write", r.Index+"-again", "-")
	assert.Equal(t, r.lines(r.Index), r.lines(r.Index+"-again"))
}

func TestTheTwoBristolsLandTogether(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newWriteRig(t)
	var rings [2][][2]float64
	for i, system := range []string{"27700", "crs84"} {
		r.given("").ok(t, "write", r.Index+system, sharedtest.Path(t, "geo/boundary_bristol_"+system+".geojson"))
		var hit struct {
			Source struct {
				Geometry struct{ Coordinates [][][2]float64 }
			} `json:"_source"`
		}
		require.NoError(t, json.Unmarshal([]byte(r.lines(r.Index + system)[0]), &hit))
		rings[i] = hit.Source.Geometry.Coordinates[0]
	}
	require.Greater(t, len(rings[0]), 1000)
	require.Len(t, rings[1], len(rings[0]))
	for i, at := range rings[0] {
		east, north := (at[0]-rings[1][i][0])*69_500, (at[1]-rings[1][i][1])*111_300
		require.Less(t, east*east+north*north, 1.0)
	}
}

func TestSeveralGeometryFieldsAreNamedParts(t *testing.T) {
	r := newWriteRig(t)
	flights, err := os.ReadFile(sharedtest.Path(t, "es/flights.ndjson"))
	require.NoError(t, err)
	first, _, _ := strings.Cut(string(flights), "\n")
	schema := sharedtest.Path(t, "es/flights.mapping.json")
	r.given(first).ok(t, "write", r.Index, "-", "--schema", schema)
	geoJSON := r.given("").ok(t, "read", r.Index, "--format", "geojson", "--flatten", "all")
	assert.Contains(t, geoJSON, `"geometries":[{"type":"Point","coordinates":[151.177002,-33.94609833],"name":"DestLocation"},`)
	r.given(geoJSON).ok(t, "write", r.Index+"-again", "-", "--schema", schema)
	assert.Contains(t, r.lines(r.Index + "-again")[0], `"DestLocation":[151.177002,-33.94609833],"OriginLocation":[8.570556,50.033333]`)
}

func TestGeoJSONKeepsTheMeaningOfAStoredShape(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newWriteRig(t)
	for orientation, lon := range map[string]float64{"right": 179, "left": 0} {
		index := r.Index + orientation
		r.Do("PUT", "/"+index, `{"mappings":{"properties":{"geometry":{"type":"geo_shape","orientation":"`+orientation+`"}}}}`)
		r.Do("PUT", "/"+index+"/_doc/box?refresh", `{"geometry":{"type":"Polygon","coordinates":[[[-100,-9],[-100,9],[100,9],[100,-9],[-100,-9]]]}}`)
		r.given(r.given("").ok(t, "read", index, "--format", "geojson")).ok(t, "write", index+"-again", "-")
		for _, name := range []string{index, index + "-again"} {
			assert.Equal(t, []string{"box"}, r.idsNear(name, lon, 0), name)
			assert.Empty(t, r.idsNear(name, 179-lon, 0), name)
		}
	}
}
