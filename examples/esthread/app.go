package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/control"
	"github.com/esthread/esthread/relations"
)

// app is what every command is given: the streams, the environment and the general flags.
type app struct {
	stdin  io.Reader
	stdout *output
	stderr io.Writer
	getenv func(string) string

	table   []command
	general *pflag.FlagSet
	settings

	config   string
	database string
	url      string
	caCert   string
	thread   string
	channel  string
	mirror   bool
	indices  string
	shapes   string
	json     bool

	clientCert, clientKey string

	compress, quiet  bool
	silence, timeout time.Duration
	batchSize        int

	controlIndex, relationsIndex string

	// opened is --database, once it has been.
	opened database
	// store is the thread, once that has been opened.
	store *sqlstore.Store

	// outputIsTaken says that standard output has the item log or a dump, so that reports go to standard error.
	outputIsTaken bool
	// timedOut says that --timeout has ended the command.
	timedOut atomic.Bool

	// printing guards standard error, with the bar that is on it and the time when a retry was last told.
	printing  sync.Mutex
	bar       *progress
	retryTold time.Time

	// releases run when the command has returned, last first.
	releases []func()
}

func newApp(stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) *app {
	out := &output{to: stdout, terminal: isTerminal(stdout)}
	if out.terminal {
		out.to = &screen{to: stdout}
	}
	return &app{stdin: stdin, stdout: out, stderr: stderr, getenv: getenv}
}

// generalFlags are accepted by every command, so that a script can pass one set to all.
func (a *app) generalFlags() *pflag.FlagSet {
	flags := newFlagSet()
	flags.StringVar(&a.config, "config", "", "YAML `FILE` with views, and with these flags as keys (default "+defaultSettingsFile+", if there is one)")
	flags.StringVar(&a.url, "url", "", "the server: a host, host:port, `URL` or Cloud ID, or several nodes with commas between them (default $ELASTICSEARCH_URL)")
	flags.StringVar(&a.caCert, "ca-cert", "", "PEM `FILE` of the certificate authority to trust")
	flags.StringVar(&a.clientCert, "client-cert", "", "PEM `FILE` of the certificate that this client shows")
	flags.StringVar(&a.clientKey, "client-key", "", "PEM `FILE` of its key (default: the certificate's file)")
	flags.BoolVar(&a.compress, "compress", false, "use gzip in both directions, for a slow network")
	flags.DurationVar(&a.silence, "silence-limit", 0, "try again when the server sends nothing for this `DURATION` (default 45s)")
	flags.StringVar(&a.thread, "thread", "thread.db", "SQLite `FILE` or postgres:// URL that holds thread and ledger")
	flags.StringVar(&a.database, "database", "", "SQLite `FILE` or postgres:// URL that the views read; without --thread it holds the ledger")
	flags.StringVar(&a.channel, "channel", "", "the channel's `NAME`, for operations and subscriptions")
	flags.BoolVar(&a.mirror, "mirror", false, "make the channel one-way, from the thread to the indices")
	flags.StringVar(&a.indices, "indices", "", "the channel's indices and their shapes, as JSON or a `LIST` like 'ships:starship, planets'")
	flags.StringVar(&a.shapes, "shapes", "", "JSON `FILE` that declares shapes (default: every field is copied)")
	flags.StringVar(&a.controlIndex, "control-index", control.DefaultIndex, "`NAME` of the control index")
	flags.StringVar(&a.relationsIndex, "relations-index", relations.DefaultIndex, "`NAME` of the relations index")
	flags.BoolVar(&a.json, "json", false, "print the report as JSON instead of a table")
	flags.IntVar(&a.batchSize, "batch-size", 0, "at most `N` documents in a request (default 1000)")
	flags.DurationVar(&a.timeout, "timeout", 0, "stop, as for Ctrl-C, after this `DURATION`, such as 10m")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only warnings, errors and what was asked for")
	flags.BoolP("help", "h", false, "print this help")
	return flags
}

// connect returns a transport to the server, which is closed when the command ends.
func (a *app) connect() (*connect.Client, error) {
	if err := a.unusable["url"]; err != nil {
		return nil, err
	}
	address := cmp.Or(a.url, a.getenv("ELASTICSEARCH_URL"))
	if address == "" {
		return nil, usagef("no server was named: give --url, or set ELASTICSEARCH_URL")
	}
	return a.connectTo(connect.Config{URL: address, CACertFile: a.caCert, ClientCertFile: a.clientCert, ClientKeyFile: a.clientKey}, "ELASTICSEARCH_")
}

// connectTo takes the secrets from the variables that begin with a prefix.
func (a *app) connectTo(config connect.Config, prefix string) (*connect.Client, error) {
	config.Username, config.Password, config.APIKey = a.getenv(prefix+"USERNAME"), a.getenv(prefix+"PASSWORD"), a.getenv(prefix+"API_KEY")
	config.Compress = a.compress
	client, err := connect.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	a.releases = append(a.releases, client.Close)
	return client, nil
}

// limitTime ends the context as Ctrl-C would, so that the command stops cleanly.
func (a *app) limitTime(ctx context.Context) (context.Context, error) {
	if a.timeout < 0 || a.batchSize < 0 {
		return ctx, usagef("--timeout and --batch-size cannot be negative")
	}
	ctx, cancel := context.WithCancel(ctx)
	a.releases = append(a.releases, cancel)
	if a.timeout > 0 {
		timer := time.AfterFunc(a.timeout, func() { a.timedOut.Store(true); cancel() })
		a.releases = append(a.releases, func() { timer.Stop() })
	}
	return ctx, nil
}

// releaseFrom runs and forgets all but the first releases.
func (a *app) releaseFrom(kept int) {
	for _, release := range slices.Backward(a.releases[kept:]) {
		release()
	}
	a.releases = a.releases[:kept]
}
