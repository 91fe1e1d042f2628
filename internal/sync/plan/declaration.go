package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Declaration is the definition that a host gives a mirror's index.
type Declaration struct{ Settings, Mappings json.RawMessage }

// FirstGeneration names the concrete index that is made for a declared name.
func FirstGeneration(name string) string { return name + "-gen1" }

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

// Body makes a generation with its alias. The mapping's _meta says which declaration it has.
func (d Declaration) Body(alias string) json.RawMessage {
	settings, mappings := d.parts()
	meta, _ := mapping.ParseObject(mappings.Get("_meta"))
	meta = withMember(meta, "esthread", fmt.Appendf(nil, `{"declaration":%q}`, d.Digest()))
	return mapping.Object{
		{Name: "settings", Value: settings.JSON()},
		{Name: "mappings", Value: withMember(mappings, "_meta", meta.JSON()).JSON()},
		{Name: "aliases", Value: withMember(nil, alias, json.RawMessage("{}")).JSON()},
	}.JSON()
}

func withMember(object mapping.Object, name string, value json.RawMessage) mapping.Object {
	others := slices.DeleteFunc(object, func(member mapping.Member) bool { return member.Name == name })
	return append(others, mapping.Member{Name: name, Value: value})
}
