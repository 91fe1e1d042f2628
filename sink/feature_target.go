package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// featureTarget is what a feature writer knows of one index.
type featureTarget struct {
	client      *Client
	index       FeatureIndex
	projections geo.Projections
	onWarning   func(FeatureWarning)

	mu sync.Mutex
	// opened says that the index exists, and has been overwritten if it was to be.
	opened bool
	// destination is what the name stood for then, and zero if that is not known.
	destination catalog.Target
	// learned says that the layout is the index's own. Documents without geometry never need it.
	learned bool
	// undecided says that the index is new and has no schema, and that no attribute named as the default
	// geometry field has had a value yet.
	undecided bool
	// projected says that a feature came in another system than WGS 84.
	projected bool
	// made says that this writer created the index, and copied that it did so for a known origin's documents.
	made, copied bool
	// undefined says that only its features' origins can define it, and that none has failed to yet.
	undefined bool
	// met holds the geometry fields of each origin that has been looked up.
	met    map[string][]geo.Field
	claims idClaims
	// origins has the first two indices that its documents came from.
	origins []string
	geometryLayout
	review
}

// geometryLayout says where geometry goes in an index.
type geometryLayout struct {
	fields   []geo.Field
	declared []geo.Field
	// growing says that no geometry field was declared or mapped, so that parts bring their own.
	growing bool
}

func newFeatureTarget(client *Client, config FeatureWriterConfig, index FeatureIndex) (_ *featureTarget, err error) {
	index.Geometry, index.Body = slices.Clone(index.Geometry), slices.Clone(index.Body)
	fault := indexFault(index.Name, index.Body)
	switch {
	case len(index.Attributes) > 0 && len(index.Body) > 0:
		fault = "it can have Attributes or a Body, not both"
	case index.JSONAttribute != "" && index.Unflatten:
		fault = "a document from one JSON attribute cannot be unflattened"
	}
	for i, field := range index.Geometry {
		if err := field.Validate(); err != nil {
			return nil, err
		}
		if fieldNamed(index.Geometry[:i], field.Name) != nil {
			fault = fmt.Sprintf("the geometry field %q is declared twice", field.Name)
		}
	}
	if fault != "" {
		return nil, fmt.Errorf("%w: %s", eserr.ErrInvalid, fault)
	}
	if len(index.Attributes) > 0 {
		if index.Body, err = mapping.IndexBody(index.Attributes); err != nil {
			return nil, err
		}
	}
	return &featureTarget{
		client: client, index: index, projections: config.Projections, onWarning: config.OnWarning,
		met:    map[string][]geo.Field{},
		claims: idClaims{positions: map[string]uint64{}},
		review: review{
			unfilled:    slices.Clone(index.Geometry),
			numbers:     awkwardNumbers{first: map[typedField]awkwardNumber{}},
			originTypes: map[typedField]string{},
		},
	}, nil
}

func (t *featureTarget) path() string { return "/" + wire.Names(t.index.Name)[0] }

func (t *featureTarget) warn(tag int64, text string) {
	if t.onWarning == nil {
		slog.Warn(text, "index", t.index.Name, "tag", tag)
		return
	}
	t.onWarning(FeatureWarning{Index: t.index.Name, Tag: tag, Text: text})
}

