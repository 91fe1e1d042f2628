package faultproxy

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Call is one request in the hands of a hook. The hook may replace the request's fields before it
// is forwarded.
type Call struct {
	Request

	proxy      *Proxy
	clientGone <-chan struct{}
	reply      *Reply
	reset      bool
	cutOff     bool
	stalled    bool
}

// Reply is what the client gets when the hook returns. Until then the hook may change it.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Is reports whether the request has the method, and a path that holds part. An empty method is any.
func (r Request) Is(method, part string) bool {
	return (method == "" || r.Method == method) && strings.Contains(r.Path, part)
}

// Forward sends the request to the server, even if the client has left, and returns the reply.
// Calling it again sends the request again, and the client gets the last reply. A server that cannot
// be reached gives status 502.
func (c *Call) Forward() *Reply {
	reply, err := c.send()
	if err != nil {
		reply = &Reply{Status: http.StatusBadGateway, Header: http.Header{}, Body: []byte(err.Error())}
	}
	c.reply = reply
	return reply
}

func (c *Call) send() (*Reply, error) {
	request, err := http.NewRequestWithContext(c.proxy.stopping, c.Method, c.proxy.target+c.Path, bytes.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = c.Query.Encode()
	request.Header = c.Header.Clone()
	request.Header.Del("Accept-Encoding") // Hooks read and rewrite plain replies.
	response, err := (&http.Client{Transport: c.proxy.transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return &Reply{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

// Answer replies with a JSON body in the server's place. After Forward, it replaces the server's reply.
func (c *Call) Answer(status int, body string) *Reply {
	c.reply = &Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
	return c.reply
}

// Reset breaks the connection with no reply. The server sees the request only if Forward is called.
func (c *Call) Reset() { c.reset = true }

// Swallow lets the server carry out the request, and breaks the connection with no reply.
func (c *Call) Swallow() {
	c.Forward()
	c.Reset()
}

// CutOff sends the client the first half of the reply, and then closes the connection.
func (c *Call) CutOff() { c.cutOff = true }

// Stall sends the client the first half of the reply, and then nothing, with the connection open.
func (c *Call) Stall() { c.cutOff, c.stalled = true, true }

// Delay waits for the duration, or until the test ends.
func (c *Call) Delay(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-c.proxy.stopping.Done():
	}
}

// Hang waits until the client gives up or the test ends, and sends no reply.
func (c *Call) Hang() {
	select {
	case <-c.clientGone:
	case <-c.proxy.stopping.Done():
	}
	c.Reset()
}

func (c *Call) finish(writer http.ResponseWriter) {
	if c.reset {
		reset(writer)
		return
	}
	if c.reply == nil {
		c.Forward()
	}
	for name, values := range c.reply.Header {
		writer.Header()[name] = values
	}
	body := c.reply.Body
	writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	writer.WriteHeader(c.reply.Status)
	if c.cutOff {
		body = body[:len(body)/2] // net/http closes the connection after a short body.
	}
	_, _ = writer.Write(body)
	if c.stalled {
		_ = http.NewResponseController(writer).Flush()
		c.Hang()
	}
}

func reset(writer http.ResponseWriter) {
	connection, _, err := http.NewResponseController(writer).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if tcp, ok := connection.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = connection.Close()
}
