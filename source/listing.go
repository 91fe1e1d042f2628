package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/fieldlist"
)

// Kind is what a name denotes.
type Kind string

// The kinds of name.
const (
	KindIndex      Kind = "index"
	KindAlias      Kind = "alias"
	KindDataStream Kind = "data stream"
)

// IndexInfo describes an index, alias or data stream.
type IndexInfo struct {
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	Closed bool   `json:"closed,omitempty"`
	// Indices holds what is behind an alias or data stream.
	Indices []string `json:"indices,omitempty"`
	// Types holds the mapping types of an index on Elasticsearch 6.8. Only one made by version 5 has several.
	Types []string `json:"types,omitempty"`

	_ [0]func()
}

// Indices lists what matches a pattern, by name; an empty pattern matches all that is not hidden. A
// user who may only search sees no aliases and no closed indices.
func (r *Reader) Indices(ctx context.Context, pattern string) ([]IndexInfo, error) {
	pattern = cmp.Or(pattern, "*")
	if err := catalog.CheckName(pattern); err != nil {
		return nil, err
	}
	parts, err := catalog.Split(pattern)
	if err != nil {
		return nil, err
	}
	var infos []IndexInfo
	for _, part := range parts {
		more, err := r.listIndices(ctx, part)
		if errors.Is(err, eserr.ErrForbidden) {
			r.logger.InfoContext(ctx, "the user may not see metadata, so aliases and closed indices are not listed")
			more, err = r.listSearchable(ctx, part)
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, more...)
	}
	if len(infos) == 0 && pattern != "_all" && !strings.Contains(pattern, "*") {
		return nil, fmt.Errorf("list %q: %w", pattern, eserr.ErrIndexNotFound)
	}
	slices.SortFunc(infos, func(a, b IndexInfo) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(infos, func(a, b IndexInfo) bool { return a.Name == b.Name }), nil
}

func (r *Reader) listIndices(ctx context.Context, pattern string) ([]IndexInfo, error) {
	listing, err := catalog.List(ctx, r.client, pattern)
	var infos []IndexInfo
	for _, index := range listing.Indices {
		infos = append(infos, IndexInfo{Name: index.Name, Kind: KindIndex, Closed: slices.Contains(index.Attributes, "closed"), Types: index.Types})
	}
	for _, alias := range listing.Aliases {
		infos = append(infos, IndexInfo{Name: alias.Name, Kind: KindAlias, Indices: alias.Indices})
	}
	for _, stream := range listing.DataStreams {
		infos = append(infos, IndexInfo{Name: stream.Name, Kind: KindDataStream, Indices: stream.Indices})
	}
	return infos, err
}

func (r *Reader) listSearchable(ctx context.Context, pattern string) ([]IndexInfo, error) {
	caps, err := catalog.FieldCaps(ctx, r.client, pattern, "_id")
	var infos []IndexInfo
	streams := map[string][]string{}
	for _, index := range caps.Indices {
		if stream := catalog.StreamOf(index); stream != "" {
			streams[stream] = append(streams[stream], index)
		} else {
			infos = append(infos, IndexInfo{Name: index, Kind: KindIndex})
		}
	}
	for stream, indices := range streams {
		infos = append(infos, IndexInfo{Name: stream, Kind: KindDataStream, Indices: indices})
	}
	return infos, err
}

// Field is a field of a mapping.
type Field struct {
	// Name is the path, with dots.
	Name string `json:"name"`
	// Type is the server's name for it, such as keyword, geo_point or object.
	Type string `json:"type"`
	// Derived marks a field that can be searched but is not in _source: a multi-field such as
	// title.keyword, a field alias or a runtime field.
	Derived bool `json:"derived,omitempty"`
	// Excluded marks a field that the mapping keeps out of _source, so that no read gives its values.
	// A user who may only search is not shown that.
	Excluded bool `json:"excluded,omitempty"`

	_ [0]func()
}

// Schema lists the fields of an index, alias, data stream or wildcard, by name. A field that has
// different types in different indices is listed once for each.
func (r *Reader) Schema(ctx context.Context, name string) ([]Field, error) {
	// For a wildcard, the mappings alone would leave out in silence what the user may only search.
	target, err := catalog.Resolve(ctx, r.client, name)
	if err != nil {
		return nil, err
	}
	fieldsOf := r.mappedFields
	if target.Limited {
		r.logger.InfoContext(ctx, "the user may not see mappings, so types are given by family", "index", name)
		fieldsOf = r.searchableFields
	}
	var fields []Field
	for _, part := range target.Spelled() {
		more, err := fieldsOf(ctx, part.Name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	// Where a field is stored in one index and derived in another, the stored one comes first and stays.
	// So does one that is excluded somewhere.
	slices.SortFunc(fields, func(a, b Field) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Type, b.Type),
			rank(a.Derived)-rank(b.Derived), rank(b.Excluded)-rank(a.Excluded))
	})
	return slices.CompactFunc(fields, func(a, b Field) bool { return a.Name == b.Name && a.Type == b.Type }), nil
}

