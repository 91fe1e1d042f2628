//go:build unix

package estest

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/testenv"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// bareMachine is a provider with no URL, no Docker and an empty cache, which it returns too.
func bareMachine(t *testing.T) (provider, string) {
	t.Helper()
	// Not a temporary folder, which the server's user might not be able to enter.
	parent, err := testenv.CacheFolder()
	require.NoError(t, err)
	cache := filepath.Join(parent, "test-"+rand.Text())
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(cache)) })
	t.Setenv(urlVariable, "")
	t.Setenv(openSearchVariable, "")
	t.Setenv(elasticsearchVariable, "")
	t.Setenv(imageVariable, "")
	t.Setenv(testenv.CacheVariable, cache)
	bare := newProvider(nil)
	bare.dockerAnswers = func(context.Context) bool { return false }
	return bare, cache
}

// fakeInstaller puts a script first on PATH, and returns the file that lists its calls.
func fakeInstaller(t *testing.T, body string) string {
	t.Helper()
	folder := t.TempDir()
	text := "#!/bin/sh\necho \"$*\" >>\"$0.calls\"\nprefix=$5\nmkdir -p \"$prefix/libexec/opensearch\" \"$prefix/lib/jvm/bin\"\n" + body
	require.NoError(t, os.WriteFile(filepath.Join(folder, "micromamba"), []byte(text), 0o700))
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	return filepath.Join(folder, "micromamba.calls")
}

func TestWithNothingItNamesTheThreeWays(t *testing.T) {
	bare, _ := bareMachine(t)
	t.Setenv("PATH", t.TempDir())
	_, err := bare.server(t.Context(), true)
	for _, way := range []string{"ESTHREAD_TEST_URL", "Docker", "micromamba, mamba or conda"} {
		require.ErrorContains(t, err, way)
	}
}

func TestAChosenImageIsUsedOrNothingIs(t *testing.T) {
	bare, _ := bareMachine(t)
	require.Equal(t, defaultImage, containerRequest(true).Image)
	t.Setenv(imageVariable, "elasticsearch:7.17.28")
	require.Equal(t, "elasticsearch:7.17.28", containerRequest(true).Image)
	_, err := bare.server(t.Context(), true)
	require.ErrorContains(t, err, "ESTHREAD_TEST_IMAGE is set, but Docker does not answer")
}

func TestSettingsComeBeforeDocker(t *testing.T) {
	bare, _ := bareMachine(t)
	bare.dockerAnswers = func(context.Context) bool {
		t.Error("Docker was asked")
		return false
	}
	t.Setenv(openSearchVariable, "3")
	_, err := bare.server(t.Context(), true)
	require.ErrorContains(t, err, `is "3", but must be 2.19.1 or 3.5.0`)

	proxy := faultproxy.Start(t, "", func(call *faultproxy.Call) { call.Answer(http.StatusOK, "{}") })
	host := strings.TrimPrefix(proxy.URL(), "http://")
	t.Setenv(urlVariable, ` "`+host+"/\"\n")
	server, err := bare.server(t.Context(), false)
	require.NoError(t, err)
	require.Equal(t, proxy.URL(), server.URL())
	require.NoError(t, server.Close())

	proxy.SetHook((*faultproxy.Call).Reset)
	for _, address := range []string{"http://u:hunter2@" + host, "http://u:hunter2%@" + host} {
		t.Setenv(urlVariable, address)
		_, err = bare.server(t.Context(), true)
		require.ErrorContains(t, err, urlVariable)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestManyCallersInstallOnce(t *testing.T) {
	bare, cache := bareMachine(t)
	t.Setenv(openSearchVariable, "2.19.1")
	calls := fakeInstaller(t, "")
	abandoned := filepath.Join(cache, "opensearch-2.19.1-1")
	require.NoError(t, os.MkdirAll(abandoned, 0o755))

	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			installed, err := install(t.Context(), bare.logger)
			if err == nil {
				_, err = os.Stat(filepath.Join(installed.(openSearch).home(), "plugins"))
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	called, err := os.ReadFile(calls)
	require.NoError(t, err)
	require.Regexp(t, `^create .* --override-channels --channel conda-forge opensearch=2.19.1 openjdk=21\n$`, string(called))
	require.NoDirExists(t, abandoned)
}

func TestAFailedInstallationSaysWhyAndIsNotKept(t *testing.T) {
	bare, cache := bareMachine(t)
	fakeInstaller(t, "echo no space left; exit 1")
	_, err := bare.server(t.Context(), true)
	require.ErrorContains(t, err, "no space left")
	require.Empty(t, testenv.EntriesBeginning(cache, "opensearch"))
}

func fakeJava(t *testing.T, body string) {
	t.Helper()
	fakeInstaller(t, `java=$prefix/lib/jvm/bin/java; printf '#!/bin/sh\n%s\n' '`+body+`' >"$java"; chmod 755 "$java"`)
}

func TestAServerThatDiesSaysWhy(t *testing.T) {
	bare, cache := bareMachine(t)
	fakeJava(t, "echo cannot start as user $(id -u)")
	_, err := bare.server(t.Context(), false)
	require.Error(t, err)
	require.Regexp(t, `node-0 has exited:\ncannot start as user [1-9]`, err.Error())
	require.Empty(t, testenv.EntriesBeginning(cache, "run-"))
}

func TestCancelingAStartLeavesNothing(t *testing.T) {
	bare, cache := bareMachine(t)
	fakeJava(t, "sleep 600")
	installed, err := install(t.Context(), bare.logger)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = startCluster(ctx, installed, os.Getpid(), "private", 1)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, testenv.EntriesBeginning(cache, "run-"))
}

func TestTheContainerIsOnLoopbackAndSharedOnlyByTests(t *testing.T) {
	shared, private := containerRequest(true), containerRequest(false)
	require.NoError(t, shared.Validate())
	require.True(t, shared.Reuse)
	require.Regexp(t, `^esthread-\w+$`, shared.Name)
	require.False(t, private.Reuse)
	require.Empty(t, private.Name)

	var host container.HostConfig
	shared.HostConfigModifier(&host)
	for _, port := range shared.ExposedPorts {
		bindings := host.PortBindings[network.MustParsePort(port)]
		require.Len(t, bindings, 1)
		require.Equal(t, netip.MustParseAddr("127.0.0.1"), bindings[0].HostIP)
	}
}
