package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func TestEachOperationRunsAsAWorkflow(t *testing.T) {
	w := newWorld(t, 12, usualLease)
	w.work(nil)
	report := w.mustRun(Request{Operation: adapter.Publish})
	assert.Equal(t, adapter.Succeeded, report.State)
	assert.Equal(t, adapter.Counts{Created: 12}, report.Counts)
	assert.NotEmpty(t, report.FullReason)

	pilot := mapping.Item{ID: private, Shapes: []string{w.Index + "-crew"}, Properties: json.RawMessage(`{"a":1}`)}
	require.NoError(t, w.Store.Put(t.Context(), []mapping.Item{pilot}, mapping.Link{Source: w.id(1), Name: private, Target: pilot.ID}))
	require.NoError(t, w.Store.Subscribe(t.Context(), channelName, pilot.ID))
	w.Drop(w.id(2))
	w.Edit(w.id(3), `{"n":33}`)
	report = w.mustRun(Request{Operation: adapter.SoftRefresh})
	assert.Equal(t, adapter.Counts{Created: 1, Updated: 1, Deleted: 1, Unchanged: 10}, report.Counts)
	assert.Equal(t, adapter.Counts{Created: 1}, report.Links)
	assert.Empty(t, report.FullReason)

	assert.Equal(t, adapter.Counts{InSync: 12}, w.mustRun(Request{Operation: adapter.Verify}).Counts)
	assert.Equal(t, adapter.Counts{Deleted: 1}, w.mustRun(Request{Operation: adapter.Reset, All: true}).Counts)
}

func TestMessagesReachTheWorkerAndNotTheHistory(t *testing.T) {
	w := newWorld(t, 2, usualLease)
	_, err := w.local.Publish(t.Context(), adapter.PublishOptions{})
	require.NoError(t, err)
	faults := make(chan func() error, 2)
	w.work(testworld.LogFunc(func(context.Context, []verify.Entry) error {
		select {
		case fault := <-faults:
			return fault()
		default:
			return nil
		}
	}))
	w.Edit(w.id(0), `{"n":"`+private+` value"}`)

	faults <- func() error { panic(private + " panic") }
	faults <- func() error { return errors.New("postgres://user:" + private + "@host") }
	report, err := w.wait(w.start(Request{Operation: adapter.Refresh, Attempts: 2}))
	require.ErrorContains(t, err, "refresh: a step failed")
	assert.Equal(t, adapter.Failed, report.State)
	assert.Contains(t, w.lastReport().Error, "user:"+private)

	w.Do("PUT", w.Index+"-relations/_doc/"+private, `{"`+private+`":1}`)
	report, err = w.wait(w.start(Request{Operation: adapter.Refresh}))
	require.ErrorIs(t, err, eserr.ErrPartial)
	assert.Equal(t, adapter.Partial, report.State)
	assert.Equal(t, adapter.Counts{Failed: 1, Unchanged: 1}, report.Counts)
	whole := w.lastReport()
	for _, text := range []string{whole.Error, strings.Join(whole.Failures, ""), strings.Join(whole.Warnings, "")} {
		assert.Contains(t, text, private)
	}
}

func TestARunHoldsTheChannelUntilItIsCanceled(t *testing.T) {
	w := newWorld(t, 24, shortLease)
	w.work(stallAfter(1))
	run := w.start(Request{Operation: adapter.Publish, Parallel: 1})
	progress := w.awaitProgress(run, 5)
	assert.Equal(t, Progress{Parts: 2, Progress: adapter.Progress{
		Operation: "publish", Phase: "records", Stage: string(plan.SweepIndex), Done: 5, Estimate: 24, Counts: adapter.Counts{Created: 5},
	}}, progress)
	lapsed := time.After(w.site.Lease)

	description, err := w.temporal.DescribeWorkflow(t.Context(), run.ID(), "")
	require.NoError(t, err)
	var beats string
	for _, pending := range description.RawResponse.GetPendingActivities() {
		for _, payload := range pending.GetHeartbeatDetails().GetPayloads() {
			var beat engine.Beat
			require.NoError(t, json.Unmarshal(payload.GetData(), &beat))
			beats += string(beat.Sealed)
		}
	}
	assert.NotEmpty(t, beats)
	assert.NotContains(t, beats, "Progress", "the cursor is encrypted")

	_, err = w.client.Start(t.Context(), run.ID(), Request{Channel: channelName, Operation: adapter.Publish})
	require.ErrorIs(t, err, eserr.ErrBusy)
	<-lapsed
	_, err = w.wait(w.start(Request{Operation: adapter.Refresh}))
	require.ErrorIs(t, err, eserr.ErrBusy)

	require.NoError(t, run.Cancel(t.Context()))
	report, err := w.wait(run)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, adapter.Canceled, report.State)
	assert.Equal(t, adapter.Counts{Created: 5}, report.Counts)
	report, err = w.local.Publish(t.Context(), adapter.PublishOptions{})
	require.NoError(t, err)
	assert.Equal(t, adapter.Counts{Created: 19, Unchanged: 5}, report.Counts)
}

