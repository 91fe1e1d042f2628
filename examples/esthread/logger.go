package main

import (
	"context"
	"log/slog"
	"strings"
)

// messageLogger prints the library's remarks as they come.
func (a *app) messageLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(messageWriter{a}, nil))
}

// waitLogger leaves out the warnings, which the report holds.
func (a *app) waitLogger() *slog.Logger { return slog.New(remarksOnly{a.readLogger().Handler()}) }

type remarksOnly struct{ slog.Handler }

func (remarksOnly) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelInfo }

func (h remarksOnly) WithAttrs(attributes []slog.Attr) slog.Handler {
	return remarksOnly{h.Handler.WithAttrs(attributes)}
}

// messageWriter prints each line of a logger as a message.
type messageWriter struct{ app *app }

func (w messageWriter) Write(line []byte) (int, error) {
	w.app.messagef("%s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
