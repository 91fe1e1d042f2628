package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/releasetest"
)

const actAsCommand = "ESTHREAD_TEST_ACT_AS_COMMAND"

// TestMain lets a shell run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv(actAsCommand) != "" {
		main()
	}
	m.Run()
}

var manualsIndices = regexp.MustCompile(`\b(ships|planets|places|stops)\b`)

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	server := estest.Start(t)
	binary, err := os.Executable()
	require.NoError(t, err)
	for _, snippet := range releasetest.Snippets(t, "sh") {
		commands := slices.DeleteFunc(snippet.Commands(), func(command string) bool { return !strings.HasPrefix(command, "esthread ") })
		if len(commands) == 0 {
			continue
		}
		t.Run(snippet.String(), func(t *testing.T) {
			t.Parallel()
			// The server is shared, so each index gets a prefix.
			prefix, folder := server.IndexName(t)+"-", t.TempDir()
			server.Do(t, http.MethodPut, prefix+"ships/_doc/1?refresh", `{"crew":1}`)
			server.Do(t, http.MethodPut, prefix+"planets/_doc/1?refresh", `{"moons":2}`)
			require.NoError(t, os.WriteFile(filepath.Join(folder, prefix+"places.geojson"), []byte(`{"type":"FeatureCollection","features":[
				{"type":"Feature","properties":{"NAME":"Bern"},"geometry":{"type":"Point","coordinates":[7.45,46.95]}}]}`), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(folder, prefix+"stops.csv"), []byte("code;name;north;east\n007;Bern;46,95;7,45\n"), 0o600))

			script := fmt.Sprintf("esthread() { \"$0\" --control-index %scontrol --relations-index %[1]srelations \"$@\"; }\nset -x\n%s",
				prefix, manualsIndices.ReplaceAllString(strings.Join(commands, "\n"), prefix+"$1"))
			shell := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script, binary)
			shell.Dir = folder
			shell.Env = []string{actAsCommand + "=1", "ELASTICSEARCH_URL=" + server.URL(), "GORACE=atexit_sleep_ms=0"}
			output, err := shell.CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
	}
}
