package servertest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// Sandbox is a test with its own part of a real server. Its methods go straight to the server, and in
// their names, paths and bodies an @ stands for the test's prefix of index names, as in "@ships".
type Sandbox struct {
	testing.TB
	Server *estest.Server
	// Proxy is the way in for the code under test.
	Proxy *faultproxy.Proxy
	// Index does not exist at first. All that begins with it is deleted when the test ends.
	Index string
}

// NewSandbox is on the shared server.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	return SandboxOn(t, estest.Start(t))
}

// SandboxOn is on a server of the test's choice.
func SandboxOn(t testing.TB, server *estest.Server) *Sandbox {
	t.Helper()
	return (&Sandbox{Server: server, Index: server.IndexName(t)}).For(t)
}

// For gives a subtest the same indices, behind a proxy of its own.
func (s *Sandbox) For(t testing.TB) *Sandbox {
	return &Sandbox{TB: t, Server: s.Server, Proxy: faultproxy.Start(t, s.Server.URL(), nil), Index: s.Index}
}

// Expand puts the prefix for each @ but that of "@timestamp".
func (s *Sandbox) Expand(text string) string {
	return strings.NewReplacer("@timestamp", "@timestamp", "@", s.Index+"-").Replace(text)
}

// Do sends a request, which must succeed.
func (s *Sandbox) Do(method, path, body string) []byte {
	s.Helper()
	return s.Server.Do(s, method, s.Expand(path), s.Expand(body))
}

// Put stores a document at a path such as "@ships/1".
func (s *Sandbox) Put(path, source string) {
	s.Helper()
	s.Do(http.MethodPut, strings.Replace(path, "/", "/_doc/", 1), source)
}

// Remove deletes the document at a path.
func (s *Sandbox) Remove(path string) {
	s.Helper()
	s.Do(http.MethodDelete, strings.Replace(path, "/", "/_doc/", 1), "")
}

// Source reads the document at a path, byte for byte.
func (s *Sandbox) Source(path string) string {
	s.Helper()
	return string(s.Do(http.MethodGet, strings.Replace(path, "/", "/_source/", 1), ""))
}

// Fill stores the documents {"n":0} and up, under the ids 0 and up.
func (s *Sandbox) Fill(index string, count int) {
	s.Helper()
	Bulk(s, s.Server, s.Expand(index)+"/_bulk", Numbered(0, count, func(n int) string { return fmt.Sprintf(`{"n":%d}`, n) }))
}

// Documents gives each source by its id, and none for an index that does not exist.
func (s *Sandbox) Documents(index string) map[string]string {
	s.Helper()
	return sourcesByID(s, allHits(s, s.Server, s.Expand(index), "ignore_unavailable=true"))
}

// Stored is Documents for the sandbox's own index, which must exist.
func (s *Sandbox) Stored() map[string]string {
	s.Helper()
	return sourcesByID(s, allHits(s, s.Server, s.Index, ""))
}

// OnBulk hooks the bulk requests that pass the proxy from now on, which it counts from 1.
func (s *Sandbox) OnBulk(hook func(nth int, call *faultproxy.Call)) {
	var count atomic.Int32
	s.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_bulk") {
			hook(int(count.Add(1)), call)
		}
	})
}

// OnFirstBulk hooks the next bulk request only.
func (s *Sandbox) OnFirstBulk(hook faultproxy.Hook) {
	s.OnBulk(func(nth int, call *faultproxy.Call) {
		if nth == 1 {
			hook(call)
		}
	})
}

// InTheURL ends the name of an index that a test puts into a server's URL on purpose. No specification knows
// the paths that come of that.
const InTheURL = "-in-the-url"
