package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
)

// ClientConfig holds a client's settings. TaskQueue is required.
type ClientConfig struct {
	// TaskQueue is that of the workers.
	TaskQueue string
	// DataConverter is the one that the Temporal client was given, if any. It reads the heartbeats.
	DataConverter converter.DataConverter

	_ [0]func()
}

// Client starts and follows operations. It needs neither the cluster nor the thread, and is safe for
// concurrent use.
type Client struct {
	temporal client.Client
	config   ClientConfig
}

// NewClient checks the settings, with an error that matches [eserr.ErrInvalid]. It sends nothing.
func NewClient(temporal client.Client, config ClientConfig) (*Client, error) {
	if temporal == nil || config.TaskQueue == "" {
		return nil, fmt.Errorf("%w: a client needs a Temporal client and a TaskQueue", eserr.ErrInvalid)
	}
	if config.DataConverter == nil {
		config.DataConverter = converter.GetDefaultDataConverter()
	}
	return &Client{temporal: temporal, config: config}, nil
}

// Start begins an operation under a workflow id, or under a new one if that is empty. If a workflow of
// that id is running, the error matches [eserr.ErrBusy]. ctx limits only the start.
func (c *Client) Start(ctx context.Context, id string, request Request) (*Run, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	options := client.StartWorkflowOptions{ID: id, TaskQueue: c.config.TaskQueue, WorkflowExecutionErrorWhenAlreadyStarted: true}
	started, err := c.temporal.ExecuteWorkflow(ctx, options, OperationWorkflow, request)
	if sdk.IsWorkflowExecutionAlreadyStartedError(err) {
		return nil, fmt.Errorf("%w: the workflow %q is running", eserr.ErrBusy, id)
	}
	if err != nil {
		return nil, fmt.Errorf("start the %s: %w", request.Operation, err)
	}
	return c.Run(started.GetID()), nil
}

// Schedule keeps channels in step: at each interval, and at once, it runs the requests one after another.
// A round that is due while the last still runs is left out. A failure ends its round. A partial result does
// not, but after a partial publish that channel's hard refresh is left out: it would undo unpublished edits.
//
// The schedule lives in Temporal. The handle pauses, changes and deletes it.
func (c *Client) Schedule(ctx context.Context, id string, interval time.Duration, requests ...Request) (client.ScheduleHandle, error) {
	if err := checkSequence(requests); err != nil {
		return nil, err
	}
	if id == "" || interval < time.Second {
		return nil, fmt.Errorf("%w: a schedule needs an id, and an interval of at least a second", eserr.ErrInvalid)
	}
	handle, err := c.temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: id, Spec: client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: interval}}},
		Action:  &client.ScheduleWorkflowAction{ID: id, Workflow: SyncWorkflow, Args: []any{requests}, TaskQueue: c.config.TaskQueue},
		Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, TriggerImmediately: true,
	})
	if err != nil {
		return nil, fmt.Errorf("create the schedule %q: %w", id, err)
	}
	return handle, nil
}

// Run is the latest operation of one workflow id.
type Run struct {
	client *Client
	id     string
}

// Run finds an operation that any process started. It sends nothing.
func (c *Client) Run(id string) *Run { return &Run{client: c, id: id} }

// ID is the workflow's id.
func (r *Run) ID() string { return r.id }

// Wait returns the report once the operation has ended, with an error that matches those of package
// eserr as a channel's would. The report has no warnings, failures or reasons: see [WorkerConfig.OnReport].
// If ctx ends first, the operation goes on.
func (r *Run) Wait(ctx context.Context) (report adapter.Report, err error) {
	err = r.client.temporal.GetWorkflow(ctx, r.id, "").Get(ctx, &report)
	if err == nil {
		return report, nil
	}
	var ending interface {
		error
		HasDetails() bool
		Details(...any) error
	}
	if !errors.As(err, &ending) {
		return report, fmt.Errorf("wait for the workflow %q: %w", r.id, errors.Join(ctx.Err(), err))
	}
	cause := kindError{kindReceived(err)}
	if !ending.HasDetails() {
		return report, cause
	}
	if err := ending.Details(&report); err != nil {
		return report, errors.Join(cause, err)
	}
	return report, fmt.Errorf("%s: %w", report.Operation, cause)
}

// Cancel asks the operation to stop after the batches in hand, and to release the channel. It does not wait.
func (r *Run) Cancel(ctx context.Context) error {
	if err := r.client.temporal.CancelWorkflow(ctx, r.id, ""); err != nil {
		return fmt.Errorf("cancel the workflow %q: %w", r.id, err)
	}
	return nil
}

// Progress says how far an operation has got. Its Stage is empty before the plan and after the last part.
type Progress struct {
	adapter.Progress
	// Parts is the number of parts in the stage, and PartsDone of those that have ended.
	Parts     int `json:"parts"`
	PartsDone int `json:"partsDone"`

	_ [0]func()
}

func (p Progress) plus(beat engine.Beat) Progress {
	p.Counts, p.Links = added(p.Counts, beat.Records), added(p.Links, beat.Links)
	p.Done += beat.Records.Total() + beat.Links.Total()
	return p
}

func added(c adapter.Counts, more engine.Counts) adapter.Counts {
	return adapter.Counts{
		Created: c.Created + more.Created, Updated: c.Updated + more.Updated, Deleted: c.Deleted + more.Deleted,
		Unchanged: c.Unchanged + more.Unchanged, Skipped: c.Skipped + more.Skipped, Conflicts: c.Conflicts + more.Conflicts,
		Failed: c.Failed + more.Failed, InSync: c.InSync + more.InSync, Different: c.Different + more.Different,
		OnlyInIndex: c.OnlyInIndex + more.OnlyInIndex, OnlyInThread: c.OnlyInThread + more.OnlyInThread,
	}
}

// Progress asks the workflow, which takes a worker, and adds the last heartbeat of each running part.
func (r *Run) Progress(ctx context.Context) (progress Progress, err error) {
	// In this order, a part that ends in between is missed once, and never counted twice.
	answer, err := r.client.temporal.QueryWorkflow(ctx, r.id, "", ProgressQuery)
	if err == nil {
		err = answer.Get(&progress)
	}
	if err != nil {
		return Progress{}, fmt.Errorf("query the workflow %q: %w", r.id, err)
	}
	description, err := r.client.temporal.DescribeWorkflow(ctx, r.id, "")
	if err != nil {
		return Progress{}, fmt.Errorf("describe the workflow %q: %w", r.id, err)
	}
	for _, pending := range description.RawResponse.GetPendingActivities() {
		if pending.GetActivityType().GetName() != partActivity || pending.GetHeartbeatDetails() == nil {
			continue
		}
		var beat engine.Beat
		if err := r.client.config.DataConverter.FromPayloads(pending.GetHeartbeatDetails(), &beat); err != nil {
			return Progress{}, fmt.Errorf("read a heartbeat of the workflow %q: %w", r.id, err)
		}
		progress = progress.plus(beat)
	}
	return progress, nil
}
