package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/engine/bridge"
	"github.com/esthread/esthread/verify"
)

const (
	beginActivity  = "esthread.Begin"
	holdActivity   = "esthread.Hold"
	turnActivity   = "esthread.Turn"
	partActivity   = "esthread.Part"
	reportActivity = "esthread.Report"
	endActivity    = "esthread.End"
)

// These types are all that passes between a workflow and its activities, besides engine.Turn, engine.Beat
// and a report without its messages.
type (
	runRef     struct{ Channel, Run string }
	beginInput struct {
		runRef
		Request Request
	}
	begun struct {
		Leased bool
		Lease  time.Duration
	}
	turnInput struct {
		runRef
		Turn int
	}
	partInput struct {
		runRef
		Turn, Part int
	}
	reportInput struct {
		runRef
		Request Request
		Started time.Time
		// Kind and Message are those of the error that ended the run, if one did.
		Kind, Message string
	}
)

var lent = bridge.Borrow[*adapter.Channel, adapter.Report]()

type activities struct {
	channels map[string]*adapter.Channel
	log      verify.Log
	onReport func(context.Context, adapter.Report)
}

// step is one attempt at an activity.
type step struct {
	engine.Shared
	channel *adapter.Channel
	// beat is what the heartbeats carry.
	beat atomic.Pointer[engine.Beat]
}

// guarded runs every activity. It keeps the heartbeats going, stops the work when the worker stops, and
// lets no error's text out to Temporal.
func guarded[T any](ctx context.Context, a *activities, ref runRef, work func(context.Context, *step) (T, error)) (result T, err error) {
	channel := a.channels[ref.Channel]
	if channel == nil {
		return result, kindOf(refusal{fmt.Errorf("%w: the worker has no channel %q", eserr.ErrInvalid, ref.Channel)}).failure()
	}
	s := &step{Shared: engine.Shared{Config: lent.Config(channel, a.log), Run: ref.Run}, channel: channel}
	var last engine.Beat
	if activity.HasHeartbeatDetails(ctx) && activity.GetHeartbeatDetails(ctx, &last) != nil {
		last = engine.Beat{} // The ledger has an older cursor.
	}
	s.beat.Store(&last)

	working, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	var pulse sync.WaitGroup
	pulse.Go(func() { s.pulse(ctx, ended, stop) })
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
		if err != nil {
			err = s.explain(working, err)
		}
		close(ended)
		pulse.Wait()
		stop()
	}()
	return work(working, s)
}

// pulse beats by the clock, since one batch can take longer than the timeout.
func (s *step) pulse(ctx context.Context, ended <-chan struct{}, stop func()) {
	ticker := time.NewTicker(beatInterval(s.Config.Lease))
	defer ticker.Stop()
	for stopping := activity.GetWorkerStopChannel(ctx); ; {
		select {
		case <-ended:
			return
		case <-stopping:
			stopping = nil
			stop()
		case <-ticker.C:
			activity.RecordHeartbeat(ctx, *s.beat.Load())
		}
	}
}

func beatInterval(lease time.Duration) time.Duration { return max(lease/10, time.Millisecond) }

// explain leaves an error's text in the log and the ledger, and returns what Temporal is told.
func (s *step) explain(ctx context.Context, err error) error {
	switch {
	case sdk.IsCanceledError(context.Cause(ctx)):
		return canceled.failure()
	case ctx.Err() != nil:
		return workerLost.failure()
	}
	k, info := kindOf(err), activity.GetInfo(ctx)
	err = errors.Join(err, s.Note(ctx, k.name, err.Error()))
	s.Config.Logger.ErrorContext(ctx, "a step of a workflow failed",
		"workflow", info.WorkflowExecution.ID, "step", info.ActivityType.Name, "attempt", info.Attempt, "error", err)
	return k.failure()
}

func (a *activities) begin(ctx context.Context, input beginInput) (begun, error) {
	return guarded(ctx, a, input.runRef, func(ctx context.Context, s *step) (begun, error) {
		if err := lent.Check(s.channel, input.Request.forEngine()); err != nil {
			return begun{}, refusal{err}
		}
		leased, err := s.Begin(ctx, input.Request.forEngine())
		return begun{Leased: leased, Lease: s.Config.Lease}, err
	})
}

// hold returns nil once the run no longer has the lease. That is no error: it also happens at each run's end.
func (a *activities) hold(ctx context.Context, ref runRef) error {
	_, err := guarded(ctx, a, ref, func(ctx context.Context, s *step) (struct{}, error) {
		if errors.Is(s.Hold(ctx), eserr.ErrBusy) {
			return struct{}{}, nil
		}
		return struct{}{}, ctx.Err()
	})
	return err
}

func (a *activities) turn(ctx context.Context, input turnInput) (engine.Turn, error) {
	return guarded(ctx, a, input.runRef, func(ctx context.Context, s *step) (engine.Turn, error) {
		return s.Turn(ctx, input.Turn)
	})
}

func (a *activities) part(ctx context.Context, input partInput) (engine.Beat, error) {
	return guarded(ctx, a, input.runRef, func(ctx context.Context, s *step) (engine.Beat, error) {
		attempt := engine.Attempt{Turn: input.Turn, Part: input.Part, Number: int(activity.GetInfo(ctx).Attempt), Resume: s.beat.Load().Sealed}
		return s.RunPart(ctx, attempt, func(beat engine.Beat) { s.beat.Store(&beat) })
	})
}

func (a *activities) report(ctx context.Context, input reportInput) (adapter.Report, error) {
	return guarded(ctx, a, input.runRef, func(ctx context.Context, s *step) (adapter.Report, error) {
		total, note, err := s.Account(ctx, input.Kind)
		if err != nil {
			return adapter.Report{}, err
		}
		var cause error
		if input.Kind != "" {
			cause = fmt.Errorf("%s: %w", input.Request.Operation, kindError{kindNamed(input.Kind, cmp.Or(note, input.Message))})
		}
		run, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		if input.Kind == canceled.name {
			cancel()
		}
		report := lent.Report(run, s.channel, input.Request.forEngine(), input.Started, total, cause)
		if a.onReport != nil {
			a.onReport(ctx, report)
		}
		return withoutMessages(report), nil
	})
}

// withoutMessages names what it keeps, so that a field added to reports stays out of the history.
func withoutMessages(r adapter.Report) adapter.Report {
	kept := adapter.Report{
		Operation: r.Operation, Channel: r.Channel, State: r.State, DryRun: r.DryRun,
		Counts: r.Counts, Links: r.Links, Started: r.Started, Finished: r.Finished,
	}
	if r.FullReason != "" {
		kept.FullReason = "the workers' report has the reason"
	}
	return kept
}

func (a *activities) end(ctx context.Context, input beginInput) (struct{}, error) {
	return guarded(ctx, a, input.runRef, func(ctx context.Context, s *step) (struct{}, error) {
		return struct{}{}, s.End(ctx, input.Request.forEngine())
	})
}
