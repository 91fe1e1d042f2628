package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/sink"
)

func TestAllThreeWays(t *testing.T) {
	server := estest.Start(t)
	prefix, database := server.IndexName(t), filepath.Join(t.TempDir(), "a #1?.db")
	settings, err := readSettings("settings.json")
	require.NoError(t, err)
	start := func() *service {
		s, err := startService(t.Context(), database, prefix, sink.Config{Transport: server}, settings)
		require.NoError(t, err)
		return s
	}
	s := start()
	call := func(method, path, body string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		s.handler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)))
		return reply
	}
	for _, request := range [][3]string{
		{"PUT", "/devices/d1", `{"model":"X1"}`}, {"PUT", "/devices/d2", `{"model":"X2"}`}, {"DELETE", "/devices/d1"},
		{"PUT", "/sessions/s1", `{"step":1}`}, {"PUT", "/sessions/s1", `{"step":2}`}, {"POST", "/sessions/s1/events", `{"step":1}`},
	} {
		require.Equal(t, http.StatusNoContent, call(request[0], request[1], request[2]).Code)
	}
	assert.Equal(t, http.StatusBadRequest, call("PUT", "/accounts/a1", `[]`).Code)
	assert.Equal(t, http.StatusBadRequest, call("PUT", "/accounts/a1", `{`).Code)
	require.NoError(t, s.close(t.Context()))

	s = start() // Its first sweep takes what the logs still hold.
	defer func() { require.NoError(t, s.close(t.Context())) }()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var current status
		require.NoError(c, json.Unmarshal(call("GET", "/status", "").Body.Bytes(), &current))
		require.Len(c, current.Logs, 7)
		for _, backlog := range current.Logs {
			assert.Zero(c, backlog)
		}
	}, time.Minute, 20*time.Millisecond)

	for index, want := range map[string]int{"devices": 1, "devices-history": 3, "sessions": 1, "session-events": 1, "actions": 8} {
		server.Do(t, "POST", "/"+prefix+"-"+index+"/_refresh", "")
		var reply struct{ Count int }
		require.NoError(t, json.Unmarshal(server.Do(t, "GET", "/"+prefix+"-"+index+"/_count", ""), &reply))
		assert.Equal(t, want, reply.Count, index)
	}
	assert.JSONEq(t, `{"step":2}`, string(server.Do(t, "GET", "/"+prefix+"-sessions/_source/s1", "")))
	assert.FileExists(t, database)
}
