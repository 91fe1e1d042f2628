//go:build unix

package estest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testenv"
)

// withoutMaven leaves on PATH only the fake installer and what its script needs.
func withoutMaven(t *testing.T, calls string) {
	t.Helper()
	for _, name := range []string{"mkdir", "chmod"} {
		program, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(program, filepath.Join(filepath.Dir(calls), name)))
	}
	t.Setenv("PATH", filepath.Dir(calls))
	t.Setenv("JAVA_HOME", "")
}

// installingMaven is the body of an installer whose Maven runs a script.
func installingMaven(body string) string {
	return `mkdir "$prefix/bin"; printf '#!/bin/sh\n%s\n' '` + body + `' >"$prefix/bin/mvn"; chmod 755 "$prefix/bin/mvn"`
}

func TestAVersionOfElasticsearchIsCheckedBeforeAnythingIsInstalled(t *testing.T) {
	bare, cache := bareMachine(t)
	for _, version := range []string{"5", "8.19", "latest", "../8.19.21"} {
		t.Setenv(elasticsearchVariable, version)
		_, err := bare.server(t.Context(), true)
		require.ErrorContains(t, err, "must be 9, 8, 7, 6 or a whole version")
	}
	t.Setenv(elasticsearchVariable, "8")
	t.Setenv(openSearchVariable, "3.5.0")
	_, err := bare.server(t.Context(), true)
	require.ErrorContains(t, err, "unset one")
	require.Empty(t, testenv.EntriesBeginning(cache, ""))
}

func TestAMissingMavenIsInstalledAndVersionsAreKeptApart(t *testing.T) {
	bare, _ := bareMachine(t)
	calls := fakeInstaller(t, installingMaven(`echo "$JAVA_HOME $*" >asked`))
	withoutMaven(t, calls)
	newest, err := installElasticsearch(t.Context(), "8", bare.logger)
	require.NoError(t, err)
	// This name begins the other's.
	_, err = installElasticsearch(t.Context(), "8.19.2", bare.logger)
	require.NoError(t, err)

	called, err := os.ReadFile(calls)
	require.NoError(t, err)
	require.Contains(t, string(called), "conda-forge openjdk=21 maven\n")
	asked, err := os.ReadFile(filepath.Join(newest.prefix, "asked"))
	require.NoError(t, err)
	require.Contains(t, string(asked), javaHome(newest.prefix))
	require.Contains(t, string(asked), testBuild+":8.19.21:zip")
}

func TestAVersionThatTheRegistryLacksIsNamedAndNotKept(t *testing.T) {
	bare, cache := bareMachine(t)
	withoutMaven(t, fakeInstaller(t, installingMaven("echo Could not find artifact; exit 1")))
	t.Setenv(elasticsearchVariable, "9")
	_, err := bare.server(t.Context(), true)
	require.ErrorContains(t, err, "fetch Elasticsearch 9.3.0")
	require.ErrorContains(t, err, "Could not find artifact")
	require.Empty(t, testenv.EntriesBeginning(cache, "elasticsearch"))
}
