// Package engine carries out a channel's operations.
//
// An operation is a plan, stages of parts, and a finish. Plans, parts and their progress are plain data,
// so that a part can run in another process and resume from its cursor. The parts of a stage are
// independent, and a stage begins when the one before it has ended.
//
// Every part does the same thing with the records that it comes across: it loads both sides, decides,
// and acts (settle.go). Parts differ in how they come across them: a full run sweeps the ledger, the
// thread and the indices (sweep.go), and a delta run turns both change feeds into unsettled records
// and visits those (collect.go).
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Config is a channel's settings, checked and with every default filled in.
type Config struct {
	Channel   string
	Transport esapi.Transport
	Reader    thread.Reader
	// Thread is nil in a mirror. Linker and Feed are nil where the host has none.
	Thread thread.Thread
	Linker thread.Linker
	Feed   thread.Feed
	Ledger thread.Ledger

	Indices        mapping.Indices
	Shapes         mapping.Shapes
	ControlIndex   string
	RelationsIndex string
	IndexSettings  json.RawMessage

	// BatchSize is the size of a page. A scan joins pages of small documents, up to LargestBatch.
	BatchSize, LargestBatch int

	Retry   retry.Policy
	Silence time.Duration
	Lease   time.Duration
	Logger  *slog.Logger
	// Log may be nil.
	Log verify.Log
}

func (c *Config) mirror() bool { return c.Thread == nil }

// Operation names what a run does.
type Operation = verify.Operation

// The operations.
const (
	Publish     Operation = "publish"
	Refresh     Operation = "refresh"
	SoftRefresh Operation = "soft-refresh"
	Verify      Operation = "verify"
	Reset       Operation = "reset"
)

// Request is an operation with its options.
type Request struct {
	Operation       Operation
	Overwrite       bool
	Merge           bool
	All             bool
	DryRun          bool
	AllowMassDelete bool
	Full            bool
	IDs             []string
	Orphans         bool `json:",omitzero"`
}

// writes reports whether the run takes the lease and changes anything, the ledger included.
func (r Request) writes() bool { return !r.DryRun && r.Operation != Verify }

func (r Request) refreshes() bool { return r.Operation == Refresh || r.Operation == SoftRefresh }

// Engine runs one operation, or parts of one, on one goroutine.
type Engine struct {
	Config
	cluster   *cluster.Cluster
	control   *control.Index
	relations *linkindex.Index
	store     *state.Store
	shapes    map[string]*shape
	// copyIndices gives the shape of each index that holds copies, or "" where that is not known.
	copyIndices map[string]string
	// shapesInUse says of the shapes that were looked for whether any item has them.
	shapesInUse map[string]bool
	// journal is nil unless the run is shared between processes.
	journal *journal
}

// New sends no request.
func New(config Config) (*Engine, error) {
	config.Transport = wire.Watch(config.Transport, wire.Patience{Silence: config.Silence, Logger: config.Logger})
	server, err := cluster.New(config.Transport, config.Retry, config.BatchSize, config.Logger)
	if err != nil {
		return nil, err
	}
	e := &Engine{Config: config, cluster: server, store: state.New(config.Ledger, config.Channel), shapes: map[string]*shape{}, shapesInUse: map[string]bool{}}
	retries := cmp.Or(config.Retry.Retries, -1)
	e.control, err = control.Open(config.Transport, config.ControlIndex, retries, config.Retry.Delay)
	if err != nil {
		return nil, err
	}
	e.relations, err = linkindex.Open(config.Transport, config.RelationsIndex, retries, config.Retry.Delay)
	return e, err
}

func (e *Engine) rules(request Request) decide.Rules {
	rules := decide.Rules{Operation: decide.HardRefresh, Overwrite: request.Overwrite, Merge: request.Merge}
	switch {
	case e.mirror():
		rules.Operation = decide.Mirror
	case request.Operation == Publish:
		rules.Operation = decide.Publish
	case request.Operation == SoftRefresh:
		rules.Operation = decide.SoftRefresh
	}
	return rules
}

// gracePeriod is how long work that is under way may outlast its context. Cutting a write off would
// leave its mark, and so turn a clean stop into conflicts.
const gracePeriod = 2 * time.Second

func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return graceful, func() { stop(); cancel() }
}
