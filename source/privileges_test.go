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
	f := &fixture{Sandbox: servertest.SandboxOn(t, servertest.Secure(t))}
	for i, index := range []string{f.Index + "-a", f.Index + "-b"} {
		f.create(index, 2)
		f.ids = append(f.ids, f.fill(index, 4*i, 4*i+4)...)
	}
	return f
}

func (f *fixture) readAs(transport esapi.Transport, name string) []string {
	f.Helper()
	return f.readIDs(builderFor(transport, source.Request{Indices: []string{name}}).PageSize(3))
}

func (f *fixture) readerAs(role servertest.Role) *source.Reader {
	reader, err := source.NewReader(source.Config{Transport: servertest.As(f, f.Server, role), Retries: -1, Logger: quiet})
	require.NoError(f, err)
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
	f.Do("PUT", "/_security/role/"+f.Index, `{"indices":[{"names":["`+f.Index+`*"],"privileges":["read"]}]}`)
	f.Do("PUT", "/_security/user/"+f.Index, `{"password":"made-up-secret","roles":["`+f.Index+`"]}`)
	config := servertest.Connection(t, f.Server)
	config.Username, config.Password = f.Index, "made-up-secret"
	user, err := connect.New(config)
	require.NoError(t, err)
	defer user.Close()
	for _, transport := range []esapi.Transport{user, servertest.As(t, f.Server, servertest.Role{}.With(f.Index+"*", "read"))} {
		assert.ElementsMatch(t, f.ids, f.readAs(forbiddenFirstPage{transport}, f.Index+"*"))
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
	all, reading := f.Index+"*", servertest.Role{}.With(f.Index+"*", "read")
	f.Do("PUT", "/"+f.Index+"-b/_mapping", `{"properties":{"only-in-b":{"type":"long"}}}`)
	f.alias(f.Index+"-b", f.Index+"-even", `{"filter":{"term":{"parity":"even"}}}`)
	for name, role := range map[string]servertest.Role{
		"metadata of one":             reading.With(f.Index+"-a", "view_index_metadata"),
		"metadata of none":            reading.With("elsewhere", "view_index_metadata"),
		"metadata by filtering alias": reading.With(f.Index+"-a", "view_index_metadata").With(f.Index+"-even", "view_index_metadata"),
	} {
		assert.ElementsMatch(t, f.ids, f.readAs(servertest.As(t, f.Server, role), all), name)
		indices, err := f.readerAs(role).Indices(t.Context(), all)
		require.NoError(t, err, name)
		assert.Contains(t, indices, source.IndexInfo{Name: f.Index + "-b", Kind: source.KindIndex}, name)
		fields, err := f.readerAs(role).Schema(t.Context(), all)
		require.NoError(t, err, name)
		assert.Contains(t, fields, source.Field{Name: "only-in-b", Type: "long"}, name)
	}

	aliasAlone := servertest.Role{}.With(f.Index+"-even", "read", "view_index_metadata")
	assert.ElementsMatch(t, []string{"4", "6"}, f.readAs(servertest.As(t, f.Server, aliasAlone), all))
}

func TestAWildcardOverAliasesReadsWhatASearchWould(t *testing.T) {
	f := newSecureFixture(t)
	a, b, others := f.Index+"-a", f.Index+"-b", f.Index+"-p*"
	f.create(f.Index+"-p1", 1)
	all := append(f.fill(f.Index+"-p1", 8, 9), f.ids...)
	f.alias(a, f.Index+"-pa", "")
	f.alias(b, f.Index+"-pb", "")
	f.alias(b, f.Index+"-even", `{"filter":{"term":{"parity":"even"}}}`)
	const read, metadata = "read", "view_index_metadata"
	oneShown := servertest.Role{}.With(others, read).With(f.Index+"-p1", metadata)
	for name, c := range map[string]struct {
		role       servertest.Role
		expression string
		want       []string
	}{
		"aliases without metadata":    {oneShown, others, all},
		"and rights on their indices": {oneShown.With(a, read, metadata).With(b, read, metadata), others, all},
		"rights on the wildcard":      {servertest.Role{}.With(others, read, metadata), others, all},
		"an index and a filter":       {servertest.Role{}.With(a, read).With(f.Index+"-even", read), f.Index + "*", []string{"0", "1", "2", "3", "4", "6"}},
		"metadata of more":            {servertest.Role{}.With(a, read).With(f.Index+"*", metadata), f.Index + "*", f.ids[:4]},
	} {
		t.Run(name, func(t *testing.T) {
			f := f.view(t)
			assert.ElementsMatch(t, c.want, f.readAs(servertest.As(t, f.Server, c.role), c.expression))
		})
	}
}

func TestACheckpointNeedsItsPrivilegesOnEveryIndexOfAWildcard(t *testing.T) {
	f := newSecureFixture(t)
	all := f.Index + "*"
	unavailable := func(role servertest.Role) string {
		checkpoint, err := f.readerAs(role.With(all, "read", "view_index_metadata")).Checkpoint(t.Context(), all)
		require.NoError(t, err)
		return checkpoint.Unavailable()
	}
	assert.Empty(t, unavailable(servertest.Role{}.With(all, "monitor", "maintenance")))
	assert.Contains(t, unavailable(servertest.Role{}.With(all, "maintenance").With(f.Index+"-a", "monitor")), "privilege monitor")
	assert.Contains(t, unavailable(servertest.Role{}.With(all, "monitor").With(f.Index+"-a", "maintenance")), "privilege maintenance")
}
