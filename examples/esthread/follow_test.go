package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// transcript is what a command has said so far.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// await gives the first match of a pattern, once there is one.
func (s *transcript) await(t testing.TB, pattern string) string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	soon(t, func() bool { return wanted.MatchString(s.String()) })
	return wanted.FindString(s.String())
}

func soon(t testing.TB, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "it did not come about")
	}
}

// follow runs until the test ends, and must then succeed.
func (c cli) follow(t testing.TB, args ...string) *transcript {
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	said, ended := new(transcript), make(chan int)
	go func() {
		ended <- run(ctx, slices.Concat(c.flags, []string{"follow"}, args), nil, said, said, func(name string) string { return c.env[name] })
	}()
	t.Cleanup(func() {
		stop()
		assert.Equal(t, exitOK, <-ended, said)
	})
	return said
}

const servedAt = `http://127\.0\.0\.1:\d+`

func get(t testing.TB, address string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestOperationsBesideAFollowerOfViews(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r shopRig) {
		const name = `the "shop"\1`
		r.flags = append(r.flags, "--channel", name)
		served := r.follow(t, "--listen", "0").await(t, servedAt)
		soon(t, func() bool { return len(r.status().LastRuns) > 0 })
		r.exec("UPDATE categories SET name = 'blades'")
		soon(t, func() bool { return strings.Contains(r.Source("@products/2"), "blades") })

		status, health := get(t, served+"/healthz")
		assert.Equal(t, []any{http.StatusOK, "ok\n"}, []any{status, health})
		_, metrics := get(t, served+"/metrics")
		assert.Contains(t, metrics, "# TYPE esthread_follow_working gauge\n"+`esthread_follow_working{channel="the \"shop\"\\1"} 1`+"\n")
		assert.Regexp(t, `"holder":"[^"]+".*"lagSeconds":.*"waiting":.*"failing":0`, r.ok(t, "status", "--json"))

		r.gives(0, adapter.Counts{InSync: 3}, "verify")
		assert.Contains(t, r.run(t, "refresh", "--wait=false").stderr, "channel is busy")
		assert.Contains(t, r.run(t, "drop", "--channel", name).stderr, "channel is busy")
		r.gives(0, adapter.Counts{Unchanged: 3}, "refresh", "--full")
	})
}

func TestSyncAloneAndBesideATwoWayFollower(t *testing.T) {
	r := newSyncRig(t)
	r.put("1", `{"a":1}`)
	r.ok(t, "publish")
	r.edit("1", `{"a":2}`)
	r.put("2", `{"a":3}`)
	assert.Regexp(t, `^{"operation":"publish".*"created":1.*\n{"operation":"soft-refresh".*"updated":1.*\n$`, r.ok(t, "sync", "--json"))
	assert.Equal(t, `{"a":2}`, r.source("1"))

	r.ok(t, "thread", "subscribe", "--shape", "pilot")
	assert.Regexp(t, `\nfleet +nobody +0 +pilot +soft-refresh `, r.ok(t, "status", "--channel", ""))
	r.follow(t)
	r.edit("2", `{"a":4}`)
	soon(t, func() bool { return r.source("2") == `{"a":4}` })
	assert.Contains(t, r.ok(t, "sync"), "soft-refresh of fleet: succeeded")
}

func TestAPlainRunIsWaitedForOnlyOnRequest(t *testing.T) {
	r := newSyncRig(t)
	r.put("1", `{"a":1}`)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	var runs sync.WaitGroup
	defer runs.Wait()
	defer release()
	r.Proxy.SetHook(func(*faultproxy.Call) { <-held })
	runs.Go(func() { assert.Equal(t, exitOK, r.run(t, "publish", "--url", r.Proxy.URL()).status) })
	soon(t, func() bool { return r.status().Holder != "" })

	assert.Contains(t, r.run(t, "publish").stderr, "channel is busy")
	time.AfterFunc(300*time.Millisecond, release)
	r.gives(0, adapter.Counts{Unchanged: 1}, "publish", "--wait")
}

func TestHealthShowsAnOutageAndItsEnd(t *testing.T) {
	r := newShopRig(t, "sqlite")
	var mended atomic.Bool
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if !mended.Load() {
			call.Answer(http.StatusUnauthorized, "{}")
		}
	})
	served := r.follow(t, "--url", r.Proxy.URL(), "--listen", "0").await(t, servedAt)
	soon(t, func() bool { _, body := get(t, served+"/healthz"); return strings.Contains(body, "held up") })
	assert.Regexp(t, "outage .*401", r.ok(t, "status"))
	mended.Store(true)
	soon(t, func() bool { status, _ := get(t, served+"/healthz"); return status == http.StatusOK })
}

func TestFollowWaitsForADatabaseThatIsDown(t *testing.T) {
	r := newShopRig(t, "sqlite")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var tries atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			tries.Add(1)
			_ = conn.Close()
		}
	}()
	said := r.follow(t, "--database", "postgres://u:hunter2@"+listener.Addr().String()+"/shop?sslmode=disable", "--listen", "0")
	said.await(t, "waiting for it")
	first := tries.Load()
	soon(t, func() bool { return tries.Load() > first })
	status, _ := get(t, said.await(t, servedAt)+"/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.NotContains(t, said.String(), "hunter2")
}

func TestASignalEndsFollowingWithSuccess(t *testing.T) {
	r := newShopRig(t, "sqlite")
	binary, err := os.Executable()
	require.NoError(t, err)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		said := new(transcript)
		follower := exec.CommandContext(t.Context(), binary, append([]string{"follow"}, r.flags...)...)
		follower.Env, follower.Stderr = []string{actAsCommand + "=1", "ELASTICSEARCH_URL=" + r.Server.URL(), "SHOP=" + r.env["SHOP"]}, said
		require.NoError(t, follower.Start())
		soon(t, func() bool { status := r.status(); return status.Following && len(status.LastRuns) > 0 })
		require.NoError(t, follower.Process.Signal(signal))
		require.NoError(t, follower.Wait(), said)
		assert.Empty(t, r.status().Holder)
	}
}
