// Package dialecttest makes OpenSearch pass for Elasticsearch, and checks requests against what
// Elasticsearch is specified to take. It proves the shape of the traffic, not how Elasticsearch behaves.
package dialecttest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/esthread/esthread/internal/faultproxy"
)

// Release is the Elasticsearch to pose as.
type Release struct {
	Major, Minor int
	Serverless   bool
}

// The releases that the tests pose as.
var (
	V7         = Release{Major: 7, Minor: 16}
	V8         = Release{Major: 8, Minor: 15}
	V9         = Release{Major: 9, Minor: 5}
	Serverless = Release{Major: 9, Minor: 5, Serverless: true}
)

func (r Release) String() string {
	if r.Serverless {
		return "serverless"
	}
	return fmt.Sprintf("%d.%d", r.Major, r.Minor)
}

func (r Release) atLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(r.Major, major), cmp.Compare(r.Minor, minor)) >= 0
}

// reaches reports whether the release has what came in a version such as "8.16.0", or in none.
func (r Release) reaches(version string) bool {
	parts := strings.Split(version+".", ".")
	major, _ := strconv.Atoi(parts[0])
	minor, _ := strconv.Atoi(parts[1])
	return r.atLeast(major, minor)
}

// Hook turns a proxy into a release of Elasticsearch. What stands behind the proxy may be Elasticsearch
// itself. Two traits belong to single indices, which must be created through the hook and used by
// their own names or a wildcard:
//
//   - From 9.2, a top-level dense_vector field is left out of _source unless it is asked for.
//   - From 9.4, the setting "index.disable_sequence_numbers" is honoured.
func Hook(release Release, behindIsOpenSearch bool) faultproxy.Hook {
	pose := Pose(release, behindIsOpenSearch)
	return func(call *faultproxy.Call) { pose(call) }
}

// Pose is [Hook] for a caller that wants to see the reply.
func Pose(release Release, behindIsOpenSearch bool) func(*faultproxy.Call) *faultproxy.Reply {
	d := &dialect{release: release, translate: behindIsOpenSearch, traits: map[string]traits{}, contexts: map[string]searchContext{}}
	return func(call *faultproxy.Call) *faultproxy.Reply {
		call.Body = PlainBody(call.Request)
		call.Header, call.Query = call.Header.Clone(), url.Values(http.Header(call.Query).Clone())
		call.Header.Del("Content-Encoding")
		reply := d.serve(call)
		reply.Header.Set("X-Elastic-Product", "Elasticsearch")
		return reply
	}
}

// PlainBody is a request's body without its compression.
func PlainBody(request faultproxy.Request) []byte {
	if request.Header.Get("Content-Encoding") != "gzip" {
		return request.Body
	}
	reader, err := gzip.NewReader(bytes.NewReader(request.Body))
	if err != nil {
		return request.Body
	}
	body, _ := io.ReadAll(reader) // What is left of a broken body is the server's to refuse.
	return body
}

type dialect struct {
	release   Release
	translate bool

	mu       sync.Mutex
	traits   map[string]traits
	contexts map[string]searchContext
}

// route is a request's path, split into the indices that it names and the rest.
type route struct{ target, api string }

func routeOf(path string) route {
	first, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if strings.HasPrefix(first, "_") && first != "_all" {
		return route{api: path[1:]}
	}
	target, _ := url.PathUnescape(first)
	return route{target: target, api: rest}
}

var (
	notOnServerless = regexp.MustCompile(`^(_stats|_search_shards|_cat/shards|_nodes|_cluster|_close|_open|_flush|_forcemerge|_snapshot)\b`)
	customOrShards  = regexp.MustCompile(`^(_shards:[\d,]+(\||$))?(_local|_only_local|_only_nodes:.+|_prefer_nodes:.+|[^_].*)?$`)
)

func (d *dialect) serve(call *faultproxy.Call) *faultproxy.Reply {
	at := routeOf(call.Path)
	switch {
	case call.Path == "/":
		return d.info(call)
	case strings.Contains(at.api, "point_in_time"):
		return call.Answer(http.StatusBadRequest, fmt.Sprintf(`{"error":"no handler found for uri [%s] and method [%s]"}`, call.Path, call.Method))
	case d.release.Serverless && notOnServerless.MatchString(at.api):
		return refuse(call, http.StatusGone, "api_not_available_exception", "this API is not available when running in serverless mode")
	case !customOrShards.MatchString(call.Query.Get("preference")):
		return illegal(call, "no Preference for [%s]", call.Query.Get("preference"))
	case call.Method == http.MethodDelete && at.api == "" && strings.Contains(at.target, "*") && d.release.atLeast(8, 0):
		return illegal(call, "Wildcard expressions or all indices are not allowed")
	case at.api == "_pit" && call.Method == http.MethodDelete:
		return d.closePointInTime(call)
	case at.api == "_pit":
		return d.openPointInTime(call, at.target)
	case at.api == "_search" || at.api == "_count" || at.api == "_search/scroll" && call.Method != http.MethodDelete:
		return d.search(call, at)
	case at.api == "_mget":
		return d.multiGet(call)
	case at.api == "" && call.Method == http.MethodPut:
		return d.createIndex(call, at.target)
	case call.Method == http.MethodGet && (at.api == "" || strings.HasPrefix(at.api, "_settings")):
		return d.describe(call)
	case at.api == "_mapping" || at.api == "_field_caps":
		return d.showVectors(call.Forward())
	case at.api == "_bulk":
		return d.bulk(call)
	}
	return d.renameErrors(call.Forward())
}

func (d *dialect) info(call *faultproxy.Call) *faultproxy.Reply {
	if reply := call.Forward(); reply.Status != http.StatusOK {
		return reply
	}
	number, flavor := fmt.Sprintf("%d.%d.0", d.release.Major, d.release.Minor), "default"
	if d.release.Serverless {
		number, flavor = "8.11.0", "serverless" // It gives this number whatever it runs.
	}
	return call.Answer(http.StatusOK, fmt.Sprintf(`{"version":{"number":%q,"build_flavor":%q},"tagline":"You Know, for Search"}`, number, flavor))
}

func (d *dialect) renameErrors(reply *faultproxy.Reply) *faultproxy.Reply {
	reply.Body = bytes.ReplaceAll(reply.Body, []byte(`"type":"rejected_execution_exception"`), []byte(`"type":"es_rejected_execution_exception"`))
	if d.release.atLeast(8, 8) {
		reply.Body = badDocument.ReplaceAll(reply.Body, []byte(`"type":"document_parsing_exception",$1`))
	}
	return reply
}

// badDocument leaves a bad mapping its name, as Elasticsearch does.
var badDocument = regexp.MustCompile(`"type":"mapper_parsing_exception",("reason":"(?:failed to parse|object mapping for))`)

func illegal(call *faultproxy.Call, format string, values ...any) *faultproxy.Reply {
	return refuse(call, http.StatusBadRequest, "illegal_argument_exception", fmt.Sprintf(format, values...))
}

func refuse(call *faultproxy.Call, status int, errorType, reason string) *faultproxy.Reply {
	cause := fmt.Sprintf(`"type":%q,"reason":%s`, errorType, encode(reason))
	return call.Answer(status, fmt.Sprintf(`{"error":{"root_cause":[{%s}],%[1]s},"status":%d}`, cause, status))
}

func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// unknownParameter gives a parameter of the request that is not listed, or nothing.
func unknownParameter(query url.Values, known ...string) string {
	for name := range query {
		if !slices.Contains(known, name) {
			return name
		}
	}
	return ""
}
