package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// loaded gives what a command is given by a settings file.
func loaded(t *testing.T, text string, env map[string]string, args ...string) *app {
	t.Helper()
	var stderr bytes.Buffer
	a := newApp(nil, &stderr, &stderr, func(name string) string { return env[name] })
	args = append(args, "do", "--config", tempFile(t, "settings.yaml", text))
	require.Equal(t, exitOK, a.run(t.Context(), doing(func(context.Context, *app, []string) error { return nil }), args), stderr.String())
	return a
}

func TestKeysAreTheGeneralFlags(t *testing.T) {
	const text = "url: http://${HOST}:9200\nchannel: 007\nthread: data/t.db\ndatabase: postgres://u:a$b@h/${NAME}\n" +
		"compress: yes\nsilence-limit: 90s\nindices: {ships: starship}\nshapes:\n"
	a := loaded(t, text, map[string]string{"HOST": "es", "NAME": "shop"})
	assert.Equal(t,
		[]any{"http://es:9200", "007", filepath.Join(filepath.Dir(a.config), "data", "t.db"), "postgres://u:a$b@h/shop", true, 90 * time.Second, `{"ships":"starship"}`, ""},
		[]any{a.url, a.channel, a.thread, a.database, a.compress, a.silence, a.indices, a.shapes})

	a = loaded(t, text, nil, "--url", "other", "--thread", "t.db", "--compress=false")
	assert.Equal(t, []any{"other", "t.db", false}, []any{a.url, a.thread, a.compress})
	assert.NoError(t, a.unusable["url"])

	assert.Equal(t, `a/b\/😀é`, loaded(t, `{"channel":"a\/b\\/\ud83d\ude00\u00e9"}`, nil).channel)
	for _, empty := range []string{"", "\uFEFF", "# nothing yet\n", "---\n"} {
		assert.Equal(t, "thread.db", loaded(t, empty, nil).thread)
	}
}

func TestSettingsAreReadAsSaved(t *testing.T) {
	const clean = `views:
  - index: a
    query: |
      SELECT 'é'
      FROM a
    settings: {n: 9007199254740993123456, f: 1.10, s: "1", day: 2020-01-02, on: True, none: ~, list: [a/b]}
`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	const settings = `{"n":9007199254740993123456,"f":1.10,"s":"1","day":"2020-01-02","on":true,"none":null,"list":["a/b"]}`
	for name, text := range map[string]string{
		"clean": clean, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16, "markers": "---\n" + clean + "---\n",
		"anchors":        "x-base: &base {index: b, settings: " + settings + "}\nx-q: &q \"SELECT 'é'\\nFROM a\\n\"\nviews: [{<<: *base, index: a, query: *q}]",
		"JSON with tabs": "{\n\t\"views\": [{\n\t\t\"index\":\"a\",\n\t\t\"query\": \"SELECT '\\u00e9'\\nFROM a\\n\",\n\t\t\"settings\":\t" + settings + "}]\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			views := loaded(t, text, nil).views
			require.Len(t, views, 1)
			assert.Equal(t, []string{"a", "SELECT 'é'\nFROM a\n", settings}, []string{views[0].Name, views[0].Query, string(views[0].declaration.Settings)})
		})
	}
}

func TestMistakesInTheSettingsNameTheirLine(t *testing.T) {
	const view = "channel: c\nviews:\n  - index: a\n"
	for text, want := range map[string]string{
		"url: x\nchanel: c":                          `line 2: unknown key "chanel"; the nearest known one is "channel"`,
		view + "    watch: {via: SELECT a, b}":       "a value with a comma needs quotes",
		view + "    settings:\n    \u00a0\u00a0a: 1": "line 5: it has a no-break space",
		"channel:\u00a0c\nurl: x":                    "line 1: it has a no-break space",
		"ca_cert: c":                                 `line 1: unknown key "ca_cert"; the nearest known one is "ca-cert"`,
		view + "    watches: []":                     `line 4: unknown key "watches"; the nearest known one is "watch"`,
		view + "    watch: [{tabel: a}]":             `line 4: unknown key "tabel"; the nearest known one is "table"`,
		"url: hunter2\nchannel: c\nurl: hunter2":     `line 3: the key "url" is already on line 1`,
		view + "    settings: {a: 1, a: 2}":          `line 4: the key "a" is already on line 4`,
		view + "\tid: a":                             "line 4: it is indented with a tab",
		view + "   id: a\njson: true":                "line 4: not YAML",
		view + "    query: SELECT a: b\nurl: x":      "line 4: not YAML",
		view + "    id: \"a\n    query: b":           "line 4: not YAML",
		view + "    settings: {a: 010}":              "line 4: write the number as JSON does",
		view + "    mappings: hunter2":               "line 4: mappings takes keys with values",
		view + "    most-changes: 1.5":               "line 4: most-changes takes a whole number",
		view + "  - index: a":                        `line 4: the view on line 3 already has the index "a"`,
		view + "  - index: A":                        `line 4: index "A"`,
		view + "  - id: a":                           "line 4: the view needs an index",
		view + "mirror: false":                       "mirror cannot be false",
		view + "indices: a":                          "--indices does not go with the views",
		view:                                         "no database was named",
		view + "database: ${SHOP_DB}":                "line 4: database needs the environment variable SHOP_DB",
		view + "database: hunter2${A:-b}":            "line 4: database has a ${ that is not of the form ${NAME}",
		view + "database: u:hunter2@host/shop":       "neither a file nor a URL",
		view + "database: mysql://u:hunter2@h/d":     "--database is not a URL like",
		"channel: c\nthread: ${T}":                   "line 2: thread needs the environment variable T",
		"channel: c\nurl: caf\xe9":                   "line 2: it has a control character, or is not UTF-8",
		"channel: c\nurl: *hunter2":                  "line 2: a * refers to an anchor",
		"channel: c\nurl: !hunter2":                  "line 2: tags are not supported",
		"x-a: &a [*a]":                               "line 1: an alias stands inside its own anchor",
		"url: a\n---\nurl: b":                        "line 2: a second document",
		"url:http://u:hunter2@h":                     "line 1: expected keys with values",
		"{url:u:hunter2@h}":                          "line 1: unknown key (not shown",
		"url: [hunter2]":                             "line 1: url takes one piece of text",
		"compress: hunter2":                          "line 1: compress takes true or false",
		"silence-limit: hunter2":                     "line 1: silence-limit takes a duration with its unit",
	} {
		result := cli{}.run(t, "status", "--config", tempFile(t, "settings.yaml", text))
		assert.Equal(t, exitUsage, result.status, text)
		assert.Contains(t, result.stderr, want, text)
		assert.NotContains(t, result.stderr, "hunter2", text)
	}
}

func TestTheWorkingFoldersSettingsAreFound(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.Contains(t, cli{}.run(t, "status", "--config", "gone.yaml").stderr, "gone.yaml")
	require.NoError(t, os.WriteFile(defaultSettingsFile, []byte("url: ${ES}\nthread: mine.db"), 0o600))
	cli{stdin: `{"id":"a"}`}.ok(t, "thread", "import", "-")
	assert.FileExists(t, "mine.db")
	assert.Contains(t, cli{}.run(t, "indices").stderr, "esthread.yaml: line 1: url needs the environment variable ES")
}
