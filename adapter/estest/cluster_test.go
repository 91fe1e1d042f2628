package estest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

func TestAClusterOutlivesItsManager(t *testing.T) {
	nodes := estest.StartCluster(t, 2).Nodes()
	members := func(node *estest.Node) []string {
		return strings.Fields(string(node.Do(t, http.MethodGet, "/_cat/nodes?h=name&s=name", "")))
	}
	require.Equal(t, []string{nodes[0].Name(), nodes[1].Name()}, members(nodes[0]))
	index := nodes[0].IndexName(t)
	nodes[0].Do(t, http.MethodPut, "/"+index+"/_doc/1", `{}`)
	nodes[0].Do(t, http.MethodGet, "/_cluster/health?wait_for_status=green&timeout=2m", "")

	nodes[0].Stop(t)
	require.Equal(t, []string{nodes[1].Name()}, members(nodes[1]))
	nodes[1].Do(t, http.MethodPut, "/"+index+"/_doc/2?refresh", `{}`)

	nodes[0].Restart(t)
	require.Len(t, members(nodes[0]), 2)
	require.Contains(t, string(nodes[0].Do(t, http.MethodGet, "/"+index+"/_count", "")), `"count":2`)
}
