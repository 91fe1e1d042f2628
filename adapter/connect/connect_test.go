package connect_test

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func send(ctx context.Context, t *testing.T, config connect.Config, request wire.Raw) (string, error) {
	t.Helper()
	client, err := connect.New(config)
	require.NoError(t, err)
	defer client.Close()
	reply, err := (&wire.Client{Transport: client}).Send(ctx, "try", request, nil)
	return string(reply.Body), err
}

var ping = wire.Raw{Method: http.MethodGet, Path: "/"}

func answerOK(call *faultproxy.Call) { call.Answer(http.StatusOK, "{}") }

func TestCredentialsReachTheServer(t *testing.T) {
	proxy := faultproxy.Start(t, "", answerOK)
	host := strings.TrimPrefix(proxy.URL(), "http://")
	for i, test := range []struct {
		config connect.Config
		want   string
	}{
		{connect.Config{URL: host}, ""},
		{connect.Config{URL: host, Username: " u\n", Password: " \"pé\" \r\n"}, "Basic " + encode(`u: "pé" `)},
		{connect.Config{URL: "http://u%40x:p%2F@:+@" + host}, "Basic " + encode("u@x:p/@:+")},
		{connect.Config{URL: "u@" + host, Password: "p"}, "Basic " + encode("u:p")},
		{connect.Config{URL: host, APIKey: "\"a2V5==\"\n"}, "ApiKey a2V5=="},
		{connect.Config{URL: host, APIKey: "ApiKey a2V5=="}, "ApiKey a2V5=="},
		{connect.Config{URL: host, APIKey: "id:key"}, "ApiKey " + encode("id:key")},
	} {
		_, err := send(t.Context(), t, test.config, ping)
		require.NoError(t, err)
		require.Equal(t, test.want, proxy.Requests()[i].Header.Get("Authorization"))
	}
}

func TestARequestKeepsItsEscapesAndItsOwnCredentials(t *testing.T) {
	proxy := faultproxy.Start(t, "", answerOK)
	client, err := connect.New(connect.Config{URL: proxy.URL() + "/my es/", APIKey: secret})
	require.NoError(t, err)
	defer client.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "/i/_doc/a%2Fb%23?routing=x%26y", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer own")
	for i := range 2 {
		response, err := client.Perform(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		got := proxy.Requests()[i]
		require.Equal(t, "/my%20es/i/_doc/a%2Fb%23", got.Path)
		require.Equal(t, "x&y", got.Query.Get("routing"))
		require.Equal(t, []string{"Bearer own"}, got.Header.Values("Authorization"))
	}
}

func TestNoRedirectIsFollowedAndNothingIsRetried(t *testing.T) {
	elsewhere := faultproxy.Start(t, "", answerOK)
	for _, hook := range []faultproxy.Hook{
		func(c *faultproxy.Call) {
			c.Answer(http.StatusTemporaryRedirect, "").Header.Set("Location", elsewhere.URL())
		},
		func(c *faultproxy.Call) { c.Answer(http.StatusGatewayTimeout, "") },
		func(c *faultproxy.Call) { c.Answer(http.StatusUnauthorized, "<p>refused: "+secret) },
		(*faultproxy.Call).Reset,
	} {
		proxy := faultproxy.Start(t, "", hook)
		_, err := send(t.Context(), t, connect.Config{URL: strings.Replace(proxy.URL(), "//", "//u:"+secret+"@", 1)}, ping)
		require.Error(t, err)
		require.NotContains(t, printed(err), secret)
		require.Len(t, proxy.Requests(), 1)
	}
	require.Empty(t, elsewhere.Requests())
}

func TestNoCallOutlastsItsContext(t *testing.T) {
	silent := faultproxy.Start(t, "", (*faultproxy.Call).Hang)
	stalling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer stalling.Close()
	unserved := httptest.NewUnstartedServer(nil)
	defer unserved.Close()

	for _, address := range []string{silent.URL(), stalling.URL, "https://" + unserved.Listener.Addr().String()} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := send(ctx, t, connect.Config{URL: address}, ping)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	_, err := send(t.Context(), t, connect.Config{URL: silent.URL(), ReplyTimeout: time.Millisecond}, ping)
	require.ErrorContains(t, err, "timeout awaiting response")
}

func TestCAFile(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	_, err := send(t.Context(), t, connect.Config{URL: server.URL}, ping)
	require.ErrorContains(t, err, "as the CA file")
	require.False(t, wire.Transient(err))

	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, content := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		file := filepath.Join(t.TempDir(), "ca.pem")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		_, err = send(t.Context(), t, connect.Config{URL: server.Listener.Addr().String(), CACertFile: file}, ping)
		require.NoError(t, err)
	}
}

func TestTLSToAPlainServerSaysSo(t *testing.T) {
	address := strings.Replace(faultproxy.Start(t, "", answerOK).URL(), "http", "https", 1)
	_, err := send(t.Context(), t, connect.Config{URL: address}, ping)
	require.ErrorContains(t, err, "try http://")
}

func TestCompressionOnARealServer(t *testing.T) {
	server := estest.Start(t)
	path := "/" + server.IndexName(t) + "/_doc/1"
	for compress, encoding := range map[bool]string{false: "", true: "gzip"} {
		proxy := faultproxy.Start(t, server.URL(), nil)
		document := `{"n":9007199254740993,"encoding":"` + encoding + `"}`
		_, err := send(t.Context(), t, connect.Config{URL: proxy.URL(), Compress: compress},
			wire.Raw{Method: http.MethodPut, Path: path, Body: []byte(document)})
		require.NoError(t, err)
		require.Equal(t, encoding, proxy.Requests()[0].Header.Get("Content-Encoding"))
		require.Equal(t, encoding, proxy.Requests()[0].Header.Get("Accept-Encoding"))

		reply, err := send(t.Context(), t, connect.Config{URL: server.URL(), Compress: compress}, wire.Raw{Method: http.MethodGet, Path: path})
		require.NoError(t, err)
		require.Contains(t, reply, document)
	}
}
