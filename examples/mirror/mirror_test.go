package main

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

func TestDriftIsFoundAndRepaired(t *testing.T) {
	server := estest.Start(t)
	s := settings{url: server.URL(), file: filepath.Join(t.TempDir(), "shop.db"), index: server.IndexName(t)}
	run := func(operation string, want error) []string {
		var out strings.Builder
		require.ErrorIs(t, s.run(t.Context(), operation, &out), want)
		return strings.Split(strings.TrimSpace(out.String()), "\n")
	}
	assert.Equal(t, []string{"3 created, 0 updated, 0 deleted"}, run("refresh", nil))
	assert.Equal(t, []string{"3 in sync"}, run("verify", nil))

	db, err := sql.Open("sqlite", s.file)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), `UPDATE products SET cents = 9007199254740993 WHERE sku = 'kettle';
		DELETE FROM products WHERE sku = 'teapot'; INSERT INTO products VALUES ('a/b #1', 'Tray', 1200)`)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	server.Do(t, http.MethodPut, "/"+s.index+"/_doc/mug", `{"title":"Red mug","cents":850}`)
	server.Do(t, http.MethodPut, "/"+s.index+"/_doc/stray?refresh", `{"title":"Stray"}`)

	assert.ElementsMatch(t, []string{
		`"kettle": different; cents is 3900 in the index and 9007199254740993 in the table`,
		`"mug": different; title is "Red mug" in the index and "Blue mug" in the table`,
		`"a/b #1": onlyInThread`, `"teapot": onlyInIndex`, `"stray": onlyInIndex`, "0 in sync",
	}, run("verify", errDrift))
	assert.Equal(t, []string{"1 created, 2 updated, 2 deleted"}, run("refresh", nil))
	assert.Equal(t, []string{"3 in sync"}, run("verify", nil))
	assert.Contains(t, string(server.Do(t, http.MethodGet, "/"+s.index+"/_source/kettle", "")), "9007199254740993")
}
