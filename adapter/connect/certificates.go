package connect

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"

	"github.com/esthread/esthread/internal/files"
)

func (c Config) tls() (*tls.Config, error) {
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := unwrap(c.CACertFile); path != "" {
		text, err := readPEM("CA", path)
		if err != nil {
			return nil, err
		}
		if security.RootCAs = x509.NewCertPool(); !security.RootCAs.AppendCertsFromPEM(text) {
			return nil, invalid("the CA file %s holds no certificate in PEM form", path)
		}
	}
	certificate, key := unwrap(c.ClientCertFile), unwrap(c.ClientKeyFile)
	if certificate == "" && key != "" {
		return nil, invalid("there is a client key but no client certificate")
	}
	if certificate == "" {
		return security, nil
	}
	pair, err := loadPair(certificate, cmp.Or(key, certificate))
	security.Certificates = []tls.Certificate{pair}
	return security, err
}

func loadPair(certificatePath, keyPath string) (pair tls.Certificate, _ error) {
	certificate, certificateErr := readPEM("client certificate's", certificatePath)
	key, keyErr := readPEM("client key's", keyPath)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return pair, err
	}
	if bytes.Contains(key, []byte("ENCRYPTED")) {
		return pair, invalid("the client key in %s has a password: take that off with openssl pkey", keyPath)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, invalid("the client certificate %s, with the key in %s: %w", certificatePath, keyPath, err)
	}
	return pair, nil
}

func readPEM(whose, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = io.ReadAll(files.Text(bytes.NewReader(content)))
	}
	if err != nil {
		return nil, invalid("read the %s file: %w", whose, err)
	}
	return content, nil
}
