package sqltext

import (
	"slices"
	"strings"
)

// jsonMakers are SQLite's functions whose result is always JSON. That of json_extract can be plain text.
var jsonMakers = []string{
	"json", "json_array", "json_group_array", "json_group_object", "json_insert", "json_object", "json_patch",
	"json_pretty", "json_quote", "json_remove", "json_replace", "json_set",
}

// MakesJSON reports whether one of SQLite's JSON functions makes the result column of this name. SQLite
// forgets that as soon as a value leaves its query. The nodes may hold several queries that use each other.
func (nodes Nodes) MakesJSON(column string) bool {
	named := expressions{}
	named.gather(nodes)
	return named.columnIsJSON(strings.ToLower(column))
}

// expressions holds the result columns of every SELECT by their names.
type expressions map[string][]Nodes

func (named expressions) gather(nodes Nodes) {
	for i, n := range nodes {
		named.gather(n.Inner)
		if !n.Is("SELECT") {
			continue
		}
		for _, column := range resultColumns(nodes[i+1:]) {
			if name, expression := splitAlias(column); name != "" {
				named[name] = append(named[name], expression)
			}
		}
	}
}

func resultColumns(afterSelect Nodes) []Nodes {
	if len(afterSelect) > 0 && afterSelect[0].Is("DISTINCT", "ALL") {
		afterSelect = afterSelect[1:]
	}
	columns, _ := afterSelect.Until("FROM", "WHERE", "UNION", "EXCEPT", "INTERSECT", "ORDER", "LIMIT", ";")
	return columns.List()
}

// splitAlias gives no name for a column that has no alias.
func splitAlias(column Nodes) (name string, expression Nodes) {
	count := len(column)
	switch {
	case count < 2 || column[count-1].Inner != nil:
		return "", column
	case column[count-2].Is("AS"):
		return column[count-1].Name(), column[:count-2]
	case column[count-2].Inner != nil && !column[count-1].Is("END") || column[count-2].Is("END"):
		return column[count-1].Name(), column[:count-1]
	}
	return "", column
}

func (named expressions) columnIsJSON(name string) bool {
	definitions := named[name]
	// A column is often defined by another of the same name.
	delete(named, name)
	defer func() { named[name] = definitions }()
	return slices.ContainsFunc(definitions, named.isJSON)
}

func (named expressions) isJSON(expression Nodes) bool {
	if len(expression) == 0 {
		return false
	}
	first, last := expression[0], expression[len(expression)-1]
	isCall := len(expression) > 1 && expression[1].Inner != nil &&
		(len(expression) == 2 || expression[2].Is("FILTER", "OVER"))
	switch {
	case first.Is("SELECT"):
		columns := resultColumns(expression[1:])
		return slices.ContainsFunc(columns, func(column Nodes) bool {
			_, result := splitAlias(column)
			return named.isJSON(result)
		})
	case first.Is("CASE"):
		return named.anyBranchIsJSON(expression)
	case len(expression) == 1 && first.Inner != nil:
		return named.isJSON(first.Inner)
	case isCall && first.Is("coalesce", "ifnull", "nullif"):
		return slices.ContainsFunc(expression[1].Inner.List(), named.isJSON)
	case isCall && first.Is("iif", "if"):
		_, results := expression[1].Inner.Until(",")
		return slices.ContainsFunc(results.List(), named.isJSON)
	case isCall:
		return first.Is(jsonMakers...)
	case len(expression) == 1 || len(expression) == 3 && expression[1].Is("."):
		return !strings.HasPrefix(last.Source, "'") && named.columnIsJSON(last.Name())
	}
	return expression[len(expression)-2].Is("->")
}

func (named expressions) anyBranchIsJSON(expression Nodes) bool {
	for i, n := range expression {
		if branch, _ := expression[i+1:].Until("WHEN", "ELSE", "END"); n.Is("THEN", "ELSE") && named.isJSON(branch) {
			return true
		}
	}
	return false
}
