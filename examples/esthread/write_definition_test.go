package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// definition is what the server says of an index, less its identity.
type definition struct {
	Aliases, Mappings json.RawMessage
	Settings          map[string]json.RawMessage
}

func (r writeRig) definition(index string) definition {
	r.Helper()
	var reply map[string]definition
	require.NoError(r, json.Unmarshal(r.Do("GET", "/"+index+"?flat_settings", ""), &reply))
	for _, own := range []string{"index.uuid", "index.creation_date", "index.provided_name"} {
		delete(reply[index].Settings, own)
	}
	return reply[index]
}

// makePlaces makes an index of which nothing would be guessed right.
func (r writeRig) makePlaces() {
	r.Helper()
	r.Do("PUT", "/"+r.Index, `{"aliases":{"`+r.Index+`-alias":{"is_write_index":true,"filter":{"term":{"code":"a"}}}},
		"settings":{"number_of_shards":2,"max_result_window":20000,"sort.field":["code"],"analysis":{"analyzer":{"own":{"tokenizer":"standard"}}}},
		"mappings":{"properties":{"at":{"type":"geo_point"},"code":{"type":"keyword"},
			"crew":{"properties":{"name":{"type":"text","analyzer":"own","fields":{"raw":{"type":"keyword"}}}}}}}}`)
	r.Do("PUT", "/"+r.Index+"/_doc/1?refresh", `{"code":"a","crew":{"name":"Ann"},"at":[1.5,2.5]}`)
}

const wroteOne = "write succeeded: 1 created, 0 updated, 0 failed\n"

func (r writeRig) warnsOf(file, warning string, args ...string) {
	r.Helper()
	result := r.given(file).run(r, append([]string{"write"}, args...)...)
	assert.Contains(r, result.stdout, "write warnings", result.stderr)
	assert.Regexp(r, "warning: .*"+warning, result.stderr)
}

func TestAnOverwrittenIndexKeepsWhatIsNotGivenAnew(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	want := r.definition(r.Index)
	edited := strings.Replace(r.given("").ok(t, "read", r.Index), "Ann", "Bo", 1)
	for _, file := range []string{edited, `{"at":[3,4]}`} {
		assert.Equal(t, wroteOne, r.given(file).ok(t, "write", r.Index, "-", "--overwrite-index"))
		assert.Equal(t, want, r.definition(r.Index))
	}

	r.given(`{}`).ok(t, "write", r.Index, "-", "--overwrite-index", "--schema", tempFile(t, "s.json", `{"code":"keyword"}`))
	want.Mappings = json.RawMessage(`{"properties":{"code":{"type":"keyword"}}}`)
	assert.Equal(t, want, r.definition(r.Index))

	r.given(`{"a":{"b":[1.5,2.5],"c":true}}`).ok(t, "write", r.Index, "-", "--overwrite-index",
		"--schema", tempFile(t, "s.json", `{"settings":{},"mappings":{},"aliases":{}}`))
	assert.JSONEq(t, `"1"`, string(r.definition(r.Index).Settings["index.number_of_shards"]))

	r.given(`{"a":{"b":[1.5,2.5]}}`).ok(t, "write", r.Index, "-", "--overwrite-index", "--geometry", "a.b:geo_point")
	assert.JSONEq(t, `{"properties":{"a":{"properties":{"b":{"type":"geo_point"},"c":{"type":"boolean"}}}}}`, string(r.definition(r.Index).Mappings))
}

func TestTheDefinitionOutlivesAFailedOverwrite(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	want := r.definition(r.Index)
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("PUT", r.Index) {
			call.Answer(http.StatusForbidden, `{"error":{"type":"security_exception"}}`)
		}
	})
	result := cli{stdin: "{}"}.run(t, "write", r.Index, "-", "--overwrite-index", "--url", r.Proxy.URL())
	_, schema, found := strings.Cut(result.stderr, "as a schema: ")
	require.True(t, found, result.stderr)
	r.given("{}").ok(t, "write", r.Index, "-", "--schema", tempFile(t, "s.json", schema))
	assert.Equal(t, want, r.definition(r.Index))
}

