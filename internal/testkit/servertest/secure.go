package servertest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/estest"
)

var secureServer = sync.OnceValues(func() (*estest.Server, error) {
	return estest.Launch(context.Background(), estest.Options{Secure: true})
})

// Secure returns this process's Elasticsearch with TLS and authentication. It skips the test in a run on
// OpenSearch, whose build has no security plugin.
func Secure(t testing.TB) *estest.Server {
	t.Helper()
	NeedElasticsearch(t, estest.Start(t), 7, 0)
	server, err := secureServer()
	require.NoError(t, err)
	return server
}

// Role is a role as the server defines it.
type Role struct {
	Cluster []string `json:"cluster,omitempty"`
	Indices []Grant  `json:"indices,omitempty"`
}

// Grant gives privileges on the indices that a name or wildcard matches.
type Grant struct {
	Names      string   `json:"names"`
	Privileges []string `json:"privileges"`
}

// With adds a grant, unless it has no privileges, which the server would refuse.
func (r Role) With(names string, privileges ...string) Role {
	if len(privileges) > 0 {
		r.Indices = append(r.Indices[:len(r.Indices):len(r.Indices)], Grant{names, privileges})
	}
	return r
}

// Connection is the way to a secure server, without credentials.
func Connection(t testing.TB, server *estest.Server) connect.Config {
	t.Helper()
	address, err := url.Parse(server.URL())
	require.NoError(t, err)
	address.User = nil
	return connect.Config{URL: address.String(), CACertFile: server.CACertFile()}
}

// As connects to a secure server with a new API key that has just this role.
func As(t testing.TB, server *estest.Server, role Role) *connect.Client {
	t.Helper()
	descriptor, err := json.Marshal(role)
	require.NoError(t, err)
	var key struct{ Encoded string }
	body := fmt.Sprintf(`{"name":"test","role_descriptors":{"test":%s}}`, descriptor)
	require.NoError(t, json.Unmarshal(server.Do(t, http.MethodPost, "/_security/api_key?refresh=true", body), &key))
	config := Connection(t, server)
	config.APIKey = key.Encoded
	client, err := connect.New(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}
