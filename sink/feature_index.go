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

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// open creates or overwrites the index, but only for a feature that makes a document.
func (t *featureTarget) open(ctx context.Context, first geo.Feature, item Item) error {
	if err := t.client.checkAddress(ctx); err != nil {
		return err
	}
	lookup := t.client.call(ctx, fmt.Sprintf("look for index %q", t.index.Name), wire.Raw{Method: http.MethodHead, Path: t.path()})
	if _, refused := errors.AsType[*eserr.ServerError](lookup); lookup != nil && (!refused || wire.Transient(lookup)) {
		return lookup
	}
	if lookup == nil && !t.index.OverwriteIndex {
		if len(t.index.Body) > 0 {
			t.warn(0, "the index exists, so it keeps its mapping and the declared one is not used")
		}
		t.opened = true
		return t.addInferred(ctx)
	}
	plan, err := t.plan(ctx, first)
	if err != nil {
		return fmt.Errorf("index %q: %w", t.index.Name, err)
	}
	if item.Body, _, err = plan.layout.document(first, t.projections); err != nil {
		return unfit(item, err)
	}
	if err := t.client.Check(item); err != nil {
		return featureError{err}
	}
	if plan.overwrites {
		if err := t.drop(ctx, plan.body); err != nil {
			return fmt.Errorf("overwrite %q: %w", t.index.Name, err)
		}
	}
	switch err := t.create(ctx, plan); {
	case err == nil:
	case plan.overwrites:
		return fmt.Errorf("%w; the index is deleted, so keep its definition as a schema: %s", err, plan.body)
	case errors.Is(lookup, eserr.ErrForbidden) && errors.Is(err, eserr.ErrForbidden):
		// A user who may only write cannot tell whether it exists.
	default:
		return err
	}
	t.opened = true
	if plan.origin.name == "" {
		return nil
	}
	return t.noteOrigin(ctx, plan.origin)
}

// indexPlan says how an index is to be made.
type indexPlan struct {
	body   json.RawMessage
	layout geometryLayout
	// origin is that of the first feature, if it has one.
	origin origin
	// overwrites says that the index exists, and copies that the body is the origin's.
	overwrites, copies bool
	// leftOut names the settings of either that the body lacks.
	leftOut []string
	// detects says that nothing speaks against taking an attribute with the default name for geometry.
	detects bool
}

// plan takes what is not declared from the index itself, or else from the first feature's origin.
func (t *featureTarget) plan(ctx context.Context, first geo.Feature) (plan indexPlan, err error) {
	var inherited definition
	if t.index.OverwriteIndex {
		inherited, err = t.present(ctx)
		if plan.overwrites = err == nil; err != nil && !errors.Is(err, eserr.ErrIndexNotFound) {
			return plan, err
		}
	}
	switch {
	case !t.index.CopyMapping || first.Index == "":
	case plan.overwrites && first.Index == t.index.Name:
		plan.origin = origin{name: first.Index, definition: inherited}
	default:
		if plan.origin, err = t.findOrigin(ctx, first); err != nil {
			return plan, err
		}
		if plan.copies = plan.origin.known() && !plan.overwrites && len(t.index.Body) == 0; plan.copies {
			inherited, plan.leftOut = plan.origin.copy()
		}
	}
	inherited, unfitting, err := inherited.fittedTo(t.index)
	if err != nil {
		return plan, err
	}
	plan.leftOut = append(plan.leftOut, unfitting...)
	plan.detects = len(t.index.Body)+len(t.index.Geometry) == 0 && !plan.origin.known() &&
		!slices.ContainsFunc(inherited.fields(), func(f fieldlist.Field) bool { return f.Name == geo.DefaultField && f.Type != string(geo.Shape) })
	declared := t.index.Geometry
	if plan.detects && isGeoJSON(geometryAttribute(first)) {
		declared = []geo.Field{defaultGeometry}
	}
	plan.body, plan.layout, err = withGeometry(inherited.under(t.index.Body), declared, first)
	if err == nil && len(t.index.Inferred) > 0 {
		plan.body, err = t.withInferred(ctx, plan.body)
	}
	return plan, err
}

func (t *featureTarget) create(ctx context.Context, plan indexPlan) error {
	created, err := t.client.EnsureIndex(ctx, t.index.Name, plan.body)
	switch {
	case errors.Is(err, eserr.ErrInvalid) && strings.Contains(err.Error(), "creates data streams only"):
		if err = t.client.createDataStream(ctx, t.index.Name); err == nil && (plan.overwrites || len(t.index.Body) > 0) {
			t.warn(0, "a template makes it a data stream, so it has the template's mapping and settings and no others")
		}
	case created:
		t.geometryLayout, t.learned = plan.layout, len(plan.layout.fields) > 0 // Else a template may have brought some.
		t.undecided = plan.detects && len(plan.layout.declared) == 0
		if plan.copies {
			t.chosen = map[string]string{} // A second origin can differ in any field.
		}
		if len(plan.leftOut) > 0 {
			t.warn(0, fmt.Sprintf("the settings %q are not carried over, since they may not suit the new index; a schema can give them", plan.leftOut))
		}
	}
	t.made, t.copied = err == nil, err == nil && plan.copies
	t.undefined = t.made && !plan.overwrites && len(t.index.Body) == 0
	return err
}

// withGeometry adds to a new index's body the geometry fields that it lacks, and gives its layout.
func withGeometry(body json.RawMessage, declared []geo.Field, first geo.Feature) (_ json.RawMessage, layout geometryLayout, err error) {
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

// present describes the index that is to be overwritten.
func (t *featureTarget) present(ctx context.Context) (definition, error) {
	target, err := catalog.Resolve(ctx, t.client.wire, t.index.Name)
	if err != nil {
		return definition{}, err
	}
	if target.Kind != catalog.KindIndex {
		return definition{}, fmt.Errorf("%w: only an index can be overwritten, and this is of the kind %q", eserr.ErrInvalid, target.Kind)
	}
	return t.client.describeIndex(ctx, t.index.Name)
}

// drop deletes the index, once the server has approved the body that will make it anew.
func (t *featureTarget) drop(ctx context.Context, body json.RawMessage) error {
	// Simulating a template checks a definition and stores nothing. No real template has this priority.
	template := fmt.Appendf(nil, `{"index_patterns":["esthread-simulated"],"priority":2147480001,"template":%s}`, body)
	simulation := wire.Raw{Method: http.MethodPost, Path: "/_index_template/_simulate", Body: template}
	if err := t.client.call(ctx, "check the new definition", simulation); err != nil {
		return fmt.Errorf("the index is untouched: %w", err)
	}
	err := t.client.call(ctx, "delete the index", wire.Raw{Method: http.MethodDelete, Path: t.path()})
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil
	}
	return err
}
