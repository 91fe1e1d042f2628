package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func noEnvironment(string) string { return "" }

func echoSetup(flags *pflag.FlagSet) action {
	loud, tag := flags.Bool("loud", false, "shout"), flags.String("tag", "", "a tag")
	return func(_ context.Context, a *app, args []string) error {
		_, err := fmt.Fprint(a.stdout, args, *loud, " ", *tag, " ", a.channel)
		return err
	}
}

func doing(act action) []command {
	return []command{{name: "do", args: "[ARG...]", setup: func(*pflag.FlagSet) action { return act }}}
}

func TestCommandLines(t *testing.T) {
	table := append(doing(nil),
		command{name: "say", args: "WORD...", summary: "Says words", uses: onServer, setup: echoSetup},
		command{name: "box put", args: "KEY FILE", setup: echoSetup},
		command{name: "box list", setup: echoSetup},
	)
	for line, want := range map[string]cliResult{
		"say a b":                                {exitOK, "[a b] false", ""},
		"--loud --tag box say a --channel c b":   {exitOK, "[a b] true box c", ""},
		"--channel say box --loud put k -":       {exitOK, "[k -] true  say", ""},
		"say -- --loud -1":                       {exitOK, "[--loud -1] false", ""},
		"box list --json --mirror --thread=t.db": {exitOK, "[] false", ""},
		"--help":                                 {exitOK, "box put", ""},
		"box -h":                                 {exitOK, "box list", ""},
		"say --help":                             {exitOK, "Usage: esthread say WORD... [flags]\n\nSays words", ""},
		"help box put":                           {exitOK, "--loud", ""},
		"--url u:hunter2@host say -h":            {exitOK, "--url URL", ""},
		"":                                       {exitUsage, "", "no command"},
		"sing":                                   {exitUsage, "", `unknown command "sing"`},
		"http://u:hunter2@host say":              {exitUsage, "", "after --url"},
		"box":                                    {exitUsage, "", "box needs one of: put, list"},
		"say":                                    {exitUsage, "", "say needs WORD...\nRun \"esthread say --help\""},
		"box put k":                              {exitUsage, "", "box put needs FILE"},
		"box put a b c":                          {exitUsage, "", "takes only KEY FILE"},
		"box list a":                             {exitUsage, "", `takes no arguments, but got "a"; put quotes around`},
		"box list --indices a:b, c:d":            {exitUsage, "", `but got "c:d"`},
		"box list u:hunter2@host":                {exitUsage, "", "but got what may be a URL"},
		"box list password=hunter2":              {exitUsage, "", "but got what may be a URL"},
		"--silent say a":                         {exitUsage, "", "unknown flag: --silent"},
		"sya a":                                  {exitUsage, "", `unknown command "sya"`},
		"boxx put":                               {exitUsage, "", `the nearest one is "box"`},
		"do --loud":                              {exitUsage, "", "unknown flag: --loud"},
		"say a -url=u:hunter2@host":              {exitUsage, "", "two dashes"},
		"say a --tag":                            {exitUsage, "", "needs an argument"},
		"say a --tag --loud":                     {exitUsage, "", "--tag needs a value, and --loud looks like a flag; give such a value as --tag=VALUE"},
		"--channel --loud say a":                 {exitUsage, "", "--channel=VALUE"},
		"say a --tag -h":                         {exitUsage, "", "--tag=VALUE"},
		"say a --tag --other":                    {exitUsage, "", "--tag=VALUE"},
		"say a --tag -- b":                       {exitUsage, "", "--tag=VALUE"},
		"say a --tag --url=u:hunter2@host":       {exitUsage, "", "--url looks like a flag"},
		"say a --tag=--loud --channel -":         {exitOK, "[a] false --loud -", ""},
		"say a --tag -1 --channel tag --loud":    {exitOK, "[a] true -1 tag", ""},
		"say -- --tag --loud":                    {exitOK, "[--tag --loud] false", ""},
		"say a --tag b --tag=b --loud --loud":    {exitOK, "[a] true b", ""},
		"say a --loud --loud=false":              {exitUsage, "", "--loud is given twice"},
		"say a --url u:hunter2@host --url b":     {exitUsage, "", "--url is given twice"},
		"--indices a say a --indices b":          {exitUsage, "", "join them with a comma"},
	} {
		var stdout, stderr bytes.Buffer
		status := newApp(nil, &stdout, &stderr, noEnvironment).run(t.Context(), table, strings.Fields(line))
		assert.Equal(t, want.status, status, line)
		assert.Contains(t, stdout.String(), want.stdout, line)
		assert.Contains(t, stderr.String(), want.stderr, line)
		assert.Equal(t, want.stdout == "", stdout.Len() == 0, line)
		assert.NotContains(t, stdout.String()+stderr.String(), "hunter2", line)
	}
}

