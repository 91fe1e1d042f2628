//go:build unix

package estest

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testenv"
)

const childVariable = "ESTEST_CHILD"

// TestMain lets this binary stand in for one package of a test run.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	server, err := sharedServer()
	if err != nil {
		fmt.Printf("failed: %q\n", err)
		os.Exit(1)
	}
	fmt.Println(server.URL())
}

// useInstalled passes over a given server and Docker, and returns how the chosen version begins.
func useInstalled(t *testing.T) string {
	t.Helper()
	t.Setenv(urlVariable, "")
	if version := testenv.Setting(elasticsearchVariable); version != "" {
		return version
	}
	version := cmp.Or(testenv.Setting(openSearchVariable), defaultOpenSearch)
	t.Setenv(openSearchVariable, version)
	return version
}

func TestOneServerLastsForARunAndEndsWhenItIsKilled(t *testing.T) {
	useInstalled(t)
	self, err := os.Executable()
	require.NoError(t, err)
	// A shell named go, which runs two packages at once, and a third when they have been over for a while.
	run := exec.CommandContext(t.Context(), shell, "-c", `"$1" & "$1"; wait; sleep 2; "$1"; sleep 600; exit`, "test", self)
	run.Args[0] = "go"
	run.Env = append(os.Environ(), childVariable+"=1")
	output, err := run.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, testenv.StartDetached(run, nil))
	kill := sync.OnceFunc(func() { testenv.KillGroup(run) })
	defer kill()

	var addresses []string
	for lines := bufio.NewScanner(output); len(addresses) < 3 && lines.Scan(); {
		require.True(t, strings.HasPrefix(lines.Text(), "http://127.0.0.1:"), lines.Text())
		addresses = append(addresses, lines.Text())
	}
	require.Equal(t, []string{addresses[0], addresses[0], addresses[0]}, addresses)
	server, err := existing(t.Context(), addresses[0])
	require.NoError(t, err)
	cache, err := testenv.CacheFolder()
	require.NoError(t, err)
	folders := func() []string { return testenv.EntriesBeginning(cache, fmt.Sprintf("run-%d-", run.Process.Pid)) }
	require.Len(t, folders(), 1)

	kill()
	require.Eventually(t, func() bool { return len(folders()) == 0 }, time.Minute, pollInterval)
	_, err = server.send(t.Context(), http.MethodGet, "/", "")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestALaunchedServerOutlivesItsContextUntilClosed(t *testing.T) {
	version := useInstalled(t)
	ctx, cancel := context.WithCancel(t.Context())
	server, err := Launch(ctx, Options{})
	cancel()
	require.NoError(t, err)
	require.Contains(t, string(server.Do(t, http.MethodGet, "/_nodes?filter_path=nodes.*.version", "")), `"version":"`+version)

	require.NoError(t, server.Close())
	require.NoError(t, server.Close())
	_, err = server.send(t.Context(), http.MethodGet, "/", "")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}
