package estest

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

const requestLimit = 5 * time.Minute

// Server is a running server. It is an esapi.Transport that never retries, and is safe for
// concurrent use.
type Server struct {
	address *url.URL
	client  *http.Client
	caFile  string
	// disposable says that the indices go with the server, which may be down when a test ends.
	disposable bool
	// stop is nil unless the server is the caller's to stop.
	stop func() error
}

func newServer(address string) (*Server, error) {
	parsed, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil {
		return nil, errors.New("not a URL") // The parser's error would quote a password.
	}
	return &Server{address: parsed, client: newClient(nil)}, nil
}

func newClient(trust *tls.Config) *http.Client {
	// Without kept connections net/http never resends, and leaves no goroutine for a leak check to find.
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: trust}}
}

// URL is the server's address, without a final slash. That of a secure server holds a superuser's
// name and password.
func (s *Server) URL() string { return s.address.String() }

// CACertFile is the PEM file by which to trust a server that was launched as [Options.Secure]. It is
// empty for any other.
func (s *Server) CACertFile() string { return s.caFile }

// Close stops a server that [Launch] started, and deletes its data. It does nothing to any other.
func (s *Server) Close() error {
	if s.stop == nil {
		return nil
	}
	return s.stop()
}

// Perform sends a request, of whose URL only the path and the query count.
func (s *Server) Perform(request *http.Request) (*http.Response, error) {
	target, err := url.Parse(s.URL() + request.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL, request.Host = target, ""
	return s.client.Do(request)
}

// Do sends a JSON or JSON-lines body, which may be empty, and returns the reply. The path is already
// escaped and may have a query. A status outside 2xx fails the test.
func (s *Server) Do(t testing.TB, method, path, body string) []byte {
	t.Helper()
	// Not the test's context, which has ended by the time that cleanups run.
	reply, err := s.send(context.Background(), method, path, body)
	if err != nil {
		t.Fatalf("estest: %v", err)
	}
	return reply
}

func (s *Server) send(ctx context.Context, method, path, body string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "/"+strings.TrimPrefix(path, "/"), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "estest") // So that a proxy can tell a test's set-up from the code under test.
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.Perform(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: HTTP %s: %s", method, path, response.Status, reply)
	}
	return reply, nil
}

// IndexName returns a name that no other test has. Every index and data stream whose name begins
// with it is deleted when the test ends.
func (s *Server) IndexName(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:16])
	if s.disposable {
		return name
	}
	t.Cleanup(func() {
		if err := s.deleteAll(context.Background(), name); err != nil {
			t.Errorf("estest: delete the test's indices: %v", err)
		}
	})
	return name
}

// deleteAll deletes by name, because Elasticsearch refuses a wildcard there.
func (s *Server) deleteAll(ctx context.Context, prefix string) error {
	reply, err := s.send(ctx, http.MethodGet, "/_resolve/index/"+prefix+"*?expand_wildcards=all", "")
	if err != nil {
		return err
	}
	type named struct {
		Name string `json:"name"`
	}
	var found struct {
		Indices     []named `json:"indices"`
		DataStreams []named `json:"data_streams"`
	}
	if err := json.Unmarshal(reply, &found); err != nil {
		return err
	}
	var paths []string
	for _, stream := range found.DataStreams {
		paths = append(paths, "/_data_stream/"+url.PathEscape(stream.Name))
	}
	for _, index := range found.Indices {
		paths = append(paths, "/"+url.PathEscape(index.Name)+"?ignore_unavailable=true")
	}
	for _, path := range paths {
		if _, err := s.send(ctx, http.MethodDelete, path, ""); err != nil {
			return err
		}
	}
	return nil
}
