package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/catalog"
	"github.com/esthread/esthread/internal/hits"
	"github.com/esthread/esthread/internal/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// open creates or overwrites the index, but only for a feature that makes a document.
func (t *featureTarget) open(ctx context.Context, first geo.Feature, item Item) error {
	lookup := t.client.call(ctx, fmt.Sprintf("look for index %q", t.index.Name), wire.Raw{Method: http.MethodHead, Path: t.path()})
	if _, refused := errors.AsType[*eserr.ServerError](lookup); lookup != nil && (!refused || wire.Transient(lookup)) {
		return lookup
	}
	if lookup == nil && !t.index.OverwriteIndex {
		if len(t.index.Body) > 0 {
			t.warn(0, "the index exists, so it keeps its mapping and the declared one is not used")
		}
		return nil
	}
	body, layout, err := t.design(ctx, first)
	if err != nil {
		return fmt.Errorf("index %q: %w", t.index.Name, err)
	}
	if item.Body, _, err = layout.document(first, t.projections); err != nil {
		return unfit(item, err)
	}
	if err := t.client.Check(item); err != nil {
		return featureError{err}
	}
	if t.index.OverwriteIndex {
		if err := t.drop(ctx, body); err != nil {
			return fmt.Errorf("overwrite %q: %w", t.index.Name, err)
		}
	}
	created, err := t.client.EnsureIndex(ctx, t.index.Name, body)
	switch {
	case created:
		t.geometryLayout, t.learned = layout, len(layout.fields) > 0 // Else a template may have brought some.
		t.undecided = len(body) == 0
	case err == nil || t.index.OverwriteIndex:
	case errors.Is(lookup, eserr.ErrForbidden) && errors.Is(err, eserr.ErrForbidden):
		return nil // A user who may only write cannot tell whether it exists.
	case len(body) == 0 && errors.Is(err, eserr.ErrInvalid) && strings.Contains(err.Error(), "data stream"):
		return nil // Its template makes a data stream at the first write.
	}
	return err
}

// design gives the body of a new index, and the layout that it will have.
func (t *featureTarget) design(ctx context.Context, first geo.Feature) (body json.RawMessage, layout geometryLayout, err error) {
	body, declared := t.index.Body, t.index.Geometry
	if len(body) == 0 && t.index.CopyMapping {
		if body, err = t.originBody(ctx, first); err != nil {
			return nil, layout, err
		}
	}
	if len(body) == 0 && len(declared) == 0 && isGeoJSON(geometryAttribute(first)) {
		declared = []geo.Field{defaultGeometry}
	}
	extended, err := editMember(body, "mappings", func(mappings json.RawMessage) (_ json.RawMessage, err error) {
		var mapped []geo.Field
		if mappings != nil {
			if mapped, err = geo.MappedFields(mappings); err != nil {
				return nil, err
			}
		}
		if layout, err = newGeometryLayout(mapped, declared); err != nil {
			return nil, err
		}
		missing := layout.missing(first)
		layout.fields = slices.Concat(mapped, missing)
		return withGeometryFields(mappings, missing)
	})
	if len(layout.fields) > 0 {
		body = extended
	}
	return body, layout, err
}

var defaultGeometry = geo.Field{Name: geo.DefaultField, Type: geo.Shape}

// geometryAttribute is the value of the attribute [geo.DefaultField], or nil if it is absent or null.
func geometryAttribute(feature geo.Feature) json.RawMessage {
	if !bytes.Contains(feature.Properties, []byte(`"`+geo.DefaultField+`"`)) {
		return nil
	}
	attributes, _ := mapping.ParseObject(feature.Properties) // A broken document fails later.
	if value := attributes.Get(geo.DefaultField); string(value) != "null" {
		return value
	}
	return nil
}

func isGeoJSON(value json.RawMessage) bool {
	return jsontext.Value(value).Kind() == '{' && new(geo.Geometry).UnmarshalJSON(value) == nil
}

// copiedSettings are those that a mapping can depend on, or that decide which documents can coexist.
var copiedSettings = []string{
	"number_of_shards", "routing_partition_size", "analysis", "mapping", "similarity", "knn", "max_ngram_diff", "max_shingle_diff",
}