func TestACopyHasTheDefinitionInEveryFormat(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	r.Do("PUT", "/"+r.Index+"/_doc/2?refresh", `{"code":"b","at":[[1,2],[3,4]]}`)
	want := r.definition(r.Index)
	want.Aliases = json.RawMessage("{}")
	for name, flags := range map[string][2][]string{
		"-lines":   {},
		"-geojson": {{"--format", "geojson"}},
		"-flat":    {{"--format", "geojson", "--flatten", "all"}, {"--unflatten"}},
		"-json":    {{"--format", "geojson", "--flatten", "one", "--keep-json"}, {"--json-attribute", "elasticsearch_json"}},
	} {
		printed := r.given("").ok(t, append([]string{"read", r.Index}, flags[0]...)...)
		assert.Contains(t, r.given(printed).ok(t, append([]string{"write", r.Index + name, "-"}, flags[1]...)...), "succeeded", name)
		assert.Equal(t, want, r.definition(r.Index+name), name)
		assert.Equal(t, r.lines(r.Index), r.lines(r.Index+name), name)
	}
}

func TestEachOriginsGeometryGoesToItsOwnField(t *testing.T) {
	r := newWriteRig(t)
	servertest.NeedModule(t, r.Server, "spatial")
	r.makePlaces()
	const shape = `{"area":{"type":"LineString","coordinates":[[0,0],[2,2]]}}`
	r.given(shape).ok(t, "write", r.Index+"-areas", "-", "--geometry", "area:geo_shape")
	points := r.given("").ok(t, "read", r.Index, "--format", "geojson")
	both := points + r.given("").ok(t, "read", r.Index+"-areas", "--format", "geojson")
	assert.Contains(t, r.given(both).ok(t, "write", r.Index+"-both", "-"), "succeeded")
	assert.ElementsMatch(t, append(r.lines(r.Index), r.lines(r.Index+"-areas")...), r.lines(r.Index+"-both"))

	redrawn := strings.Replace(points, `"Point","coordinates":[1.5,2.5]`, `"LineString","coordinates":[[0,0],[2,2]]`, 1)
	r.warnsOf(redrawn, "not copied", r.Index+"-redrawn", "-")
	assert.Contains(t, r.lines(r.Index + "-redrawn")[0], "LineString")
}

func TestAnOverwriteRepairsGeometryEachTime(t *testing.T) {
	r := newWriteRig(t)
	servertest.NeedModule(t, r.Server, "spatial")
	for range 2 {
		const open = `{"geometry":{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1]]]}}`
		assert.Equal(t, wroteOne, r.given(open).ok(t, "write", r.Index, "-", "--overwrite-index"))
	}
}

func TestAnIndexWithAHistoryCanBeOverwritten(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	clone := r.Index + "-clone"
	r.Do("PUT", "/"+r.Index+"/_block/write", "")
	r.Do("POST", "/"+r.Index+"/_clone/"+clone, "")
	r.Do("POST", "/"+r.Index+"/_close", "")
	for _, index := range []string{r.Index, clone} {
		assert.Equal(t, wroteOne, r.given("{}").ok(t, "write", index, "-", "--overwrite-index"))
	}

	r.warnsOf("{}", "index.sort.field", clone, "-", "--overwrite-index", "--schema", tempFile(t, "s.json", `{"code":"text"}`))
}

