package source_test

import (
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

func TestIndices(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1)
	f.alias(f.Index, f.Index+"-alias", "")
	f.create(f.Index+"-closed", 1)
	f.Do("POST", "/"+f.Index+"-closed/_close", "")

	all, err := f.reader(0).Indices(t.Context(), f.Index+"*")
	require.NoError(t, err)
	assert.Equal(t, []source.IndexInfo{
		{Name: f.Index, Kind: source.KindIndex},
		{Name: f.Index + "-alias", Kind: source.KindAlias, Indices: []string{f.Index}},
		{Name: f.Index + "-closed", Kind: source.KindIndex, Closed: true},
	}, all)

	none, err := f.reader(0).Indices(t.Context(), f.Index+"-none*")
	require.NoError(t, err)
	assert.Empty(t, none)
	_, err = f.reader(0).Indices(t.Context(), f.Index+"-none")
	require.ErrorIs(t, err, eserr.ErrIndexNotFound)

	f.Proxy.SetHook(searchOnly(func(*faultproxy.Call) {}))
	searchable, err := f.reader(0).Indices(t.Context(), f.Index+"*")
	require.NoError(t, err)
	assert.Equal(t, all[:1], searchable)
}

func TestADataStreamIsListedWithItsIndices(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1)
	servertest.NeedModule(t, f.Server, "data-streams")
	stream := f.newStream()
	for _, hook := range []faultproxy.Hook{nil, searchOnly(func(*faultproxy.Call) {})} {
		f.Proxy.SetHook(hook)
		all, err := f.reader(0).Indices(t.Context(), f.Index+"*")
		require.NoError(t, err)
		require.Len(t, all, 2)
		require.Len(t, all[1].Indices, 2)
		assert.Equal(t, source.IndexInfo{Name: stream, Kind: source.KindDataStream, Indices: all[1].Indices}, all[1])
	}
}

func TestSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 0)
	f.Do("PUT", "/"+f.Index+"-b", `{"mappings":{"properties":{
		"n":{"type":"double"},"parity":{"type":"keyword"},"at":{"type":"geo_point"},
		"crew":{"type":"nested","properties":{"type":{"type":"text","fields":{"raw":{"type":"keyword"}}}}},
		"properties":{"properties":{"built":{"type":"date"}}}}}}`)
	for _, hook := range []faultproxy.Hook{nil, searchOnly(func(*faultproxy.Call) {})} {
		f.Proxy.SetHook(hook)
		fields, err := f.reader(0).Schema(t.Context(), f.Index+"*")
		require.NoError(t, err)
		assert.Equal(t, []source.Field{
			{Name: "at", Type: "geo_point"},
			{Name: "crew", Type: "nested"},
			{Name: "crew.type", Type: "text"},
			{Name: "crew.type.raw", Type: "keyword", Derived: true},
			{Name: "n", Type: "double"},
			{Name: "n", Type: "long"},
			{Name: "parity", Type: "keyword"},
			{Name: "properties", Type: "object"},
			{Name: "properties.built", Type: "date"},
		}, fields)
		for _, missing := range []string{"-none", "-none*"} {
			_, err = f.reader(0).Schema(t.Context(), f.Index+missing)
			require.ErrorIs(t, err, eserr.ErrIndexNotFound)
		}
	}
}

func TestCount(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 9)
	count, err := f.reader(0).Count(t.Context(), f.request(`{"query":{"term":{"parity":"odd"}},"sort":["n"]}`))
	require.NoError(t, err)
	assert.EqualValues(t, 4, count)
}

func TestCoLocatingAsksAgainAfterAGatewaysEmptyReply(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 1)
	partitions, err := f.reader(0).Partitions(t.Context(), f.request(""))
	require.NoError(t, err)
	var nodes []struct{ Name string }
	require.NoError(t, json.Unmarshal(f.Do("GET", "/_cat/nodes?format=json", ""), &nodes))
	var asked sync.Map
	f.Proxy.SetHook(func(call *faultproxy.Call) {
		if _, again := asked.LoadOrStore(call.Path, true); !again && call.Path != "/" {
			call.Answer(200, "{}")
		}
	})
	shares, err := f.reader(0).CoLocate(t.Context(), partitions, []string{nodes[0].Name})
	require.NoError(t, err)
	assert.Len(t, shares[0], 2)
}
