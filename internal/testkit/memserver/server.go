// Package memserver is a search server in memory, for tests. It answers the requests that a channel sends
// as OpenSearch does, with shards, sequence numbers, index uuids, conditional writes, and searches that
// see nothing until a refresh. An alias has one index, and there is one pipeline. It has no routing and
// no analysis.
package memserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
)

// Server is an esapi.Transport. It panics on a request that it does not model, so that a test cannot
// pass on a made-up answer.
type Server struct {
	// trailing keeps each global checkpoint at the last refresh, as asynchronous durability can.
	trailing bool

	mutex   sync.Mutex
	indices map[string]*index
	views   map[string]view
	aliases map[string]alias
	serial  int
}

// New returns a server with no indices. With trailing, global checkpoints lag behind the writes.
func New(trailing bool) *Server {
	return &Server{trailing: trailing, indices: map[string]*index{}, views: map[string]view{}, aliases: map[string]alias{}}
}

// Clone returns an independent server with the same indices.
func (s *Server) Clone() *Server {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	clone := New(s.trailing)
	clone.serial, clone.aliases = s.serial, maps.Clone(s.aliases)
	for name, x := range s.indices {
		clone.indices[name] = x.clone()
	}
	return clone
}

// OpenViews is the number of points in time that were not closed.
func (s *Server) OpenViews() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.views)
}

type reply struct {
	status int
	body   string
}

func ok(format string, arguments ...any) reply {
	return reply{http.StatusOK, fmt.Sprintf(format, arguments...)}
}

func cause(kind, subject string) string { return fmt.Sprintf(`{"type":%q,"reason":%q}`, kind, subject) }

func refuse(status int, kind, subject string) reply {
	return reply{status, fmt.Sprintf(`{"error":%s,"status":%d}`, cause(kind, subject), status)}
}

const indexNotFound = "index_not_found_exception"

func tally(shards int) string {
	return fmt.Sprintf(`"_shards":{"total":%d,"successful":%[1]d,"failed":0}`, shards)
}

// decode refuses members that the model would pass over.
func decode[T any](body []byte) (value T) {
	if len(body) == 0 {
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Sprintf("memserver does not model %s: %v", body, err))
	}
	return value
}

// Perform answers one request.
func (s *Server) Perform(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	answer := s.route(request, body)
	return &http.Response{StatusCode: answer.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(answer.body))}, nil
}

func (s *Server) route(request *http.Request, body []byte) reply {
	switch request.Method + " " + request.URL.Path {
	case "GET /":
		return ok(`{"version":{"distribution":"opensearch","number":"3.5.0"}}`)
	case "POST /_bulk":
		return s.bulk(body)
	case "POST /_mget":
		return s.getMany(body)
	case "POST /_search":
		return s.searchView(decode[search](body))
	case "DELETE /_search/point_in_time":
		closing := decode[map[string][]string](body)["pit_id"]
		maps.DeleteFunc(s.views, func(id string, _ view) bool { return id == closing[0] })
		return ok(`{"pits":[]}`)
	case "POST /_aliases":
		return s.changeAliases(body)
	}
	if name, resolves := strings.CutPrefix(request.URL.Path, "/_resolve/index/"); resolves {
		return ok(`{"indices":[],"aliases":[{"name":%q,"indices":[%q]}],"data_streams":[]}`, name, s.aliases[name].Index)
	}
	name, endpoint, _ := strings.Cut(request.URL.Path[1:], "/")
	if strings.ContainsAny(name, "*,") || strings.HasPrefix(name, "_") {
		panic("memserver does not model " + request.URL.Path)
	}
	x := s.resolve(name)
	switch creates := request.Method == http.MethodPut && endpoint == ""; {
	case creates && x != nil:
		return refuse(http.StatusBadRequest, "resource_already_exists_exception", name)
	case creates:
		s.create(name, decode[definition](body))
		return ok(`{"acknowledged":true,"shards_acknowledged":true,"index":%q}`, name)
	case x == nil:
		return refuse(http.StatusNotFound, indexNotFound, name)
	}
	return s.routeIndex(x, s.aliases[name].Filter, request, endpoint, body)
}

func (s *Server) routeIndex(x *index, filter json.RawMessage, request *http.Request, endpoint string, body []byte) reply {
	preference := request.URL.Query().Get("preference")
	switch {
	case endpoint == "" && request.Method == http.MethodDelete:
		delete(s.indices, x.name)
		maps.DeleteFunc(s.aliases, func(_ string, a alias) bool { return a.Index == x.name })
		return ok(`{"acknowledged":true}`)
	case endpoint == "", strings.HasPrefix(endpoint, "_settings"):
		return ok(`{%q:{"aliases":{%s},"settings":{"index.uuid":%q,"index.number_of_shards":"%d","index.default_pipeline":%q}}}`,
			x.name, s.aliasesOf(x), x.uuid, len(x.shards), x.pipeline)
	case endpoint == "_search_shards":
		return x.locations(request.URL.Query().Get("routing"))
	case endpoint == "_stats/docs":
		return x.statistics(s.trailing)
	case endpoint == "_refresh":
		x.refresh()
		return ok(`{%s}`, tally(len(x.shards)))
	case endpoint == "_field_caps":
		return x.capabilities()
	case endpoint == "_count":
		seen := x.view(preference, filter)
		return ok(`{"count":%d,%s}`, len(seen.matching(decode[search](body).Query)), tally(seen.shards))
	case endpoint == "_search":
		return x.view(preference, filter).search(decode[search](body))
	case endpoint == "_search/point_in_time":
		id := s.newID()
		s.views[id] = x.view(preference, filter)
		return ok(`{"pit_id":%q,%s}`, id, tally(s.views[id].shards))
	}
	panic("memserver does not model " + request.Method + " " + request.URL.Path)
}

func (s *Server) newID() string {
	s.serial++
	return fmt.Sprint("id-", s.serial)
}
