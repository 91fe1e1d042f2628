package main

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/mapping"
)

// view is an entry of the settings file's views. Its name is also that of its index and of its shape.
type view struct {
	sqlview.Config
	declaration adapter.Declaration
	line        int
}

func viewsKey(target *[]view) keyReader {
	return func(value *yaml.Node) error {
		lines := map[string]int{}
		for _, entry := range elements(value) {
			v, err := readView(entry)
			if err != nil {
				return err
			}
			if earlier, taken := lines[v.Name]; taken {
				return errorAt(v.line, "the view on line %d already has the index %q", earlier, v.Name)
			}
			*target, lines[v.Name] = append(*target, v), v.line
		}
		return nil
	}
}

// readView leaves to sqlview all that is not the name, so that a view with nothing else can be uninstalled.
func readView(entry *yaml.Node) (view, error) {
	v := view{line: entry.Line}
	err := keys{
		"index": textKey(&v.Name), "query": textKey(&v.Query), "id": textKey(&v.ID), "routing": textKey(&v.Routing),
		"json": namesKey(&v.JSON), "watch": watchKey(&v.Watch), "ignore": namesKey(&v.Ignore),
		"most-changes": countKey(&v.MostChanges), "no-install": switchKey(&v.NoInstall),
		"settings": objectKey(&v.declaration.Settings), "mappings": objectKey(&v.declaration.Mappings),
	}.read(entry)
	if err != nil {
		return v, err
	}
	if v.Name == "" {
		return v, errorAt(v.line, "the view needs an index")
	}
	if err := mapping.CheckIndexName(v.Name); err != nil {
		return v, errorAt(v.line, "index %q: %w", v.Name, err)
	}
	if v.Name != strings.ToLower(v.Name) {
		return v, errorAt(v.line, "index %q: the server takes only lower case", v.Name)
	}
	return v, nil
}

func watchKey(target *[]sqlview.Watch) keyReader {
	return func(value *yaml.Node) error {
		for _, entry := range elements(value) {
			var w sqlview.Watch
			if err := (keys{"table": textKey(&w.Table), "column": textKey(&w.Column), "via": textKey(&w.Via)}).read(entry); err != nil {
				return err
			}
			*target = append(*target, w)
		}
		return nil
	}
}