func TestAGuessInPlaceOfAKnownTypeIsSaid(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	printed := r.given("").ok(t, "read", r.Index)
	r.warnsOf(strings.Replace(printed, "Ann", "Bo", 1), "guesses", r.Index+"-edited", "-")
	r.warnsOf(strings.Replace(printed, r.Index, "elsewhere", 1), `"elsewhere".*guesses`, r.Index+"-moved", "-")

	r.Do("PUT", "/"+r.Index+"-existing", `{"mappings":{"properties":{"code":{"type":"text"}}}}`)
	result := r.given(printed).run(t, "write", r.Index+"-existing", "-", "--geometry", "at:geo_point")
	assert.Equal(t, wroteOne, result.stdout, "the types that someone chose are no guesses")

	r.Do("PUT", "/"+r.Index+"-other", `{"mappings":{"properties":{"ip":{"type":"ip"}}}}`)
	r.Do("PUT", "/"+r.Index+"-other/_doc/9?refresh", `{"ip":"192.0.2.1"}`)
	r.warnsOf(printed+r.given("").ok(t, "read", r.Index+"-other"), `"ip" is text here, and ip in "`+r.Index+`-other"`, r.Index+"-both", "-")
}

func TestACopySaysWhichSettingsItLeaves(t *testing.T) {
	r := newWriteRig(t)
	r.Do("PUT", "/"+r.Index+"/_doc/1?refresh", `{}`)
	r.Do("PUT", "/"+r.Index+"/_settings", `{"default_pipeline":"stamp","blocks.write":true}`)
	r.warnsOf(r.given("").ok(t, "read", r.Index), "index.default_pipeline", r.Index+"-copy", "-")
}

func TestTheServersAndOurOwnDescriptionsAreSchemas(t *testing.T) {
	r := newWriteRig(t)
	r.makePlaces()
	want := r.definition(r.Index)
	want.Aliases = json.RawMessage("{}")
	r.Do("PUT", "/"+r.Index+"/_block/write", "")
	for name, query := range map[string]string{"-plain": "", "-flat": "?flat_settings&include_defaults&human&pretty"} {
		schema := tempFile(t, "s.json", string(r.Do("GET", "/"+r.Index+query, "")))
		assert.Equal(t, wroteOne, r.given("{}").ok(t, "write", r.Index+name, "-", "--schema", schema))
		assert.Equal(t, want, r.definition(r.Index+name))
	}

	listed := r.given("").ok(t, "schema", r.Index, "--json")
	assert.Equal(t, wroteOne, r.given("{}").ok(t, "write", r.Index+"-listed", "-", "--schema", tempFile(t, "s.json", listed)))
	assert.Equal(t, listed, r.given("").ok(t, "schema", r.Index+"-listed", "--json"))
	r.warnsOf("{}", `"old"`, r.Index+"-aliased", "-", "--schema", tempFile(t, "s.json", listed+`{"name":"old","type":"alias","derived":true}`))

	const version6 = `{"old":{"aliases":{},"mappings":{"doc":{"_all":{"enabled":false},"properties":{"at":{"type":"geo_point"}}}},
		"settings":{"index":{"number_of_shards":"2","mapper":{"dynamic":"false"},"uuid":"u","version":{"created":"6080099"}}}}}`
	assert.Equal(t, wroteOne, r.given("{}").ok(t, "write", r.Index+"-6", "-", "--schema", tempFile(t, "s.json", version6)))
	assert.JSONEq(t, `{"properties":{"at":{"type":"geo_point"}}}`, string(r.definition(r.Index+"-6").Mappings))
}

func TestFieldsOutsideTheSourceAreSaidToBeMissing(t *testing.T) {
	r := newWriteRig(t)
	r.Do("PUT", "/"+r.Index, `{"mappings":{"_source":{"excludes":["sec*"]}}}`)
	r.Do("PUT", "/"+r.Index+"/_doc/1?refresh", `{"n":1,"secret":2}`)
	assert.Regexp(t, `n +long\nsecret +long \(not in _source: excluded`, r.given("").ok(t, "schema", r.Index))
	assert.Contains(t, r.given("").ok(t, "schema", r.Index, "--json"), `{"name":"secret","type":"long","excluded":true}`)
	for _, format := range []string{"ndjson", "geojson"} {
		read := r.given("").run(t, "read", r.Index, "--format", format)
		assert.Regexp(t, `^esthread: warning: .*"secret".*\n$`, read.stderr)
		r.warnsOf(read.stdout, `"secret"`, r.Index+format, "-")
	}
	r.warnsOf(`{"_index":"`+r.Index+`","_id":"1","n":5}`, `"secret"`, r.Index, "-", "--overwrite-index")
}

