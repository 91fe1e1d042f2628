package source_test

import (
	"net/http"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/source"
)

// newSecureFixture has the indices INDEX-a, with the documents 0 to 3, and INDEX-b, with 4 to 7.
func newSecureFixture(t *testing.T) *fixture {
	t.Parallel()
	server := servertest.Secure(t)
	f := &fixture{t: t, server: server, index: server.IndexName(t)}
	for i, index := range []string{f.index + "-a", f.index + "-b"} {
		f.create(index, 2)
		f.ids = append(f.ids, f.fill(index, 4*i, 4*i+4)...)
	}
	return f
}

func (f *fixture) readAs(transport esapi.Transport, name string) []string {
	f.t.Helper()
	return f.readIDs(builderFor(transport, source.Request{Indices: []string{name}}).PageSize(3))
}

func (f *fixture) readerAs(role servertest.Role) *source.Reader {
	reader, err := source.NewReader(source.Config{Transport: servertest.As(f.t, f.server, role), Retries: -1, Logger: quiet})
	require.NoError(f.t, err)
	return reader
}

// forbiddenFirstPage has the server itself refuse GET /, which not every build has.
type forbiddenFirstPage struct{ esapi.Transport }

func (f forbiddenFirstPage) Perform(request *http.Request) (*http.Response, error) {
	if request.URL.Path == "/" {
		request.URL.Path = "/_cluster/health"
	}
	return f.Transport.Perform(request)
}

func TestAUserWithNoClusterPrivilegeReads(t *testing.T) {
	f := newSecureFixture(t)
	f.do("PUT", "/_security/role/"+f.index, `{"indices":[{"names":["`+f.index+`*"],"privileges":["read"]}]}`)
	f.do("PUT", "/_security/user/"+f.index, `{"password":"made-up-secret","roles":["`+f.index+`"]}`)
	config := servertest.Connection(t, f.server)
	config.Username, config.Password = f.index, "made-up-secret"
	user, err := connect.New(config)
	require.NoError(t, err)
	defer user.Close()
	for _, transport := range []esapi.Transport{user, servertest.As(t, f.server, servertest.Role{}.With(f.index+"*", "read"))} {
		assert.ElementsMatch(t, f.ids, f.readAs(forbiddenFirstPage{transport}, f.index+"*"))
	}

	config.Password = "another"
	stranger, err := connect.New(config)
	require.NoError(t, err)
	defer stranger.Close()
	_, err = f.read(builderFor(stranger, f.request("")))
	require.ErrorIs(t, err, eserr.ErrUnauthorized)
}

func TestAWildcardCoversEveryReadableIndex(t *testing.T) {
	f := newSecureFixture(t)
	all, reading := f.index+"*", servertest.Role{}.With(f.index+"*", "read")
	f.do("PUT", "/"+f.index+"-b/_mapping", `{"properties":{"only-in-b":{"type":"long"}}}`)
	f.alias(f.index+"-b", f.index+"-even", `{"filter":{"term":{"parity":"even"}}}`)
	for name, role := range map[string]servertest.Role{
		"metadata of one":             reading.With(f.index+"-a", "view_index_metadata"),
		"metadata of none":            reading.With("elsewhere", "view_index_metadata"),
		"metadata by filtering alias": reading.With(f.index+"-a", "view_index_metadata").With(f.index+"-even", "view_index_metadata"),
	} {
		assert.ElementsMatch(t, f.ids, f.readAs(servertest.As(t, f.server, role), all), name)
		indices, err := f.readerAs(role).Indices(t.Context(), all)
		require.NoError(t, err, name)
		assert.Contains(t, indices, source.IndexInfo{Name: f.index + "-b", Kind: source.KindIndex}, name)
		fields, err := f.readerAs(role).Schema(t.Context(), all)
		require.NoError(t, err, name)
		assert.Contains(t, fields, source.Field{Name: "only-in-b", Type: "long"}, name)
	}

	aliasAlone := servertest.Role{}.With(f.index+"-even", "read", "view_index_metadata")
	assert.ElementsMatch(t, []string{"4", "6"}, f.readAs(servertest.As(t, f.server, aliasAlone), all))
}

func TestAWildcardOverAliasesReadsWhatASearchWould(t *testing.T) {
	f := newSecureFixture(t)
	a, b, others := f.index+"-a", f.index+"-b", f.index+"-p*"
	f.create(f.index+"-p1", 1)
	all := append(f.fill(f.index+"-p1", 8, 9), f.ids...)
	f.alias(a, f.index+"-pa", "")
	f.alias(b, f.index+"-pb", "")
	f.alias(b, f.index+"-even", `{"filter":{"term":{"parity":"even"}}}`)
	const read, metadata = "read", "view_index_metadata"
	oneShown := servertest.Role{}.With(others, read).With(f.index+"-p1", metadata)
	for name, c := range map[string]struct {
		role       servertest.Role
		expression string
		want       []string
	}{
		"aliases without metadata":    {oneShown, others, all},
		"and rights on their indices": {oneShown.With(a, read, metadata).With(b, read, metadata), others, all},
		"rights on the wildcard":      {servertest.Role{}.With(others, read, metadata), others, all},
		"an index and a filter":       {servertest.Role{}.With(a, read).With(f.index+"-even", read), f.index + "*", []string{"0", "1", "2", "3", "4", "6"}},
		"metadata of more":            {servertest.Role{}.With(a, read).With(f.index+"*", metadata), f.index + "*", f.ids[:4]},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, server: f.server}
			assert.ElementsMatch(t, c.want, f.readAs(servertest.As(t, f.server, c.role), c.expression))
		})
	}
}

func TestACheckpointNeedsItsPrivilegesOnEveryIndexOfAWildcard(t *testing.T) {
	f := newSecureFixture(t)
	all := f.index + "*"
	unavailable := func(role servertest.Role) string {
		checkpoint, err := f.readerAs(role.With(all, "read", "view_index_metadata")).Checkpoint(t.Context(), all)
		require.NoError(t, err)
		return checkpoint.Unavailable()
	}
	assert.Empty(t, unavailable(servertest.Role{}.With(all, "monitor", "maintenance")))
	assert.Contains(t, unavailable(servertest.Role{}.With(all, "maintenance").With(f.index+"-a", "monitor")), "privilege monitor")
	assert.Contains(t, unavailable(servertest.Role{}.With(all, "monitor").With(f.index+"-a", "maintenance")), "privilege maintenance")
}
