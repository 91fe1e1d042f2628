// Package faultproxy is a loopback HTTP proxy for tests, with one hook that can watch, answer or
// break each request.
package faultproxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Hook decides what becomes of a request. If it does nothing, the request is forwarded. It runs on
// the request's own goroutine, so several can run at once.
type Hook func(*Call)

// Request is what a client sent.
type Request struct {
	Method string
	// Path is escaped as it was sent.
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// Proxy stands in front of one server. It is an esapi.Transport that never resends.
type Proxy struct {
	target    string
	front     *httptest.Server
	transport *http.Transport
	stopping  context.Context

	mu       sync.Mutex
	hook     Hook
	requests []Request
}

// Start runs a proxy in front of the target URL until the test ends. The hook may be nil, and the
// target may be empty if the hook answers everything.
func Start(t testing.TB, target string, hook Hook) *Proxy {
	t.Helper()
	stopping, stop := context.WithCancel(context.Background())
	proxy := &Proxy{
		target: strings.TrimRight(target, "/"),
		// net/http resends only on a kept connection.
		transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		stopping:  stopping,
		hook:      hook,
	}
	proxy.front = httptest.NewServer(http.HandlerFunc(proxy.serve))
	t.Cleanup(func() {
		stop()
		proxy.front.Close()
	})
	return proxy
}

// URL is the proxy's address.
func (p *Proxy) URL() string { return p.front.URL }

// Perform sends a request through the proxy, once.
func (p *Proxy) Perform(request *http.Request) (*http.Response, error) {
	target, err := url.Parse(p.URL() + request.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL, request.Host = target, ""
	return p.transport.RoundTrip(request)
}

// SetHook replaces the hook for later requests. Nil forwards everything.
func (p *Proxy) SetHook(hook Hook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Requests returns every request so far, in order of arrival.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Proxy) serve(writer http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		reset(writer)
		return
	}
	request := Request{
		Method: incoming.Method,
		Path:   incoming.URL.EscapedPath(),
		Query:  incoming.URL.Query(),
		Header: incoming.Header,
		Body:   body,
	}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	hook := p.hook
	p.mu.Unlock()

	call := &Call{Request: request, proxy: p, clientGone: incoming.Context().Done()}
	if hook != nil {
		hook(call)
	}
	call.finish(writer)
}
