//go:build install

package releasetest

import (
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
)

// shell runs commands in a folder, with additions to the environment.
type shell struct {
	folder string
	env    []string
}

func (s shell) with(env ...string) shell { return shell{s.folder, slices.Concat(s.env, env)} }

func (s shell) run(t *testing.T, name string, arguments ...string) string {
	t.Helper()
	var messages strings.Builder
	command := exec.CommandContext(t.Context(), name, arguments...)
	command.Dir, command.Env, command.Stderr = s.folder, append(os.Environ(), s.env...), &messages
	output, err := command.Output()
	require.NoError(t, err, "%s\n%s", command, &messages)
	return strings.TrimSpace(string(output))
}

// newModule starts a module in a folder of its own.
func (s shell) newModule(t *testing.T) shell {
	t.Helper()
	s.folder = t.TempDir()
	s.run(t, "go", "mod", "init", "example.com/host")
	return s
}

// newUser has an empty module cache, which keeps the made-up versions out of the real one. It gets the
// dependencies from that real one, and so needs no network.
func newUser(t *testing.T) (user shell, dependencies string) {
	t.Helper()
	checkout := shell{folder: root, env: []string{"GOWORK=off"}}
	checkout.run(t, "go", "mod", "download")
	checkout.run(t, "go", "-C", temporalFolder, "mod", "download")
	// With -trimpath the build cache serves again, although the module cache is in a new place.
	return checkout.with("GOMODCACHE="+t.TempDir(), "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0", "GOSUMDB=off", "GONOPROXY=", "GOPRIVATE="),
		"file://" + checkout.run(t, "go", "env", "GOMODCACHE") + "/cache/download"
}

// serveByGit tags the last commit in a new repository, and gives the environment that leads there.
func serveByGit(t *testing.T, version, dependencies string) []string {
	t.Helper()
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	repository := shell{folder: t.TempDir()}
	repository.run(t, "git", "init", "--bare", "--initial-branch=main")
	repository.run(t, "git", "fetch", "--tags", "--update-shallow", checkout, "HEAD:refs/heads/main")
	for _, tag := range []string{version, temporalFolder + "/" + version} {
		repository.run(t, "git", "update-ref", "refs/tags/"+tag, "main")
	}
	return []string{
		"GOPROXY=" + dependencies, "GOPRIVATE=" + mainModule, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository.folder + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + mainModule,
	}
}

// serveByZip packs the last commit's main module as a proxy would, and gives the environment that leads there.
func serveByZip(t *testing.T, version, dependencies string) []string {
	t.Helper()
	proxy, checkout := t.TempDir(), shell{folder: root}
	folder := filepath.Join(proxy, mainModule, "@v")
	require.NoError(t, os.MkdirAll(folder, 0o700))
	archive := []string{"archive", "--prefix=" + mainModule + "@" + version + "/", "--output=" + filepath.Join(folder, version+".zip"), "HEAD", "."}
	for _, nested := range files(t, "/go.mod") {
		archive = append(archive, ":!"+path.Dir(nested))
	}
	checkout.run(t, "git", archive...)
	for name, content := range map[string]string{
		"list": version, version + ".info": `{"Version":"` + version + `"}`, version + ".mod": checkout.run(t, "git", "show", "HEAD:go.mod"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content+"\n"), 0o600))
	}
	return []string{"GOPROXY=file://" + proxy + "," + dependencies}
}

func TestInstalling(t *testing.T) {
	const gitVersion, zipVersion = "v1.999.0", "v1.998.0"
	user, dependencies := newUser(t)
	byGit, byZip := user.with(serveByGit(t, gitVersion, dependencies)...), user.with(serveByZip(t, zipVersion, dependencies)...)

	t.Run("from git", func(t *testing.T) { checkInstalls(t, byGit, gitVersion) })
	t.Run("from a zip", func(t *testing.T) { checkInstalls(t, byZip, zipVersion) })

	for _, target := range [][]string{{"GOOS=darwin", "GOARCH=arm64"}, {"GOOS=windows", "GOARCH=amd64"}} {
		t.Run("for "+strings.TrimPrefix(target[0], "GOOS="), func(t *testing.T) {
			host := newHost(t, byGit.with(target...), gitVersion)
			host.run(t, "go", "build", "-o", t.TempDir(), ".", mainModule+"/examples/...")
			host.run(t, "go", "build", mainModule+"/...")
		})
	}

	t.Run("Temporal with the main module", func(t *testing.T) {
		host := byGit.newModule(t)
		host.run(t, "go", "get", mainModule+"@main", temporalModule+"@main")
		assert.Equal(t, gitVersion+"\n"+gitVersion, host.run(t, "go", "list", "-m", "-f", "{{.Version}}", mainModule, temporalModule))
		host.run(t, "go", "build", temporalModule)
	})
	// If only this fails, "make pin-temporal" is due.
	t.Run("Temporal with its pin", func(t *testing.T) {
		host := byGit.newModule(t)
		host.run(t, "go", "get", temporalModule+"@"+gitVersion)
		host.run(t, "go", "build", temporalModule)
	})
}

// newHost makes a module of the program in testdata/host.
func newHost(t *testing.T, user shell, version string) shell {
	t.Helper()
	host := user.newModule(t)
	require.NoError(t, os.CopyFS(host.folder, os.DirFS("testdata/host")))
	host.run(t, "go", "get", mainModule+"/...@"+version)
	return host
}

func checkInstalls(t *testing.T, user shell, version string) {
	t.Helper()
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, http.MethodPut, index+"/_doc/1", `{"crew":1}`)
	host := newHost(t, user, version)
	assert.Equal(t, "published 1\nrefreshed 1\nin sync 1", host.run(t, "go", "run", ".", server.URL(), index))
	assert.JSONEq(t, `{"crew":2}`, string(server.Do(t, http.MethodGet, index+"/_source/1", "")))

	user.folder = t.TempDir()
	user.with("GOBIN="+user.folder).run(t, "go", "install", mainModule+"/examples/esthread@"+version)
	assert.Contains(t, user.run(t, filepath.Join(user.folder, "esthread"), "version"), "esthread "+version+" go")
}
