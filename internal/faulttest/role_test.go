//go:build unix

package faulttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/faultproxy"
)

// wholeCluster stands in place of an index, for the cluster privileges.
const wholeCluster = ""

// role gives the privileges on each index, and is a model of how Elasticsearch enforces them.
type role map[string][]string

// includedIn lists the wider privileges that include one.
var includedIn = map[string][]string{"create_doc": {"index", "write"}, "index": {"write"}, "delete": {"write"}}

func (r role) has(index, privilege string) bool {
	return slices.ContainsFunc(r[index], func(held string) bool { return held == privilege || slices.Contains(includedIn[privilege], held) })
}

// needs gives the privilege for each endpoint. Without an index in the path, it is on the cluster.
var needs = map[string]string{
	"GET /":                           "monitor",
	"GET /_nodes/http":                "monitor",
	"POST /_index_template/_simulate": "manage_index_templates",

	"POST /{index}/_search":               "read",
	"POST /{index}/_count":                "read",
	"POST /{index}/_field_caps":           "read",
	"POST /{index}/_pit":                  "read",
	"POST /{index}/_search/point_in_time": "read",
	"GET /{index}":                        "view_index_metadata",
	"HEAD /{index}":                       "view_index_metadata",
	"GET /{index}/_settings":              "view_index_metadata",
	"GET /{index}/_mapping":               "view_index_metadata",
	"POST /{index}/_search_shards":        "view_index_metadata",
	"GET /_resolve/index":                 "view_index_metadata",
	"GET /{index}/_stats/docs":            "monitor",
	"POST /{index}/_refresh":              "maintenance",
	"PUT /{index}":                        "create_index",
	"DELETE /{index}":                     "delete_index",
	"PUT /{index}/_mapping":               "manage",
}

// onAContext lists the endpoints that need only the id of a context, which took a privilege to open.
var onAContext = []string{"POST /_search", "DELETE /_pit", "DELETE /_search/point_in_time", "POST /_search/scroll", "DELETE /_search/scroll"}

func denial(privilege, index string) string {
	return fmt.Sprintf(`{"type":"security_exception","reason":"this is granted by the privilege [%s] on [%s]"}`, privilege, index)
}

// enforce is a proxy's hook. It refuses an endpoint that it does not know, so that a new one gets noticed.
func (r role) enforce(c *faultproxy.Call) {
	endpoint, index, path := endpointOf(c.Request), wholeCluster, strings.Split(c.Path, "/")
	switch {
	case endpoint == "POST /_bulk":
		r.enforceBulk(c)
		return
	case endpoint == "POST /_mget":
		r.enforceGet(c)
		return
	case slices.Contains(onAContext, endpoint):
		return
	case needs[endpoint] == "":
		c.Answer(http.StatusNotImplemented, fmt.Sprintf(`{"error":"the model of privileges lacks %s"}`, endpoint))
		return
	case endpoint == "GET /_resolve/index":
		index = path[3]
	case strings.Contains(endpoint, "{index}"):
		index = path[1]
	}
	if r.has(index, needs[endpoint]) {
		return
	}
	var product []string
	if c.Path == "/" {
		product = c.Forward().Header["X-Elastic-Product"]
	}
	c.Answer(http.StatusForbidden, `{"error":`+denial(needs[endpoint], index)+`}`).Header["X-Elastic-Product"] = product
}

type target struct {
	Index string `json:"_index"`
	ID    string `json:"_id"`
}

// enforceGet refuses document by document.
func (r role) enforceGet(c *faultproxy.Call) {
	var (
		request struct{ Docs []target }
		reply   struct{ Docs []json.RawMessage }
	)
	if json.Unmarshal(c.Body, &request) != nil || json.Unmarshal(c.Forward().Body, &reply) != nil {
		c.Reset()
		return
	}
	answers := make([]string, len(reply.Docs))
	for i, answer := range reply.Docs {
		if doc := request.Docs[i]; r.has(doc.Index, "read") {
			answers[i] = string(answer)
		} else {
			answers[i] = fmt.Sprintf(`{"_index":%q,"_id":%q,"error":%s}`, doc.Index, doc.ID, denial("read", doc.Index))
		}
	}
	c.Answer(http.StatusOK, `{"docs":[`+strings.Join(answers, ",")+"]}")
}

// enforceBulk refuses item by item, and forwards the rest.
func (r role) enforceBulk(c *faultproxy.Call) {
	var (
		answers []string
		allowed []byte
	)
	for lines := slices.Collect(bytes.Lines(c.Body)); len(lines) > 0; {
		var header map[string]target
		if json.Unmarshal(lines[0], &header) != nil {
			c.Reset()
			return
		}
		for action, doc := range header {
			privilege, length := map[string]string{"create": "create_doc", "index": "index", "update": "index", "delete": "delete"}[action], 2
			if action == "delete" {
				length = 1
			}
			if c.Query.Has("refresh") && r.has(doc.Index, privilege) {
				privilege = "maintenance"
			}
			if r.has(doc.Index, privilege) {
				answers, allowed = append(answers, ""), append(allowed, bytes.Join(lines[:length], nil)...)
			} else {
				answers = append(answers, fmt.Sprintf(`{%q:{"_index":%q,"status":403,"error":%s}}`, action, doc.Index, denial(privilege, doc.Index)))
			}
			lines = lines[length:]
		}
	}
	var reply struct{ Items []json.RawMessage }
	if c.Body = allowed; allowed != nil && (json.Unmarshal(c.Forward().Body, &reply) != nil || reply.Items == nil) {
		return
	}
	for i := range answers {
		if answers[i] == "" {
			answers[i], reply.Items = string(reply.Items[0]), reply.Items[1:]
		}
	}
	c.Answer(http.StatusOK, `{"items":[`+strings.Join(answers, ",")+"]}")
}
