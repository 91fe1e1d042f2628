package sink_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/sink"
)

// featureRun is what came of writing some features. Its maps are keyed by position, from 1.
type featureRun struct {
	failures map[int64]error
	warnings map[int64]string
	// refusal is the first error of Add.
	refusal error
}

func (r *rig) writeFeatures(index sink.FeatureIndex, features ...geo.Feature) featureRun {
	r.Helper()
	run := featureRun{failures: map[int64]error{}, warnings: map[int64]string{}}
	if index.Name == "" {
		index.Name = r.Index
	}
	writer, err := r.client.NewFeatureWriter(r.Context(), sink.FeatureWriterConfig{
		Indices: []sink.FeatureIndex{index},
		OnResult: func(result sink.Result) {
			if result.Err != nil {
				run.failures[result.Tag] = result.Err
			}
		},
		OnWarning: func(warning sink.FeatureWarning) { run.warnings[warning.Tag] += warning.Text },
	})
	require.NoError(r, err)
	for i := 0; i < len(features) && run.refusal == nil; i++ {
		run.refusal = writer.Add(r.Context(), sink.FeatureItem{Feature: features[i], Tag: int64(i + 1)})
	}
	err = writer.Close(r.Context())
	assert.Equal(r, len(run.failures) > 0, err != nil)
	assert.EqualValues(r, len(run.failures), writer.Stats().Failed)
	return run
}

func (r *rig) mustWriteFeatures(index sink.FeatureIndex, features ...geo.Feature) featureRun {
	r.Helper()
	run := r.writeFeatures(index, features...)
	require.NoError(r, run.refusal)
	require.Empty(r, run.failures)
	return run
}

func (r *rig) mappedProperties() string {
	var reply map[string]struct {
		Mappings struct{ Properties json.RawMessage }
	}
	require.NoError(r, json.Unmarshal(r.Do("GET", "/"+r.Index+"/_mapping", ""), &reply))
	return string(reply[r.Index].Mappings.Properties)
}

func attributed(id, properties string) geo.Feature {
	return geo.Feature{ID: id, Properties: json.RawMessage(properties)}
}

func ExampleClient_NewFeatureWriter() {
	ctx := context.Background()
	client, err := sink.NewClient(sink.Config{Transport: transportFunc(acceptAll)})
	if err != nil {
		panic(err)
	}
	writer, err := client.NewFeatureWriter(ctx, sink.FeatureWriterConfig{
		Indices:  []sink.FeatureIndex{{Name: "ships", IDAttribute: "hull"}},
		OnResult: func(result sink.Result) { fmt.Println(result.Err) },
	})
	if err != nil {
		panic(err)
	}
	if err := writer.Add(ctx, sink.FeatureItem{Feature: geo.Feature{Properties: json.RawMessage(`{"name":"X-wing"}`)}}); err != nil {
		panic(err)
	}
	_ = writer.Close(ctx) // OnResult has had every failure.
	// Output:
	// create a document in "ships": invalid input: the attribute "hull", which gives the id, is missing or empty
}

func TestAnIndexIsMadeFromItsDeclaredAttributes(t *testing.T) {
	r := newRig(t, sink.Config{})
	r.mustWriteFeatures(sink.FeatureIndex{Unflatten: true, IDAttribute: "code", Attributes: []mapping.Attribute{
		{Name: "title", Type: "string", Indexing: mapping.Analyzed},
		{Name: "code", Type: "string", Indexing: mapping.NotAnalyzed},
		{Name: "crew{0}.age", Type: mapping.Integer},
		{Name: "built", Type: "date"},
		{Name: "armed", Type: mapping.Boolean, Indexing: mapping.NotIndexed},
	}}, attributed("ignored", `{"code":9007199254740993,"crew{0}.age":30,"extra":1.10}`))
	assert.JSONEq(t, `{"title":{"type":"text"},"code":{"type":"keyword"},"crew":{"properties":{"age":{"type":"long"}}},
		"built":{"type":"date"},"armed":{"type":"boolean","index":false},"extra":{"type":"float"}}`, r.mappedProperties())
	assert.Equal(t, map[string]string{"9007199254740993": `{"code":9007199254740993,"crew":[{"age":30}],"extra":1.10}`}, r.Stored())
}

