package commitlog_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// database is a place that any process can open.
type database struct{ Driver, Source string }

var drivers = []string{"sqlite", "pgx"}

func newDatabase(t testing.TB, driver string) database {
	t.Helper()
	if driver == "pgx" {
		return database{driver, pgtest.URL(t)}
	}
	return database{driver, filepath.Join(t.TempDir(), "host.db") +
		"?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_txlock=immediate"}
}

func (d database) openStore(ctx context.Context, db *sql.DB) (*commitlog.SQLStore, error) {
	if d.Driver == "pgx" {
		return commitlog.OpenPostgreSQL(ctx, db, commitlog.SQLConfig{})
	}
	return commitlog.OpenSQLite(ctx, db, commitlog.SQLConfig{})
}

func (d database) open(t testing.TB) (*commitlog.SQLStore, *sql.DB) {
	t.Helper()
	db, err := sql.Open(d.Driver, d.Source)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(8)
	store, err := d.openStore(t.Context(), db)
	require.NoError(t, err)
	return store, db
}

func onBoth(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t, driver))
		})
	}
}

// rig is a log in a real database, which feeds an index of the real server through a proxy.
type rig struct {
	*servertest.Sandbox
	database database
	db       *sql.DB
	config   commitlog.LogConfig
	log      *commitlog.Log
	job      *commitlog.Job
}

func onRigs(t *testing.T, mode commitlog.Mode, test func(*rig)) {
	onBoth(t, func(t *testing.T, d database) {
		r := &rig{Sandbox: servertest.NewSandbox(t), database: d}
		r.config = commitlog.LogConfig{Name: "devices", Index: r.Index, Mode: mode}
		r.config.Store, r.db = d.open(t)
		r.Do("PUT", "/"+r.Index, `{"settings":{"gc_deletes":0},"mappings":{"properties":{"v":{"type":"long"}}}}`)
		r.log = newLog(t, r.config)
		r.job = jobIn(r.Sandbox, r.log)
		test(r)
	})
}

func newLog(t testing.TB, config commitlog.LogConfig) *commitlog.Log {
	t.Helper()
	log, err := commitlog.NewLog(config)
	require.NoError(t, err)
	return log
}

func newJob(t testing.TB, config commitlog.JobConfig) *commitlog.Job {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	job, err := commitlog.NewJob(config)
	require.NoError(t, err)
	return job
}

func jobIn(box *servertest.Sandbox, log *commitlog.Log) *commitlog.Job {
	return newJob(box, commitlog.JobConfig{
		Logs: []*commitlog.Log{log}, Interval: time.Hour, Sink: sink.Config{Transport: box.Proxy, Retries: 1, RetryDelay: time.Millisecond},
	})
}

// sweeper is a job with a proxy of its own, as another process would have.
func (r *rig) sweeper(log *commitlog.Log) (*commitlog.Job, *faultproxy.Proxy) {
	box := r.For(r.TB)
	return jobIn(box, log), box.Proxy
}

// pausedSweep starts a sweep by another process, and holds its first request to the path. Resume
// lets that through and waits for the sweep. Kill ends the process first, so that only the request
// arrives.
func (r *rig) pausedSweep(path string) (resume, kill func()) {
	job, proxy := r.sweeper(newLog(r, r.config))
	held, release, arrived := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var seen atomic.Bool
	proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is("", path) && !seen.Swap(true) {
			close(held)
			select {
			case <-release:
			case <-r.Context().Done():
			}
			call.Forward()
			close(arrived)
		}
	})
	ctx, cancel := context.WithCancel(r.Context())
	r.Cleanup(cancel)
	done := make(chan error, 1)
	go func() { done <- job.Sweep(ctx) }()
	<-held
	resume = func() {
		close(release)
		require.NoError(r, <-done)
	}
	kill = func() {
		cancel()
		require.ErrorIs(r, <-done, context.Canceled)
		close(release)
		<-arrived
	}
	return resume, kill
}

func put(entity, body string) commitlog.Entry {
	return commitlog.Entry{Entity: entity, Body: json.RawMessage(body)}
}

func del(entity string) commitlog.Entry { return commitlog.Entry{Entity: entity, Delete: true} }

func commit(t testing.TB, db *sql.DB, log *commitlog.Log, entries ...commitlog.Entry) {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, log.Commit(t.Context(), tx, entries...))
}

func (r *rig) commit(entries ...commitlog.Entry) { commit(r, r.db, r.log, entries...) }

// deliver commits the entries and sweeps.
func (r *rig) deliver(entries ...commitlog.Entry) {
	r.Helper()
	r.commit(entries...)
	require.NoError(r, r.job.Sweep(r.Context()))
}

func (r *rig) exec(statement string) {
	r.Helper()
	_, err := r.db.ExecContext(r.Context(), statement)
	require.NoError(r, err)
}

func (r *rig) rows() (count int) {
	require.NoError(r, r.db.QueryRowContext(r.Context(), "SELECT count(*) FROM esthread_commit_log").Scan(&count))
	return count
}

func (r *rig) parked() (records []commitlog.Record) {
	for record, err := range r.log.Parked(r.Context()) {
		require.NoError(r, err)
		records = append(records, record)
	}
	return records
}

func (r *rig) history() []string { return historyOf(r.Sandbox, r.Index) }

// historyOf lists the documents in the order in which the server took them.
func historyOf(box *servertest.Sandbox, index string) (sources []string) {
	box.Helper()
	box.Do("POST", index+"/_refresh", "")
	for _, hit := range servertest.Search(box, box.Server, index+"/_search?size=10000&sort=_seq_no", "") {
		sources = append(sources, string(hit.Source))
	}
	return sources
}
