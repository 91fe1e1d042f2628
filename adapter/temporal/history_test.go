package temporal

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/temporal/internal/devserver"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/plan"
)

// scripted runs the real workflows on the real server, over activities that stand in for the engine.
type scripted struct {
	client.Client
	queue string
}

func newScripted(t testing.TB, turn func(turnInput) (engine.Turn, error)) scripted {
	temporal, err := devserver.Dial(t.Context(), devserver.Address(t))
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	s := scripted{temporal, rand.Text()}
	steps, parts := worker.New(temporal, s.queue, worker.Options{}), worker.New(temporal, partsQueue(s.queue), worker.Options{DisableWorkflowWorker: true})
	steps.RegisterWorkflowWithOptions(operationWorkflow, workflow.RegisterOptions{Name: OperationWorkflow})
	steps.RegisterWorkflowWithOptions(syncWorkflow, workflow.RegisterOptions{Name: SyncWorkflow})
	for name, step := range map[string]any{
		beginActivity: func() (begun, error) { return begun{Lease: time.Minute}, nil },
		turnActivity:  turn,
		// Without a report of the engine's, the workflow gives its own counts.
		reportActivity: func() error { return nil },
		endActivity:    func() error { return nil },
	} {
		steps.RegisterActivityWithOptions(step, activity.RegisterOptions{Name: name})
	}
	parts.RegisterActivityWithOptions(func(context.Context, partInput) (engine.Beat, error) {
		return engine.Beat{Records: engine.Counts{Created: 1}}, nil
	}, activity.RegisterOptions{Name: partActivity})
	for _, each := range []worker.Worker{steps, parts} {
		require.NoError(t, each.Start())
		t.Cleanup(each.Stop)
	}
	return s
}

// runEmptyParts returns the length of the longest history.
func runEmptyParts(t testing.TB, count, parallel int) (longest int) {
	s := newScripted(t, func(input turnInput) (engine.Turn, error) {
		if input.Turn > 0 {
			return engine.Turn{}, partial.failure()
		}
		return engine.Turn{Stage: plan.SweepIndex, Parts: count}, nil
	})
	begun, err := s.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: s.queue}, OperationWorkflow,
		Request{Channel: channelName, Operation: adapter.Publish, Parallel: parallel})
	require.NoError(t, err)
	run := started{(&Client{temporal: s}).Run(begun.GetID()), begun.GetRunID()}
	report, _ := run.Wait(t.Context())
	require.Equal(t, adapter.Counts{Created: int64(count)}, report.Counts, "each part ran once")
	for _, events := range histories(t, s, run) {
		longest = max(longest, len(events))
	}
	return longest
}

func TestHistoryStaysShortHoweverManyPartsThereAre(t *testing.T) {
	t.Parallel()
	const parts, parallel, eventsOfAStep = 100, 8, 6
	// Past the limit come the parts that are out, and at the very end the last turn, the report and the end.
	assert.LessOrEqual(t, runEmptyParts(t, parts, parallel), devserver.ShortHistory+(parallel+4)*eventsOfAStep)
}

// BenchmarkParts measures what Temporal adds to a part. Try -benchtime 3000x.
func BenchmarkParts(b *testing.B) {
	devserver.Address(b)
	b.ResetTimer()
	b.ReportMetric(float64(runEmptyParts(b, b.N, defaultParallel)), "events/history")
}

func TestASyncGoesOnAfterAPartialResultButNotToAHardRefresh(t *testing.T) {
	t.Parallel()
	ran := make(chan string, 10)
	s := newScripted(t, func(input turnInput) (engine.Turn, error) {
		ran <- input.Channel
		return engine.Turn{}, kindNamed(strings.TrimPrefix(input.Channel, "other-"), "").failure()
	})
	for _, c := range []struct {
		first, second adapter.Operation
		ending        kind
		// The runs include the last request's, which is for another channel.
		want int
	}{
		{adapter.Publish, adapter.SoftRefresh, partial, 3},
		{adapter.Publish, adapter.Refresh, partial, 2},
		{adapter.Refresh, adapter.Refresh, partial, 3},
		{adapter.Publish, adapter.SoftRefresh, invalid, 1},
	} {
		run, err := s.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: s.queue}, SyncWorkflow, []Request{
			{Channel: c.ending.name, Operation: c.first},
			{Channel: c.ending.name, Operation: c.second},
			{Channel: "other-" + c.ending.name, Operation: adapter.Refresh},
		})
		require.NoError(t, err)
		assert.Equal(t, c.ending.name, kindReceived(run.Get(t.Context(), nil)).name)
		require.Len(t, ran, c.want)
		for range c.want {
			<-ran
		}
	}
}
