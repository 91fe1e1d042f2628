package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHelpFitsATerminalAndHasAnExampleThatParses(t *testing.T) {
	overview := cli{}.ok(t, "--help")
	assert.Contains(t, overview, glossary)
	all := overview
	for _, listed := range commands {
		require.Contains(t, strings.Join(strings.Fields(overview), " "), listed.name+" "+listed.summary)
		help := cli{}.ok(t, append(strings.Fields(listed.name), "--help")...)
		require.Contains(t, help, "Usage: "+listed.invocation())
		require.Contains(t, help, listed.example)
		all += help

		_, line, _ := strings.Cut(listed.example, listed.invocation())
		line, _, _ = strings.Cut(strings.TrimSuffix(line, ")"), ">")
		words, err := exec.CommandContext(t.Context(), "bash", "-f", "-c", `printf '%s\n' first `+line).Output()
		require.NoError(t, err)
		flags := newFlagSet()
		listed.setup(flags)
		flags.AddFlagSet(listed.heeded(new(app).generalFlags()))
		require.NoError(t, flags.Parse(strings.Split(strings.TrimSpace(string(words)), "\n")[1:]), listed.example)
		require.NoError(t, listed.checkArguments(flags.Args()), listed.example)
	}
	for line := range strings.Lines(all) {
		assert.LessOrEqual(t, len(strings.TrimSuffix(line, "\n")), 80, line)
	}
}

func TestHelpListsOnlyTheFlagsThatACommandUses(t *testing.T) {
	assert.NotContains(t, cli{}.ok(t, "read", "--help"), "--channel")
	assert.NotContains(t, cli{}.ok(t, "thread", "get", "--help"), "--url")
	assert.Contains(t, cli{}.ok(t, "publish", "--help"), "--channel NAME")
}

func TestBashCompletesCommandsFlagsAndValues(t *testing.T) {
	script := cli{}.ok(t, "completion", "bash")
	for typed, want := range map[string]string{
		"res":                        "reset resolve restore",
		"--url u thread un":          "unlink unsubscribe",
		"thread import f --dr":       "--dry-run",
		"read ships --format = c":    "csv",
		"read ships --ch":            "",
		"resolve 1 --keep ''":        "index thread",
		"write ships f.csv --decima": "--decimal-mark",
	} {
		complete := script + "COMP_WORDS=(esthread " + typed + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _esthread; echo "${COMPREPLY[@]}"`
		offered, err := exec.CommandContext(t.Context(), "bash", "-c", complete).CombinedOutput()
		require.NoError(t, err, "%s", offered)
		assert.Equal(t, want, strings.TrimSpace(string(offered)), typed)
	}
	assert.Equal(t, exitUsage, cli{}.run(t, "completion", "dash").status)
}
