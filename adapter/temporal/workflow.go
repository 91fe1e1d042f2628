package temporal

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/engine"
)

// The names by which other workflows and Temporal's own tools reach this package.
const (
	// OperationWorkflow takes a [Request] and gives an [adapter.Report], as [Run.Wait] describes it. If
	// it fails or is canceled, that report is the error's details.
	OperationWorkflow = "esthread.Operation"
	// SyncWorkflow takes a list of requests, runs them as [Client.Schedule] describes, and gives their reports.
	SyncWorkflow = "esthread.Sync"
	// ProgressQuery gives an operation's [Progress], counting the parts that have ended.
	ProgressQuery = "esthread.progress"
)

const (
	// longestHistory is the number of events after which a workflow lets its parts end, and continues as new.
	longestHistory = 4000
	// unlimited stands for no time limit on a step. Heartbeats tell whether it is alive.
	unlimited = 365 * 24 * time.Hour
	// firstPatience is the heartbeat timeout until the channel's lease is known.
	firstPatience = 15 * time.Second
)

// position is all that an operation knows, and what it passes on when it continues as new.
type position struct {
	Run     string
	Started time.Time
	Begun   *begun
	// Turns is the number of turns taken. Of the last one's parts, Next have been sent out and Done have
	// ended, and their counts are added to the turn's.
	Turns      int
	Turn       engine.Turn
	Next, Done int
}

type operation struct {
	request Request
	at      position
	// advanced says that this history has seen a step end, so that continuing as new cannot go in circles.
	advanced bool
}

// operationWorkflow is started with the request alone.
func operationWorkflow(ctx workflow.Context, request Request, at position) (adapter.Report, error) {
	if err := request.check(); err != nil {
		return adapter.Report{}, kindOf(refusal{err}).failure()
	}
	if at.Run == "" {
		// Records carry the name, so it is short.
		sum := sha256.Sum256([]byte(workflow.GetInfo(ctx).OriginalRunID))
		at.Run, at.Started = base32.StdEncoding.EncodeToString(sum[:])[:10], workflow.Now(ctx).UTC()
	}
	o := &operation{request: request, at: at}
	if err := workflow.SetQueryHandler(ctx, ProgressQuery, func() (Progress, error) { return o.progress(), nil }); err != nil {
		return adapter.Report{}, err
	}
	finished, err := o.drive(ctx)
	if !finished && err == nil {
		if err = ctx.Err(); err == nil {
			return adapter.Report{}, workflow.NewContinueAsNewError(ctx, OperationWorkflow, request, o.at)
		}
	}
	return o.conclude(ctx, err)
}

func (o *operation) ref() runRef { return runRef{Channel: o.request.Channel, Run: o.at.Run} }

// options are those of a step that the workflow waits for, also after it is canceled.
func (o *operation) options() workflow.ActivityOptions {
	patience := firstPatience
	if o.at.Begun != nil {
		// A lease is renewed four times in its life, so it outlasts this wait for a lost worker.
		patience = o.at.Begun.Lease / 2
	}
	return workflow.ActivityOptions{
		StartToCloseTimeout: unlimited, HeartbeatTimeout: patience, WaitForCancellation: true,
		RetryPolicy: &sdk.RetryPolicy{InitialInterval: patience / 10, MaximumInterval: time.Minute, MaximumAttempts: o.request.attempts()},
	}
}

func (o *operation) step(ctx workflow.Context, name string, input any) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, o.options()), name, input)
}

// drive takes turns and runs their parts, until the run finishes or the history is long enough.
func (o *operation) drive(ctx workflow.Context) (finished bool, err error) {
	if o.at.Begun == nil {
		if err := o.step(ctx, beginActivity, beginInput{o.ref(), o.request}).Get(ctx, &o.at.Begun); err != nil {
			return false, err
		}
	}
	work, stop := workflow.WithCancel(ctx)
	defer stop()
	if o.at.Begun.Leased {
		var lost error
		// The lease outlasts a cancellation, until the parts have stopped.
		holding, letGo := workflow.NewDisconnectedContext(ctx)
		held := o.hold(holding)
		workflow.Go(holding, func(ctx workflow.Context) {
			if err := held.Get(ctx, nil); !sdk.IsCanceledError(err) {
				lost = cmp.Or(err, leaseLost.failure())
				stop()
			}
		})
		defer func() {
			if letGo(); !finished {
				err = cmp.Or(lost, err)
			}
		}()
	}
	for !o.full(ctx) {
		if o.at.Done < o.at.Turn.Parts {
			if err := o.runParts(work); err != nil {
				return false, err
			}
			continue
		}
		var turn engine.Turn
		if err := o.step(work, turnActivity, turnInput{o.ref(), o.at.Turns}).Get(ctx, &turn); err != nil {
			return false, err
		}
		o.at.Turns, o.at.Turn, o.at.Next, o.at.Done, o.advanced = o.at.Turns+1, turn, 0, 0, true
		if turn.Stage == "" {
			return true, nil
		}
	}
	return false, nil
}

