package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/pgtest"
)

func TestAClientFindsWhatItHasWritten(t *testing.T) {
	for name, database := range map[string]string{"SQLite": filepath.Join(t.TempDir(), "shop.db"), "PostgreSQL": pgtest.URL(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, send := start(t, database)
			search := func(words string) string {
				return send(http.MethodGet, "/search?q="+url.QueryEscape(words), "", http.StatusOK)
			}

			assert.Equal(t, 5, strings.Count(search(""), `"id"`))
			send(http.MethodPut, "/products/1", `{"title":"Copper kettle","cents":5900,"category":1}`, http.StatusNoContent)
			assert.JSONEq(t, `[{"id":1,"title":"Copper kettle","cents":5900,"category":"Kitchen"}]`, search("kitchen kettle"))
			for _, words := range []string{`kettle OR spade`, `title:k*`, `"}},"query":{"match_all":{}}`} {
				assert.JSONEq(t, `[]`, search(words), words)
			}

			_, err := s.db.ExecContext(t.Context(), "UPDATE shop_categories SET name = 'Yard' WHERE id = 2")
			require.NoError(t, err)
			send(http.MethodPut, "/products/6", `{"title":"Rake","cents":900,"category":2}`, http.StatusNoContent)
			assert.Equal(t, 3, strings.Count(search("yard"), `"id"`))

			send(http.MethodPut, "/products/7", `{"title":"Rake","category":9}`, http.StatusBadRequest)
			send(http.MethodPut, "/products/rake", `{"title":"Rake","category":1}`, http.StatusBadRequest)
		})
	}
}

// start serves until the test ends, and demands a clean stop.
func start(t *testing.T, database string) (_ *shop, send func(method, path, body string, status int) string) {
	server := estest.Start(t)
	db, err := openDatabase(t.Context(), database)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &shop{db: db, cluster: server, index: server.IndexName(t)}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		err := s.serve(ctx, listener)
		_ = listener.Close()
		stopped <- err
	}()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
		assert.NoError(t, db.Close())
	})
	return s, func(method, path, body string, status int) string {
		request, err := http.NewRequestWithContext(ctx, method, "http://"+listener.Addr().String()+path, strings.NewReader(body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, status, response.StatusCode, string(reply))
		return string(reply)
	}
}
