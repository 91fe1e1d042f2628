package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/es/wire"
)

// Closed indices are included so that they can be reported; left out, they would look empty.
const openAndClosed = "open,closed"

// Listing is what an expression matches, before aliases and data streams are followed.
type Listing struct {
	Indices     []ListedIndex `json:"indices"`
	Aliases     []ListedAlias `json:"aliases"`
	DataStreams []struct {
		Name    string   `json:"name"`
		Indices []string `json:"backing_indices"`
	} `json:"data_streams"`
}

// ListedIndex is a concrete index. It has types before Elasticsearch 7.
type ListedIndex struct {
	Name       string   `json:"name"`
	Attributes []string `json:"attributes"`
	Types      []string `json:"-"`
}

// ListedAlias is an alias.
type ListedAlias struct {
	Name    string   `json:"name"`
	Indices []string `json:"indices"`
}

// List gives the indices, aliases and data streams that an expression matches. It is
// [eserr.ErrForbidden] if the user may search more than the list would show.
func List(ctx context.Context, client *wire.Client, expression string) (Listing, error) {
	reached, err := searchable(ctx, client, expression)
	if err != nil {
		return Listing{}, err
	}
	listing, err := list(ctx, client, expression)
	if err != nil {
		return Listing{}, err
	}
	paths := listing.paths()
	if err := requireShown(ctx, client, expression, reached, func(index string) bool { return paths[index].whole || paths[index].aliases != nil }); err != nil {
		return Listing{}, err
	}
	// Elasticsearch 7 names the indices behind an alias even where it leaves them out of the list itself.
	onlyByAlias := slices.DeleteFunc(reached, func(index string) bool { return paths[index].whole })
	if err := requireMetadata(ctx, client, expression, onlyByAlias); err != nil {
		return Listing{}, err
	}
	return listing, nil
}

func list(ctx context.Context, client *wire.Client, expression string) (Listing, error) {
	server, err := client.Server(ctx)
	if err != nil {
		return Listing{}, err
	}
	if server.Typed {
		return listTyped(ctx, client, expression)
	}
	return wire.CallChecked(ctx, client, lookUp(expression), func() esapi.Request {
		return esapi.IndicesResolveIndexRequest{Name: wire.Names(expression), ExpandWildcards: openAndClosed}
	}, func(reply Listing) error {
		return wire.Expect(lookUp(expression), "list of indices", reply.Indices != nil)
	})
}

// describesAnIndex checks a reply that is keyed by index. Only a pattern can match none and not be refused.
func describesAnIndex(name string) func(map[string]metadata) error {
	return func(reply map[string]metadata) error {
		return wire.Expect(lookUp(name), "index", len(reply) > 0 || isPattern(name))
	}
}

type settings struct {
	UUID            string `json:"index.uuid"`
	MadeBy          string `json:"index.version.created"`
	HistoryUUID     string `json:"index.history.uuid"`
	Shards          string `json:"index.number_of_shards"`
	Closed          string `json:"index.verified_before_close"`
	NoSeqNo         string `json:"index.disable_sequence_numbers"`
	DefaultPipeline string `json:"index.default_pipeline"`
	FinalPipeline   string `json:"index.final_pipeline"`
	Mode            string `json:"index.mode"`
	SourceMode      string `json:"index.mapping.source.mode"`
	DerivedSource   string `json:"index.derived_source.enabled"`
	ExcludeVectors  string `json:"index.mapping.exclude_source_vectors"`
}

type alias struct {
	Filter        json.RawMessage `json:"filter"`
	IndexRouting  string          `json:"index_routing"`
	SearchRouting string          `json:"search_routing"`
}

type field struct {
	Type       string           `json:"type"`
	Properties map[string]field `json:"properties"`
}

func hasVector(fields map[string]field) bool {
	for _, f := range fields {
		if f.Type == "dense_vector" || f.Type == "sparse_vector" || f.Type == "rank_vectors" || hasVector(f.Properties) {
			return true
		}
	}
	return false
}

type metadata struct {
	Aliases    map[string]alias `json:"aliases"`
	DataStream string           `json:"data_stream"`
	Settings   settings         `json:"settings"`
	Mappings   mappings         `json:"mappings"`
	types      []string
}

