package estest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const defaultVersion = "3.5.0"

// sandboxOption holds the versions on offer, each with the option that its sandbox needs of Java.
var sandboxOption = map[string]string{
	"2.19.1": "-Djava.security.manager=allow",
	"3.5.0":  "-javaagent:agent/opensearch-agent.jar",
}

var errNoInstaller = errors.New("put micromamba, mamba or conda on PATH, to install OpenSearch on Linux or macOS")

// installation is a conda environment with OpenSearch and Java.
type installation struct {
	version string
	prefix  string
}

func (i installation) home() string { return filepath.Join(i.prefix, "libexec", "opensearch") }
func (i installation) java() string { return filepath.Join(i.prefix, "lib", "jvm", "bin", "java") }

// cacheFolder holds installations, locks and the data of running servers.
func cacheFolder() (string, error) {
	folder := setting(cacheVariable)
	switch {
	case folder != "":
	case os.Geteuid() == 0:
		folder = "/var/cache/esthread" // The server runs as nobody, who cannot enter root's home.
	default:
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set %s: %w", cacheVariable, err)
		}
		folder = filepath.Join(cache, "esthread")
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	return folder, makeReadableFolder(folder)
}

// makeReadableFolder does not leave the mode to the umask, because the server can be another user.
func makeReadableFolder(path string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

// lock excludes other goroutines and processes. The system releases it if the holder dies.
func lock(ctx context.Context, name string) (unlock func(), err error) {
	cache, err := cacheFolder()
	if err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(cache, name+".lock"))
	if _, err := file.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for %s: %w", file.Path(), err)
	}
	return func() { _ = file.Unlock() }, nil
}

// install returns the chosen version's installation, making it if need be.
func install(ctx context.Context, logger *slog.Logger) (installation, error) {
	version := cmp.Or(setting(versionVariable), defaultVersion)
	if sandboxOption[version] == "" {
		return installation{}, fmt.Errorf("%s is %q, but must be %s", versionVariable, version,
			strings.Join(slices.Sorted(maps.Keys(sandboxOption)), " or "))
	}
	cache, err := cacheFolder()
	if err != nil {
		return installation{}, err
	}
	unlock, err := lock(ctx, "install-"+version)
	if err != nil {
		return installation{}, err
	}
	defer unlock()

	// An environment cannot be moved, and the installer of a killed process may still be writing. So
	// each attempt has a folder of its own, and a link marks the one that is complete.
	link := filepath.Join(cache, "opensearch-"+version)
	if prefix, err := filepath.EvalSymlinks(link); err == nil {
		return installation{version, prefix}, nil
	}
	installer, err := findInstaller()
	if err != nil {
		return installation{}, err
	}
	for _, attempt := range entriesBeginning(cache, filepath.Base(link)) {
		_ = os.RemoveAll(attempt)
	}
	logger.InfoContext(ctx, "installing OpenSearch, once", "version", version, "folder", cache)
	fresh := installation{version, fmt.Sprintf("%s-%d", link, time.Now().UnixNano())}
	if err := fresh.create(ctx, installer); err != nil {
		return installation{}, errors.Join(err, os.RemoveAll(fresh.prefix))
	}
	return fresh, os.Symlink(fresh.prefix, link)
}

func entriesBeginning(folder, prefix string) []string {
	entries, _ := os.ReadDir(folder)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

func findInstaller() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil && runtime.GOOS != "windows" {
			return path, nil
		}
	}
	return "", errNoInstaller
}

func (i installation) create(ctx context.Context, installer string) error {
	command := exec.CommandContext(ctx, shell, "-c", `umask 022 && exec "$@"`, "sh",
		installer, "create", "--yes", "--quiet", "--prefix", i.prefix, "--override-channels", "--channel", "conda-forge",
		"opensearch="+i.version, "openjdk=21")
	command.WaitDelay = time.Second
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("install OpenSearch %s with %s: %w\n%s", i.version, installer, cmp.Or(ctx.Err(), err), tail(output))
	}
	// The package lacks this folder, and the server does not start without it.
	return makeReadableFolder(filepath.Join(i.home(), "plugins"))
}

func tail(output []byte) []byte { return output[max(0, len(output)-4000):] }
