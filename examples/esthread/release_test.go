package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

const firstRelease = "af9b0e8"

// buildRelease makes the command of an earlier commit, from the checkout's history.
func buildRelease(t *testing.T, commit string) string {
	folder := t.TempDir()
	archive := filepath.Join(folder, "release.tar")
	if output, err := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "--output", archive, commit).CombinedOutput(); err != nil {
		require.Empty(t, os.Getenv("CI"), "%s", output)
		t.Skipf("this is no clone with the commit %s: %s", commit, output)
	}
	for _, words := range [][]string{{"tar", "-xf", archive}, {"go", "build", "-buildvcs=false", "-o", "esthread", "./examples/esthread"}} {
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Dir, command.Env = folder, append(os.Environ(), "GOWORK=off")
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return filepath.Join(folder, "esthread")
}

// As in a rolling deploy, each release goes on from the other's thread, ledger and entries.
func TestTheFirstReleaseAndThisOneTakeTurnsAtAChannel(t *testing.T) {
	r := newSyncRig(t)
	servertest.NeedModule(t, r.Server, "rest-root") // The first release needs GET /.
	today, err := os.Executable()
	require.NoError(t, err)
	programs := []string{buildRelease(t, firstRelease), today}
	r.flags[slices.Index(r.flags, "--indices")+1] += r.Expand(", @copies:planet")
	turn := 0
	next := func(args ...string) string {
		turn++
		command := exec.CommandContext(t.Context(), programs[turn%2], slices.Concat(args, r.flags, []string{"--json"})...)
		var messages strings.Builder
		command.Env, command.Stderr = []string{actAsCommand + "=1", "GORACE=atexit_sleep_ms=0"}, &messages
		output, err := command.Output()
		require.NoError(t, err, "%s\n%s", command, &messages)
		return string(output)
	}
	report := func(args ...string) (report adapter.Report) {
		require.NoError(t, json.Unmarshal([]byte(next(args...)), &report))
		require.Empty(t, report.Warnings)
		return report
	}
	r.Do(http.MethodPut, "/@copies", "")
	r.ok(t, "thread", "subscribe", "--shape", "planet")

	// A round has an odd number of turns, so that each release takes each step in one of two.
	for round := range int64(4) {
		ship, planet := fmt.Sprint("ship", round), fmt.Sprint("planet", round)
		r.put(ship, `{"crew":1,"serial":9007199254740993}`)
		r.put("gone", `{}`)
		r.stdin = fmt.Sprintf(`{"id":%q,"shapes":["planet"],"properties":{"moons":1}}`, planet)
		r.ok(t, "thread", "import", "-")
		assert.Equal(t, int64(2), report("publish").Created)
		r.ok(t, "thread", "link", r.id(ship), "Orbits", planet)
		r.ok(t, "thread", "delete", r.id("gone"))
		refreshed := report("refresh", "--soft")
		assert.Equal(t, []int64{1, 1, 1}, []int64{refreshed.Created, refreshed.Deleted, refreshed.Links.Created})

		r.put(ship, `{"crew":2,"serial":9007199254740993}`)
		r.ok(t, "thread", "set", r.id(ship), "crew=3")
		r.Put("@copies/"+planet, `{"moons":2}`)
		published := report("publish")
		assert.Equal(t, []int64{2, 1}, []int64{published.Updated, published.Conflicts})
		assert.Contains(t, next("conflicts"), `"lost":3,"kept":2`)
		r.ok(t, "resolve", ship, "--keep", "thread")
		assert.Equal(t, adapter.Counts{InSync: 2 * (round + 1)}, report("verify").Counts)
		assert.Equal(t, `{"crew":3,"serial":9007199254740993}`, r.source(ship))
	}
}
