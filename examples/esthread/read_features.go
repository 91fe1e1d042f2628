package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
	"github.com/esthread/esthread/source"
)

// flattener gives what to print of a hit's fields.
type flattener func(hit source.Hit, fields json.RawMessage) (json.RawMessage, error)

var flatteningModes = map[string]mapping.Flattening{"all": mapping.AllLevels, "arrays": mapping.ExpandArrays, "one": mapping.OneLevel}

func (f readFlags) flattener() (flattener, error) {
	mode, flatten := flatteningModes[strings.ToLower(f.flatten)]
	switch {
	case !flatten && f.flatten != "":
		return nil, usagef("--flatten is all, arrays or one, not %q", f.flatten)
	case !flatten && f.keepJSON:
		return nil, usagef("--keep-json needs --flatten")
	}
	return func(hit source.Hit, fields json.RawMessage) (json.RawMessage, error) {
		if !flatten || hit.Source == nil {
			return fields, nil
		}
		attributes, err := mapping.Flatten(fields, mapping.FlattenOptions{Mode: mode})
		if err != nil {
			return nil, fmt.Errorf("flatten: %w", err)
		}
		if f.keepJSON { // From the hit, since the fields may have lost their geometry.
			whole, err := mapping.Flatten(hit.Source, mapping.FlattenOptions{Mode: mapping.OneLevel, KeepJSON: true})
			if err != nil {
				return nil, fmt.Errorf("flatten: %w", err)
			}
			attributes = append(attributes, mapping.Member{Name: mapping.JSONAttribute, Value: whole.Get(mapping.JSONAttribute)})
		}
		return attributes.JSON(), nil
	}, nil
}

func (f readFlags) printGeoJSON(ctx context.Context, a *app, indices []string) error {
	attributes, err := f.flattener()
	if err != nil {
		return err
	}
	out := records.NewWriter(f.out, records.GeoJSON)
	err = f.readFeatures(ctx, a, indices, func(feature *geo.Feature, hit source.Hit, _ []geo.Field) (err error) {
		feature.Properties, err = attributes(hit, feature.Properties)
		return err
	}, out.Write)
	if err != nil {
		return cmp.Or(err, out.Flush())
	}
	return out.Close()
}

// readFeatures takes each document's geometry fields out of it, and lets shape make the rest.
func (f readFlags) readFeatures(
	ctx context.Context, a *app, indices []string, shape func(*geo.Feature, source.Hit, []geo.Field) error, emit func(geo.Feature) error,
) (err error) {
	geometry := geometryFields{asked: indices, known: map[string][]geo.Field{}}
	if geometry.reader, err = a.reader(); err != nil {
		return err
	}
	type rendered struct {
		feature  geo.Feature
		warnings []string
	}
	render := func(hit source.Hit) (r rendered, err error) {
		fields, err := geometry.of(ctx, hit.Index)
		if err != nil {
			return r, err
		}
		if r.feature, r.warnings, err = geo.ReadFeature(hit.Source, fields); err != nil {
			return r, err
		}
		r.feature.Index, r.feature.ID, r.feature.Routing = hit.Index, hit.ID, hit.Routing
		err = shape(&r.feature, hit, fields)
		return r, err
	}
	warnings := messageGroups{app: a}
	defer warnings.finish()
	return readHits(ctx, a, f, indices, render, func(r rendered) error {
		for _, warning := range r.warnings {
			warnings.addf(fmt.Sprintf("warning: %s/%s: ", r.feature.Index, r.feature.ID), "%s", warning)
		}
		return emit(r.feature)
	})
}

// geometryFields looks up each index's geometry fields once.
type geometryFields struct {
	asked  []string
	reader *source.Reader

	mu    sync.Mutex
	known map[string][]geo.Field
}

func (g *geometryFields) of(ctx context.Context, index string) ([]geo.Field, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fields, known := g.known[index]
	if known {
		return fields, nil
	}
	schema, err := g.reader.Schema(ctx, index)
	if errors.Is(err, eserr.ErrForbidden) { // The user's rights may be on an alias alone.
		schema, err = g.reader.Schema(ctx, strings.Join(g.asked, ","))
	}
	if err != nil {
		return nil, err
	}
	for _, listed := range schema {
		if field := (geo.Field{Name: listed.Name, Type: geo.FieldType(listed.Type)}); !listed.Derived && field.Validate() == nil {
			fields = append(fields, field)
		}
	}
	if slices.ContainsFunc(fields, func(field geo.Field) bool { return field.Type == geo.Shape }) {
		if fields, err = g.withOrientation(ctx, index, fields); err != nil {
			return nil, err
		}
	}
	g.known[index] = fields
	return fields, nil
}

// withOrientation takes the fields from the mapping, which alone says how a shape winds.
func (g *geometryFields) withOrientation(ctx context.Context, index string, listed []geo.Field) ([]geo.Field, error) {
	mappings, err := g.reader.Mappings(ctx, index)
	if errors.Is(err, eserr.ErrForbidden) {
		return listed, nil
	}
	if err != nil {
		return nil, err
	}
	return geo.MappedFields(mappings)
}
