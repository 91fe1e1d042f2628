// Package wire sends requests through a host's transport, and tells the two server dialects apart.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/retry"
)

// DefaultMaxReply is the limit on the size of one reply, in bytes.
const DefaultMaxReply = 256 << 20

// Client is a transport with a retry policy. It is safe for concurrent use.
type Client struct {
	// Transport is given up on after the default silence, unless [Watch] has set another.
	Transport esapi.Transport
	Retry     retry.Policy
	// MaxReply limits one reply's bytes. Zero means DefaultMaxReply.
	MaxReply int64

	// GetSize is how many sources a multi-get may ask for, going by the last reply. Zero is unknown.
	GetSize atomic.Int64

	watchOnce sync.Once
	watched   esapi.Transport

	mu         sync.Mutex
	server     Server
	identified time.Time
}

// Reply is a response that was read to its end.
type Reply struct {
	Header http.Header
	Body   []byte
}

// Send tries a request once, and reads the reply into buf, which may be nil. A status outside 2xx
// is an [*eserr.ServerError]. Errors begin with operation, and come with as much of the body as was read.
func (c *Client) Send(ctx context.Context, operation string, request esapi.Request, buf []byte) (Reply, error) {
	return c.SendWithin(ctx, operation, request, buf, 0)
}

// SendWithin is [Client.Send] with a lower limit on the reply's bytes, unless that is zero.
func (c *Client) SendWithin(ctx context.Context, operation string, request esapi.Request, buf []byte, most int64) (Reply, error) {
	c.watchOnce.Do(func() { c.watched = Watch(c.Transport, Patience{}) })
	response, err := request.Do(ctx, c.watched)
	if err != nil {
		return Reply{}, transportFailure(ctx, operation, err)
	}
	defer func() { _ = response.Body.Close() }()

	limit := cmp.Or(c.MaxReply, DefaultMaxReply)
	limit = min(limit, cmp.Or(most, limit))
	body := bytes.NewBuffer(buf[:0])
	if _, err := body.ReadFrom(io.LimitReader(response.Body, limit+1)); err != nil {
		return Reply{Body: body.Bytes()}, transportFailure(ctx, operation, fmt.Errorf("%w: %w", eserr.ErrIncomplete, err))
	}
	if int64(body.Len()) > limit {
		return Reply{Body: body.Bytes()}, fmt.Errorf("%s: the reply is %w: the limit is %d bytes", operation, eserr.ErrTooLarge, limit)
	}
	reply := Reply{Header: response.Header, Body: body.Bytes()}
	if response.StatusCode/100 != 2 {
		return reply, refusal(operation, response.StatusCode, reply.Body)
	}
	return reply, nil
}

// Call sends a request that is safe to repeat, retrying transient failures, and decodes the reply.
// It builds the request anew for each try, because sending consumes a body.
func Call[T any](ctx context.Context, c *Client, operation string, build func() esapi.Request) (T, error) {
	return CallChecked(ctx, c, operation, build, func(T) error { return nil })
}

// CallChecked is Call with a check of the decoded reply, whose transient errors are retried too.
func CallChecked[T any](ctx context.Context, c *Client, operation string, build func() esapi.Request, check func(T) error) (T, error) {
	var result T
	err := c.Retry.Do(ctx, Transient, func() error {
		reply, err := c.Send(ctx, operation, build(), nil)
		if err != nil {
			return err
		}
		var decoded T
		if err := json.Unmarshal(reply.Body, &decoded); err != nil {
			return Malformed(operation, err)
		}
		result = decoded
		return check(decoded)
	})
	return result, err
}

// Names escapes index names for a request's path, which esapi does not do.
func Names(names ...string) []string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
	}
	return escaped
}

// FitsPath reports whether a list of names leaves room in a request's first line, of which the servers
// take 4096 bytes.
func FitsPath(names ...string) bool {
	const room = 3000
	return len(url.PathEscape(strings.Join(names, ","))) <= room
}

// Raw is a request for an endpoint that esapi lacks.
type Raw struct {
	Method string
	// Path is already escaped.
	Path  string
	Query url.Values
	// Body is JSON, or nil.
	Body []byte
}

// Do implements [esapi.Request].
func (r Raw) Do(ctx context.Context, transport esapi.Transport) (*esapi.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.Query.Encode()
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := transport.Perform(request) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, err
	}
	return &esapi.Response{StatusCode: response.StatusCode, Header: response.Header, Body: response.Body}, nil
}