func TestARunStopsOnceAnotherHasTakenItsLease(t *testing.T) {
	w := newWorld(t, 24, 3*time.Second)
	stop := w.work(stallAfter(1))
	run := w.start(Request{Operation: adapter.Publish, Parallel: 1})
	w.awaitProgress(run, 5)
	stop()
	require.Eventually(t, func() bool {
		_, err := w.local.Publish(t.Context(), adapter.PublishOptions{})
		return err == nil
	}, patience, 4*glance)

	w.work(nil)
	report, err := w.wait(run)
	require.ErrorIs(t, err, eserr.ErrBusy)
	assert.Equal(t, adapter.Counts{Created: 5}, report.Counts)
}

func TestAStoppedWorkerHandsOverFromItsHeartbeat(t *testing.T) {
	w := newWorld(t, 40, usualLease)
	stop := w.work(stallAfter(2))
	run := w.start(Request{Operation: adapter.Verify, Parallel: 1})
	w.awaitProgress(run, 10)
	stop()
	logged := 0
	stop = w.work(testworld.LogFunc(func(_ context.Context, entries []verify.Entry) error {
		logged += len(entries)
		return nil
	}))
	report, err := w.wait(run)
	require.NoError(t, err)
	assert.Equal(t, adapter.Counts{OnlyInIndex: 40}, report.Counts)
	stop()
	assert.Equal(t, 30, logged)
}

func TestAScheduleKeepsBothSidesInStep(t *testing.T) {
	w := newWorld(t, 1, usualLease)
	w.work(nil)
	schedule, err := w.client.Schedule(t.Context(), w.Index, time.Second,
		Request{Channel: channelName, Operation: adapter.Publish}, Request{Channel: channelName, Operation: adapter.SoftRefresh})
	require.NoError(t, err)
	defer func() { assert.NoError(t, schedule.Delete(t.Context())) }()
	require.Eventually(t, func() bool { _, err := w.Store.Get(t.Context(), w.id(0)); return err == nil }, patience, glance)
	w.Edit(w.id(0), `{"n":77}`)
	w.Do("PUT", w.Index+"/_doc/"+private+"1", `{"n":1}`)
	require.Eventually(t, func() bool {
		_, err := w.Store.Get(t.Context(), w.id(1))
		return err == nil && strings.Contains(string(w.Do("GET", w.Index+"/_doc/"+private+"0", "")), `"n":77`)
	}, patience, 4*glance)
}

func TestWrongRequestsAreRefusedByName(t *testing.T) {
	w := newWorld(t, 1, usualLease)
	for cause, request := range map[string]Request{
		"no channel":    {Operation: adapter.Publish},
		`not "Publish"`: {Channel: "c", Operation: "Publish"},
		"Overwrite":     {Channel: "c", Operation: adapter.Refresh, Overwrite: true},
		"merge":         {Channel: "c", Operation: adapter.Refresh, Merge: true},
		"Orphans":       {Channel: "c", Operation: adapter.Publish, Orphans: true},
		"All":           {Channel: "c", Operation: adapter.Publish, All: true},
		"no dry run":    {Channel: "c", Operation: adapter.Verify, DryRun: true},
		"Full":          {Channel: "c", Operation: adapter.Reset, Full: true},
		"Parallel":      {Channel: "c", Operation: adapter.Reset, Parallel: 1001},
		"Attempts":      {Channel: "c", Operation: adapter.Reset, Attempts: -1},
	} {
		_, err := w.client.Start(t.Context(), "", request)
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	_, err := NewWorker(w.temporal, WorkerConfig{TaskQueue: "q", Channels: []*adapter.Channel{w.local, w.local}})
	require.ErrorContains(t, err, "two channels")

	w.work(nil)
	run, err := w.client.Start(t.Context(), "", Request{Channel: "other", Operation: adapter.Publish})
	require.NoError(t, err)
	_, err = run.Wait(t.Context())
	require.ErrorIs(t, err, eserr.ErrInvalid)
	require.ErrorContains(t, err, `no channel "other"`)
	_, err = w.wait(w.start(Request{Operation: adapter.Publish, IDs: []string{""}}))
	require.ErrorContains(t, err, "an item id is empty")
	_, err = w.wait(w.start(Request{Operation: adapter.Publish}.On()))
	require.ErrorContains(t, err, "the list of item ids is empty")

	typed, err := w.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: w.Index}, OperationWorkflow,
		json.RawMessage(`{"channel":"fleet","operation":"refresh","dry_run":true}`))
	require.NoError(t, err)
	require.ErrorContains(t, typed.Get(t.Context(), nil), `unknown field "dry_run"`)
}
