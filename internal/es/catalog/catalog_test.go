package catalog_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

func resolve(t *testing.T, client *wire.Client, name string) catalog.Target {
	t.Helper()
	target, err := catalog.Resolve(t.Context(), client, name)
	require.NoError(t, err)
	return target
}

func TestKindsWithAndWithoutRights(t *testing.T) {
	server := estest.Start(t)
	index := server.IndexName(t) + "-é%+"
	path, prefix := "/"+wire.Names(index)[0], strings.TrimSuffix(index, "é%+")
	path = strings.ReplaceAll(path, "+", "%2B")
	stream := prefix + "stream"
	server.Do(t, "PUT", path, fmt.Sprintf(`{"settings":{"number_of_shards":2},"aliases":{"%[1]splain":{},
		"%[1]sfiltered":{"filter":{"match_all":{}}},"%[1]srouted":{"routing":"r"}}}`, prefix))
	streams := servertest.HasModule(t, server, "data-streams")
	if streams {
		server.Do(t, "PUT", "/_index_template/"+stream, fmt.Sprintf(`{"index_patterns":[%q],"data_stream":{}}`, stream))
		server.Do(t, "PUT", "/_data_stream/"+stream, "")
		t.Cleanup(func() {
			server.Do(t, "DELETE", "/_data_stream/"+stream, "")
			server.Do(t, "DELETE", "/_index_template/"+stream, "")
		})
	}
	full := &wire.Client{Transport: server}
	limited := &wire.Client{Transport: faultproxy.Start(t, server.URL(), func(c *faultproxy.Call) {
		if !c.Is("", "/_search") && !c.Is("", "/_field_caps") && !c.Is("", "/_doc/") && !c.Is("", "/_authenticate") {
			c.Answer(403, `{"error":{"type":"security_exception"}}`)
		}
	})}
	for _, client := range []*wire.Client{full, limited} {
		for name, kind := range map[string]catalog.Kind{
			index: catalog.KindIndex, prefix + "plain": catalog.KindAlias, prefix + "é*": catalog.KindPattern,
		} {
			target := resolve(t, client, name)
			assert.Equal(t, kind, target.Kind)
			assert.Equal(t, client == limited, target.Limited)
			require.Len(t, target.Indices, 1)
			assert.Equal(t, index, target.Indices[0].Name)
			assert.Equal(t, 2, target.Indices[0].Shards)
			assert.Equal(t, client == limited && kind == catalog.KindAlias, target.Indices[0].Via != nil)
		}
		if streams {
			target := resolve(t, client, stream)
			assert.Equal(t, catalog.KindDataStream, target.Kind)
			assert.Equal(t, stream, target.Indices[0].DataStream)
			assert.Empty(t, target.Indices[0].Via)
		}
		assert.Equal(t, []string{prefix + "filtered"}, resolve(t, client, prefix+"filtered").Indices[0].Via)
		for _, missing := range []string{"none", "none*"} {
			_, err := catalog.Resolve(t.Context(), client, prefix+missing)
			require.ErrorIs(t, err, eserr.ErrIndexNotFound)
		}
	}

	filtered, routed := resolve(t, full, prefix+"filtered"), resolve(t, full, prefix+"routed")
	assert.Equal(t, []bool{true, false, false, true}, []bool{filtered.Filtered, filtered.Routed, routed.Filtered, routed.Routed})
	assert.Equal(t, []string{prefix + "filtered", prefix + "plain", prefix + "routed"}, routed.Indices[0].Aliases)
	assert.NotEmpty(t, routed.Indices[0].UUID)
	require.NoError(t, routed.RequireOpen())

	server.Do(t, "POST", path+"/_close", "")
	for _, name := range []string{index, prefix + "plain", prefix + "*"} {
		require.ErrorIs(t, resolve(t, full, name).RequireOpen(), eserr.ErrIndexClosed)
	}
	_, err := catalog.Resolve(t.Context(), limited, index)
	require.ErrorIs(t, err, eserr.ErrIndexClosed)
	server.Do(t, "POST", path+"/_open", "")
	require.NoError(t, resolve(t, full, index).RequireOpen())
}

