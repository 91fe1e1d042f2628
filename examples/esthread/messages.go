package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/esretry"
)

// messagef prints one line to standard error, whatever its arguments hold, above the bar if there is one.
func (a *app) messagef(format string, arguments ...any) {
	a.printing.Lock()
	defer a.printing.Unlock()
	defer a.bar.hide()()
	_, _ = fmt.Fprintln(a.stderr, "esthread:", asText(fmt.Sprintf(format, arguments...)))
}

// notef is messagef for what is no warning, and so gives way to --quiet.
func (a *app) notef(format string, arguments ...any) {
	if !a.quiet {
		a.messagef(format, arguments...)
	}
}

// reports is where the account of a command goes.
func (a *app) reports() io.Writer {
	switch {
	case a.quiet && !a.json:
		return io.Discard
	case a.outputIsTaken:
		return plainMessages{a}
	}
	return a.stdout
}

// plainMessages writes to standard error without the name of the program.
type plainMessages struct{ app *app }

func (w plainMessages) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.app.stderr, escapeControls(string(text), "\n"))
	return len(text), err
}

// retries is the library's usual policy, and tells of the first wait and then of one every few seconds.
func (a *app) retries() *esretry.Policy {
	const toldEvery = 5 * time.Second
	policy := esretry.Default()
	policy.OnWait = func(wait esretry.Wait) {
		a.printing.Lock()
		due := time.Since(a.retryTold) >= toldEvery
		if due {
			a.retryTold = time.Now()
		}
		a.printing.Unlock()
		if due {
			a.notef("%v; trying again in %v", wait.Cause, wait.Pause.Round(100*time.Millisecond))
		}
	}
	return policy
}

// readRetries outlasts a minute, since a read that fails has to begin anew.
func (a *app) readRetries() *esretry.Policy {
	policy := a.retries()
	policy.Retries = 7
	return policy
}

// messageLogger prints the library's remarks as they come, with their time.
func (a *app) messageLogger() *slog.Logger { return a.logger(nil) }

// readLogger is for a command that is soon over, and leaves the time out.
func (a *app) readLogger() *slog.Logger {
	return a.logger(func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	})
}

func (a *app) logger(replace func([]string, slog.Attr) slog.Attr) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: replace}
	if a.quiet {
		options.Level = slog.LevelWarn
	}
	return slog.New(slog.NewTextHandler(messageWriter{a}, options))
}

// waitLogger leaves out the warnings, which the report holds.
func (a *app) waitLogger() *slog.Logger { return slog.New(remarksOnly{a.readLogger().Handler()}) }

type remarksOnly struct{ slog.Handler }

func (h remarksOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelInfo && h.Handler.Enabled(ctx, level)
}

func (h remarksOnly) WithAttrs(attributes []slog.Attr) slog.Handler {
	return remarksOnly{h.Handler.WithAttrs(attributes)}
}

// messageWriter prints each line of a logger as a message.
type messageWriter struct{ app *app }

func (w messageWriter) Write(line []byte) (int, error) {
	w.app.messagef("%s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
