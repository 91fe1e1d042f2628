package dialecttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/esthread/esthread/internal/faultproxy"
	"github.com/esthread/esthread/mapping"
)

// No machine-readable specification covers 7.16, so this file lists what the library may send to it.
// A new request needs a new line here, and so a look at the 7.16 manual.

// shape lists the members that an object may have, with "*" for any name. Nil allows anything. The
// elements of a list each have the list's shape.
type shape map[string]shape

func names(list string) shape {
	s := shape{}
	for name := range strings.FieldsSeq(list) {
		s[name] = nil
	}
	return s
}

func (s shape) and(name string, inner shape) shape {
	s[name] = inner
	return s
}

func (s shape) check(text json.RawMessage) error {
	if s == nil {
		return nil
	}
	if jsontext.Value(text).Kind() == '[' {
		for _, element := range elements(text) {
			if err := s.check(element); err != nil {
				return err
			}
		}
	}
	members, _ := mapping.ParseObject(text)
	for _, m := range members {
		inner, listed := s[m.Name]
		if !listed {
			if inner, listed = s["*"]; !listed {
				return fmt.Errorf("unknown member %q", m.Name)
			}
		}
		if err := inner.check(m.Value); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

type allowed struct {
	methods, path, parameters string
	// body is nil where none is taken.
	body shape
}

var allowedIn7 = func() []allowed {
	query := names("match_all match_none match term terms prefix wildcard geo_shape geo_bounding_box").
		and("ids", names("values")).and("exists", names("field")).
		and("range", shape{"*": names("gt gte lt lte format")})
	query["bool"] = names("minimum_should_match").and("filter", query).and("must", query).and("must_not", query).and("should", query)

	aggregation := shape{
		"histogram": names("field interval offset min_doc_count"), "terms": names("field size"), "range": names("field ranges"),
		"composite": names("size after sources"), "max": names("field"), "min": names("field"), "filter": query,
	}
	aggregation["aggs"] = shape{"*": aggregation}
	sourceFilter := names("includes excludes")
	search := names("size track_total_hits seq_no_primary_term search_after stored_fields docvalue_fields fields version timeout min_score highlight").
		and("query", query).and("post_filter", query).and("aggs", aggregation["aggs"]).and("_source", sourceFilter).
		and("sort", shape{"*": names("order unmapped_type missing mode")}).
		and("pit", names("id keep_alive")).and("slice", names("id max field"))

	field := names("type enabled dynamic index doc_values format ignore_above ignore_malformed orientation dims analyzer normalizer meta")
	field["properties"], field["fields"] = shape{"*": field}, shape{"*": field}
	mappings := names("dynamic dynamic_templates date_detection _meta _routing _source").and("properties", field["properties"])
	index := names("settings aliases").and("mappings", mappings)

	action := names("_index _id routing if_seq_no if_primary_term version version_type pipeline require_alias retry_on_conflict")
	const searching, expanding = "routing preference scroll allow_partial_search_results request_cache", "expand_wildcards flat_settings"
	return []allowed{
		{"GET HEAD", "/", "", nil},
		{"GET", "/_nodes/http", "", nil},
		{"GET", "/_resolve/index/{name}", "expand_wildcards", nil},
		{"HEAD DELETE", "/{index}", "", nil},
		{"GET", "/{index}", expanding, nil},
		{"PUT", "/{index}", "", index},
		{"GET", "/{index}/_doc/{id}", "", nil},
		{"PUT", "/{index}/_doc/{id}", "", names("*")},
		{"POST", "/_index_template/_simulate", "", names("index_patterns priority").and("template", index)},
		{"GET", "/{index}/_mapping", "expand_wildcards", nil},
		{"PUT", "/{index}/_mapping", "", mappings},
		{"GET", "/{index}/_settings/{name}", expanding + " include_defaults", nil},
		{"GET", "/{index}/_stats/docs", "level", nil},
		{"GET POST", "/{index}/_search_shards", "", nil},
		{"GET POST", "/{index}/_field_caps", "fields include_unmapped", nil},
		{"POST", "/{index}/_refresh", "", nil},
		{"POST", "/{index}/_count", "routing preference", shape{"query": query}},
		{"GET POST", "/{index}/_search", searching, search},
		{"POST", "/{index}/_pit", "keep_alive preference routing ignore_unavailable expand_wildcards", nil},
		{"POST", "/_search", "allow_partial_search_results", search},
		{"DELETE", "/_pit", "", names("id")},
		{"POST", "/_search/scroll", "", names("scroll_id scroll")},
		{"DELETE", "/_search/scroll", "", names("scroll_id")},
		{"POST", "/_mget", "", shape{"docs": names("_index _id routing stored_fields").and("_source", sourceFilter)}},
		{"POST", "/_bulk", "refresh filter_path", shape{"index": action, "create": action, "update": action, "delete": action}},
	}
}()

// Check7 is the [Checker] for Elasticsearch 7.16.
func Check7(request faultproxy.Request) error {
	at := slices.IndexFunc(allowedIn7, func(a allowed) bool {
		_, matches := matchPath(a.path, request.Path)
		return matches && slices.Contains(strings.Fields(a.methods), request.Method)
	})
	if at < 0 {
		return fmt.Errorf("no such endpoint: %s %s", request.Method, request.Path)
	}
	listed, body := allowedIn7[at], PlainBody(request)
	if name := unknownParameter(request.Query, strings.Fields(listed.parameters)...); name != "" {
		return fmt.Errorf("%s: unknown parameter %q", listed.path, name)
	}
	var err error
	switch {
	case len(body) == 0:
	case listed.body == nil:
		err = errors.New("it takes no body")
	case !isJSON(request):
		err = fmt.Errorf("the body is of type %q", request.Header.Get("Content-Type"))
	case listed.path == "/_bulk":
		err = listed.body.check(list(bulkActions(body)))
	default:
		err = listed.body.check(body)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", listed.path, err)
	}
	return nil
}