// itemFor prepares the index as far as the feature needs. A featureError comes with the item's address.
func (t *featureTarget) itemFor(ctx context.Context, from FeatureItem) (Item, error) {
	if from.Action == Update || from.Action == Delete {
		return t.changeFor(ctx, from)
	}
	feature, err := t.index.read(from.Feature)
	item := Item{Action: Create, Index: t.index.Name, ID: feature.ID, Routing: feature.Routing, Tag: from.Tag}
	if t.index.Replace {
		item.Action = Index
	}
	if err != nil {
		return item, unfit(item, err)
	}
	layout, err := t.prepare(ctx, &feature, item)
	if err != nil {
		return item, err
	}
	var warnings []string
	if item.Body, warnings, err = layout.document(feature, t.projections); err != nil {
		return item, unfit(item, err)
	}
	for _, text := range warnings {
		t.warn(from.Tag, text)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.claim(feature, item); err != nil {
		return item, err
	}
	if feature.Index != "" && len(t.origins) < 2 && !slices.Contains(t.origins, feature.Index) {
		t.origins = append(t.origins, feature.Index)
	}
	t.noteDocument(item.Body, from.Tag)
	item.RequireAlias = t.requiresAlias()
	return item, nil
}

// changeFor is itemFor for an update or a delete, which also has to follow the overwriting of the index.
func (t *featureTarget) changeFor(ctx context.Context, from FeatureItem) (Item, error) {
	feature := from.Feature
	item := Item{Action: from.Action, Index: t.index.Name, ID: feature.ID, Routing: feature.Routing, Body: feature.Properties, Tag: from.Tag}
	if t.index.IDAttribute != "" || from.Action == Update && (t.index.JSONAttribute != "" || t.index.Unflatten) {
		return item, unfit(item, fmt.Errorf("%w: it is sent as it is, so it does not go with ids or documents from attributes", eserr.ErrInvalid))
	}
	if err := cmp.Or(t.client.Check(item), t.checkOrigin(feature, item)); err != nil {
		return item, featureError{err}
	}
	_, err := t.prepare(ctx, &geo.Feature{}, Item{Index: item.Index})
	t.mu.Lock()
	defer t.mu.Unlock()
	item.RequireAlias = from.Action == Update && t.requiresAlias()
	return item, err
}

func (t *featureTarget) prepare(ctx context.Context, feature *geo.Feature, item Item) (geometryLayout, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.opened {
		if err := t.open(ctx, *feature, item); err != nil {
			return geometryLayout{}, err
		}
		if err := t.noteDestination(ctx); err != nil {
			return geometryLayout{}, err
		}
	}
	if err := t.meetOrigin(ctx, *feature); err != nil {
		return geometryLayout{}, err
	}
	t.projected = t.projected || isProjected(*feature)
	declared := t.index.Geometry
	if t.undecided {
		value := geometryAttribute(*feature)
		if t.undecided = value == nil && len(feature.Parts) == 0; isGeoJSON(value) {
			declared, t.learned = []geo.Field{defaultGeometry}, false
		}
	}
	if !t.learned && (len(feature.Parts)+len(declared) > 0 || t.projected) {
		mapped, err := t.mappedGeometry(ctx)
		if err != nil {
			return geometryLayout{}, err
		}
		if t.geometryLayout, err = newGeometryLayout(mapped, declared); err != nil {
			return geometryLayout{}, fmt.Errorf("index %q: %w", t.index.Name, err)
		}
		t.learned = true
	}
	missing := t.inheritGeometry(feature)
	if len(missing) == 0 {
		missing = t.missing(*feature)
	}
	if len(missing) > 0 {
		mappings, err := withGeometryFields(nil, missing)
		if err == nil {
			operation := fmt.Sprintf("add the geometry field %q to %q", missing[0].Name, t.index.Name)
			err = t.client.call(ctx, operation, wire.Raw{Method: http.MethodPut, Path: t.path() + "/_mapping", Body: mappings})
		}
		if err != nil {
			return geometryLayout{}, err
		}
		t.fields = slices.Concat(t.fields, missing)
	}
	return t.geometryLayout, nil
}

func isProjected(feature geo.Feature) bool { return feature.CRS != "" && feature.CRS != geo.WGS84 }

func (t *featureTarget) mappedGeometry(ctx context.Context) ([]geo.Field, error) {
	indices, err := t.currentMappings(ctx)
	if errors.Is(err, eserr.ErrForbidden) && len(t.index.Geometry) > 0 {
		t.warn(0, "the user may not see the mapping, so the declared geometry fields are taken to be in it")
		return t.index.Geometry, nil
	}
	var fields []geo.Field
	for _, index := range indices {
		mapped, err := geo.MappedFields(index.Mappings)
		if err != nil {
			return nil, err
		}
		fields = append(fields, slices.DeleteFunc(mapped, func(f geo.Field) bool { return fieldNamed(fields, f.Name) != nil })...)
	}
	return fields, err
}

func fieldNamed(fields []geo.Field, name string) *geo.Field {
	if at := slices.IndexFunc(fields, func(f geo.Field) bool { return f.Name == name }); at >= 0 {
		return &fields[at]
	}
	return nil
}

func newGeometryLayout(mapped, declared []geo.Field) (geometryLayout, error) {
	layout := geometryLayout{fields: mapped, growing: len(mapped)+len(declared) == 0}
	for _, field := range declared {
		known := cmp.Or(fieldNamed(mapped, field.Name), &field)
		if known.Type != field.Type {
			return layout, fmt.Errorf("%w: the field %q is mapped as a %s, not a %s", eserr.ErrInvalid, field.Name, known.Type, field.Type)
		}
		layout.declared = append(layout.declared, *known)
	}
	return layout, nil
}

// missing lists the fields to map before a feature is written, or its geometry would be plain numbers.
func (l geometryLayout) missing(feature geo.Feature) (missing []geo.Field) {
	need := func(field geo.Field) {
		if field.Validate() == nil && fieldNamed(l.fields, field.Name) == nil && fieldNamed(missing, field.Name) == nil {
			missing = append(missing, field)
		}
	}
	for _, field := range l.declared {
		need(field)
	}
	for _, part := range feature.Parts {
		if l.growing && !part.Geometry.IsEmpty() {
			need(geo.Field{Name: cmp.Or(part.Name, geo.DefaultField), Type: geo.Shape})
		}
	}
	return missing
}

func (l geometryLayout) document(feature geo.Feature, projections geo.Projections) (json.RawMessage, []string, error) {
	options := geo.DocumentOptions{Fields: l.fields, Mend: l.declared, Projections: projections}
	if len(l.declared) == 0 && len(feature.Parts) == 0 && isProjected(feature) {
		options.Mend = l.fields
	}
	if len(l.declared) == 1 {
		feature.Parts = slices.Clone(feature.Parts)
		for i := range feature.Parts {
			feature.Parts[i].Name = cmp.Or(feature.Parts[i].Name, l.declared[0].Name)
		}
	}
	return feature.Document(options)
}

// withGeometryFields adds fields to the object that holds a mapping's "properties".
func withGeometryFields(mappings json.RawMessage, fields []geo.Field) (json.RawMessage, error) {
	return editMember(mappings, "properties", func(text json.RawMessage) (json.RawMessage, error) {
		properties, err := mapping.ParseObject(text)
		for _, field := range fields {
			if other := properties.Get(field.Name); other != nil {
				return nil, fmt.Errorf("%w: the geometry field %q is already declared as %s", eserr.ErrInvalid, field.Name, other)
			}
			orientation := ""
			if field.Clockwise && field.Type == geo.Shape {
				orientation = `,"orientation":"left"`
			}
			properties = append(properties, mapping.Member{Name: field.Name, Value: fmt.Appendf(nil, `{"type":%q%s}`, field.Type, orientation)})
		}
		return properties.JSON(), err
	})
}

func editMember(text json.RawMessage, name string, edit func(json.RawMessage) (json.RawMessage, error)) (json.RawMessage, error) {
	object, err := mapping.ParseObject(text)
	if err != nil {
		return nil, fmt.Errorf("%w: what should hold %q is %w", eserr.ErrInvalid, name, err)
	}
	value, err := edit(object.Get(name))
	object = slices.DeleteFunc(object, func(member mapping.Member) bool { return member.Name == name })
	return append(object, mapping.Member{Name: name, Value: value}).JSON(), err
}