func TestWhatAnIndexDoesToDocuments(t *testing.T) {
	server := estest.Start(t)
	for body, want := range map[string]catalog.Index{
		`{"settings":{"default_pipeline":"_none"}}`:   {},
		`{"settings":{"default_pipeline":"p"}}`:       {Pipeline: true},
		`{"settings":{"final_pipeline":"p"}}`:         {Pipeline: true, FinalPipeline: true},
		`{"mappings":{"_source":{"enabled":false}}}`:  {SourceDisabled: true},
		`{"mappings":{"_source":{"excludes":["v"]}}}`: {SourceFiltered: true},
		`{"mappings":{"_source":{"includes":["v"]}}}`: {SourceFiltered: true},
	} {
		name := server.IndexName(t)
		server.Do(t, "PUT", "/"+name, body)
		got := resolve(t, &wire.Client{Transport: server}, name).Indices[0]
		want.Name, want.UUID, want.Shards = name, got.UUID, 1
		want.VectorsExcluded = servertest.Of(t, server).ElasticsearchFrom(9, 2)
		assert.Equal(t, want, got, body)
	}
}

func TestSettingsThatOnlySomeServersHave(t *testing.T) {
	const vector = `"mappings":{"properties":{"a":{"properties":{"v":{"type":"dense_vector"}}}}}`
	for _, test := range []struct {
		version, flavor, metadata, defaults string
		want                                catalog.Index
	}{
		{metadata: `"settings":{"index.history.uuid":"h"}`, want: catalog.Index{HistoryUUID: "h"}},
		{metadata: `"settings":{"index.derived_source.enabled":"true"}`, want: catalog.Index{SourceSynthetic: true}},
		{metadata: `"settings":{"index.mapping.source.mode":"SYNTHETIC"}`, want: catalog.Index{SourceSynthetic: true}},
		{metadata: `"settings":{"index.mapping.source.mode":"disabled"}`, want: catalog.Index{SourceDisabled: true}},
		{metadata: `"mappings":{"_source":{"mode":"synthetic"}}`, want: catalog.Index{SourceSynthetic: true}},
		{metadata: `"settings":{"index.mode":"logsdb","index.mapping.source.mode":"STORED"}`},
		{
			metadata: `"settings":{"index.mode":"time_series"}`, defaults: `"index.disable_sequence_numbers":"true"`,
			want: catalog.Index{SourceSynthetic: true, NoSeqNo: true},
		},
		{metadata: vector, want: catalog.Index{HasVectors: true}},
		{version: "9.2.0", want: catalog.Index{VectorsExcluded: true}},
		{version: "10.0.0", metadata: vector, want: catalog.Index{VectorsExcluded: true, HasVectors: true}},
		{version: "9.2.0", metadata: `"settings":{"index.mapping.exclude_source_vectors":"false"}`},
		{version: "8.11.0", flavor: "serverless", metadata: `"settings":{"index.number_of_shards":"3"}`, want: catalog.Index{VectorsExcluded: true}},
	} {
		proxy := faultproxy.Start(t, "", func(c *faultproxy.Call) {
			switch c.Path {
			case "/":
				c.Answer(200, fmt.Sprintf(`{"version":{"number":%q,"build_flavor":%q}}`, cmp.Or(test.version, "9.1.0"), test.flavor))
			case "/i":
				c.Answer(200, `{"i":{`+test.metadata+`}}`)
			default:
				c.Answer(200, `{"i":{"defaults":{`+test.defaults+`}}}`)
			}
		})
		test.want.Name = "i"
		assert.Equal(t, test.want, resolve(t, &wire.Client{Transport: proxy}, "i").Indices[0], test.metadata)
	}
}

func TestAGatewaysEmptyReplyIsNotTakenForNoDefaults(t *testing.T) {
	proxy := faultproxy.Start(t, "", func(c *faultproxy.Call) {
		c.Answer(200, cmp.Or(map[string]string{
			"/": `{"version":{"number":"9.4.0"}}`, "/i": `{"i":{"settings":{"index.mode":"time_series"}}}`,
		}[c.Path], `{}`))
	})
	_, err := catalog.Resolve(t.Context(), &wire.Client{Transport: proxy}, "i")
	require.ErrorIs(t, err, eserr.ErrIncomplete)
}
