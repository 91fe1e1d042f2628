package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/indexcopy"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// copyLease is short, since the run after a kill waits for it while writes may be blocked.
const copyLease = 5 * time.Second

// Endpoint is an index, alias, data stream or wildcard on some cluster.
type Endpoint struct {
	// Transport reaches the cluster. In the second endpoint of two, nil means the first one's cluster.
	Transport esapi.Transport
	Index     string
	// Type chooses a mapping type on Elasticsearch 6.8, in the first endpoint. An index that has several needs it.
	Type string

	_ [0]func()
}

// PairOptions holds what both a copy and a diff take.
type PairOptions struct {
	// Log and OnProgress are as in [Options]. In the log, the side "index" is the first endpoint, and
	// "thread" the second.
	Log        verify.Log
	OnProgress func(Progress)
	// These are as in [Config].
	BatchSize    int
	Retry        *esretry.Policy
	SilenceLimit time.Duration
	Logger       *slog.Logger

	_ [0]func()
}

// CopyOptions holds the options of a copy. Ledger is required.
type CopyOptions struct {
	PairOptions
	// Ledger keeps what has been copied, as a channel that is named after both indices.
	Ledger thread.Ledger
	// Schema is the body of the request that makes the target. Settings or mappings that it lacks are the source's.
	Schema json.RawMessage
	// Query, such as {"term":{"crew":1}}, chooses the documents. Every run then compares them all.
	Query json.RawMessage
	// Merge allows a target that holds other documents. Those with the source's ids are overwritten.
	Merge bool
	// AllowMassDelete is as in [PublishOptions].
	AllowMassDelete bool
	// Follow goes on copying each change, through outages, until a swap or the end of the context. That end is no
	// error once everything has been copied.
	Follow bool
	// Swap names an alias of the source, to which applications write. Once the target has caught up, writes are
	// blocked for a moment and all of the source's aliases move to the target. The source stays blocked.
	Swap string
	// TakeOver allows Swap to name the source itself, which the swap then deletes.
	TakeOver bool
	// BlockLimit is how long a swap may block writes before it is given up. Zero means 30 seconds.
	BlockLimit time.Duration

	_ [0]func()
}

// Copy makes the target equal to the source: its mapping and settings, and each document's id, routing and bytes.
// It makes the target, or takes one that is empty. After a kill it resumes, and a later call moves only what has
// changed, deletes included. The report's warnings say what the target could not take.
func Copy(ctx context.Context, source, target Endpoint, options CopyOptions) (Report, error) {
	pair, err := newPair(source, target, options.PairOptions)
	if err = cmp.Or(err, options.check(target)); err != nil {
		return Report{}.finished(ctx, engine.Result{}, err), failureOf(ctx, Copying, err)
	}
	config := &pair.config
	config.Ledger, config.Lease, config.Copy.Recorded = options.Ledger, copyLease, true
	request := indexcopy.Request{
		Merge: options.Merge, Follow: options.Follow, Swap: options.Swap, TakeOver: options.TakeOver,
		BlockLimit:      cmp.Or(options.BlockLimit, 30*time.Second),
		AllowMassDelete: options.AllowMassDelete, OneCluster: target.Transport == nil, Observer: observerOf(options.OnProgress),
	}
	if len(options.Query) > 0 {
		config.Copy.Query = options.Query
	}
	if len(options.Schema) > 0 {
		request.Schema = options.Schema
	}
	if config.Channel, err = indexcopy.Channel(ctx, *config); err != nil {
		return Report{Operation: Copying}.finished(ctx, engine.Result{}, err), failureOf(ctx, Copying, err)
	}
	return pair.account(ctx, engine.Request{Operation: Copying}, time.Now(), func(ctx context.Context) (engine.Result, error) {
		result, err := indexcopy.Copy(ctx, *config, request)
		return result, failureOf(ctx, Copying, err)
	})
}

func (o CopyOptions) check(target Endpoint) error {
	schema, schemaErr := mapping.ParseObject(o.Schema)
	_, queryErr := mapping.ParseObject(o.Query)
	var problem error
	switch {
	case o.Ledger == nil:
		problem = errors.New("a copy needs a Ledger")
	case schemaErr != nil:
		problem = fmt.Errorf("the schema is %w", schemaErr)
	case queryErr != nil:
		problem = fmt.Errorf("the query is %w", queryErr)
	case slices.ContainsFunc(schema, func(part mapping.Member) bool { return part.Name != "settings" && part.Name != "mappings" }):
		problem = errors.New(`the schema can have only "settings" and "mappings"`)
	case o.BlockLimit < 0:
		problem = errors.New("BlockLimit (--block-limit) is negative")
	case o.TakeOver && o.Swap == "":
		problem = errors.New("TakeOver (--take-over) goes with a swap")
	default:
		declared := plan.Declaration{Settings: schema.Get("settings"), Mappings: schema.Get("mappings")}
		if problem = declared.Check(); problem != nil {
			problem = fmt.Errorf("the schema: %w", problem)
		} else if problem = mapping.CheckIndexName(target.Index); problem != nil {
			problem = fmt.Errorf("the target %q: %w", target.Index, problem)
		}
	}
	if problem == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", eserr.ErrInvalid, problem)
}

// newPair gives a channel that serves one copy or diff.
func newPair(first, second Endpoint, options PairOptions) (*Channel, error) {
	settings := Config{
		Name: "diff", Transport: first.Transport, Indices: mapping.Indices{{Index: first.Index}}, BatchSize: options.BatchSize,
		Retry: options.Retry, SilenceLimit: options.SilenceLimit, Logger: options.Logger,
	}
	err := settings.checkPace()
	switch {
	case first.Transport == nil:
		err = errors.New("the first endpoint needs a Transport")
	case first.Index == "" || second.Index == "":
		err = errors.New("each endpoint needs an Index")
	case second.Type != "":
		err = errors.New("only the first endpoint can have a Type")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", eserr.ErrInvalid, err)
	}
	config := settings.resolved()
	config.Log, config.Logger = options.Log, cmp.Or(options.Logger, slog.Default())
	config.Copy = &plan.Copy{Source: first.Index, Target: second.Index, Type: first.Type, Transport: second.Transport}
	if second.Transport == nil {
		config.Copy.Transport = first.Transport
	}
	return &Channel{config: config, telemetry: newTelemetry()}, nil
}
