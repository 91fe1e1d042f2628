package commitlog_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// stubServer stands in for the server where a test runs on a fake clock. It answers 503 to a request
// that holds the text in refuse, and takes all others.
type stubServer struct {
	mu       sync.Mutex
	refuse   string
	taken    []int
	refusals int
}

func (s *stubServer) Perform(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refuse != "" && bytes.Contains(body, []byte(s.refuse)) {
		s.refusals++
		return &http.Response{StatusCode: http.StatusServiceUnavailable}, nil
	}
	count := bytes.Count(body, []byte("\n")) / 2
	s.taken = append(s.taken, count)
	items := strings.Repeat(`,{"create":{"status":201,"result":"created"}}`, count)[1:]
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"items":[` + items + `]}`))}, nil
}

func (s *stubServer) setRefuse(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = text
}

func (s *stubServer) config() sink.Config { return sink.Config{Transport: s, Retries: -1} }

func stubLog(t *testing.T) (*commitlog.Log, *commitlog.SQLStore, *sql.DB) {
	store, db := newDatabase(t, "sqlite").open(t)
	return newLog(t, commitlog.LogConfig{Name: "devices", Store: store, Index: "i"}), store, db
}

func TestJobTiming(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		devices, store, db := stubLog(t)
		sessions := newLog(t, commitlog.LogConfig{Name: "sessions", Store: store, Index: "i", SweepOnly: true})
		after := func(wait time.Duration) (backlogs []string) {
			time.Sleep(wait)
			synctest.Wait()
			for _, log := range []*commitlog.Log{devices, sessions} {
				backlog, err := log.Backlog(t.Context())
				require.NoError(t, err)
				backlogs = append(backlogs, fmt.Sprint(backlog.Waiting, " ", backlog.Age()))
			}
			return backlogs
		}
		server := new(stubServer)
		job := newJob(t, commitlog.JobConfig{Logs: []*commitlog.Log{devices, sessions}, Sink: server.config()})
		commit(t, db, sessions, put("from before the start", `{}`))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { job.Run(ctx) })
		assert.Equal(t, []string{"0 0s", "0 0s"}, after(0))

		// A writer that finds SQLite busy sleeps on the fake clock, so no check falls on an instant with two.
		commit(t, db, sessions, put("a", `{}`))
		commit(t, db, devices, put("a", `{}`))
		assert.Equal(t, []string{"0 0s", "1 0s"}, after(0))

		server.setRefuse("create")
		commit(t, db, devices, put("b", `{}`))
		assert.Equal(t, []string{"1 29s", "1 29s"}, after(29*time.Second))
		assert.Equal(t, []string{"1 31s", "1 31s"}, after(2*time.Second))
		server.setRefuse("")
		assert.Equal(t, []string{"1 59s", "1 59s"}, after(28*time.Second))
		assert.Equal(t, []string{"0 0s", "0 0s"}, after(2*time.Second))
		stop()
		running.Wait()
	})
}

func manyEntities(count int) (entries []commitlog.Entry) {
	for n := range count {
		entries = append(entries, put(fmt.Sprintf("%04d", n), fmt.Sprintf(`{"n":%d}`, n)))
	}
	return entries
}

func TestSweepGoesInChunksOf100Entities(t *testing.T) {
	log, _, db := stubLog(t)
	commit(t, db, log, append(manyEntities(250), put("0000", `{}`))...)
	server := new(stubServer)
	require.NoError(t, newJob(t, commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: server.config()}).Sweep(t.Context()))
	assert.ElementsMatch(t, []int{101, 100, 50}, server.taken)
}

func TestTheChunksOfABacklogShareRequests(t *testing.T) {
	log, _, db := stubLog(t)
	commit(t, db, log, manyEntities(45)...)
	server := new(stubServer)
	config := server.config()
	config.BatchItems = 11
	require.NoError(t, newJob(t, commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: config, ChunkSize: 2}).Sweep(t.Context()))
	assert.ElementsMatch(t, append(slices.Repeat([]int{2}, 10), 10, 10, 5), server.taken)
}

func TestSweepBreaksOffButStarvesNobody(t *testing.T) {
	log, _, db := stubLog(t)
	commit(t, db, log, manyEntities(20)...)
	server := &stubServer{refuse: `{"n":0}`}
	config := server.config()
	config.Workers = 1
	job := newJob(t, commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: config, ChunkSize: 1})

	require.Error(t, job.Sweep(t.Context()))
	assert.Equal(t, 1, server.refusals)
	assert.Empty(t, server.taken)
	require.Error(t, job.Sweep(t.Context()))
	assert.Equal(t, append(slices.Repeat([]int{1}, 10), 9), server.taken)
}

func TestNonsenseSettingsAreRefused(t *testing.T) {
	log, store, _ := stubLog(t)
	for reason, config := range map[string]commitlog.LogConfig{
		"Name":         {Store: store, Index: "i"},
		"Store":        {Name: "n", Index: "i"},
		"Index":        {Name: "n", Store: store},
		"Mode":         {Name: "n", Store: store, Index: "i", Mode: 2},
		"WatchDeletes": {Name: "n", Store: store, Index: "i", WatchDeletes: -1},
	} {
		_, err := commitlog.NewLog(config)
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, reason)
	}
	logs, settings := []*commitlog.Log{log}, new(stubServer).config()
	for reason, config := range map[string]commitlog.JobConfig{
		"Logs":      {Sink: settings},
		"two logs":  {Logs: []*commitlog.Log{log, log}, Sink: settings},
		"Transport": {Logs: logs},
		"Interval":  {Logs: logs, Sink: settings, Interval: -1},
		"ChunkSize": {Logs: logs, Sink: settings, ChunkSize: -1},
	} {
		_, err := commitlog.NewJob(config)
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, reason)
	}
}
