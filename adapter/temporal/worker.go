package temporal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/verify"
)

const (
	defaultParts = 4
	// stopLimit has room for the batches that are being written.
	stopLimit = 10 * time.Second
)

// WorkerConfig holds a worker's settings. TaskQueue and Channels are required.
type WorkerConfig struct {
	// TaskQueue is for this package alone. Parts go to a second queue, whose name has "-parts" added.
	TaskQueue string
	// Channels must have the same settings, thread and ledger on every worker of the queue.
	Channels []*adapter.Channel
	// Parts is how many parts this worker runs at a time, each with a batch in memory. Zero means 4.
	Parts int
	// Log receives the item log of the parts that run here, one call at a time. Its context is an
	// activity's, so activity.GetInfo names the workflow. It may be nil.
	Log verify.Log
	// OnReport receives the whole report of each operation, with its messages, on one of the workers and
	// at least once. Its context is an activity's too. It may be nil.
	OnReport func(context.Context, adapter.Report)

	_ [0]func()
}

// Worker runs the workflows and their parts.
type Worker struct {
	client     client.Client
	queue      string
	parts      int
	activities *activities
}

// NewWorker checks the settings, with an error that matches [eserr.ErrInvalid]. It sends nothing.
func NewWorker(temporal client.Client, config WorkerConfig) (*Worker, error) {
	switch {
	case temporal == nil || config.TaskQueue == "" || len(config.Channels) == 0 || slices.Contains(config.Channels, nil):
		return nil, fmt.Errorf("%w: a worker needs a Temporal client, a TaskQueue and Channels", eserr.ErrInvalid)
	case config.Parts < 0:
		return nil, fmt.Errorf("%w: Parts is negative", eserr.ErrInvalid)
	}
	a := &activities{channels: map[string]*adapter.Channel{}, onReport: config.OnReport}
	if config.Log != nil {
		a.log = &serialLog{log: config.Log}
	}
	for _, channel := range config.Channels {
		name := lent.Config(channel, nil).Channel
		if a.channels[name] != nil {
			return nil, fmt.Errorf("%w: two channels have the name %q", eserr.ErrInvalid, name)
		}
		a.channels[name] = channel
	}
	return &Worker{client: temporal, queue: config.TaskQueue, parts: cmp.Or(config.Parts, defaultParts), activities: a}, nil
}

// partsQueue keeps long parts from holding up the short steps and the lease.
func partsQueue(queue string) string { return queue + "-parts" }

// Run works until ctx ends, and then returns nil. Its parts stop after their batch, and resume elsewhere.
func (w *Worker) Run(ctx context.Context) error {
	fatal := make(chan error, 2)
	options := worker.Options{WorkerStopTimeout: stopLimit, OnFatalError: func(err error) { fatal <- err }}
	for _, channel := range w.activities.channels {
		interval := beatInterval(lent.Config(channel, nil).Lease)
		options.MaxHeartbeatThrottleInterval = min(cmp.Or(options.MaxHeartbeatThrottleInterval, interval), interval)
	}
	a, steps := w.activities, worker.New(w.client, w.queue, options)
	steps.RegisterWorkflowWithOptions(operationWorkflow, workflow.RegisterOptions{Name: OperationWorkflow})
	steps.RegisterWorkflowWithOptions(syncWorkflow, workflow.RegisterOptions{Name: SyncWorkflow})
	steps.RegisterActivityWithOptions(a.begin, activity.RegisterOptions{Name: beginActivity})
	steps.RegisterActivityWithOptions(a.hold, activity.RegisterOptions{Name: holdActivity})
	steps.RegisterActivityWithOptions(a.turn, activity.RegisterOptions{Name: turnActivity})
	steps.RegisterActivityWithOptions(a.report, activity.RegisterOptions{Name: reportActivity})
	steps.RegisterActivityWithOptions(a.end, activity.RegisterOptions{Name: endActivity})

	options.MaxConcurrentActivityExecutionSize, options.DisableWorkflowWorker = w.parts, true
	parts := worker.New(w.client, partsQueue(w.queue), options)
	parts.RegisterActivityWithOptions(a.part, activity.RegisterOptions{Name: partActivity})

	for _, each := range []worker.Worker{steps, parts} {
		if err := each.Start(); err != nil {
			return fmt.Errorf("start the worker: %w", err)
		}
		defer each.Stop()
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return fmt.Errorf("the worker cannot go on: %w", err)
	}
}

// serialLog gives a log one call at a time, as it is promised.
type serialLog struct {
	mu  sync.Mutex
	log verify.Log
}

func (l *serialLog) Write(ctx context.Context, entries []verify.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(ctx, entries)
}