type refusingWriter struct{ err error }

func (w refusingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestExitStatusWhenOutputFails(t *testing.T) {
	closed, full := &os.PathError{Err: syscall.EPIPE}, errors.New("disk full")
	for _, test := range []struct {
		write, own error
		status     int
		message    string
	}{
		{closed, nil, exitOK, ""},
		{closed, errDifferences, exitDifferences, ""},
		{closed, errors.New("two items failed"), exitFailed, "two items failed"},
		{closed, fmt.Errorf("server: %w", syscall.EPIPE), exitFailed, "server"},
		{full, nil, exitFailed, "disk full"},
		{full, errDifferences, exitFailed, "disk full"},
	} {
		var stderr bytes.Buffer
		status := newApp(nil, refusingWriter{test.write}, &stderr, noEnvironment).run(t.Context(),
			doing(func(_ context.Context, a *app, _ []string) error {
				_, err := fmt.Fprint(a.stdout, "result")
				return errors.Join(test.own, fmt.Errorf("print: %w", err))
			}), []string{"do"})
		assert.Equal(t, test.status, status, test)
		assert.Contains(t, stderr.String(), test.message)
		assert.Equal(t, test.message == "", stderr.Len() == 0)
	}
}

func copyText(ctx context.Context, a *app, args []string) error {
	text, err := a.openText(ctx, args[0])
	if err != nil {
		return err
	}
	bar := a.startProgress("copying", unknownTotal, inBytes)
	defer bar.finish()
	copied, err := io.Copy(a.stdout, text)
	bar.show(copied)
	return err
}

func TestTextIsReadAsSaved(t *testing.T) {
	for saved, want := range map[string]string{"é": "é", "\uFEFFé": "é", "\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "\xe9": "\xe9"} {
		for _, name := range []string{"-", tempFile(t, "text", saved)} {
			var stdout, stderr bytes.Buffer
			status := newApp(strings.NewReader(saved), &stdout, &stderr, noEnvironment).run(t.Context(), doing(copyText), []string{"do", name})
			require.Equal(t, cliResult{exitOK, want, ""}, cliResult{status, stdout.String(), stderr.String()})
		}
	}
}

func TestCancelingEndsAWaitForInput(t *testing.T) {
	stdin, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stderr bytes.Buffer
	require.Equal(t, exitFailed, newApp(stdin, io.Discard, &stderr, noEnvironment).run(ctx, doing(copyText), []string{"do", "-"}))
	require.Equal(t, "esthread: canceled\n", stderr.String())
}

func TestTheFlagOutranksTheEnvironment(t *testing.T) {
	environment := map[string]string{}
	a := newApp(nil, nil, nil, func(name string) string { return environment[name] })
	_, err := a.connect()
	require.ErrorAs(t, err, &usageError{})

	environment["ELASTICSEARCH_URL"] = "one"
	for flag, want := range map[string]string{"": "http://one:9200", "two": "http://two:9200"} {
		a.url = flag
		client, err := a.connect()
		require.NoError(t, err)
		require.Equal(t, want, client.URL())
	}
}
