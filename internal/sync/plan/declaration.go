package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Declaration is the definition that a host gives a mirror's index.
type Declaration struct{ Settings, Mappings json.RawMessage }

// Check refuses parts that are no objects.
func (d Declaration) Check() error {
	if _, err := mapping.ParseObject(d.Settings); err != nil {
		return fmt.Errorf("its settings are %w", err)
	}
	mappings, err := mapping.ParseObject(d.Mappings)
	if err == nil {
		_, err = mapping.ParseObject(mappings.Get("_meta"))
	}
	if err != nil {
		return fmt.Errorf("its mappings are %w", err)
	}
	return nil
}

func (d Declaration) parts() (settings, mappings mapping.Object) {
	settings, _ = mapping.ParseObject(d.Settings) // They were checked.
	mappings, _ = mapping.ParseObject(d.Mappings)
	return settings, mappings
}

// Digest is the same whatever the order of members and the white space.
func (d Declaration) Digest() string {
	settings, mappings := d.parts()
	return digest.Value(fmt.Appendf(nil, "[%s,%s]", settings.JSON(), mappings.JSON())).String()
}

// Body makes a generation with these aliases. The mapping's _meta says which declaration it has.
func (d Declaration) Body(aliases ...string) json.RawMessage {
	plain := lists.Map(aliases, func(alias string) mapping.Member {
		return mapping.Member{Name: alias, Value: json.RawMessage("{}")}
	})
	settings, mappings := d.parts()
	meta, _ := mapping.ParseObject(mappings.Get("_meta"))
	meta = withMember(meta, "esthread", fmt.Appendf(nil, `{"declaration":%q}`, d.Digest()))
	return mapping.Object{
		{Name: "settings", Value: settings.JSON()},
		{Name: "mappings", Value: withMember(mappings, "_meta", meta.JSON()).JSON()},
		{Name: "aliases", Value: mapping.Object(plain).JSON()},
	}.JSON()
}

func withMember(object mapping.Object, name string, value json.RawMessage) mapping.Object {
	others := slices.DeleteFunc(object, func(member mapping.Member) bool { return member.Name == name })
	return append(others, mapping.Member{Name: name, Value: value})
}
