// Package dialecttest makes a real Elasticsearch 8.19 pass for what cannot be started here: version 9
// and serverless. It adds only their known differences, and checks requests against Elastic's
// specification. It repeats what we believe of them, and proves no more than that.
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
	"strings"
	"sync"
	"testing"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// Release is the Elasticsearch to pose as.
type Release struct {
	Major, Minor int
	Serverless   bool
}

// The releases that the tests pose as.
var (
	// V92 is 9.2.0, the first to leave vectors out, which also gets defaults wrong that are asked for by name.
	V92        = Release{Major: 9, Minor: 2}
	V9         = Release{Major: 9, Minor: 5}
	Serverless = Release{Major: 9, Minor: 5, Serverless: true}
)

func (r Release) String() string {
	if r.Serverless {
		return "serverless"
	}
	return fmt.Sprintf("%d.%d", r.Major, r.Minor)
}

// reaches reports whether the release has what came in a version such as "8.16.0", or in none.
func (r Release) reaches(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return cmp.Or(cmp.Compare(r.Major, major), cmp.Compare(r.Minor, minor)) >= 0
}

// Hook turns a proxy in front of the server into a release. It skips the test unless the server is
// Elasticsearch 8.19. An index that turns sequence numbers off, or has a semantic_text field, must be
// created through the hook, and used by its own name or a wildcard.
func Hook(t testing.TB, server *estest.Server, release Release) faultproxy.Hook {
	t.Helper()
	pose := Pose(t, server, release)
	return func(call *faultproxy.Call) { pose(call) }
}

// Pose is [Hook] for a caller that wants to see the reply.
func Pose(t testing.TB, server *estest.Server, release Release) func(*faultproxy.Call) *faultproxy.Reply {
	t.Helper()
	if build := servertest.Of(t, server); build.OpenSearch || build.Major != 8 || build.Minor != 19 {
		t.Skip("the stand-in needs Elasticsearch 8.19 behind it")
	}
	d := &dialect{release: release, server: server, traits: map[string]traits{}, contexts: map[string]searchContext{}}
	return func(call *faultproxy.Call) *faultproxy.Reply {
		call.Body = PlainBody(call.Request)
		call.Header, call.Query = call.Header.Clone(), url.Values(http.Header(call.Query).Clone())
		call.Header.Del("Content-Encoding")
		reply := d.serve(call)
		if reply.Status != http.StatusUnauthorized && reply.Status != http.StatusForbidden {
			reply.Header.Set("X-Elastic-Product", "Elasticsearch")
		}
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
	release Release
	server  *estest.Server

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
	versionBehind   = regexp.MustCompile(`"version":"8\.19\.\d+"`)
)

func (d *dialect) serve(call *faultproxy.Call) *faultproxy.Reply {
	at := routeOf(call.Path)
	switch {
	case call.Path == "/":
		return d.info(call)
	case d.release.Serverless && notOnServerless.MatchString(at.api):
		return refuse(call, http.StatusGone, "api_not_available_exception", "this API is not available when running in serverless mode")
	case strings.HasPrefix(at.api, "_nodes"):
		reply := call.Forward()
		reply.Body = versionBehind.ReplaceAll(reply.Body, fmt.Appendf(nil, `"version":"%s.0"`, d.release))
		return reply
	case at.api == "_pit" && call.Method != http.MethodDelete:
		reply := call.Forward()
		d.remember(member(reply.Body, "id"), searchContext{target: at.target})
		return reply
	case at.api == "_search" || at.api == "_count" || at.api == "_search/scroll" && call.Method != http.MethodDelete:
		return d.search(call, at)
	case at.api == "_mget" || call.Method == http.MethodGet && strings.HasPrefix(at.api, "_doc/"):
		return d.get(call)
	case at.api == "" && call.Method == http.MethodPut:
		return d.createIndex(call, at.target)
	case call.Method == http.MethodGet && (at.api == "" || strings.HasPrefix(at.api, "_settings")):
		return d.describe(call, at)
	case at.api == "_bulk":
		return d.bulk(call)
	}
	return call.Forward()
}

func (d *dialect) info(call *faultproxy.Call) *faultproxy.Reply {
	number, flavor := d.release.String()+".0", "default"
	if d.release.Serverless {
		number, flavor = "8.11.0", "serverless" // It gives this number whatever it runs.
	}
	return call.Answer(http.StatusOK, fmt.Sprintf(`{"version":{"number":%q,"build_flavor":%q},"tagline":"You Know, for Search"}`, number, flavor))
}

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