func TestADataStreamIsCopiedInEveryFormat(t *testing.T) {
	r := newWriteRig(t)
	servertest.NeedModule(t, r.Server, "data-streams")
	// Cleanups run last first, and a template cannot go before its streams.
	template := "/_index_template/" + r.Index
	t.Cleanup(func() { r.Do("DELETE", template, "") })
	stream := r.Server.IndexName(t)
	r.Do("PUT", template, `{"index_patterns":["`+stream+`*"],"data_stream":{},
		"template":{"mappings":{"properties":{"at":{"type":"geo_point"}}}}}`)
	r.Do("PUT", "/"+stream+"/_create/1?refresh", `{"@timestamp":"2020-01-01","at":[1,2]}`)
	r.Do("POST", "/"+stream+"/_rollover", "")
	r.Do("PUT", "/"+stream+"/_create/2?refresh", `{"@timestamp":"2020-01-02","at":[3,4]}`)
	for _, format := range []string{"ndjson", "geojson"} {
		printed := r.given("").ok(t, "read", stream, "--format", format)
		for _, target := range []string{stream + format, r.Index + format} {
			assert.Equal(t, "write succeeded: 2 created, 0 updated, 0 failed\n", r.given(printed).ok(t, "write", target, "-"))
			assert.Contains(t, r.given("").ok(t, "read", target), `"_id":"2","_source":{"@timestamp":"2020-01-02","at":[3,4]}`)
		}
		assert.Contains(t, r.given("").ok(t, "indices", stream+format), "data stream")
		assert.Contains(t, r.given("").ok(t, "indices", r.Index+"*"), r.Index+format, "a plain copy is not hidden")
	}
	r.warnsOf(`{"@timestamp":1}`, "data stream", stream+"-declared", "-", "--schema", tempFile(t, "s.json", `{"n":"long"}`))
}

func TestValuesThatASearchWillMissAreSaid(t *testing.T) {
	r := newWriteRig(t)
	r.warnsOf(`{"lat":1,"lon":2,"location":null}`, `"location"`, r.Index+"-nowhere", "-", "--geometry", "location:geo_point")
	r.warnsOf("{\"pop\":9}\n{\"pop\":2.16}", `line 2: .*"pop".*long.*2\.16.*decimal`, r.Index, "-")
	r.warnsOf(`{"pop":["3.5"]}`, `line 1: .*"pop"`, r.Index, "-")
	r.warnsOf("{\"a\":{\"b\":0.5}}\n{\"a.b\":16777217}", `line 2: .*"a.b".*float.*16777217`, r.Index, "-")
	assert.Contains(t, r.given(`{}
		{"at":[1.5,2],"pop":2.0,"a":{"b":0.1234567890123},"big":9007199254740993,"version":"1.5"}
		{"pop":1e3,"a":{"b":1000000000}}`).ok(t, "write", r.Index, "-", "--geometry", "at:geo_point"), "succeeded")
}

func TestAURLThatEndsInTheIndexIsNamedAsTheCause(t *testing.T) {
	r := newWriteRig(t)
	index := r.Index + servertest.InTheURL
	r.Do("PUT", "/"+index, "")
	for i, path := range []string{index, index + "/", index + "-missing", index + "/_doc"} {
		result := cli{stdin: "{}"}.run(t, "write", index, "-", "--url", r.Proxy.URL()+"/"+path)
		assert.Equal(t, exitFailed, result.status)
		assert.Regexp(t, `^esthread: .*the URL ends in .*index.*\n$`, result.stderr)
		assert.Len(t, r.Proxy.Requests(), i+1)
	}
}
