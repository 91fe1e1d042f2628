// Package connect turns a connection string and credentials into a transport for Elasticsearch or
// OpenSearch.
//
// The transport repeats no request that it has sent, follows no redirect and discovers no node: the
// packages that use it know which requests are safe to repeat. A host that already has an *elasticsearch.Client can use that
// instead.
package connect

import (
	"bytes"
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
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
)

const (
	defaultReplyTimeout = 5 * time.Minute
	connectTimeout      = 30 * time.Second
	// idleTimeout is under the minute after which load balancers commonly drop a connection.
	idleTimeout     = 50 * time.Second
	idleConnections = 64
)

// Client is an esapi.Transport to the nodes of one cluster. It is safe for concurrent use.
type Client struct {
	addresses []*url.URL
	pool      *http.Transport
	// send is a func so that no way of printing a Client can reach the credentials.
	send func(*http.Request) (*http.Response, error)
}

// New checks the configuration and returns a client. It does not contact the server. Its errors match
// eserr.ErrInvalid and hold no secret.
func New(config Config) (*Client, error) {
	addresses, user, err := config.addresses()
	if err != nil {
		return nil, err
	}
	header, err := config.authorization(user)
	if err != nil {
		return nil, err
	}
	security, err := config.tls()
	if err != nil {
		return nil, err
	}
	if config.ReplyTimeout < 0 {
		return nil, invalid("the reply timeout is negative")
	}
	pool := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       security,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: cmp.Or(config.ReplyTimeout, defaultReplyTimeout),
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   idleConnections,
		DisableCompression:    !config.Compress,
	}
	var sender http.RoundTripper = pool
	if config.Sign != nil {
		sender = signer{config.Sign, pool}
	}
	nodes := make([]*url.URL, len(addresses))
	for i, address := range addresses {
		nodes[i] = &url.URL{Scheme: address.Scheme, Host: address.Host}
	}
	//nolint:staticcheck // NewClient compresses only into pooled buffers, which it reuses while a body can still be in flight.
	transport, err := elastictransport.New(elastictransport.Config{
		URLs:                nodes,
		UserAgent:           "esthread",
		Header:              header,
		DisableRetry:        len(nodes) == 1,
		MaxRetries:          len(nodes) - 1,
		RetryOnError:        neverSent,
		RetryOnStatus:       []int{noStatus},
		CompressRequestBody: config.Compress,
		// A higher level costs more time than its smaller bodies save.
		CompressRequestBodyLevel: gzip.BestSpeed,
		Transport:                sender,
	})
	if err != nil {
		return nil, err
	}
	return &Client{addresses: addresses, pool: pool, send: transport.Perform}, nil
}

// noStatus keeps elastictransport from its default statuses, on which it would send a request again.
const noStatus = -1

// neverSent lets another node take a request that found no connection.
func neverSent(request *http.Request, err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" && request.Context().Err() == nil
}

// signer comes last, since a signature covers the host and the compressed body.
type signer struct {
	sign func(*http.Request, []byte) error
	next http.RoundTripper
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	request = request.Clone(request.Context())
	if request.Body != nil && request.Body != http.NoBody {
		var err error
		body, err = io.ReadAll(request.Body)
		if err = cmp.Or(err, request.Body.Close()); err != nil {
			return nil, err
		}
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	if err := s.sign(request, body); err != nil {
		return nil, fmt.Errorf("sign the request: %w", err)
	}
	return s.next.RoundTrip(request)
}

// URL is the address in full, without credentials. Several have commas between them.
func (c *Client) URL() string { return joined(c.addresses) }

// String returns [Client.URL].
func (c *Client) String() string { return c.URL() }

// Perform sends a request, of whose URL only the path and the query count. An Authorization header
// of the request's own takes the place of the client's credentials.
func (c *Client) Perform(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// elastictransport would add the prefix too, but turns %2F into a slash in doing so.
	request.URL = &url.URL{
		Path:     c.addresses[0].Path + request.URL.Path,
		RawPath:  c.addresses[0].EscapedPath() + request.URL.EscapedPath(),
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
	if strings.Contains(err.Error(), "certificate required") {
		return " (the server asks for a client certificate)"
	}
	if errors.Is(err, io.EOF) && c.addresses[0].Scheme == "http" {
		return " (the server hung up: if it expects TLS, use https://)"
	}
	return ""
}

// Close releases the connections that are not in use.
func (c *Client) Close() { c.pool.CloseIdleConnections() }
