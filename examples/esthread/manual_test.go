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
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

const actAsCommand = "ESTHREAD_TEST_ACT_AS_COMMAND"

// TestMain lets a shell run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv(actAsCommand) != "" {
		main()
	}
	m.Run()
}

var manualsIndices = regexp.MustCompile(`\b(ships|planets|places|stops|products)\b`)

const (
	tablesGuide  = "docs/guides/index-your-tables.md"
	mappingGuide = "docs/guides/change-a-mapping.md"
)

// Each page's commands run in order, in a folder with the files that the manual has its reader make.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	server := estest.Start(t)
	binary, err := os.Executable()
	require.NoError(t, err)
	pages := map[string][]string{}
	for _, snippet := range releasetest.Snippets(t, "sh") {
		for _, command := range snippet.Commands() {
			if strings.HasPrefix(command, "esthread ") {
				pages[snippet.Page] = append(pages[snippet.Page], command)
			}
		}
	}
	pages[mappingGuide] = slices.Concat(pages[tablesGuide], []string{`sed -i.old 's/category: {type: text}/category: {type: keyword}/' esthread.yaml`},
		pages[mappingGuide], []string{`esthread schema products | grep 'category *keyword'`})
	for page, commands := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			// The server is shared, so each index gets a prefix.
			prefix, folder := server.IndexName(t)+"-", t.TempDir()
			server.Do(t, http.MethodPut, prefix+"ships/_doc/1?refresh", `{"crew":1}`)
			server.Do(t, http.MethodPut, prefix+"planets/_doc/1?refresh", `{"moons":2}`)
			files := map[string]string{prefix + "stops.csv": releasetest.Snippets(t, "csv")[0].Text, prefix + "places.geojson": `{"type":"FeatureCollection","features":[
				{"type":"Feature","properties":{"NAME":"Bern"},"geometry":{"type":"Point","coordinates":[7.45,46.95]}}]}`}
			if page == tablesGuide || page == mappingGuide {
				files["esthread.yaml"] = strings.Replace(releasetest.Snippets(t, "yaml", tablesGuide)[0].Text, "index: ", "index: "+prefix, 1)
				_, err := sqlitetest.OpenFile(t, filepath.Join(folder, "shop.db")).ExecContext(t.Context(), releasetest.Snippets(t, "sql", tablesGuide)[0].Text)
				require.NoError(t, err)
			}
			for name, content := range files {
				require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
			}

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
