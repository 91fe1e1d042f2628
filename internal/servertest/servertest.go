// Package servertest tells a test what its server is, and what that server's build lacks.
package servertest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is an estest.Server.
type Server interface {
	Do(t testing.TB, method, path, body string) []byte
}

// Build is a server's product and version.
type Build struct {
	OpenSearch   bool
	Major, Minor int
}

// Of asks a server what it is.
func Of(t testing.TB, server Server) Build {
	t.Helper()
	var info struct {
		Version struct{ Number, Distribution string }
	}
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodGet, "/", ""), &info))
	parts := strings.Split(info.Version.Number, ".")
	major, _ := strconv.Atoi(parts[0])
	minor, _ := strconv.Atoi(parts[1])
	return Build{OpenSearch: info.Version.Distribution == "opensearch", Major: major, Minor: minor}
}

// ElasticsearchFrom reports whether the build is Elasticsearch in that version or a later one.
func (b Build) ElasticsearchFrom(major, minor int) bool {
	return !b.OpenSearch && (b.Major > major || b.Major == major && b.Minor >= minor)
}

// NeedElasticsearch skips a test of what only Elasticsearch has, from that version on.
func NeedElasticsearch(t testing.TB, server Server, major, minor int) {
	t.Helper()
	if !Of(t, server).ElasticsearchFrom(major, minor) {
		t.Skipf("needs Elasticsearch %d.%d or later", major, minor)
	}
}

// HasModule reports whether the server has one of Elasticsearch's modules. OpenSearch is taken to
// have the like of each, so that what is left out on Elastic's test build cannot be left out there too.
func HasModule(t testing.TB, server Server, module string) bool {
	t.Helper()
	if Of(t, server).OpenSearch {
		return true
	}
	type named struct{ Name string }
	var reply struct {
		Nodes map[string]struct{ Modules []named }
	}
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodGet, "/_nodes/_local/plugins", ""), &reply))
	for _, node := range reply.Nodes {
		if slices.Contains(node.Modules, named{module}) {
			return true
		}
	}
	return false
}

// NeedModule skips a test where [HasModule] says no.
func NeedModule(t testing.TB, server Server, module string) {
	t.Helper()
	if !HasModule(t, server, module) {
		t.Skipf("this build of Elasticsearch lacks the module %s", module)
	}
}
