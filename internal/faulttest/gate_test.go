//go:build unix

package faulttest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// authority is a private certificate authority.
type authority struct {
	tls.Certificate
	file string
}

func sign(t *testing.T, template *x509.Certificate, issuer *authority) tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	if issuer == nil {
		issuer = &authority{Certificate: tls.Certificate{Leaf: template, PrivateKey: private}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, public, issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	a := &authority{file: filepath.Join(t.TempDir(), "ca.pem"), Certificate: sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)}
	require.NoError(t, os.WriteFile(a.file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Leaf.Raw}), 0o600))
	return a
}

func forLoopback() *x509.Certificate {
	return &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, NotAfter: time.Now().Add(time.Hour)}
}

// gate is a proxy that speaks TLS, under an authority of its own.
type gate struct {
	*faultproxy.Proxy
	t          *testing.T
	address    string
	caFile     string
	handshakes atomic.Int64
}

func (w *world) behindGate(certificate *x509.Certificate, hook faultproxy.Hook) *gate {
	t, issuer := w.t, newAuthority(w.t)
	g := &gate{Proxy: faultproxy.Start(t, w.server.URL(), hook), t: t, caFile: issuer.file}
	inner, err := url.Parse(g.URL())
	require.NoError(t, err)
	forwarder := httputil.NewSingleHostReverseProxy(inner)
	forwarder.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewUnstartedServer(forwarder)
	front.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	front.TLS = &tls.Config{
		Certificates: []tls.Certificate{sign(t, certificate, issuer)},
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			g.handshakes.Add(1)
			return nil, nil
		},
	}
	front.StartTLS()
	t.Cleanup(front.Close)
	g.address = front.URL
	return g
}

// client trusts the gate's authority.
func (g *gate) client(config connect.Config) *connect.Client {
	config.CACertFile = g.caFile
	return g.clientTrusting(config)
}

func (g *gate) clientTrusting(config connect.Config) *connect.Client {
	config.URL = g.address
	client, err := connect.New(config)
	require.NoError(g.t, err)
	g.t.Cleanup(client.Close)
	return client
}
