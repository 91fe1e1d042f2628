// Package connect turns a connection string and credentials into a transport for Elasticsearch or
// OpenSearch.
//
// The transport does not retry, follow redirects or discover nodes: the packages that use it know
// which requests are safe to repeat. A host that already has an *elasticsearch.Client can use that
// instead.
package connect

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultReplyTimeout = 5 * time.Minute
	connectTimeout      = 30 * time.Second
	// idleTimeout is under the minute after which load balancers commonly drop a connection.
	idleTimeout     = 50 * time.Second
	idleConnections = 64
)

// Client is an esapi.Transport to one address. It is safe for concurrent use.
type Client struct {
	address *url.URL
	pool    *http.Transport
	// send is a func so that no way of printing a Client can reach the credentials.
	send func(*http.Request) (*http.Response, error)
}

// New checks the configuration and returns a client. It does not contact the server. Its errors match
// eserr.ErrInvalid and hold no secret.
func New(config Config) (*Client, error) {
	address, user, err := config.address()
	if err != nil {
		return nil, err
	}
	header, err := config.authorization(user)
	if err != nil {
		return nil, err
	}
	authorities, err := loadAuthorities(unwrap(config.CACertFile))
	if err != nil {
		return nil, err
	}
	if config.ReplyTimeout < 0 {
		return nil, invalid("the reply timeout is negative")
	}
	pool := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: cmp.Or(config.ReplyTimeout, defaultReplyTimeout),
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   idleConnections,
		DisableCompression:    !config.Compress,
	}
	//nolint:staticcheck // NewClient compresses only into pooled buffers, which it reuses while a body can still be in flight.
	transport, err := elastictransport.New(elastictransport.Config{
		URLs:                []*url.URL{{Scheme: address.Scheme, Host: address.Host}},
		UserAgent:           "esthread",
		Header:              header,
		DisableRetry:        true,
		CompressRequestBody: config.Compress,
		// A higher level costs more time than its smaller bodies save.
		CompressRequestBodyLevel: gzip.BestSpeed,
		Transport:                pool,
	})
	if err != nil {
		return nil, err
	}
	return &Client{address: address, pool: pool, send: transport.Perform}, nil
}

// loadAuthorities returns nil, which means the system's, for an empty path.
func loadAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, invalid("read the CA file: %w", err)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	authorities := x509.NewCertPool()
	if err != nil || !authorities.AppendCertsFromPEM(text) {
		return nil, invalid("the CA file %s holds no certificate in PEM form", path)
	}
	return authorities, nil
}

// URL is the address in full, without credentials.
func (c *Client) URL() string { return c.address.String() }

// String returns [Client.URL].
func (c *Client) String() string { return c.URL() }

// Perform sends a request, of whose URL only the path and the query count. An Authorization header
// of the request's own takes the place of the client's credentials.
func (c *Client) Perform(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// elastictransport would add the prefix too, but turns %2F into a slash in doing so.
	request.URL = &url.URL{
		Path:     c.address.Path + request.URL.Path,
		RawPath:  c.address.EscapedPath() + request.URL.EscapedPath(),
		RawQuery: request.URL.RawQuery,
	}
	request.Host = ""
	if request.Header == nil {
		request.Header = http.Header{}
	}
	response, err := c.send(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", c.URL(), err, c.hint(err))
	}
	return response, nil
}

func (c *Client) hint(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return " (give the certificate of the server's authority as the CA file)"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return " (the server does not speak TLS: try http://)"
	}
	if errors.Is(err, io.EOF) && c.address.Scheme == "http" {
		return " (the server hung up: if it expects TLS, use https://)"
	}
	return ""
}

// Close releases the connections that are not in use.
func (c *Client) Close() { c.pool.CloseIdleConnections() }
