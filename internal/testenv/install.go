// Package testenv installs and starts the servers that tests need: a conda environment that is made
// once, and a process that runs apart from the test and not as root.
package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// CacheVariable moves the [CacheFolder].
const CacheVariable = "ESTHREAD_TEST_CACHE"

// ErrNoInstaller means that nothing can be installed on this machine.
var ErrNoInstaller = errors.New("put micromamba, mamba or conda on PATH, to install one on Linux or macOS")

// Setting reads an environment variable, without the quotes and spaces that get pasted with a value.
func Setting(variable string) string { return strings.Trim(os.Getenv(variable), " \t\r\n\"'") }

// CacheFolder holds installations, locks and the data of running servers.
func CacheFolder() (string, error) {
	folder := Setting(CacheVariable)
	switch {
	case folder != "":
	case os.Geteuid() == 0:
		folder = "/var/cache/esthread" // The server runs as nobody, who cannot enter root's home.
	default:
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set %s: %w", CacheVariable, err)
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
	return folder, MakeReadableFolder(folder)
}

// MakeReadableFolder does not leave the mode to the umask, because the server can be another user.
func MakeReadableFolder(path string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

// Lock excludes other goroutines and processes. The system releases it if the holder dies.
func Lock(ctx context.Context, name string) (unlock func(), err error) {
	cache, err := CacheFolder()
	if err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(cache, name+".lock"))
	if _, err := file.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for %s: %w", file.Path(), err)
	}
	return func() { _ = file.Unlock() }, nil
}

// Environment is a set of packages from conda-forge.
type Environment struct {
	// Name tells it from the others in the cache. With a hyphen after it, it begins no other's name.
	Name     string
	Packages []string
	// Finish, if set, completes a new installation.
	Finish func(ctx context.Context, prefix string) error
}

// Install returns the environment's folder, making it if need be.
func (e Environment) Install(ctx context.Context, logger *slog.Logger) (string, error) {
	cache, err := CacheFolder()
	if err != nil {
		return "", err
	}
	unlock, err := Lock(ctx, "install-"+e.Name)
	if err != nil {
		return "", err
	}
	defer unlock()

	// An environment cannot be moved, and the installer of a killed process may still be writing. So
	// each attempt has a folder of its own, and a link marks the one that is complete.
	link := filepath.Join(cache, e.Name)
	if prefix, err := filepath.EvalSymlinks(link); err == nil {
		return prefix, nil
	}
	installer, err := findInstaller()
	if err != nil {
		return "", err
	}
	for _, attempt := range EntriesBeginning(cache, e.Name+"-") {
		_ = os.RemoveAll(attempt)
	}
	_ = os.Remove(link) // Its folder has been deleted.
	logger.InfoContext(ctx, "installing a server, once", "name", e.Name, "folder", cache)
	prefix := fmt.Sprintf("%s-%d", link, time.Now().UnixNano())
	if err := e.create(ctx, installer, prefix); err != nil {
		return "", errors.Join(err, os.RemoveAll(prefix))
	}
	return prefix, os.Symlink(prefix, link)
}

// EntriesBeginning returns the paths in a folder whose names have the prefix.
func EntriesBeginning(folder, prefix string) []string {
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
	return "", ErrNoInstaller
}

func (e Environment) create(ctx context.Context, installer, prefix string) error {
	arguments := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if output, err := Installer(ctx, installer, append(arguments, e.Packages...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("install %s with %s: %w\n%s", e.Name, installer, cmp.Or(ctx.Err(), err), Tail(output))
	}
	if e.Finish == nil {
		return nil
	}
	return e.Finish(ctx, prefix)
}

// Installer is a command whose files any user can read, because the server can be another user.
func Installer(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `umask 022 && exec "$@"`, "sh", program}, arguments...)...)
	command.WaitDelay = time.Second
	return command
}

// Tail is as much of a program's output as an error should quote.
func Tail(output []byte) []byte { return output[max(0, len(output)-4000):] }
