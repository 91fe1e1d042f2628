//go:build unix

package faulttest

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

var (
	password = connect.Config{Username: "editor", Password: "first-made-up-secret"}
	apiKey   = connect.Config{APIKey: "second-made-up-secret"}
)

func headerOf(credentials connect.Config) string {
	if credentials.APIKey != "" {
		return "ApiKey " + credentials.APIKey
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials.Username+":"+credentials.Password))
}

// refuse answers as a careless gateway does, with a page that repeats the credentials.
func refuse(c *faultproxy.Call) {
	c.Answer(http.StatusUnauthorized, "<html>Not accepted: "+c.Header.Get("Authorization")+"</html>")
}

func admitting(credentials connect.Config) faultproxy.Hook {
	return func(c *faultproxy.Call) {
		if c.Header.Get("Authorization") != headerOf(credentials) {
			refuse(c)
		}
	}
}

// attemptAs also requires that the secret shows in no error, report or log.
func (w *world) attemptAs(g *gate, credentials connect.Config, op operation) error {
	w.t.Helper()
	var logged bytes.Buffer
	config := w.config(g.client(credentials))
	config.Logger = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	report, err := w.attempt(w.t.Context(), op, config, nil)
	itemLog, readErr := os.ReadFile(w.LogFile)
	require.NoError(w.t, readErr)
	shown := fmt.Sprintf("%+v %+v %s %s", err, report, &logged, itemLog)
	require.NotContains(w.t, shown, credentials.Password+credentials.APIKey)
	require.NotContains(w.t, shown, strings.Fields(headerOf(credentials))[1])
	return err
}

func TestOnlyATrustedServerGetsARequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setting{})
	expired, misnamed := forLoopback(), forLoopback()
	expired.NotAfter = time.Now().Add(-time.Hour)
	misnamed.IPAddresses, misnamed.DNSNames = nil, []string{"search.invalid"}
	for _, untrusted := range []struct {
		certificate *x509.Certificate
		caFile      func(*gate) string
		cause       string
	}{
		{forLoopback(), func(*gate) string { return "" }, "CA file"},
		{forLoopback(), func(*gate) string { return newAuthority(t).file }, "unknown authority"},
		{expired, func(g *gate) string { return g.caFile }, "expired"},
		{misnamed, func(g *gate) string { return g.caFile }, "cannot validate certificate for"},
	} {
		g, credentials := w.behindGate(untrusted.certificate, nil), password
		credentials.CACertFile = untrusted.caFile(g)
		_, err := w.attempt(t.Context(), hardRefresh, w.config(g.clientTrusting(credentials)), nil)
		require.ErrorContains(t, err, untrusted.cause)
		require.Empty(t, g.Requests())
		require.EqualValues(t, 1, g.handshakes.Load(), "it was tried again")
		count("untrusted certificates")
	}
	w.requireUntouched()
	require.NoError(t, w.attemptAs(w.behindGate(forLoopback(), admitting(password)), password, hardRefresh))
}

func TestWrongCredentialsAreTriedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setting{first: true})
	for _, op := range append([]operation{verifyAll}, writingOperations...) {
		for _, wrong := range []connect.Config{password, apiKey} {
			g := w.behindGate(forLoopback(), admitting(connect.Config{APIKey: "another"}))
			require.ErrorIs(t, w.attemptAs(g, wrong, op), eserr.ErrUnauthorized)
			require.Len(t, g.Requests(), 1)
			count("wrong credentials")
		}
	}
	w.requireUntouched()
}

// fromRequest calls a test for some of the requests of each operation, with a hook that passes those before it.
func fromRequest(t *testing.T, each int, test func(w *world, op operation, then func(faultproxy.Hook) faultproxy.Hook)) {
	t.Helper()
	for _, op := range scaled([]operation{hardRefresh}, writingOperations) {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			for _, first := range spread(each, len(undisturbed(t, setting{}, op).requests)) {
				t.Run(fmt.Sprint("request ", first), func(t *testing.T) {
					var requests atomic.Int64
					test(newWorld(t, setting{}), op, func(hook faultproxy.Hook) faultproxy.Hook {
						return func(c *faultproxy.Call) {
							if int(requests.Add(1)) >= first {
								hook(c)
							}
						}
					})
				})
			}
		})
	}
}

func TestCredentialsExpireInMidRun(t *testing.T) {
	t.Parallel()
	fromRequest(t, scaled(1, 2), func(w *world, op operation, then func(faultproxy.Hook) faultproxy.Hook) {
		g := w.behindGate(forLoopback(), then(admitting(password)))
		require.ErrorIs(w.t, w.attemptAs(g, apiKey, op), eserr.ErrUnauthorized)
		require.NoError(w.t, w.attemptAs(g, password, op))
		count("credentials that expired in mid-run")
	})
}

func TestNoSecretFollowsARedirect(t *testing.T) {
	t.Parallel()
	fromRequest(t, 1, func(w *world, op operation, then func(faultproxy.Hook) faultproxy.Hook) {
		elsewhere := faultproxy.Start(w.t, w.server.URL(), nil)
		var status atomic.Int64
		g := w.behindGate(forLoopback(), then(func(c *faultproxy.Call) {
			c.Answer(int(status.Load()), "").Header.Set("Location", elsewhere.URL()+c.Path)
		}))
		// The first comes in mid-run, and the others at the first request.
		for i, redirect := range []int{307, 301, 302, 303, 308} {
			status.Store(int64(redirect))
			require.ErrorContains(w.t, w.attemptAs(g, []connect.Config{password, apiKey}[i%2], op), fmt.Sprint("HTTP ", redirect))
			count("redirects")
		}
		require.Empty(w.t, elsewhere.Requests())
		w.converges(op)
	})
}

func TestEachOperationKeepsToItsOwnCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setting{})
	g := w.behindGate(forLoopback(), func(c *faultproxy.Call) {
		if c.Header.Get("Authorization") == headerOf(apiKey) && c.Is("", "/_bulk") {
			c.Answer(http.StatusForbidden, `{"error":{"type":"security_exception"}}`)
		}
	})
	channel, err := adapter.New(w.config(g.client(apiKey)))
	require.NoError(t, err)
	sentAs := func(credentials connect.Config) (requests int) {
		for _, request := range g.Requests() {
			if request.Header.Get("Authorization") == headerOf(credentials) {
				requests++
			}
		}
		return requests
	}

	// The channel's own user may only read, and verifies while another refreshes.
	var (
		options              = w.options()
		once                 sync.Once
		verified             error
		before, during, mine int
	)
	options.Transport = g.client(password)
	options.OnProgress = func(adapter.Progress) {
		once.Do(func() {
			before, mine = sentAs(apiKey), sentAs(password)
			_, verified = channel.Verify(t.Context(), adapter.VerifyOptions{})
			during, mine = sentAs(apiKey), sentAs(password)-mine
		})
	}
	_, err = channel.Refresh(t.Context(), adapter.RefreshOptions{Options: options})
	require.NoError(t, err)
	require.NoError(t, verified)
	w.requireAfter(hardRefresh)
	require.Zero(t, before)
	require.Positive(t, during)
	require.Zero(t, mine, "the verify used the refresh's credentials")
	require.Equal(t, during, sentAs(apiKey))

	_, err = channel.Reset(t.Context(), adapter.ResetOptions{All: true})
	require.ErrorIs(t, err, eserr.ErrForbidden, "the refresh's credentials outlived it")
	w.requireAfter(hardRefresh)
}
