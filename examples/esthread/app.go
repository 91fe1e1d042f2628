package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/control"
	"github.com/esthread/esthread/relations"
)

// app is what every command is given: the streams, the environment and the general flags.
type app struct {
	stdin  io.Reader
	stdout *output
	stderr io.Writer
	getenv func(string) string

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

	compress bool
	silence  time.Duration

	controlIndex, relationsIndex string

	// opened is --database, once it has been.
	opened database

	// printing lets one goroutine at a time print a message.
	printing     sync.Mutex
	firstFailure sync.Once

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
	flags.StringVar(&a.url, "url", "", "the server: a host, host:port, `URL` or Cloud ID (default $ELASTICSEARCH_URL)")
	flags.StringVar(&a.caCert, "ca-cert", "", "PEM `FILE` of the certificate authority to trust")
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
	flags.BoolP("help", "h", false, "print this help")
	return flags
}

// connect returns a transport to the server, which is closed when the command ends.
func (a *app) connect() (transport, error) {
	if err := a.unusable["url"]; err != nil {
		return transport{}, err
	}
	address := cmp.Or(a.url, a.getenv("ELASTICSEARCH_URL"))
	if address == "" {
		return transport{}, usagef("no server was named: give --url, or set ELASTICSEARCH_URL")
	}
	return a.connectTo(address, "ELASTICSEARCH_", a.caCert)
}

// connectTo takes the secrets from the variables that begin with a prefix.
func (a *app) connectTo(address, prefix, caCert string) (transport, error) {
	client, err := connect.New(connect.Config{
		URL:        address,
		Username:   a.getenv(prefix + "USERNAME"),
		Password:   a.getenv(prefix + "PASSWORD"),
		APIKey:     a.getenv(prefix + "API_KEY"),
		CACertFile: caCert,
		Compress:   a.compress,
	})
	if err != nil {
		return transport{}, usageError{err}
	}
	a.releases = append(a.releases, client.Close)
	return transport{client, a}, nil
}

// releaseFrom runs and forgets all but the first releases.
func (a *app) releaseFrom(kept int) {
	for _, release := range slices.Backward(a.releases[kept:]) {
		release()
	}
	a.releases = a.releases[:kept]
}

// messagef prints one line to standard error, whatever its arguments hold.
func (a *app) messagef(format string, arguments ...any) {
	a.printing.Lock()
	defer a.printing.Unlock()
	_, _ = fmt.Fprintln(a.stderr, "esthread:", asText(fmt.Sprintf(format, arguments...)))
}
