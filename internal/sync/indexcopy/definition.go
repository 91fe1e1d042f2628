package indexcopy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// definition is what a user has chosen for an index. Its settings are named in full.
type definition struct{ settings, mappings mapping.Object }

func (d definition) body() json.RawMessage {
	return mapping.Object{
		{Name: "settings", Value: d.settings.JSON()}, {Name: "mappings", Value: d.mappings.JSON()},
	}.JSON()
}

// leaveOut removes the settings of some groups, and names them.
func (d *definition) leaveOut(groups ...string) (names []string) {
	d.settings = lists.Keep(d.settings, func(setting mapping.Member) bool {
		among := catalog.SettingIsAmong(setting.Name, groups...)
		if among {
			names = append(names, setting.Name)
		}
		return !among
	})
	return names
}

// define reads the definition behind a name. Of several indices, the last by name has its way, and the
// others add the fields that it lacks. The notes say what is lost.
func define(
	ctx context.Context, cluster *side.Cluster, name, mappingType string,
) (d definition, notes []string, _ error) {
	described, err := cluster.Describe(ctx, name)
	if err != nil {
		return d, nil, err
	}
	for i, concrete := range slices.Backward(lists.SortedKeys(described)) {
		own, warnings, err := definitionOf(described[concrete], mappingType)
		if err != nil {
			return d, nil, fmt.Errorf("the definition of %q: %w", concrete, err)
		}
		notes = append(notes, warnings...)
		if i == len(described)-1 {
			d = own
			continue
		}
		d.mappings = withFields(d.mappings, own.mappings, "", func(field string) {
			notes = append(notes, fmt.Sprintf("the field %q is mapped in another way in %q", field, concrete))
		})
	}
	return d, notes, nil
}

func definitionOf(description side.Description, mappingType string) (definition, []string, error) {
	if types := object(description.Mappings); mappingType != "" {
		description.Mappings = mapping.Object{{Name: "_doc", Value: object(types.Get(mappingType)).JSON()}}.JSON()
	}
	reply, err := json.Marshal(map[string]side.Description{"index": description})
	if err != nil {
		return definition{}, nil, err
	}
	schema, err := mapping.ReadSchema(reply)
	parts := object(schema.Body)
	d := definition{settings: object(parts.Get("settings")), mappings: object(parts.Get("mappings"))}
	if meta := object(d.mappings.Get("_meta")); meta.Get(side.SuccessionKey) != nil {
		meta = without(meta, side.SuccessionKey)
		d.mappings = append(without(d.mappings, "_meta"), mapping.Member{Name: "_meta", Value: meta.JSON()})
	}
	return d, schema.Warnings, err
}

// guessedTypes are those that a server gives a field by itself.
var guessedTypes = []string{"text", "long", "float", "boolean", "date", "object"}

// undeclared gives a note if the source has fields whose type no guess would bring back, and a schema lacks them.
func undeclared(source, schema mapping.Object) (notes []string) {
	had, _ := fieldlist.Parse(source.JSON())
	has, _ := fieldlist.Parse(schema.JSON()) // The server judges one that is broken.
	var lost []string
	for _, field := range had {
		declared := slices.ContainsFunc(has, func(other fieldlist.Field) bool { return other.Name == field.Name })
		if !declared && !field.Derived && !slices.Contains(guessedTypes, field.Type) {
			lost = append(lost, field.Name+" ("+field.Type+")")
		}
	}
	if len(lost) == 0 || schema.Get("dynamic") != nil || schema.Get("dynamic_templates") != nil {
		return nil
	}
	return []string{fmt.Sprintf("the schema's mappings replace the source's whole, and lack %.500s: "+
		"the server guesses another type for each", strings.Join(lost, ", "))}
}

// object gives the members of JSON that has been checked, or none if it is no object.
func object(text json.RawMessage) mapping.Object {
	members, _ := mapping.ParseObject(text)
	return members
}

func without(members mapping.Object, name string) mapping.Object {
	return lists.Keep(members, func(member mapping.Member) bool { return member.Name != name })
}

// withFields adds to what holds "properties" those that only another has.
func withFields(ours, theirs mapping.Object, path string, clash func(field string)) mapping.Object {
	fields := object(ours.Get("properties"))
	for _, other := range object(theirs.Get("properties")) {
		at := slices.IndexFunc(fields, func(field mapping.Member) bool { return field.Name == other.Name })
		if at < 0 {
			fields = append(fields, other)
			continue
		}
		kept, added := object(fields[at].Value), object(other.Value)
		if !bytes.Equal(kept.Get("type"), added.Get("type")) {
			clash(path + other.Name)
			continue
		}
		fields[at].Value = withFields(kept, added, path+other.Name+".", clash).JSON()
	}
	if len(fields) == 0 {
		return ours
	}
	return append(without(ours, "properties"), mapping.Member{Name: "properties", Value: fields.JSON()})
}

// leaves gives each value by its path. A list is one value.
func leaves(into map[string]json.RawMessage, path string, value json.RawMessage) map[string]json.RawMessage {
	members, err := mapping.ParseObject(value)
	if err != nil || string(value) == "null" {
		into[path] = value
	}
	for _, member := range members {
		leaves(into, strings.TrimPrefix(path+"."+member.Name, "."), member.Value)
	}
	return into
}
