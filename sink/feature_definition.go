package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

// definition holds the parts of a body that creates an index.
type definition struct {
	Settings json.RawMessage `json:"settings"`
	Mappings json.RawMessage `json:"mappings"`
	Aliases  json.RawMessage `json:"aliases"`
}

// describeIndex gives what would make an index again. Its settings are named in full.
func (c *Client) describeIndex(ctx context.Context, name string) (definition, error) {
	operation := fmt.Sprintf("read the definition of %q", name)
	reply, err := wire.CallChecked(ctx, c.wire, operation, func() esapi.Request {
		return wire.Raw{Method: http.MethodGet, Path: "/" + wire.Names(name)[0]}
	}, func(reply map[string]definition) error {
		return wire.Expect(operation, "mappings", reply[name].Mappings != nil)
	})
	if err != nil {
		return definition{}, err
	}
	reusable := definition{Aliases: reply[name].Aliases}
	body, err := mapping.ParseSchema(fmt.Appendf(nil, `{"index":%s}`, reply[name].under(nil)))
	if err == nil {
		err = json.Unmarshal(body, &reusable)
	}
	if err != nil {
		return definition{}, fmt.Errorf("%s: %w", operation, err)
	}
	return reusable, nil
}

// under adds to a body the parts that it lacks.
func (d definition) under(body json.RawMessage) json.RawMessage {
	parts, _ := mapping.ParseObject(body) // The server judges one that is broken.
	if parts == nil && len(body) > 0 {
		return body
	}
	for _, part := range []mapping.Member{{Name: "settings", Value: d.Settings}, {Name: "mappings", Value: d.Mappings}, {Name: "aliases", Value: d.Aliases}} {
		if part.Value != nil && parts.Get(part.Name) == nil {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return body
	}
	return parts.JSON()
}

func (d definition) fields() []fieldlist.Field {
	fields, _ := fieldlist.Parse(d.Mappings) // The server has taken them.
	return fields
}

// fittedTo leaves out what cannot stay beside the declared mappings and geometry, and names the settings among that.
func (d definition) fittedTo(index FeatureIndex) (fitted definition, leftOut []string, err error) {
	if fitted, err = d.yieldingTo(index.Geometry); err != nil {
		return definition{}, nil, err
	}
	declared := index.definition()
	if declared.Settings != nil {
		return fitted, nil, nil
	}
	if declared.Mappings != nil {
		fitted.Mappings = declared.Mappings
	}
	// The server checks the fields that an index is sorted by only when it makes the index.
	settings, _ := mapping.ParseObject(d.Settings) // They were parsed before.
	sortFields, fields := settings.Get("index.sort.field"), fitted.fields()
	if !slices.ContainsFunc(d.fields(), func(f fieldlist.Field) bool {
		return bytes.Contains(sortFields, []byte(`"`+f.Name+`"`)) &&
			!slices.ContainsFunc(fields, func(now fieldlist.Field) bool { return now.Name == f.Name && now.Type == f.Type })
	}) {
		return fitted, nil, nil
	}
	fitted, leftOut = fitted.withoutSettings("sort")
	return fitted, leftOut, nil
}

// withoutSettings leaves out settings, or groups of them, that are named without their "index.".
func (d definition) withoutSettings(groups ...string) (_ definition, leftOut []string) {
	settings, _ := mapping.ParseObject(d.Settings) // They were parsed before.
	d.Settings = slices.DeleteFunc(settings, func(setting mapping.Member) bool {
		among := catalog.SettingIsAmong(setting.Name, groups...)
		if among {
			leftOut = append(leftOut, setting.Name)
		}
		return among
	}).JSON()
	return d, leftOut
}

// definition gives the parts that are declared.
func (index *FeatureIndex) definition() (declared definition) {
	_ = json.Unmarshal(index.Body, &declared) // There may be none.
	return declared
}

// yieldingTo leaves out the fields that are declared as geometry and mapped as something else.
func (d definition) yieldingTo(declared []geo.Field) (_ definition, err error) {
	for _, mapped := range d.fields() {
		if field := fieldNamed(declared, mapped.Name); field != nil && string(field.Type) != mapped.Type {
			if d.Mappings, err = withoutField(d.Mappings, field.Name); err != nil {
				return definition{}, err
			}
		}
	}
	return d, nil
}

// withoutField takes a field out of the object that holds a mapping's "properties".
func withoutField(mappings json.RawMessage, name string) (json.RawMessage, error) {
	return editMember(mappings, "properties", func(text json.RawMessage) (json.RawMessage, error) {
		properties, err := mapping.ParseObject(text)
		for i, property := range properties {
			if rest, below := strings.CutPrefix(name, property.Name+"."); below && err == nil {
				properties[i].Value, err = withoutField(property.Value, rest)
			}
		}
		return slices.DeleteFunc(properties, func(m mapping.Member) bool { return m.Name == name }).JSON(), err
	})
}

// currentMappings reads the mapping of each index behind the target. The one that is written to tends
// to sort last, and so comes first.
func (t *featureTarget) currentMappings(ctx context.Context) ([]definition, error) {
	operation := fmt.Sprintf("read the mapping of %q", t.index.Name)
	reply, err := wire.CallChecked(ctx, t.client.wire, operation, func() esapi.Request {
		return wire.Raw{Method: http.MethodGet, Path: t.path() + "/_mapping"}
	}, func(reply map[string]definition) error { return wire.Expect(operation, "index", len(reply) > 0) })
	var indices []definition
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(reply))) {
		indices = append(indices, reply[name])
	}
	return indices, err
}

// mappedTypes gives the type that each field of the target has now.
func (t *featureTarget) mappedTypes(ctx context.Context) (map[string]string, error) {
	indices, err := t.currentMappings(ctx)
	types := map[string]string{}
	for _, index := range slices.Backward(indices) {
		for _, field := range index.fields() {
			types[field.Name] = field.Type
		}
	}
	return types, err
}
