package sink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// origin is an index that features were read from.
type origin struct {
	name string
	definition
	// unknown says why it has no definition.
	unknown string
}

// findOrigin describes the index that a feature was read from. Comparing the document rules out a
// namesake of another cluster's index, and records that were reshaped on their way.
func (t *featureTarget) findOrigin(ctx context.Context, feature geo.Feature) (origin, error) {
	missing := origin{name: feature.Index, unknown: "its first record is not found there unchanged"}
	if feature.ID == "" {
		return missing, nil
	}
	found, err := hits.Get(ctx, t.client.wire, []hits.Ref{{Index: feature.Index, ID: feature.ID, Routing: feature.Routing}})
	if wire.Transient(err) || ctx.Err() != nil {
		return origin{}, errors.Join(err, ctx.Err())
	}
	if err != nil || !found[0].Found {
		return missing, nil
	}
	described, err := t.client.describeIndex(ctx, found[0].Index)
	if errors.Is(err, eserr.ErrForbidden) {
		return origin{name: feature.Index, unknown: "the user may not see it"}, nil
	}
	if err != nil {
		return origin{}, err
	}
	from := origin{name: feature.Index, definition: described}
	stored := geo.Feature{Properties: found[0].Source}
	if len(feature.Parts) > 0 {
		stored, _, _ = geo.ReadFeature(stored.Properties, from.geometry()) // Without properties it matches nothing.
	}
	if !containsDocument(feature.Properties, stored.Properties) || !slices.EqualFunc(feature.Parts, stored.Parts, samePart) {
		return missing, nil
	}
	return from, nil
}

func (o origin) known() bool { return o.Mappings != nil }

func (o origin) geometry() []geo.Field {
	fields, _ := geo.MappedFields(o.Mappings) // One that is not known has none.
	return fields
}

func samePart(a, b geo.Part) bool {
	ours, _ := a.Geometry.MarshalJSON()
	theirs, _ := b.Geometry.MarshalJSON()
	return a.Name == b.Name && bytes.Equal(ours, theirs)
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

// copy gives the definition for a copy of the index, and the settings of note that it lacks.
func (o origin) copy() (copied definition, leftOut []string) {
	copied, _ = definition{Settings: o.Settings, Mappings: o.Mappings}.withoutSettings(catalog.PlaceSettings...)
	return copied.withoutSettings(catalog.ActingSettings...)
}

// meetOrigin looks up each index that features come from, once.
func (t *featureTarget) meetOrigin(ctx context.Context, feature geo.Feature) error {
	if _, met := t.met[feature.Index]; met || !t.index.CopyMapping || feature.Index == "" {
		return nil
	}
	found, err := t.findOrigin(ctx, feature)
	if err != nil {
		return err
	}
	return t.noteOrigin(ctx, found)
}

// noteOrigin says what is lost of an origin, and keeps its types to compare with those that its fields get.
func (t *featureTarget) noteOrigin(ctx context.Context, from origin) error {
	if !from.known() {
		if t.undefined {
			t.warn(0, fmt.Sprintf("the mapping of %q is not copied, because %s; the server guesses the types that no template declares, "+
				"unless a schema is given, such as the reply to GET /%s", from.name, from.unknown, from.name))
		}
		t.met[from.name], t.undefined = nil, false
		return nil
	}
	if t.chosen == nil {
		types, err := t.mappedTypes(ctx)
		if err != nil && !errors.Is(err, eserr.ErrForbidden) {
			return err
		}
		t.chosen = types
	}
	var excluded []string
	for _, field := range from.fields() {
		if field.Excluded {
			excluded = append(excluded, field.Name)
		}
		if typed := (typedField{field.Name, field.Type}); !field.Derived && t.originTypes[typed] == "" {
			t.originTypes[typed] = from.name
		}
	}
	if len(excluded) > 0 {
		t.warn(0, fmt.Sprintf("%q keeps the fields %q out of _source, so what was read from it lacks them", from.name, excluded))
	}
	t.met[from.name] = from.geometry()
	return nil
}

// inheritGeometry names a copied feature's parts after the fields that they came from, and gives those
// of the fields that the index lacks. Else a second origin's shape could land in the first one's point.
func (t *featureTarget) inheritGeometry(feature *geo.Feature) (missing []geo.Field) {
	if !t.copied || len(t.index.Geometry) > 0 {
		return nil
	}
	from, unnamed := t.met[feature.Index], defaultGeometry
	if len(from) == 1 {
		unnamed = from[0]
	}
	feature.Parts = slices.Clone(feature.Parts)
	for i, part := range feature.Parts {
		name := cmp.Or(part.Name, unnamed.Name)
		feature.Parts[i].Name = name
		field := cmp.Or(fieldNamed(from, name), &geo.Field{Name: name, Type: geo.Shape})
		if field.Validate() == nil && fieldNamed(t.fields, name) == nil && fieldNamed(missing, name) == nil {
			missing = append(missing, *field)
		}
	}
	return missing
}
