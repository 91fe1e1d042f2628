package main

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/pgtest"
)

const exportedItems = `{"id":"pilot","shapes":["person"],"name":"<Wedge>","owner":"crew","properties":{},"links":[{"name":"Flies","target":"x-wing"}]}
{"id":"x-wing","shapes":["starship"],"name":"X-wing","owner":"fleet","locator":{"index":"ships","elasticsearchId":"12"},"properties":{"cost":9007199254740993},"links":[]}
`

func TestThreadCommands(t *testing.T) {
	oddName := filepath.Join(t.TempDir(), "my thread?mode=ro #1 100%.db")
	for name, database := range map[string]string{"SQLite": oddName, "PostgreSQL": pgtest.URL(t)} {
		t.Run(name, func(t *testing.T) {
			c := cli{flags: []string{"--thread", database}, stdin: exportedItems}
			assert.Equal(t, "items: 2 created, 0 updated, 0 unchanged; links: 1 added, 0 removed\n", c.ok(t, "thread", "import", "-"))
			assert.Equal(t, exportedItems, c.ok(t, "thread", "export"))

			c.ok(t, "thread", "import", "--channel", "fleet", tempFile(t, "new.json", `{"id":"y-wing"}`))
			assert.Contains(t, c.ok(t, "thread", "export"), `{"id":"y-wing","shapes":[],"name":"","owner":"fleet",`)

			unknown := c.run(t, "thread", "delete", "y-wing", "z-wing")
			assert.Equal(t, 1, unknown.status)
			assert.Contains(t, unknown.stderr, `item not found: "z-wing"`)
			c.ok(t, "thread", "delete", "y-wing")
			assert.Equal(t, exportedItems, c.ok(t, "thread", "export"))

			bad := c.run(t, "thread", "import", tempFile(t, "bad.json", "{\"id\":\"a\"}\n{\"id\":"))
			assert.Equal(t, 1, bad.status)
			assert.Contains(t, bad.stderr, "line 2")
		})
	}
	assert.FileExists(t, oddName)
}

func TestSubscriptionCommands(t *testing.T) {
	c := cli{flags: []string{"--thread", filepath.Join(t.TempDir(), "thread.db")}, stdin: exportedItems}
	c.ok(t, "thread", "import", "-")
	assert.Equal(t, 2, c.run(t, "thread", "subscribe", "x-wing").status)
	c.flags = append(c.flags, "--channel", "crew")
	assert.Equal(t, 2, c.run(t, "thread", "subscribe").status)

	assert.Equal(t, cliResult{}, c.run(t, "thread", "subscribe", "--shape", "starship", "x-wing"))
	assert.Contains(t, c.run(t, "thread", "unsubscribe", "x-wing").stderr, `still sees "x-wing", through a subscription`)
	assert.Contains(t, c.run(t, "thread", "unsubscribe", "--shape", "ship").stderr, `the nearest of its shapes is "starship"`)
	assert.Equal(t, cliResult{}, c.run(t, "thread", "unsubscribe", "--shape", "starship", "x-wing"))
	assert.Contains(t, c.run(t, "thread", "subscribe", "b-wing").stderr, `no item has the id "b-wing"`)
}

func TestExportPipesIntoImportOnOneFile(t *testing.T) {
	var items strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&items, `{"id":"%d","owner":"fleet"}`+"\n", i)
	}
	database := filepath.Join(t.TempDir(), "thread.db")
	cli{stdin: items.String()}.ok(t, "--thread", database, "thread", "import", "-")

	reader, writer := io.Pipe()
	go func() {
		assert.Zero(t, run(t.Context(), []string{"--thread", database, "thread", "export"}, nil, writer, io.Discard, os.Getenv))
		_ = writer.Close()
	}()
	var report bytes.Buffer
	require.Zero(t, run(t.Context(), []string{"--thread", database, "thread", "import", "-"}, reader, &report, io.Discard, os.Getenv))
	assert.Contains(t, report.String(), "1500 unchanged")
}

func TestThreadThatIsNoDatabase(t *testing.T) {
	path := tempFile(t, "items.json", exportedItems)
	result := cli{}.run(t, "thread", "export", "--thread", path)
	assert.Equal(t, 1, result.status)
	assert.Contains(t, result.stderr, path)
	assert.Contains(t, result.stderr, "not a SQLite database")

	missing := filepath.Join(t.TempDir(), "mistyped.db")
	assert.Contains(t, cli{}.run(t, "thread", "export", "--thread", missing).stderr, "does not exist")
	assert.NoFileExists(t, missing)
}

func TestThreadPasswordStaysOutOfErrors(t *testing.T) {
	server, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	for _, pattern := range []string{
		"postgres://user:hunter2@%s/db", "postgres://user:x@hunter2@%s/db", "postgres://user:1/hunter2@%s/db",
		"postgres://user:hunter2#x@%s/db", "postgres://user:1?hunter2@%s/db", "postgres://user:hunter2%%@%s/db",
		"postgres://%s/db?password=hunter2&sslmode=wrong", "postgres://user:hunter2@%s/db?connect_timeout=x",
		"postgre://user:hunter2@%s/db", "postgres:/user:hunter2@%s/db", "host=%s password=hunter2",
	} {
		result := cli{}.run(t, "thread", "export", "--thread", fmt.Sprintf(pattern, server.Host))
		assert.NotZero(t, result.status, pattern)
		assert.NotContains(t, result.stderr, "hunter2", pattern)
	}
}

func TestAMistypedThreadIsPointedOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "thraed.db")
	c := cli{flags: []string{"--thread", path, "--channel", "fleet"}}
	assert.Equal(t, cliResult{stderr: "esthread: " + path + " does not exist, so there are no conflicts\n"}, c.run(t, "conflicts"))
	assert.NoFileExists(t, path)
	assert.Equal(t, cliResult{stderr: "esthread: " + path + " does not exist: starting an empty thread there\n"},
		c.run(t, "thread", "subscribe", "--shape", "ship"))
	assert.Equal(t, cliResult{}, c.run(t, "conflicts"))
}

func TestTheHintAboutOwnersWorks(t *testing.T) {
	c := cli{flags: []string{"--thread", filepath.Join(t.TempDir(), "thread.db")}, stdin: `{"id":"a"}`}
	assert.Contains(t, c.run(t, "thread", "import", "-").stderr, `import them again with "owner" in each line`)
	c.stdin = `{"id":"a","owner":"fleet"}`
	c.ok(t, "thread", "import", "-")
	assert.Contains(t, c.ok(t, "thread", "export"), `"owner":"fleet"`)
}