// hold starts the one activity that renews the lease. Unlike a timer, it adds nothing to the history.
func (o *operation) hold(ctx workflow.Context) workflow.Future {
	options := o.options()
	options.WaitForCancellation = false
	options.RetryPolicy.MaximumAttempts, options.RetryPolicy.BackoffCoefficient = 0, 1
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), holdActivity, o.ref())
}

func (o *operation) full(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return o.advanced && (info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() >= longestHistory)
}

// runParts sends out the turn's parts while the history has room. It returns once none is running.
func (o *operation) runParts(ctx workflow.Context) (err error) {
	options := o.options()
	options.TaskQueue = partsQueue(workflow.GetInfo(ctx).TaskQueueName)
	parts, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer stop()
	selector := workflow.NewSelector(ctx)
	for running := 0; ; running-- {
		for ; err == nil && running < o.request.parallel() && o.at.Next < o.at.Turn.Parts && !o.full(ctx); running++ {
			part := workflow.ExecuteActivity(parts, partActivity, partInput{o.ref(), o.at.Turns - 1, o.at.Next})
			o.at.Next++
			selector.AddFuture(part, func(part workflow.Future) {
				var done engine.Beat
				if failure := part.Get(ctx, &done); failure != nil {
					err = cmp.Or(err, failure)
					stop()
					return
				}
				o.at.Turn.Records, o.at.Turn.Links = sum(o.at.Turn.Records, done.Records), sum(o.at.Turn.Links, done.Links)
				o.at.Done, o.advanced = o.at.Done+1, true
			})
		}
		if running == 0 {
			return err
		}
		selector.Select(ctx)
	}
}

func sum(a, b engine.Counts) engine.Counts {
	return engine.Result{Records: a}.Plus(engine.Result{Records: b}).Records
}

// conclude reports the run and releases the channel, however the run ended.
func (o *operation) conclude(ctx workflow.Context, cause error) (adapter.Report, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	input := reportInput{runRef: o.ref(), Request: o.request, Started: o.at.Started}
	if cause != nil {
		ending := kindReceived(cause)
		input.Kind, input.Message = ending.name, ending.message
	}
	// What the workflow itself knows stands in if the ledger cannot be reached.
	known := o.progress()
	report := adapter.Report{
		Operation: o.request.Operation, Channel: o.request.Channel, DryRun: o.request.DryRun, State: adapter.Failed,
		Counts: known.Counts, Links: known.Links, Started: o.at.Started, Finished: workflow.Now(ctx).UTC(),
	}
	reportErr := o.step(ctx, reportActivity, input).Get(ctx, &report)
	// If this fails, the lease expires, and a later run removes what is left.
	_ = o.step(ctx, endActivity, beginInput{o.ref(), o.request}).Get(ctx, nil)
	if cause = cmp.Or(cause, reportErr); cause == nil {
		return report, nil
	}
	ending := kindReceived(cause)
	report.Error = fmt.Sprintf("%s: %s", o.request.Operation, ending.message)
	return report, ending.failure(report)
}

func (o *operation) progress() Progress {
	turn := o.at.Turn
	progress := Progress{Parts: turn.Parts, PartsDone: o.at.Done}
	progress.Operation, progress.Stage, progress.Estimate = o.request.Operation, string(turn.Stage), turn.Estimate
	progress.Phase = adapter.Phase(turn.Stage.Phase())
	return progress.plus(engine.Beat{Records: turn.Records, Links: turn.Links})
}

func syncWorkflow(ctx workflow.Context, requests []Request) (reports []adapter.Report, err error) {
	if err := checkSequence(requests); err != nil {
		return nil, kindOf(refusal{err}).failure()
	}
	var first error
	unpublished := map[string]bool{}
	for i, request := range requests {
		// It would undo the edits that its channel failed to publish.
		if unpublished[request.Channel] && request.Operation == adapter.Refresh {
			continue
		}
		child := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID:          fmt.Sprintf("%s/%d-%s", workflow.GetInfo(ctx).WorkflowExecution.ID, i+1, request.Operation),
			WaitForCancellation: true, ParentClosePolicy: enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		})
		var report adapter.Report
		if err := workflow.ExecuteChildWorkflow(child, OperationWorkflow, request).Get(ctx, &report); err != nil {
			if !kindReceived(err).isPartial() {
				return nil, err
			}
			first = cmp.Or(first, err)
			if request.Operation == adapter.Publish {
				unpublished[request.Channel] = true
			}
		}
		reports = append(reports, report)
	}
	return reports, first
}