// originBody describes the index that a feature was read from, or is nil. Comparing the document
// rules out a namesake of another cluster's index, and records that were reshaped on their way.
func (t *featureTarget) originBody(ctx context.Context, feature geo.Feature) (json.RawMessage, error) {
	if feature.Index == "" || feature.ID == "" || len(feature.Parts) > 0 {
		return nil, nil
	}
	found, err := hits.Get(ctx, t.client.wire, []hits.Ref{{Index: feature.Index, ID: feature.ID, Routing: feature.Routing}})
	if wire.Transient(err) || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	if err != nil || !found[0].Found || !containsDocument(feature.Properties, found[0].Source) {
		return nil, nil
	}
	type description struct {
		Mappings json.RawMessage `json:"mappings"`
		Settings struct {
			Index json.RawMessage `json:"index"`
		} `json:"settings"`
	}
	origin := found[0].Index
	operation := fmt.Sprintf("copy the mapping of %q", origin)
	reply, err := wire.CallChecked(ctx, t.client.wire, operation, func() esapi.Request {
		return wire.Raw{Method: http.MethodGet, Path: "/" + wire.Names(origin)[0]}
	}, func(reply map[string]description) error {
		return wire.Expect(operation, "mappings", reply[origin].Mappings != nil)
	})
	if errors.Is(err, eserr.ErrForbidden) {
		t.warn(0, fmt.Sprintf("the user may not see the mapping of %q, so it is not copied", origin))
		return nil, nil
	}
	mappings, mappingsErr := mapping.ParseObject(reply[origin].Mappings)
	settings, settingsErr := mapping.ParseObject(reply[origin].Settings.Index)
	mappings = slices.DeleteFunc(mappings, func(m mapping.Member) bool { return m.Name == "_data_stream_timestamp" })
	settings = slices.DeleteFunc(settings, func(m mapping.Member) bool { return !slices.Contains(copiedSettings, m.Name) })
	return mapping.Object{{Name: "settings", Value: settings.JSON()}, {Name: "mappings", Value: mappings.JSON()}}.JSON(),
		errors.Join(err, mappingsErr, settingsErr)
}

// containsDocument allows for fields that the stored source lacks, as a server can hold back vectors.
func containsDocument(document, stored json.RawMessage) bool {
	ours, ourErr := mapping.Flatten(document, mapping.FlattenOptions{})
	theirs, theirErr := mapping.Flatten(stored, mapping.FlattenOptions{})
	values := make(map[string]json.RawMessage, len(ours))
	for _, attribute := range ours {
		values[attribute.Name] = attribute.Value
	}
	return ourErr == nil && theirErr == nil &&
		!slices.ContainsFunc(theirs, func(attribute mapping.Member) bool { return !bytes.Equal(values[attribute.Name], attribute.Value) })
}

// drop deletes the index, once the server has approved the body that will make it anew.
func (t *featureTarget) drop(ctx context.Context, body json.RawMessage) error {
	target, err := catalog.Resolve(ctx, t.client.wire, t.index.Name)
	switch {
	case errors.Is(err, eserr.ErrIndexNotFound):
		return nil
	case err != nil:
		return err
	case target.Kind != catalog.KindIndex:
		return fmt.Errorf("%w: only an index can be overwritten, and this is of the kind %q", eserr.ErrInvalid, target.Kind)
	}
	if len(body) > 0 {
		// Simulating a template checks a mapping and stores nothing. No real template has this priority.
		template := fmt.Appendf(nil, `{"index_patterns":["esthread-simulated"],"priority":2147480001,"template":%s}`, body)
		simulation := wire.Raw{Method: http.MethodPost, Path: "/_index_template/_simulate", Body: template}
		if err := t.client.call(ctx, "check the new mapping", simulation); err != nil {
			return fmt.Errorf("the index is untouched: %w", err)
		}
	}
	err = t.client.call(ctx, "delete the index", wire.Raw{Method: http.MethodDelete, Path: t.path()})
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil
	}
	return err
}
