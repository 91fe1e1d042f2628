package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// cli runs command lines in this process.
type cli struct {
	// flags go before the arguments of every command line, except those that it gives itself.
	flags []string
	env   map[string]string
	stdin string
}

type cliResult struct {
	status         int
	stdout, stderr string
}

func (c cli) run(t testing.TB, args ...string) cliResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	getenv := func(name string) string { return c.env[name] }
	flags := slices.Clone(c.flags)
	for _, arg := range args {
		if at := slices.Index(flags, arg); at >= 0 && strings.HasPrefix(arg, "--") {
			flags = slices.Delete(flags, at, at+2)
		}
	}
	status := run(t.Context(), slices.Concat(flags, args), strings.NewReader(c.stdin), &stdout, &stderr, getenv)
	return cliResult{status, stdout.String(), stderr.String()}
}

// ok runs a command line that must succeed, and returns its standard output.
func (c cli) ok(t testing.TB, args ...string) string {
	t.Helper()
	result := c.run(t, args...)
	require.Equal(t, exitOK, result.status, "esthread %s\n%s%s", strings.Join(args, " "), result.stdout, result.stderr)
	return result.stdout
}

// tempFile writes a file that lasts as long as the test, and returns its path.
func tempFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