func TestTheDocumentCanComeFromOneAttribute(t *testing.T) {
	r := newRig(t, sink.Config{})
	run := r.writeFeatures(sink.FeatureIndex{JSONAttribute: mapping.JSONAttribute, IDAttribute: "o.k"},
		attributed("", `{"o.k":"a","elasticsearch_json":"{\"n\":1.10}"}`),
		attributed("", `{"elasticsearch_json":{"o":{"k":"b"}}}`),
		attributed("", `{"o.k":"c","elasticsearch_json":"{"}`),
		attributed("", `{"o.k":"d"}`))
	assert.Equal(t, map[string]string{"a": `{"n":1.10}`, "b": `{"o":{"k":"b"}}`}, r.Stored())
	require.ErrorContains(t, run.failures[3], "not valid JSON")
	require.ErrorContains(t, run.failures[4], `no attribute "elasticsearch_json"`)
}

func TestAnExistingIDFailsUnlessReplaced(t *testing.T) {
	r := newRig(t, sink.Config{})
	run := r.writeFeatures(sink.FeatureIndex{}, attributed("a", `{"n":1}`), attributed("a", `{"n":2}`))
	require.ErrorIs(t, run.failures[2], eserr.ErrConflict)
	assert.Equal(t, map[string]string{"a": `{"n":1}`}, r.Stored())
	r.mustWriteFeatures(sink.FeatureIndex{Replace: true}, attributed("a", `{"n":3}`))
	assert.Equal(t, map[string]string{"a": `{"n":3}`}, r.Stored())
}

func TestOneWriterServesSeveralIndicesAndMakesOnlyThoseItNeeds(t *testing.T) {
	r := newRig(t, sink.Config{})
	names := []string{r.Index + "-a", r.Index + "-b", r.Index + "-unused"}
	writer, err := r.client.NewFeatureWriter(t.Context(), sink.FeatureWriterConfig{
		Indices: []sink.FeatureIndex{{Name: names[0]}, {Name: names[1], IDAttribute: "k"}, {Name: names[2]}},
	})
	require.NoError(t, err)
	for _, name := range names[:2] {
		require.NoError(t, writer.Add(t.Context(), sink.FeatureItem{Index: name, Feature: attributed("1", `{"k":2}`)}))
	}
	require.ErrorIs(t, writer.Add(t.Context(), sink.FeatureItem{}), eserr.ErrInvalid)
	require.NoError(t, writer.Close(t.Context()))
	require.ErrorIs(t, writer.Add(t.Context(), sink.FeatureItem{Index: names[2]}), sink.ErrClosed)

	assert.JSONEq(t, fmt.Sprintf(`[{"index":%q},{"index":%q}]`, names[0], names[1]),
		string(r.Do("GET", "/_cat/indices/"+r.Index+"*?h=index&s=index&format=json", "")))
	r.Do("GET", "/"+names[0]+"/_doc/1", "")
	r.Do("GET", "/"+names[1]+"/_doc/2", "")
}

func TestOverwriteWaitsForASoundFeatureAndMapping(t *testing.T) {
	servertest.NeedModule(t, estest.Start(t), "spatial")
	r := newRig(t, sink.Config{})
	r.mustWriteFeatures(sink.FeatureIndex{}, attributed("old", `{}`))
	r.Do("PUT", "/"+r.Index+"/_alias/"+r.Index+"-alias", "")
	overwrite := sink.FeatureIndex{OverwriteIndex: true}

	r.mustWriteFeatures(overwrite)
	assert.Len(t, r.writeFeatures(overwrite, attributed("a", `{`), shaped(t, "b", "POINT (530043 180358)")).failures, 2)
	badMapping := sink.FeatureIndex{OverwriteIndex: true, Body: json.RawMessage(`{"mappings":{"properties":{"a":{"type":"txet"}}}}`)}
	require.ErrorContains(t, r.writeFeatures(badMapping, attributed("a", `{}`)).refusal, "txet")
	require.ErrorContains(t, r.writeFeatures(sink.FeatureIndex{Name: r.Index + "-alias", OverwriteIndex: true}, attributed("a", `{}`)).refusal, "alias")
	assert.Equal(t, map[string]string{"old": `{}`}, r.Stored())

	r.mustWriteFeatures(overwrite, shaped(t, "a", "POINT (1 2)"), attributed("b", `{}`))
	assert.Equal(t, map[string]string{"a": `{"geometry":{"type":"Point","coordinates":[1,2]}}`, "b": `{}`}, r.Stored())
}

