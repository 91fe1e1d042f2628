package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping/geo"
)

// typedField is a field's name, with one of the server's types.
type typedField struct{ name, fieldType string }

// review gathers what a writer needs to tell, at its end, whether the index serves what was written.
type review struct {
	// unfilled lists the declared geometry fields that have had no value.
	unfilled []geo.Field
	numbers  awkwardNumbers
	// originTypes gives the first origin in which a field has a type.
	originTypes map[typedField]string
	// chosen holds the fields that had a type before the first document from a known origin.
	chosen map[string]string
}

func (r *review) noteDocument(document json.RawMessage, tag int64) {
	r.unfilled = slices.DeleteFunc(r.unfilled, func(field geo.Field) bool {
		feature, _, _ := geo.ReadFeature(document, []geo.Field{field})
		return len(feature.Parts) > 0
	})
	r.numbers.note(document, tag)
}

// finish makes the documents searchable, and says where a search will not find them.
func (t *featureTarget) finish(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.opened {
		return
	}
	if t.projected && len(t.fields) == 0 {
		t.warn(0, "nothing was reprojected, because the index has no geometry field")
	}
	for _, field := range t.unfilled {
		t.warn(0, fmt.Sprintf("no record has geometry for the field %q; declare the attribute that holds it, "+
			"or give each record a value such as [lon, lat] under that name", field.Name))
	}
	t.unfilled = nil
	// The documents are stored either way, so this is not worth a wait for retries.
	_, err := t.client.wire.Send(ctx, "refresh", wire.Raw{Method: http.MethodPost, Path: t.path() + "/_refresh"}, nil)
	if err != nil {
		t.warn(0, fmt.Sprintf("a search may not find the documents yet: %v", err))
	}
	if len(t.numbers.first)+len(t.originTypes) == 0 {
		return
	}
	types, err := t.mappedTypes(ctx)
	switch {
	case err == nil:
		t.warnOfChangedTypes(types)
		t.warnOfRoundedNumbers(types)
	case t.made || !errors.Is(err, eserr.ErrForbidden): // A user who may only write has no say in an existing mapping.
		t.warn(0, fmt.Sprintf("the types that the server guessed were not checked: %v", err))
	}
}

func byName(a, b typedField) int {
	return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.fieldType, b.fieldType))
}

func (t *featureTarget) warnOfChangedTypes(types map[string]string) {
	for _, was := range slices.SortedFunc(maps.Keys(t.originTypes), byName) {
		if now := types[was.name]; now != "" && now != was.fieldType && t.chosen[was.name] == "" && fieldNamed(t.index.Geometry, was.name) == nil {
			t.warn(0, fmt.Sprintf("the field %q is %s here, and %s in %q; to choose its type, declare it in the schema of a new index",
				was.name, now, was.fieldType, t.originTypes[was]))
		}
	}
}

func (t *featureTarget) warnOfRoundedNumbers(types map[string]string) {
	for _, field := range t.index.definition().fields() {
		if types[field.Name] == field.Type {
			delete(types, field.Name)
		}
	}
	for _, field := range slices.SortedFunc(maps.Keys(t.numbers.first), byName) {
		if number := t.numbers.first[field]; types[field.name] == field.fieldType {
			t.warn(number.tag, fmt.Sprintf("the field %q is mapped as %s, so searches and sums take %s for %s; "+
				"declare it as decimal in a schema, and make the index anew", field.name, field.fieldType, number.text, number.indexed))
		}
	}
}