func rank(marked bool) int {
	if marked {
		return 1
	}
	return 0
}

// Mappings gives the object that holds the "properties" of an index. Of several behind a name it takes the last
// by name, which tends to be the one that is written to.
func (r *Reader) Mappings(ctx context.Context, name string) (json.RawMessage, error) {
	all, err := r.allMappings(ctx, fmt.Sprintf("read the mapping of %q", name), name)
	if err != nil || len(all) == 0 {
		return json.RawMessage("{}"), err
	}
	return all[len(all)-1], nil
}

// allMappings has one for each index or, on Elasticsearch 6.8, for each type.
func (r *Reader) allMappings(ctx context.Context, operation, name string) (all []json.RawMessage, _ error) {
	type index struct {
		Mappings json.RawMessage `json:"mappings"`
	}
	reply, err := wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.IndicesGetMappingRequest{Index: wire.Names(name)}
	}, func(reply map[string]index) error { return wire.Expect(operation, "index", len(reply) > 0) })
	if err != nil {
		return nil, err
	}
	server, err := r.client.Server(ctx)
	for _, concrete := range slices.Sorted(maps.Keys(reply)) {
		if !server.Typed {
			all = append(all, reply[concrete].Mappings)
			continue
		}
		var types map[string]json.RawMessage
		_ = json.Unmarshal(reply[concrete].Mappings, &types) // An index with no type has no field.
		delete(types, catalog.DefaultType)
		all = slices.AppendSeq(all, maps.Values(types))
	}
	return all, err
}

func (r *Reader) mappedFields(ctx context.Context, name string) (fields []Field, err error) {
	operation := fmt.Sprintf("list the fields of %q", name)
	all, err := r.allMappings(ctx, operation, name)
	for _, mappings := range all {
		listed, err := fieldlist.Parse(mappings)
		if err != nil {
			return nil, wire.Malformed(operation, err)
		}
		for _, f := range listed {
			fields = append(fields, Field{Name: f.Name, Type: f.Type, Derived: f.Derived, Excluded: f.Excluded})
		}
	}
	return fields, err
}

func (r *Reader) searchableFields(ctx context.Context, name string) (fields []Field, err error) {
	caps, err := catalog.FieldCaps(ctx, r.client, name, "*")
	for path, types := range caps.Fields {
		derived := false
		if dot := strings.LastIndex(path, "."); dot >= 0 {
			parent := caps.Fields[path[:dot]]
			_, object := parent["object"]
			_, nested := parent["nested"]
			derived = parent != nil && !object && !nested
		}
		for fieldType, about := range types {
			if !about.Metadata && !strings.HasPrefix(fieldType, "_") && path != "_doc_count" {
				fields = append(fields, Field{Name: path, Type: fieldType, Derived: derived})
			}
		}
	}
	return fields, err
}
