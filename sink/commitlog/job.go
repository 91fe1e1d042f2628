package commitlog

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/sink"
)

const (
	maxChunkSize = 10_000
	// loneChunks is how many chunks of a sweep go alone. More than that is a backlog, which small
	// requests would drain slowly.
	loneChunks = 10
)

// JobConfig holds a job's settings. Logs and Sink.Transport are required.
type JobConfig struct {
	Logs []*Log
	// Sink holds the writer's settings. Workers is the number of chunks of a log that a sweep has
	// under way, and ReadBack is ignored.
	Sink sink.Config
	// Interval is the time between sweeps. Zero means 30 seconds.
	Interval time.Duration
	// ChunkSize is the number of entities that are handled together. Zero means 100. After a sweep's
	// first ten chunks, as many go together as fit in Sink.BatchItems, up to 1000 entities.
	ChunkSize int
	// Logger is told of parked entries, and of failures in the background. Nil means slog's default.
	Logger *slog.Logger

	_ [0]func()
}

// Job indexes the entries of its logs. It is safe for concurrent use.
type Job struct {
	interval time.Duration
	feeders  []*feeder
}

// feeder indexes one log.
type feeder struct {
	*Log

	client             *sink.Client
	wire               *wire.Client
	timeout            time.Duration
	logger             *slog.Logger
	chunkSize, workers int
	// backlogSize is the number of entities in the chunks that go together.
	backlogSize int

	// turn is held for a sweep, and passes on the entity after which the last one broke off.
	turn chan string
}

// NewJob checks the settings. Nothing is indexed before Run or Sweep.
func NewJob(config JobConfig) (*Job, error) {
	switch {
	case len(config.Logs) == 0 || slices.Contains(config.Logs, nil):
		return nil, invalid("a job needs Logs, and none can be nil")
	case config.Interval < 0:
		return nil, invalid("Interval is negative")
	case config.ChunkSize < 0 || config.ChunkSize > maxChunkSize:
		return nil, invalid("ChunkSize is %d, and must be from 1 to %d", config.ChunkSize, maxChunkSize)
	}
	given, err := sink.NewClient(config.Sink)
	if err != nil {
		return nil, err
	}
	settings := given.Config()
	workers := settings.Workers
	settings.Workers = 1 // One lane keeps a chunk's entries in order.
	//nolint:staticcheck // A host may still give the deprecated settings.
	reader := &wire.Client{Transport: settings.Transport, Retry: retry.From(settings.Retry, settings.Retries, settings.RetryDelay, 0)}

	job := &Job{interval: cmp.Or(config.Interval, 30*time.Second)}
	for i, log := range config.Logs {
		if slices.ContainsFunc(config.Logs[:i], func(other *Log) bool { return other.Name() == log.Name() }) {
			return nil, invalid("two logs are named %q", log.Name())
		}
		// History reads back only under an id that the server chose. In latest.go a conflict must stay one.
		if settings.ReadBack = sink.ReadBackAlways; log.config.Mode == Latest {
			settings.ReadBack = sink.ReadBackNever
		}
		client, err := sink.NewClient(settings)
		if err != nil {
			return nil, err
		}
		f := &feeder{
			Log: log, client: client, wire: reader, timeout: settings.RequestTimeout,
			logger:    cmp.Or(config.Logger, slog.Default()).With("log", log.Name()),
			chunkSize: cmp.Or(config.ChunkSize, 100), workers: workers, turn: make(chan string, 1),
		}
		f.backlogSize = max(min(settings.BatchItems, pageSize)/f.chunkSize, 1) * f.chunkSize
		f.turn <- ""
		job.feeders = append(job.feeders, f)
	}
	return job, nil
}

// Run sweeps at once and then periodically, and indexes entities as their logs are notified. It
// returns when ctx has ended and its work has stopped. What it did not finish stays in the logs.
func (j *Job) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, f := range j.feeders {
		group.Go(func() { f.sweepEvery(ctx, j.interval) })
		group.Go(func() { f.followCommits(ctx) })
	}
	group.Wait()
}

// Sweep goes through every log once, for a host that has a scheduler of its own. Without an error,
// all that was committed before the call is indexed or parked.
func (j *Job) Sweep(ctx context.Context) error {
	failures := make([]error, len(j.feeders))
	var group sync.WaitGroup
	for i, f := range j.feeders {
		group.Go(func() { failures[i] = f.sweep(ctx) })
	}
	group.Wait()
	return errors.Join(failures...)
}

func (f *feeder) sweepEvery(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		f.warn(ctx, f.sweep(ctx))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (f *feeder) followCommits(ctx context.Context) {
	for {
		select {
		case <-f.wake:
		case <-ctx.Done():
			return
		}
		for chunk := range slices.Chunk(f.takeNotified(), f.chunkSize) {
			if _, err := f.index(ctx, chunk); err != nil {
				f.warn(ctx, err)
				break
			}
		}
	}
}

func (f *feeder) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		f.logger.WarnContext(ctx, "commit log entries wait for the next sweep", "error", err)
	}
}

// sweep breaks off when a chunk gets nowhere, as in an outage. The next one starts behind that chunk,
// so that an entity which always fails cannot starve those after it.
func (f *feeder) sweep(ctx context.Context) error {
	var resume string
	select {
	case resume = <-f.turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { f.turn <- resume }()

	var restErr, err error
	if resume != "" {
		if resume, restErr = f.sweepAfter(ctx, resume); resume != "" {
			return restErr
		}
	}
	resume, err = f.sweepAfter(ctx, "")
	return cmp.Or(err, restErr)
}

// sweepAfter keeps no mark of what is done: a row can commit long after those with higher numbers.
func (f *feeder) sweepAfter(ctx context.Context, after string) (brokeOffAt string, err error) {
	var (
		group   sync.WaitGroup
		mu      sync.Mutex
		stalled bool
	)
	note := func(progressed bool, failure error) (goOn bool) {
		mu.Lock()
		defer mu.Unlock()
		err, stalled = cmp.Or(err, failure), stalled || failure != nil && !progressed
		return !stalled
	}
	slots := make(chan struct{}, f.workers)
	for size, listed := f.chunkSize, 0; ; listed++ {
		if listed == loneChunks {
			size = f.backlogSize
		}
		if slots <- struct{}{}; !note(false, nil) {
			brokeOffAt = after
			break
		}
		chunk, failure := f.config.Store.Entities(ctx, EntityQuery{Log: f.Name(), After: after, Limit: size})
		if note(false, f.failure("list", failure)); failure != nil || len(chunk) == 0 {
			break
		}
		after = chunk[len(chunk)-1]
		group.Go(func() {
			note(f.index(ctx, chunk))
			<-slots
		})
	}
	group.Wait()
	return brokeOffAt, err
}

// index handles all records of the entities, and reports whether it settled any.
func (f *feeder) index(ctx context.Context, entities []string) (progressed bool, err error) {
	if f.config.Mode == Latest {
		return f.indexLatest(ctx, entities)
	}
	return f.indexHistory(ctx, entities)
}

// park sets aside the records that the server rejected; each has its Reason.
func (f *feeder) park(ctx context.Context, records []Record) error {
	if err := f.mark(ctx, records, Parked); err != nil {
		return err
	}
	for _, record := range records {
		f.logger.WarnContext(ctx, "parked a commit log entry that the server rejected", "entity", record.Entity, "id", record.ID)
	}
	return nil
}
