package estest

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/esthread/esthread/internal/testenv"
)

const (
	superuser       = "estest"
	certificateFile = "certificate.pem"
	keyFile         = "key.pem"
)

func (p provider) startSecure(ctx context.Context) (*Server, error) {
	installed, err := installElasticsearch(ctx, cmp.Or(testenv.Setting(elasticsearchVariable), "8"), p.logger)
	if err != nil {
		return nil, err
	}
	installed.secure = true
	server, err := p.start(ctx, installed, false)
	if err != nil {
		return nil, err
	}
	if err := server.createSecurityIndex(ctx); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// secure turns on TLS and authentication for a new node of Elasticsearch, and makes its Server a superuser.
func secure(node *Node, into settings) error {
	maps.Copy(into, settings{
		"xpack.security.enabled":              "true",
		"xpack.security.http.ssl.enabled":     "true",
		"xpack.security.http.ssl.certificate": certificateFile,
		"xpack.security.http.ssl.key":         keyFile,
	})
	certificate, key, err := selfSigned()
	if err != nil {
		return err
	}
	password := rand.Text()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		return err
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	node.address.Scheme, node.address.User = "https", url.UserPassword(superuser, password)
	node.client, node.caFile = newClient(&tls.Config{RootCAs: trusted}), node.path("config", certificateFile)
	return errors.Join(
		node.writeConfig(certificateFile, certificate),
		node.writeConfig(keyFile, key),
		node.writeConfig("users", fmt.Appendf(nil, "%s:%s\n", superuser, hash)),
		node.writeConfig("users_roles", fmt.Appendf(nil, "superuser:%s\n%[1]s:%[1]s\n", superuser)),
		node.writeConfig("roles.yml", fmt.Appendf(nil, `{%q:%s}`, superuser, systemIndicesRole)),
	)
}

// systemIndicesRole adds what the built-in superuser lacks for [Server.createSecurityIndex].
const systemIndicesRole = `{"indices":[{"names":["*"],"privileges":["all"],"allow_restricted_indices":true}]}`

// createSecurityIndex gives roles, users and API keys their index. The server cannot make it, as its
// definition has an analyzer from a module that the test build lacks. It does add the mapping.
func (s *Server) createSecurityIndex(ctx context.Context) error {
	_, err := s.send(ctx, http.MethodPut, "/.estest-security", `{"aliases":{".security":{}},"settings":{
		"index.format":6,"index.hidden":true,"number_of_replicas":0,"analysis":{"analyzer":{"email":{"tokenizer":"standard"}}}}}`)
	return err
}

// selfSigned gives a certificate for loopback and its key, both as PEM.
func selfSigned() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "estest"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true,
	}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), errors.Join(signErr, keyErr)
}
