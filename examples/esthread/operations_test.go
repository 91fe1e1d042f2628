package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
)

// syncRig is the command line of the channel "fleet", over one index and a new thread.
type syncRig struct {
	*servertest.Sandbox
	cli
}

func newSyncRig(t *testing.T) syncRig {
	t.Parallel()
	box := servertest.NewSandbox(t)
	return syncRig{box, cli{flags: []string{
		"--url", box.Server.URL(), "--thread", filepath.Join(t.TempDir(), "thread.db"), "--channel", "fleet", "--indices", box.Index + ":ship",
		"--control-index", box.Expand("@control"), "--relations-index", box.Expand("@relations"),
	}}}
}

func (r syncRig) id(document string) string { return "es:fleet:" + r.Index + ":" + document }

func (r syncRig) put(id, source string) { r.Put(r.Index+"/"+id, source) }

func (r syncRig) source(id string) string { return r.Source(r.Index + "/" + id) }

func (r syncRig) edit(document, properties string) {
	r.stdin = fmt.Sprintf(`{"id":%q,"name":%q,"properties":%s}`, r.id(document), document, properties)
	r.ok(r, "thread", "import", "-")
}

// gives runs an operation, and demands its exit status and counts.
func (r syncRig) gives(status int, counts adapter.Counts, args ...string) (report adapter.Report) {
	r.Helper()
	result := r.run(r, append(args, "--json")...)
	require.Equal(r, status, result.status, result.stderr)
	require.NoError(r, json.Unmarshal([]byte(result.stdout), &report))
	require.Equal(r, counts, report.Counts, result.stderr)
	return report
}

func TestPublicDataFromTheCommandLine(t *testing.T) {
	for _, data := range sharedtest.Indices(t) {
		t.Run(data.Name, func(t *testing.T) {
			r, all := newSyncRig(t), int64(len(data.Sources))
			r.Server.Do(t, http.MethodPut, "/"+r.Index, data.Body)
			r.Server.Do(t, http.MethodPost, "/"+r.Index+"/_bulk", data.Bulk())
			r.gives(0, adapter.Counts{Created: all}, "publish")
			exported := r.ok(t, "thread", "export")
			r.gives(0, adapter.Counts{Unchanged: all}, "publish")
			require.Equal(t, exported, r.ok(t, "thread", "export"))
			for line := range strings.Lines(exported) {
				var item struct {
					Name       string
					Properties json.RawMessage
				}
				require.NoError(t, json.Unmarshal([]byte(line), &item))
				require.Equal(t, withoutSpaces(data.Sources[item.Name]), withoutSpaces(string(item.Properties)))
			}

			r.put("0", `{"edit":9007199254740993}`)
			r.edit("1", `{"edit":9007199254740995}`)
			r.Do(http.MethodDelete, "/"+r.Index+"/_doc/2", "")
			r.ok(t, "thread", "delete", r.id("3"))
			r.gives(3, adapter.Counts{InSync: all - 4, Different: 2, OnlyInIndex: 1, OnlyInThread: 1}, "verify")

			r.gives(0, adapter.Counts{Unchanged: all - 4, Updated: 1, Deleted: 1, Skipped: 2}, "refresh", "--soft")
			assert.Equal(t, `{"edit":9007199254740993}`, r.source("0"))
			assert.Equal(t, `{"edit":9007199254740995}`, r.source("1"))
			r.gives(0, adapter.Counts{Unchanged: all - 3, Updated: 1, Created: 1}, "refresh")
			r.gives(0, adapter.Counts{InSync: all - 1}, "verify")
			assert.Equal(t, withoutSpaces(data.Sources["2"]), withoutSpaces(r.source("2")))
		})
	}
}

func withoutSpaces(text string) string { return strings.ReplaceAll(text, " ", "") }

