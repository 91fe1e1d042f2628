package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// interrupter is a user who presses Ctrl-C on being told of a retry.
type interrupter struct {
	text      bytes.Buffer
	interrupt context.CancelFunc
}

func (i *interrupter) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("trying again")) {
		i.interrupt()
	}
	return i.text.Write(data)
}

func TestAClosedPortIsToldAtOnce(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	for _, line := range []string{"indices", "schema i", "read i", "read i --format geojson", "write i -", "publish", "refresh", "verify", "reset"} {
		ctx, interrupt := context.WithCancel(t.Context())
		stderr := &interrupter{interrupt: interrupt}
		args := append(strings.Fields(line), "--url", strings.Replace(server.URL, "//", "//ann:hunter2@", 1),
			"--channel", "fleet", "--indices", "i", "--thread", tempFile(t, "thread.db", ""))
		assert.Equal(t, exitFailed, run(ctx, args, strings.NewReader("{}"), io.Discard, stderr, noEnvironment), line)
		assert.Regexp(t, "^esthread: .*"+server.URL+": .*refused.*; trying again in .*s\nesthread: canceled\n$", stderr.text.String(), line)
		interrupt()
	}
}

func TestOnlyTheFirstFailedConnectionIsTold(t *testing.T) {
	r := newWriteRig(t)
	var requests atomic.Int32
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if requests.Add(1) <= 2 {
			call.Reset()
		}
	})
	result := cli{stdin: "{}"}.run(t, "write", r.Index, "-", "--url", r.Proxy.URL())
	assert.Equal(t, exitOK, result.status)
	assert.Regexp(t, "^esthread: .*; trying again in .*\n$", result.stderr)
}

func TestNoRetryIsPromisedToAnUntrustedServer(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	result := cli{}.run(t, "indices", "--url", server.URL)
	assert.Contains(t, result.stderr, "certificate")
	assert.NotContains(t, result.stderr, "trying again")
}

func TestARetrySaysWhatItWaitsFor(t *testing.T) {
	r := newWriteRig(t)
	r.OnFirstBulk(func(call *faultproxy.Call) {
		call.Answer(http.StatusOK, `{"errors":true,"items":[{"create":{"status":429,"error":{"type":"rejected_execution_exception","reason":"the queue is full"}}}]}`)
	})
	result := cli{stdin: "{}"}.run(t, "write", r.Index, "-", "--url", r.Proxy.URL())
	assert.Equal(t, exitOK, result.status)
	assert.Regexp(t, "^esthread: .*the queue is full.*; trying again in .*\n$", result.stderr)
}

func TestTheTimeoutEndsAWait(t *testing.T) {
	t.Parallel()
	silent := faultproxy.Start(t, "", (*faultproxy.Call).Hang)
	assert.Equal(t, cliResult{exitFailed, "", "esthread: stopped after 50ms, as --timeout says\n"}, cli{}.run(t, "indices", "--url", silent.URL(), "--timeout", "50ms"))
}
