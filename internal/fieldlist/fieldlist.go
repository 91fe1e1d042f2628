// Package fieldlist lists the fields of an index's mapping.
package fieldlist

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Field is a field of a mapping, named by its path.
type Field struct {
	Name, Type string
	// Format is a date's, if the mapping gives one.
	Format string
	// Derived marks a multi-field, a field alias or a runtime field.
	Derived bool
	// Excluded marks a field whose values the mapping keeps out of _source.
	Excluded bool
}

type property struct {
	Type       string              `json:"type"`
	Format     string              `json:"format"`
	Properties map[string]property `json:"properties"`
	Fields     map[string]property `json:"fields"`
}

// Parse lists, by name, the fields of the object that holds "properties". Empty text has none.
func Parse(mappings json.RawMessage) ([]Field, error) {
	if len(mappings) == 0 {
		return nil, nil
	}
	var root struct {
		Source struct {
			Enabled            json.RawMessage
			Includes, Excludes []string
		} `json:"_source"`
		Properties, Runtime, Derived map[string]property
	}
	if err := json.Unmarshal(mappings, &root); err != nil {
		return nil, err
	}
	l := lister{includes: matcher(root.Source.Includes), excludes: matcher(root.Source.Excludes)}
	if string(root.Source.Enabled) == "false" {
		l.excludes = matcher([]string{"*"})
	}
	l.add("", root.Properties, false)
	l.add("", root.Runtime, true)
	l.add("", root.Derived, true)
	slices.SortStableFunc(l.fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return l.fields, nil
}

type lister struct {
	// Either is nil if the mapping has none.
	includes, excludes *regexp.Regexp
	fields             []Field
}

// matcher matches the paths that one of the patterns names, and all below them.
func matcher(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(choices, "|") + `)(\.|$)`)
}

func (l *lister) add(prefix string, properties map[string]property, derived bool) {
	for name, p := range properties {
		field := Field{Name: prefix + name, Type: cmp.Or(p.Type, "object"), Format: p.Format, Derived: derived || p.Type == "alias"}
		// An object that is not included still holds those of its fields that are.
		field.Excluded = !field.Derived && (l.excludes != nil && l.excludes.MatchString(field.Name) ||
			l.includes != nil && len(p.Properties) == 0 && !l.includes.MatchString(field.Name))
		l.fields = append(l.fields, field)
		l.add(field.Name+".", p.Properties, derived)
		l.add(field.Name+".", p.Fields, true)
	}
}