func TestConflictsArePrintedLoggedAndCleared(t *testing.T) {
	r, log := newSyncRig(t), filepath.Join(t.TempDir(), "run.jsonl")
	r.put("1", `{"crew":1}`)
	assert.Equal(t, "publish of fleet: succeeded\n"+
		"         created  updated  deleted  unchanged  skipped  conflicts  failed\n"+
		"  items        1        0        0          0        0          0       0\n"+
		"  links        0        0        0          0        0          0       0\n", r.ok(t, "publish", "--log", log))
	r.put("1", `{"crew":9007199254740993}`)
	r.edit("1", `{"crew":3}`)

	r.gives(0, adapter.Counts{Updated: 1, Conflicts: 1}, "refresh", "--dry-run")
	assert.Empty(t, r.ok(t, "conflicts"))
	assert.Equal(t, adapter.Warnings, r.gives(0, adapter.Counts{Updated: 1, Conflicts: 1}, "refresh", "--log", log).State)
	assert.Equal(t, `{"crew":3}`, r.source("1"))
	logged, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Contains(t, string(logged), `"index":9007199254740993,"thread":3`)
	logs, err := os.ReadDir(filepath.Dir(log))
	require.NoError(t, err)
	assert.Len(t, logs, 2, "the earlier log is kept")

	assert.Contains(t, r.ok(t, "conflicts", "--clear"), `"property":"crew","open":false,"index":9007199254740993,"thread":3,"loser":"index","lost":9007199254740993,"kept":3`)
	assert.Empty(t, r.ok(t, "conflicts"))

	assert.Contains(t, r.ok(t, "verify"), "verify of fleet: succeeded\n")
	r.put("1", `{"crew":4}`)
	assert.Contains(t, r.run(t, "verify").stdout, "verify of fleet: succeeded, and found differences\n")
	page := filepath.Join(t.TempDir(), "Verify.HTML")
	r.gives(3, adapter.Counts{Different: 1}, "verify", "--log", page)
	logged, err = os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(logged), "</html>")
	assert.Contains(t, string(logged), r.id("1"))
}

func TestFlagsOfTheWritingOperations(t *testing.T) {
	r := newSyncRig(t)
	for n := range 12 {
		r.put(fmt.Sprint(n), `{"a":1,"b":1}`)
	}
	r.gives(0, adapter.Counts{Created: 1}, "publish", "--item", r.id("0"))
	assert.NotEmpty(t, r.gives(0, adapter.Counts{Created: 11, Unchanged: 1}, "publish").FullReason)
	assert.NotEmpty(t, r.gives(0, adapter.Counts{Unchanged: 12}, "publish", "--full").FullReason)

	r.edit("0", `{"a":2,"b":1}`)
	r.gives(0, adapter.Counts{Updated: 1, Unchanged: 11}, "publish", "--overwrite")
	r.edit("0", `{"a":2,"b":1}`)
	r.put("0", `{"a":1,"b":2}`)
	r.gives(0, adapter.Counts{Updated: 1, Unchanged: 11}, "refresh", "--soft", "--merge")
	assert.Equal(t, `{"a":2,"b":2}`, r.source("0"))

	servertest.DeleteAll(t, r.Server, r.Index)
	assert.Contains(t, r.gives(1, adapter.Counts{Failed: 12}, "publish").Error, "--allow-mass-delete")
	assert.Regexp(t, "^esthread: .*would delete 12 of the 12 .*\n$", r.run(t, "publish").stderr)
	r.gives(0, adapter.Counts{Deleted: 12}, "publish", "--allow-mass-delete")
}

func TestCopiesShapesResetAndMirrorFromTheCommandLine(t *testing.T) {
	r := newSyncRig(t)
	r.stdin = `{"id":"x-wing","shapes":["ship"],"owner":"yard","properties":{"built":"2020-01-02","secret":1}}`
	r.ok(t, "thread", "import", "-")
	r.flags = append(r.flags, "--shapes", tempFile(t, "shapes.json", "\ufeff"+`{"ship":{"properties":{"built":{"type":"timestamp","field":"built_at"}}}}`))
	r.ok(t, "thread", "subscribe", "--shape", "ship")
	r.gives(0, adapter.Counts{Created: 1}, "refresh")
	assert.Equal(t, `{"built_at":"2020-01-02"}`, r.source("x-wing"))
	r.gives(0, adapter.Counts{Unchanged: 1}, "reset")
	r.gives(0, adapter.Counts{Deleted: 1}, "reset", "--all")

	r.flags[slices.Index(r.flags, "fleet")] = "yard"
	r.flags = append(r.flags, "--mirror")
	r.put("orphan", `{}`)
	r.gives(0, adapter.Counts{Created: 1, Deleted: 1}, "refresh")
	assert.Contains(t, r.run(t, "publish").stderr, "one-way")
}

func TestAMisspelledShapeIsPointedOut(t *testing.T) {
	r := newSyncRig(t)
	messages := func(shapes string) string {
		return r.run(t, "verify", "--shapes", tempFile(t, "shapes.json", shapes)).stderr
	}
	assert.Contains(t, messages(`{"Ship":{"properties":{"a":{}}}}`), `its shape is "ship"`)
	assert.NotContains(t, messages(`{"ship":{"properties":{"a":{}}},"part":{"properties":{"a":{}}}}`), "all fields")
}

