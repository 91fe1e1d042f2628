package entries

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/es/wire"
)

const (
	// usualIgnoreAbove is the length past which dynamic mapping leaves a keyword out of the index.
	usualIgnoreAbove = 256
	// longestTerm is Lucene's limit, in bytes.
	longestTerm = 32766
	// mostClauses keeps a query of three fields well under the server's limit of 1024.
	mostClauses = 32
)

// Query is the JSON of a query.
type Query string

// Everything matches all entries.
const Everything Query = `{"match_all":{}}`

const nothing Query = `{"match_none":{}}`

// All matches what every one of the queries matches.
func All(queries ...Query) Query { return Query(`{"bool":{"filter":` + list(queries) + `}}`) }

// Any matches what at least one of the queries matches.
func Any(queries ...Query) Query {
	return Query(`{"bool":{"minimum_should_match":1,"should":` + list(queries) + `}}`)
}

// Lacks matches the entries that have no indexed value for a field.
func Lacks(field string) Query { return Query(`{"bool":{"must_not":` + string(has(field)) + `}}`) }

// Term matches the entries in which a keyword field has the value.
func Term(field, value string) Query { return terms(field, []string{value}) }

func has(field string) Query { return Query(`{"exists":{"field":` + encode(field) + `}}`) }

func terms(field string, values []string) Query {
	// No index holds a longer term, and Elasticsearch 8 refuses a query that has one.
	values = slices.DeleteFunc(append([]string{}, values...), func(value string) bool { return len(value) > longestTerm })
	return Query(`{"terms":{` + encode(field) + `:` + encode(values) + `}}`)
}

func list(queries []Query) string {
	texts := make([]string, len(queries))
	for i, query := range queries {
		texts[i] = string(query)
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func encode[T string | []string](value T) string {
	text, _ := json.Marshal(value) // Text always encodes.
	return string(text)
}

// Mapping says how an index's fields can be searched.
type Mapping struct {
	// Fields holds, for each path, its types in the indices behind the name.
	Fields map[string]map[string]struct {
		Searchable   bool `json:"searchable"`
		Aggregatable bool `json:"aggregatable"`
	} `json:"fields"`
}

// Mapping asks anew each time: a query built for an index that has since been recreated could miss
// entries with no error.
func (x *Index) Mapping(ctx context.Context) (Mapping, error) {
	return wire.CallChecked(ctx, x.client, x.operation("look up"), func() esapi.Request {
		return esapi.FieldCapsRequest{Index: wire.Names(x.name), Fields: []string{"*"}, IncludeUnmapped: new(true)}
	}, func(reply Mapping) error { return wire.Expect(x.operation("look up"), "fields", reply.Fields != nil) })
}

// searchType is a field's one type, or empty if a plain query on it could miss entries.
func (m Mapping) searchType(field string) string {
	outer, _, _ := strings.Cut(field, ".")
	if _, nested := m.Fields[outer]["nested"]; nested || len(m.Fields[field]) != 1 {
		return ""
	}
	for name, abilities := range m.Fields[field] {
		if abilities.Searchable {
			return name
		}
	}
	return ""
}

// IsKeyword reports whether a field can be searched and aggregated as it was written.
func (m Mapping) IsKeyword(field string) bool {
	return m.searchType(field) == "keyword" && m.Fields[field]["keyword"].Aggregatable
}

// OneOf matches at least the entries in which a field has one of the values. It narrows as far as the
// field's type safely allows, so the caller must still compare.
func (m Mapping) OneOf(field string, values ...string) Query {
	if len(values) == 0 {
		return nothing
	}
	switch kind, exact := m.searchType(field), field+".keyword"; {
	case kind == "keyword" && slices.ContainsFunc(values, func(value string) bool { return len(value) > usualIgnoreAbove }):
		return Any(terms(field, values), Lacks(field))
	case kind == "keyword":
		return terms(field, values)
	case kind == "text" && m.searchType(exact) == "keyword":
		return Any(terms(exact, values), All(has(field), Lacks(exact)))
	case kind == "long":
		return integers(field, values)
	case kind == "date" && len(values) <= mostClauses:
		return dates(field, values)
	}
	return Everything
}

// integers leaves out the values that a long cannot hold, for which the server would refuse the query.
func integers(field string, values []string) Query {
	whole := []string{}
	for _, value := range values {
		if _, err := strconv.ParseInt(value, 10, 64); err == nil {
			whole = append(whole, value)
		} else if _, err := strconv.ParseFloat(strings.TrimSpace(value), 64); !errors.Is(err, strconv.ErrSyntax) {
			return Everything // The server indexes 1.5 or 1e3 as some other number.
		}
	}
	return Any(terms(field, whole), malformed(field))
}

func dates(field string, values []string) Query {
	queries := []Query{malformed(field)}
	for _, value := range values {
		queries = append(queries, Query(fmt.Sprintf(`{"match":{%s:{"query":%s,"lenient":true}}}`, encode(field), encode(value))))
	}
	return Any(queries...)
}

// malformed matches the entries whose value was stored but not indexed, under ignore_malformed.
func malformed(field string) Query { return Term("_ignored", field) }