type mappings struct {
	Source struct {
		Enabled  *bool    `json:"enabled"`
		Includes []string `json:"includes"`
		Excludes []string `json:"excludes"`
		Mode     string   `json:"mode"`
	} `json:"_source"`
	Meta       json.RawMessage  `json:"_meta"`
	Properties map[string]field `json:"properties"`
}

func describeRequest(name string) func() esapi.Request {
	return func() esapi.Request {
		return esapi.IndicesGetRequest{Index: wire.Names(name), ExpandWildcards: openAndClosed, FlatSettings: new(true)}
	}
}

func describe(ctx context.Context, client *wire.Client, server wire.Server, name string) (map[string]metadata, error) {
	if server.Typed {
		return describeTyped(ctx, client, name)
	}
	return wire.CallChecked(ctx, client, lookUp(name), describeRequest(name), describesAnIndex(name))
}

func fromMetadata(ctx context.Context, client *wire.Client, server wire.Server, name string) (Target, error) {
	reached, err := searchable(ctx, client, name)
	if err != nil {
		return Target{}, err
	}
	all, err := describe(ctx, client, server, name)
	if err != nil {
		return Target{}, err
	}
	target := Target{Name: name, Kind: KindIndex}
	var listing Listing
	if _, concrete := all[name]; !concrete {
		if listing, err = list(ctx, client, name); err != nil {
			return Target{}, err
		}
		target.Kind = listing.kind(name)
	}
	if !server.OpenSearch {
		if err := addDefaults(ctx, client, name, all); err != nil {
			return Target{}, err
		}
	}
	paths := listing.paths()
	described := func(index string) bool { _, found := all[index]; return found }
	if err := requireShown(ctx, client, name, reached, described); err != nil {
		return Target{}, err
	}
	// An index that the expression reaches through an alias may be described for the alias's sake alone.
	byAlias := slices.DeleteFunc(reached, func(index string) bool { return paths[index].aliases == nil })
	if err := requireMetadata(ctx, client, name, byAlias); err != nil {
		return Target{}, err
	}
	for indexName, meta := range all {
		index := meta.index(indexName, server)
		if target.Kind != KindIndex {
			target.restrict(&index, meta, paths[indexName])
		}
		target.Indices = append(target.Indices, index)
	}
	return target, nil
}

func (l Listing) kind(name string) Kind {
	switch {
	case isPattern(name):
		return KindPattern
	case len(l.DataStreams) > 0:
		return KindDataStream
	}
	return KindAlias
}

// path says how an expression reaches an index.
type path struct {
	whole   bool
	aliases []string
}

func (l Listing) paths() map[string]path {
	paths := map[string]path{}
	for _, a := range l.Aliases {
		for _, index := range a.Indices {
			paths[index] = path{aliases: append(paths[index].aliases, a.Name)}
		}
	}
	for _, index := range l.Indices {
		paths[index.Name] = path{whole: true, aliases: paths[index.Name].aliases}
	}
	for _, stream := range l.DataStreams {
		for _, index := range stream.Indices {
			paths[index] = path{whole: true}
		}
	}
	return paths
}

// restrict records the aliases that hide part of an index. As on the server, one way in that hides
// nothing opens all of it.
func (t *Target) restrict(index *Index, meta metadata, p path) {
	if p.whole {
		return
	}
	if len(p.aliases) == 0 {
		index.Via = []string{t.Name}
		return
	}
	slices.Sort(p.aliases)
	var scope []byte
	open := false
	for _, name := range p.aliases {
		// A data stream's alias is not shown on its indices, and may have a filter.
		a, shown := meta.Aliases[name]
		t.Filtered = t.Filtered || a.Filter != nil
		t.Routed = t.Routed || a.IndexRouting != "" || a.SearchRouting != ""
		open = open || shown && a.Filter == nil && a.SearchRouting == ""
		scope = fmt.Appendf(scope, "%q%q", a.Filter, a.SearchRouting)
	}
	if !open {
		sum := sha256.Sum256(scope)
		index.Via, index.Scope = p.aliases, hex.EncodeToString(sum[:8])
	}
}