func TestFeatureWriterRefusesNonsense(t *testing.T) {
	client := newClient(t, sink.Config{Transport: transportFunc(acceptAll)})
	at := geo.Field{Name: "at", Type: geo.Point}
	for _, indices := range [][]sink.FeatureIndex{
		nil, {{}}, {{Name: "a*", OverwriteIndex: true}}, {{Name: "a"}, {Name: "a"}},
		{{Name: "a", Geometry: []geo.Field{{Name: "at"}}}}, {{Name: "a", Geometry: []geo.Field{at, at}}},
		{{Name: "a", Attributes: []mapping.Attribute{{Name: "n", Type: "txet"}}}}, {{Name: "a", JSONAttribute: "j", Unflatten: true}},
	} {
		_, err := client.NewFeatureWriter(t.Context(), sink.FeatureWriterConfig{Indices: indices})
		require.ErrorIs(t, err, eserr.ErrInvalid, "%+v", indices)
	}
}

func TestAUserWhoMayOnlyWriteCanWriteFeatures(t *testing.T) {
	r := newRig(t, sink.Config{})
	index := sink.FeatureIndex{Geometry: []geo.Field{{Name: "at", Type: geo.Point}}}
	r.mustWriteFeatures(index, attributed("a", `{}`))
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if !call.Is("POST", "_bulk") {
			call.Answer(http.StatusForbidden, `{"error":{"type":"security_exception"}}`)
		}
	})
	run := r.mustWriteFeatures(index, shaped(t, "b", "POINT (1 2)"))
	assert.Contains(t, run.warnings[0], "may not see the mapping")
	assert.JSONEq(t, `{"at":[1,2]}`, r.Stored()["b"])
}

func TestAGatewaysEmptyReplyIsNoMapping(t *testing.T) {
	r := newRig(t, sink.Config{})
	origin := r.Index + "-origin"
	r.Do("PUT", "/"+origin, `{"mappings":{"properties":{"at":{"type":"geo_point"}}}}`)
	r.Do("PUT", "/"+origin+"/_doc/1", `{"at":[1,2]}`)
	var asked sync.Map
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if _, again := asked.LoadOrStore(call.Method+call.Path, true); !again && (call.Is("GET", "/_mapping") || call.Is("GET", origin)) {
			call.Answer(200, "{}")
		}
	})
	copied, located := attributed("1", `{"at":[1,2]}`), attributed("2", `{}`)
	copied.Index, located.Parts = origin, make([]geo.Part, 1)
	require.NoError(t, json.Unmarshal([]byte(`{"type":"Point","coordinates":[3,4]}`), &located.Parts[0].Geometry))
	r.mustWriteFeatures(sink.FeatureIndex{CopyMapping: true}, copied)
	r.mustWriteFeatures(sink.FeatureIndex{}, located)
	assert.JSONEq(t, `{"at":{"type":"geo_point"}}`, r.mappedProperties())
}

func TestFeaturesThatWentWithTheirIndexAreAnError(t *testing.T) {
	write := func(r *rig, name, between string) (failed int64, _ error) {
		writer, err := r.client.NewFeatureWriter(r.Context(), sink.FeatureWriterConfig{Indices: []sink.FeatureIndex{{Name: name}}})
		require.NoError(r, err)
		require.NoError(r, writer.Add(r.Context(), sink.FeatureItem{Feature: attributed("a", `{}`)}))
		require.NoError(r, writer.Flush(r.Context()))
		method, path, _ := strings.Cut(between, " ")
		r.Do(method, path, "")
		require.NoError(r, writer.Add(r.Context(), sink.FeatureItem{Feature: attributed("b", `{}`)}))
		err = writer.Close(r.Context())
		return writer.Stats().Failed, err
	}
	aliased := func(t *testing.T) *rig {
		r := newRig(t, sink.Config{})
		r.Do("PUT", "/"+r.Index+"-000001", fmt.Sprintf(`{"aliases":{"%s-alias":{"is_write_index":true}}}`, r.Index))
		return r
	}
	t.Run("an index", func(t *testing.T) {
		r := newRig(t, sink.Config{})
		_, err := write(r, r.Index, "DELETE /"+r.Index)
		require.ErrorIs(t, err, eserr.ErrIndexChanged)
	})
	t.Run("an alias, whose name no index takes", func(t *testing.T) {
		r := aliased(t)
		failed, err := write(r, r.Index+"-alias", "DELETE /"+r.Index+"-000001")
		require.ErrorIs(t, err, eserr.ErrIndexChanged)
		assert.EqualValues(t, 1, failed)
		assert.JSONEq(t, `{}`, string(r.Do("GET", "/"+r.Index+"-a*", "")))
	})
	t.Run("not a rollover", func(t *testing.T) {
		r := aliased(t)
		_, err := write(r, r.Index+"-alias", "POST /"+r.Index+"-alias/_rollover")
		require.NoError(t, err)
	})
}
