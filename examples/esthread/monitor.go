package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/esthread/esthread/adapter"
)

// statusLimit keeps an answer within the ten seconds that Prometheus waits by default.
const statusLimit = 5 * time.Second

// serve listens until the command ends.
func (a *app) serve(ctx context.Context, address string, handler http.Handler) error {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if _, wrongPort := strconv.ParseUint(port, 10, 16); err != nil || wrongPort != nil {
		return usagef("--listen takes PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.messagef("--listen: %v", err)
		}
	}()
	a.releases = append(a.releases, func() { _ = server.Close() })
	a.notef("serving /healthz and /metrics at http://%s", listener.Addr())
	return nil
}

// monitor answers for a channel over HTTP. Every replica gives the same answers, from the ledger.
type monitor struct {
	channel atomic.Pointer[adapter.Channel]
}

// watch leaves out the declarations, so that no answer waits for the cluster.
func (m *monitor) watch(config adapter.Config) error {
	config.Declared = nil
	channel, err := newChannel(config)
	m.channel.Store(channel)
	return err
}

func (m *monitor) handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", m.withStatus(writeHealth))
	routes.Handle("GET /metrics", m.withStatus(writeMetrics))
	return routes
}

func (m *monitor) withStatus(write func(http.ResponseWriter, adapter.Status)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		channel := m.channel.Load()
		if channel == nil {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		ctx, cancel := context.WithTimeout(request.Context(), statusLimit)
		defer cancel()
		status, err := channel.Status(ctx)
		if err != nil {
			http.Error(w, "the ledger cannot be read", http.StatusServiceUnavailable)
			return
		}
		write(w, status)
	}
}

// writeHealth gives no cause, which can quote data, since anyone who reaches the port may ask.
func writeHealth(w http.ResponseWriter, status adapter.Status) {
	if status.Outage != "" {
		http.Error(w, `following is held up; "esthread status" says why`, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func writeMetrics(w http.ResponseWriter, status adapter.Status) {
	working := 0.0
	if status.Following && status.Outage == "" {
		working = 1
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, gauge := range []struct {
		name, help string
		value      float64
	}{
		{"working", "1 if a follower has the channel and gets on.", working},
		{"lag_seconds", "The age of the oldest change that is not indexed.", status.LagSeconds},
		{"waiting", "The number of changes that are not indexed.", float64(status.Waiting)},
		{"failing", "The number of items that cannot be indexed.", float64(status.Failing)},
		{"held_deletes", "The number of deletes that the guard holds.", float64(status.HeldDeletes)},
	} {
		_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s gauge\n%[1]s{channel=\"%[3]s\"} %[4]s\n",
			"esthread_follow_"+gauge.name, gauge.help, labelEscapes.Replace(status.Channel), strconv.FormatFloat(gauge.value, 'f', -1, 64))
	}
}
