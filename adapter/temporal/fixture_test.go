package temporal

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/temporal/internal/devserver"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

const (
	channelName = "fleet"
	// private is in every id, field name and value of the test data, and in every injected error.
	private = "xyzzy"
	// patience bounds a wait that takes a moment unless the machine is very busy.
	patience = 3 * time.Minute
	// A test that waits for a lease to lapse has a short one. The others have the default.
	shortLease, usualLease = 8 * time.Second, 0
	glance                 = 50 * time.Millisecond
)

// site is what a process needs to join in. Index also names the task queue.
type site struct {
	Temporal, Cluster, Database, Index string
	Lease                              time.Duration
}

func (s site) channel(ctx context.Context, db *sql.DB) (*adapter.Channel, error) {
	cluster, err := connect.New(connect.Config{URL: s.Cluster})
	if err != nil {
		return nil, err
	}
	store, err := sqlstore.Open(ctx, db)
	if err != nil {
		return nil, err
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return nil, err
	}
	return adapter.New(adapter.Config{
		Name: channelName, Transport: cluster, Thread: store.Channel(channelName), Ledger: ledger,
		Indices: mapping.Indices{{Index: s.Index, Shape: "ship"}}, ControlIndex: s.Index + "-control", RelationsIndex: s.Index + "-relations",
		BatchSize: 5, Lease: s.Lease, Logger: slog.New(slog.DiscardHandler),
	})
}

type world struct {
	*testworld.World
	site     site
	local    *adapter.Channel
	temporal client.Client
	client   *Client

	mu      sync.Mutex
	reports []adapter.Report
}

// newWorld has an index of two shards with this many documents, an empty thread, and no worker yet.
func newWorld(t *testing.T, documents int, lease time.Duration) *world {
	t.Parallel()
	w := &world{World: testworld.New(t)}
	w.site = site{Temporal: devserver.Address(t), Cluster: w.Server.URL(), Index: w.Index, Lease: lease}
	w.openThread()
	var err error
	w.temporal, err = devserver.Dial(t.Context(), w.site.Temporal)
	require.NoError(t, err)
	t.Cleanup(w.temporal.Close)
	w.client, err = NewClient(w.temporal, ClientConfig{TaskQueue: w.Index})
	require.NoError(t, err)

	w.Do("PUT", w.Index, `{"settings":{"number_of_shards":2,"number_of_replicas":0}}`)
	var body strings.Builder
	for n := range documents {
		fmt.Fprintf(&body, `{"index":{"_id":"%s%d"}}`+"\n"+`{"n":%[2]d,"%[1]s":"%[1]s"}`+"\n", private, n)
	}
	w.Do("POST", w.Index+"/_bulk?refresh", body.String())
	return w
}

// openThread moves the world to a new, empty database.
func (w *world) openThread() {
	w.site.Database = pgtest.URL(w)
	db, err := sql.Open("pgx", w.site.Database)
	require.NoError(w, err)
	w.Cleanup(func() { _ = db.Close() })
	w.KeepIn(db)
	w.local, err = w.site.channel(w.Context(), db)
	require.NoError(w, err)
}

// work starts a worker in this process.
func (w *world) work(log verify.Log) (stop func()) {
	worker, err := NewWorker(w.temporal, WorkerConfig{
		TaskQueue: w.Index, Channels: []*adapter.Channel{w.local}, Log: log,
		OnReport: func(_ context.Context, report adapter.Report) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.reports = append(w.reports, report)
		},
	})
	require.NoError(w, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.Context()))
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(w, <-ended)
	})
	w.Cleanup(stop)
	return stop
}

func (w *world) lastReport() adapter.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reports[len(w.reports)-1]
}

// started is a run with the first of its histories.
type started struct {
	*Run
	first string
}

func (w *world) start(request Request) started {
	request.Channel = channelName
	run, err := w.client.Start(w.Context(), "", request)
	require.NoError(w, err)
	description, err := w.temporal.DescribeWorkflow(w.Context(), run.ID(), "")
	require.NoError(w, err)
	return started{run, description.RawResponse.GetWorkflowExecutionInfo().GetFirstRunId()}
}

// wait also searches all that the server has kept of the run for the test's data.
func (w *world) wait(run started) (adapter.Report, error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	report, err := run.Wait(ctx)
	for _, events := range histories(w, w.temporal, run) {
		for _, event := range events {
			text, err := event.Marshal()
			require.NoError(w, err)
			require.NotContains(w, string(text), private)
		}
	}
	return report, err
}

func (w *world) mustRun(request Request) adapter.Report {
	w.Helper()
	report, err := w.wait(w.start(request))
	require.NoError(w, err)
	return report
}

// histories follows a run each time that it continued as new.
func histories(t testing.TB, temporal client.Client, run started) (all [][]*history.HistoryEvent) {
	for next := run.first; next != ""; {
		var events []*history.HistoryEvent
		for each := temporal.GetWorkflowHistory(t.Context(), run.ID(), next, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); each.HasNext(); {
			event, err := each.Next()
			require.NoError(t, err)
			events = append(events, event)
		}
		all, next = append(all, events), events[len(events)-1].GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
	}
	require.NotEmpty(t, all)
	return all
}

func (w *world) id(n int) string { return w.ID(fmt.Sprint(w.Index, "/", private, n)) }

func (w *world) export() string {
	var text bytes.Buffer
	require.NoError(w, w.Store.(*sqlstore.Store).Export(w.Context(), &text))
	return text.String()
}

// awaitProgress returns the first progress that counts this many records.
func (w *world) awaitProgress(run started, done int64) (progress Progress) {
	w.Helper()
	require.Eventually(w, func() bool {
		progress, _ = run.Progress(w.Context())
		return progress.Done >= done
	}, patience, glance)
	return progress
}

// stallAfter is a log that takes this many batches, and holds up the rest until their part is stopped.
func stallAfter(batches int) verify.Log {
	return testworld.LogFunc(func(ctx context.Context, _ []verify.Entry) error {
		if batches--; batches < 0 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
}
