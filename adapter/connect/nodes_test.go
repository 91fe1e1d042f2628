package connect_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestSeveralAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"a:1,b":                             "http://a:1,http://b:9200",
		"https://u:p,w@a, b:9201,":          "https://a:443,https://b:9201",
		`"https://a/x/", "https://u:p@b/x"`: "https://a:443/x,https://b:443/x",
	} {
		client, err := connect.New(connect.Config{URL: text})
		require.NoError(t, err, text)
		assert.Equal(t, want, client.URL())
	}
}

func TestNodesShareTheRequestsAndOnlyAnUnsentOneMovesOn(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	one, other := faultproxy.Start(t, "", answerOK), faultproxy.Start(t, "", answerOK)
	client, err := connect.New(connect.Config{URL: gone.URL + "," + one.URL() + "," + other.URL()})
	require.NoError(t, err)
	defer client.Close()
	post := func() error {
		_, err := (&wire.Client{Transport: client}).Send(t.Context(), "try", wire.Raw{Method: http.MethodPost, Path: "/", Body: []byte("{}")}, nil)
		return err
	}
	for range 6 {
		require.NoError(t, post())
	}
	require.Len(t, one.Requests(), 3)
	require.Len(t, other.Requests(), 3)
	assert.Equal(t, "{}", string(one.Requests()[0].Body))

	for i, fault := range []faultproxy.Hook{func(call *faultproxy.Call) { call.Answer(http.StatusServiceUnavailable, "") }, (*faultproxy.Call).Reset} {
		one.SetHook(fault)
		other.SetHook(fault)
		require.Error(t, post())
		assert.Equal(t, 7+i, len(one.Requests())+len(other.Requests()))
	}
}

func TestAClientCertificateIsShown(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	certificatePEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(certificatePEM)
	server.StartTLS()
	defer server.Close()
	file := func(content ...byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	config := connect.Config{URL: server.URL, CACertFile: file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})...)}
	_, err = send(t.Context(), t, config, ping)
	require.Error(t, err)

	for _, files := range [][2]string{{file(certificatePEM...), file(keyPEM...)}, {file(append(keyPEM, certificatePEM...)...), ""}} {
		config.ClientCertFile, config.ClientKeyFile = files[0], files[1]
		_, err = send(t.Context(), t, config, ping)
		require.NoError(t, err)
	}
	config.ClientCertFile = file(certificatePEM...)
	_, err = connect.New(config)
	require.ErrorContains(t, err, "private key")
}

func TestASignatureCoversTheRequestAsItIsSent(t *testing.T) {
	signature := func(host, target string, body []byte) string {
		return fmt.Sprintf("%s %s %x", host, target, sha256.Sum256(body))
	}
	server := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if request.Header.Get("Authorization") != signature(request.Host, request.RequestURI, body) {
			writer.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	config := connect.Config{URL: server.URL + "/search", Compress: true, Sign: func(request *http.Request, body []byte) error {
		request.Header.Set("Authorization", signature(request.URL.Host, request.URL.RequestURI(), body))
		return nil
	}}
	for _, request := range []wire.Raw{ping, {Method: http.MethodPut, Path: "/a%2Fb", Body: []byte(`{"a":1}`)}} {
		_, err := send(t.Context(), t, config, request)
		require.NoError(t, err)
	}
}