func (m metadata) index(name string, server wire.Server) Index {
	s, source := m.Settings, m.Mappings.Source
	mode := strings.ToLower(source.Mode)
	if mode == "" {
		mode = strings.ToLower(s.SourceMode)
	}
	runs := func(pipeline string) bool { return pipeline != "" && pipeline != "_none" }
	index := Index{
		Name:            name,
		UUID:            s.UUID,
		HistoryUUID:     s.HistoryUUID,
		Closed:          s.Closed == "true",
		Aliases:         slices.Sorted(maps.Keys(m.Aliases)),
		DataStream:      m.DataStream,
		NoSeqNo:         s.NoSeqNo == "true",
		Pipeline:        runs(s.DefaultPipeline) || runs(s.FinalPipeline),
		FinalPipeline:   runs(s.FinalPipeline),
		Types:           m.types,
		Meta:            m.Mappings.Meta,
		SourceDisabled:  mode == "disabled" || source.Enabled != nil && !*source.Enabled,
		SourceFiltered:  len(source.Includes)+len(source.Excludes) > 0,
		SourceSynthetic: mode == "synthetic" || s.DerivedSource == "true" || mode == "" && (s.Mode == "logsdb" || s.Mode == "time_series"),
		VectorsExcluded: s.ExcludeVectors == "true" || server.HidesVectors && s.ExcludeVectors == "",
		HasVectors:      hasVector(m.Mappings.Properties),
	}
	for name, f := range m.Mappings.Properties {
		if f.Type == "join" {
			index.JoinField = name
		}
	}
	if !server.Serverless {
		index.Shards, _ = strconv.Atoi(s.Shards)
	}
	return index
}

type indexSettings struct {
	Settings json.RawMessage `json:"settings"`
	Defaults json.RawMessage `json:"defaults"`
}

// addDefaults fills in the settings whose default depends on an index's mode and age. All defaults
// together are some 10 KB an index, so the reply is filtered. Asked for by name they would be wrong:
// before 9.1.8 and 9.2.2 the server derives them from the named settings alone.
func addDefaults(ctx context.Context, client *wire.Client, name string, all map[string]metadata) error {
	needed := false
	for _, meta := range all {
		needed = needed || meta.Settings.Mode != "" && meta.Settings.Mode != "standard"
	}
	if !needed {
		return nil
	}
	reply, err := wire.CallChecked(ctx, client, lookUp(name), func() esapi.Request {
		return esapi.IndicesGetSettingsRequest{
			Index:           wire.Names(name),
			FilterPath:      []string{"*.settings", "*.defaults.*sequence_numbers", "*.defaults.*source*mode"},
			ExpandWildcards: openAndClosed,
			FlatSettings:    new(true),
			IncludeDefaults: new(true),
		}
	}, func(reply map[string]indexSettings) error {
		return wire.Expect(lookUp(name), "index", len(reply) > 0)
	})
	if err != nil {
		return err
	}
	for index, meta := range all {
		for _, layer := range []json.RawMessage{reply[index].Defaults, reply[index].Settings} {
			if layer == nil {
				continue
			}
			if err := json.Unmarshal(layer, &meta.Settings); err != nil {
				return wire.Malformed(lookUp(name), err)
			}
		}
		all[index] = meta
	}
	return nil
}

// Identity tells one life of an index from another.
type Identity struct{ UUID, HistoryUUID string }

// Identities gives the identity of each index that an expression now leads to.
func Identities(ctx context.Context, client *wire.Client, expression string) (map[string]Identity, error) {
	reply, err := wire.CallChecked(ctx, client, lookUp(expression), func() esapi.Request {
		return esapi.IndicesGetSettingsRequest{
			Index: wire.Names(expression), Name: []string{"index.uuid", "index.history.uuid"}, FlatSettings: new(true),
		}
	}, describesAnIndex(expression))
	identities := make(map[string]Identity, len(reply))
	for name, meta := range reply {
		identities[name] = Identity{meta.Settings.UUID, meta.Settings.HistoryUUID}
	}
	return identities, err
}
