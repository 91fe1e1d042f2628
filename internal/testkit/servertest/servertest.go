// Package servertest gives a test a sandbox on a real server. It also tells what that server is and what its
// build lacks, and gives one with real roles.
package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is an estest.Server.
type Server interface {
	Do(t testing.TB, method, path, body string) []byte
}

// Build is a server's product, version and modules.
type Build struct {
	OpenSearch   bool
	Major, Minor int
	modules      []string
}

// Of asks a server what it is.
func Of(t testing.TB, server Server) (build Build) {
	t.Helper()
	var reply struct {
		Nodes map[string]struct {
			Version string
			Modules []struct{ Name, Classname string }
		}
	}
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodGet, "/_nodes/_local/plugins", ""), &reply))
	require.Len(t, reply.Nodes, 1)
	for _, node := range reply.Nodes {
		_, err := fmt.Sscanf(node.Version, "%d.%d", &build.Major, &build.Minor)
		require.NoError(t, err)
		for _, module := range node.Modules {
			build.modules = append(build.modules, module.Name)
			build.OpenSearch = build.OpenSearch || strings.HasPrefix(module.Classname, "org.opensearch.")
		}
	}
	return build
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
	build := Of(t, server)
	return build.OpenSearch || slices.Contains(build.modules, module) || slices.Contains(build.modules, "x-pack-"+module)
}

// NeedModule skips a test where [HasModule] says no.
func NeedModule(t testing.TB, server Server, module string) {
	t.Helper()
	if !HasModule(t, server, module) {
		t.Skipf("this build of Elasticsearch lacks the module %s", module)
	}
}
