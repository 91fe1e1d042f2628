package testworld

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Config goes through the proxy, in small batches. The indices are a list such as "@ships:starship".
func (w *World) Config(name, indices string) adapter.Config {
	w.Helper()
	listed, err := mapping.ParseIndices(w.Expand(indices))
	require.NoError(w, err)
	return adapter.Config{
		Name: name, Transport: w.Proxy, Thread: w.View(name), Ledger: w.Ledger, Indices: listed,
		ControlIndex: w.Expand("@control"), RelationsIndex: w.Expand("@relations"),
		BatchSize: 7, RetryDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}
}

// Channel makes a channel from [World.Config], with the adjustments.
func (w *World) Channel(name, indices string, adjust ...func(*adapter.Config)) *Channel {
	w.Helper()
	config := w.Config(name, indices)
	for _, change := range adjust {
		change(&config)
	}
	made, err := adapter.New(config)
	require.NoError(w, err)
	return &Channel{Channel: made, t: w.TB}
}

// Channel runs operations with a log, and gives results to make claims about. Options may be left out.
type Channel struct {
	*adapter.Channel
	t testing.TB
}

// Publish runs a publish.
func (c *Channel) Publish(optional ...adapter.PublishOptions) Result {
	options := first(optional)
	return Logged(c.t, &options.Log, func() (adapter.Report, error) { return c.Channel.Publish(c.t.Context(), options) })
}

// Refresh runs a refresh.
func (c *Channel) Refresh(optional ...adapter.RefreshOptions) Result {
	options := first(optional)
	return Logged(c.t, &options.Log, func() (adapter.Report, error) { return c.Channel.Refresh(c.t.Context(), options) })
}

// Soft runs a soft refresh.
func (c *Channel) Soft() Result { return c.Refresh(adapter.RefreshOptions{Soft: true}) }

// Verify runs a verify.
func (c *Channel) Verify(optional ...adapter.VerifyOptions) Result {
	options := first(optional)
	return Logged(c.t, &options.Log, func() (adapter.Report, error) { return c.Channel.Verify(c.t.Context(), options) })
}

// Reset runs a reset.
func (c *Channel) Reset(optional ...adapter.ResetOptions) Result {
	options := first(optional)
	return Logged(c.t, &options.Log, func() (adapter.Report, error) { return c.Channel.Reset(c.t.Context(), options) })
}

// Lost lists the kept conflicts as "property loser value".
func (c *Channel) Lost() (values []string) {
	for conflict, err := range c.Conflicts(c.t.Context()) {
		require.NoError(c.t, err)
		values = append(values, strings.TrimSpace(fmt.Sprintf("%s %s %s", conflict.Property, conflict.Loser, conflict.Lost)))
	}
	return values
}

// LogFunc is a function as a log.
type LogFunc func(context.Context, []verify.Entry) error

func (f LogFunc) Write(ctx context.Context, entries []verify.Entry) error { return f(ctx, entries) }

// Logged keeps the entries of a run, unless the test has a log of its own.
func Logged(t testing.TB, log *verify.Log, run func() (adapter.Report, error)) Result {
	r := Result{t: t}
	if *log == nil {
		*log = LogFunc(func(_ context.Context, entries []verify.Entry) error {
			r.Entries = append(r.Entries, entries...)
			return nil
		})
	}
	r.Report, r.Err = run()
	return r
}

func first[T any](optional []T) (value T) {
	if len(optional) > 0 {
		value = optional[0]
	}
	return value
}
