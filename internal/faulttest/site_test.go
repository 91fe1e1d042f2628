//go:build unix

package faulttest

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

const (
	channelName = "fleet"
	shortLease  = 400 * time.Millisecond
)

// The indices of a site, after its prefix. The index of tools does not exist until a refresh needs it.
const (
	ships          = "-ships"
	parts          = "-parts"
	tools          = "-tools"
	controlIndex   = "-control"
	relationsIndex = "-relations"
)

// site is where a channel keeps everything. It is plain data, to be handed to another process.
type site struct {
	Prefix      string
	Driver, DSN string
	LogFile     string
}

// host is a process's hold on a site.
type host struct {
	site
	db     *sql.DB
	store  *sqlstore.Store
	ledger thread.Ledger
	log    *os.File
}

func (s site) open(ctx context.Context) (*host, error) {
	db, err := sql.Open(s.Driver, s.DSN)
	if err != nil {
		return nil, err
	}
	h := &host{site: s, db: db}
	if h.store, err = sqlstore.Open(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if h.ledger, err = sqlstore.OpenLedger(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if h.log, err = os.OpenFile(s.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	// A killed run can leave half a line.
	_, err = h.log.WriteString("\n")
	return h, err
}

func (h *host) close() error { return errors.Join(h.log.Close(), h.db.Close()) }

// config has small batches, so that every stage takes several.
func (h *host) config(transport esapi.Transport) adapter.Config {
	return adapter.Config{
		Name: channelName, Transport: transport, Thread: h.store.Channel(channelName), Ledger: h.ledger,
		// The index of parts is listed, so that a copy without its control entry would be published as a duplicate.
		Indices:      mapping.Indices{{Index: h.Prefix + ships}, {Index: h.Prefix + parts}},
		ControlIndex: h.Prefix + controlIndex, RelationsIndex: h.Prefix + relationsIndex,
		IndexSettings: []byte(`{"number_of_replicas":0}`),
		BatchSize:     7, Retries: 2, RetryDelay: time.Millisecond, Lease: shortLease,
		Logger: slog.New(slog.DiscardHandler),
	}
}

// options hides the log file's Sync: the page cache outlives a killed process.
func (h *host) options() adapter.Options {
	return adapter.Options{Log: verify.NewJSONLog(struct{ io.Writer }{h.log})}
}

func run(ctx context.Context, op operation, config adapter.Config, options adapter.Options) (adapter.Report, error) {
	channel, err := adapter.New(config)
	if err != nil {
		return adapter.Report{}, err
	}
	return op.on(ctx, channel, options, false)
}

// stepper is called before and after every write of a run: to the server, the thread, the ledger and
// the item log. Those of the lease do not count, as they follow the clock.
type stepper func(step string)

func (s stepper) around(write string) (after func()) {
	s("before " + write)
	return func() { s("after " + write) }
}

// runInSteps is run with a stepper.
func (h *host) runInSteps(ctx context.Context, op operation, config adapter.Config, step stepper) (adapter.Report, error) {
	options := h.options()
	options.Log = steppedLog{options.Log, step}
	config.Transport = steppedTransport{config.Transport, step}
	config.Thread = steppedThread{h.store.Channel(channelName), step}
	config.Ledger = steppedLedger{config.Ledger, step}
	return run(ctx, op, config, options)
}

type steppedLog struct {
	verify.Log
	step stepper
}

func (s steppedLog) Write(ctx context.Context, entries []verify.Entry) error {
	defer s.step.around("log")()
	return s.Log.Write(ctx, entries)
}

type steppedTransport struct {
	esapi.Transport
	step stepper
}

func (s steppedTransport) Perform(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		defer s.step.around("new index")()
	} else if strings.HasSuffix(request.URL.Path, "/_bulk") {
		defer s.step.around("bulk")()
	}
	return s.Transport.Perform(request)
}

type steppedThread struct {
	*sqlstore.View
	step stepper
}

func (s steppedThread) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	defer s.step.around("thread")()
	return s.View.Apply(ctx, request)
}

func (s steppedThread) ApplyLinks(ctx context.Context, request thread.ApplyLinksRequest) ([]thread.Result, error) {
	defer s.step.around("thread")()
	return s.View.ApplyLinks(ctx, request)
}

type steppedLedger struct {
	thread.Ledger
	step stepper
}

func (s steppedLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	if !touchesLease(swaps) {
		defer s.step.around("ledger")()
	}
	return s.Ledger.CompareAndSwap(ctx, swaps)
}

func touchesLease(swaps []thread.Swap) bool {
	return slices.ContainsFunc(swaps, func(swap thread.Swap) bool { return strings.HasSuffix(swap.Key, "/lease") })
}
