package faultproxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func post(ctx context.Context, proxy *faultproxy.Proxy) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http:///a%2Fb?q=1", strings.NewReader("hi"))
	if err != nil {
		return "", err
	}
	response, err := proxy.Perform(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body), err
}

func TestFaults(t *testing.T) {
	for name, test := range map[string]struct {
		hook    faultproxy.Hook
		reached int32
		reply   string
		broken  bool
	}{
		"no hook": {nil, 1, "200 1 /a%2Fb?q=1 hi", false},
		"delay":   {func(c *faultproxy.Call) { c.Delay(time.Millisecond) }, 1, "200 1 /a%2Fb?q=1 hi", false},
		"answer":  {func(c *faultproxy.Call) { c.Answer(429, "{}") }, 0, "429 {}", false},
		"rewrite": {func(c *faultproxy.Call) { c.Forward().Body = []byte("other") }, 1, "200 other", false},
		"twice":   {func(c *faultproxy.Call) { c.Forward(); c.Forward() }, 2, "200 2 /a%2Fb?q=1 hi", false},
		"swallow": {(*faultproxy.Call).Swallow, 1, "", true},
		"reset":   {(*faultproxy.Call).Reset, 0, "", true},
		"cut off": {(*faultproxy.Call).CutOff, 1, "200 1 /a%2F", true},
	} {
		t.Run(name, func(t *testing.T) {
			var reached atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = fmt.Fprintf(w, "%d %s %s", reached.Add(1), r.RequestURI, body)
			}))
			defer server.Close()
			proxy := faultproxy.Start(t, server.URL, test.hook)

			reply, err := post(t.Context(), proxy)
			require.Equal(t, test.broken, err != nil, "error: %v", err)
			require.Equal(t, test.reply, reply)
			require.Equal(t, test.reached, reached.Load())
			require.Len(t, proxy.Requests(), 1)
			require.Equal(t, "hi", string(proxy.Requests()[0].Body))
		})
	}
}

func TestHangLastsUntilTheClientGivesUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := post(ctx, faultproxy.Start(t, "", (*faultproxy.Call).Hang))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