func TestBadInputIsNamedAndLosesNothing(t *testing.T) {
	r := newSyncRig(t)
	r.put("1", `{"a":1}`)
	r.ok(t, "publish")
	exported := r.ok(t, "thread", "export")
	locked := faultproxy.Start(t, "", func(call *faultproxy.Call) {
		call.Answer(http.StatusUnauthorized, `{"error":{"type":"security_exception","reason":"unable to authenticate user [ann]"},"status":401}`)
	})
	webPage := faultproxy.Start(t, "", func(call *faultproxy.Call) { call.Answer(http.StatusOK, "<html>Welcome</html>") })
	r.env = map[string]string{"ELASTICSEARCH_USERNAME": "ann", "ELASTICSEARCH_PASSWORD": "hunter2"}
	refused := func(status int, cause string, args ...string) {
		t.Helper()
		result := r.run(t, slices.Concat([]string{"publish"}, args)...)
		assert.Equal(t, status, result.status, "%q: %s", args, result.stderr)
		assert.Contains(t, result.stderr, cause)
		assert.NotContains(t, result.stdout+result.stderr, "hunter2")
	}
	refused(2, "must begin with http://", "--url", "ftp://127.0.0.1")
	refused(1, "unable to authenticate", "--url", locked.URL())
	refused(1, "neither Elasticsearch nor OpenSearch", "--url", webPage.URL())
	r.env = nil
	refused(2, "indices", "--indices", `{"ships": 5}`)
	refused(2, "--channel", "--channel", "")
	refused(2, `"/ship/propertys"`, "--shapes", tempFile(t, "shapes.json", `{"ship":{"propertys":{}}}`))
	refused(2, `unknown type "datum"`, "--shapes", tempFile(t, "shapes.json", `{"ship":{"properties":{"a":{"type":"datum"}}}}`))
	refused(1, "not a SQLite database", "--thread", tempFile(t, "items.json", exported))
	refused(1, "--log", "--log", filepath.Join(t.TempDir(), "no folder", "log"))
	r.Do(http.MethodPost, "/"+r.Index+"/_close", "")
	refused(1, "closed")
	assert.Equal(t, exported, r.ok(t, "thread", "export"))
}

func TestAFlagWithoutItsValueRunsNothing(t *testing.T) {
	r := newSyncRig(t)
	r.put("1", `{"a":1}`)
	r.put("2", `{"a":1}`)
	r.gives(0, adapter.Counts{Created: 2}, "publish", "--item", r.id("1"), "--item", r.id("2"))
	r.put("1", `{"a":2}`)
	for _, swallowed := range []string{"--dry-run", "--soft"} {
		assert.Equal(t, exitUsage, r.run(t, "refresh", "--log", swallowed).status)
	}
	assert.Equal(t, `{"a":2}`, r.source("1"))
}

func TestAMissingThreadDeletesNothingAndLeavesNoFile(t *testing.T) {
	r, folder := newSyncRig(t), t.TempDir()
	r.stdin = `{"id":"x-wing","shapes":["ship"],"owner":"yard","properties":{"crew":1}}`
	r.ok(t, "thread", "import", "-")
	r.ok(t, "thread", "subscribe", "x-wing")
	r.gives(0, adapter.Counts{Created: 1}, "refresh")

	mistyped := filepath.Join(folder, "thraed.db")
	r.flags[slices.Index(r.flags, "--thread")+1] = mistyped
	for _, args := range [][]string{{"reset"}, {"reset", "--all"}, {"refresh", "--mirror"}, {"thread", "unsubscribe", "x-wing"}} {
		result := r.run(t, args...)
		assert.Equal(t, exitFailed, result.status, args)
		assert.Contains(t, result.stderr, mistyped+" does not exist")
	}
	assert.Contains(t, r.ok(t, "reset", "--dry-run", "--orphans"), "nothing was changed")
	r.gives(exitFailed, adapter.Counts{Failed: 1}, "reset", "--dry-run")
	r.gives(exitFailed, adapter.Counts{Failed: 1}, "refresh", "--mirror", "--dry-run")
	r.gives(3, adapter.Counts{OnlyInIndex: 1}, "verify", "--mirror")
	r.put("own", `{}`)
	r.gives(0, adapter.Counts{Created: 1}, "publish", "--dry-run", "--item", r.id("own"))

	assert.Equal(t, `{"crew":1}`, r.source("x-wing"))
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestWrongFlagsOfTheOperations(t *testing.T) {
	for cause, args := range map[string][]string{
		"publish does not go with --mirror": {"publish", "--mirror"},
		"reset does not go with --mirror":   {"reset", "--mirror"},
		"--soft does not go with --mirror":  {"refresh", "--soft", "--mirror"},
		"--item is empty":                   {"verify", "--item", "a", "--item", ""},
	} {
		result := cli{}.run(t, args...)
		assert.Equal(t, exitUsage, result.status, args)
		assert.Contains(t, result.stderr, cause)
	}
}
