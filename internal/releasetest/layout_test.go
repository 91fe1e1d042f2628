package releasetest

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackagesPullInNothingHeavy(t *testing.T) {
	heavy := []string{"typedapi", "esutil", "modernc.org", "jackc", "testcontainers", "temporal"}
	for pattern, unwanted := range map[string][]string{
		"./mapping/...": append([]string{"github.com/elastic/"}, heavy...),
		"./adapter":     heavy, "./source": heavy, "./sink/...": heavy, "./adapter/sqlstore": heavy, "./adapter/connect": heavy,
	} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", pattern)
		list.Dir = root
		dependencies, err := list.Output()
		require.NoError(t, err)
		require.Contains(t, string(dependencies), "encoding/json")
		for _, part := range unwanted {
			assert.NotContains(t, string(dependencies), part, pattern)
		}
	}
}

func TestTheModuleCanBeInstalled(t *testing.T) {
	assert.NotContains(t, read(t, "go.mod"), "replace")
}

func TestGoCodeKeepsToItsFolders(t *testing.T) {
	allowed := []string{"doc.go", "adapter", "mapping", "relations", "control", "verify", "source", "sink", "internal", "examples"}
	for _, name := range files(t, ".go") {
		top, _, _ := strings.Cut(name, "/")
		assert.Contains(t, allowed, top, name)
	}
}
