package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
	"github.com/esthread/esthread/sink/commitlog"
)

var kinds = []string{"devices", "accounts", "profiles"}

const sessionEvents = "session-events"

type service struct {
	prefix   string
	db       *sql.DB
	logs     map[string]*commitlog.Log
	sessions *buffer.Buffer
	actions  *sink.FireAndForget
	stopJob  context.CancelFunc
	job      sync.WaitGroup
}

func startService(ctx context.Context, database, prefix string, writer sink.Config, settings buffer.Settings) (*service, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(database)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	s := &service{prefix: prefix + "-", db: db, logs: map[string]*commitlog.Log{}}
	if err := s.start(ctx, writer, settings); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *service) start(ctx context.Context, writer sink.Config, settings buffer.Settings) error {
	if err := s.openLogs(ctx); err != nil {
		return err
	}
	job, err := commitlog.NewJob(commitlog.JobConfig{Logs: slices.Collect(maps.Values(s.logs)), Sink: writer})
	if err != nil {
		return err
	}
	client, err := sink.NewClient(writer)
	if err != nil {
		return err
	}
	if s.sessions, err = buffer.New(ctx, buffer.Config{Client: client, Settings: settings}); err != nil {
		return err
	}
	if s.actions, err = client.NewFireAndForget(ctx, sink.FireAndForgetConfig{}); err != nil {
		return errors.Join(err, s.sessions.Close(ctx))
	}
	ctx, s.stopJob = context.WithCancel(ctx)
	s.job.Go(func() { job.Run(ctx) })
	return nil
}

func (s *service) openLogs(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS entities (kind TEXT, id TEXT, state TEXT, PRIMARY KEY (kind, id))")
	if err != nil {
		return err
	}
	store, err := commitlog.OpenSQLite(ctx, s.db, commitlog.SQLConfig{})
	if err != nil {
		return err
	}
	configs := []commitlog.LogConfig{{Name: sessionEvents, SweepOnly: true}}
	for _, kind := range kinds {
		configs = append(configs, commitlog.LogConfig{Name: kind, Mode: commitlog.Latest}, commitlog.LogConfig{Name: kind + "-history"})
	}
	for _, config := range configs {
		config.Store, config.Index = store, s.prefix+config.Name
		if s.logs[config.Name], err = commitlog.NewLog(config); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) close(ctx context.Context) error {
	s.stopJob()
	s.job.Wait()
	return errors.Join(s.sessions.Close(ctx), s.actions.Close(ctx), s.db.Close())
}

// change is a document of a history index.
type change struct {
	Time    time.Time       `json:"@timestamp"`
	ID      string          `json:"id"`
	State   json.RawMessage `json:"state,omitempty"`
	Deleted bool            `json:"deleted,omitempty"`
}

func historyEntry(id string, state json.RawMessage) (commitlog.Entry, error) {
	body, err := json.Marshal(change{Time: time.Now(), ID: id, State: state, Deleted: state == nil})
	return commitlog.Entry{Entity: id, Body: body}, err
}

// save stores an entity or, with no state, deletes it. The row and both entries commit together.
func (s *service) save(ctx context.Context, kind, id string, state json.RawMessage) error {
	past, err := historyEntry(id, state)
	if err != nil {
		return err
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if state == nil {
		_, err = tx.ExecContext(ctx, "DELETE FROM entities WHERE kind = ? AND id = ?", kind, id)
	} else {
		_, err = tx.ExecContext(ctx, "REPLACE INTO entities VALUES (?, ?, ?)", kind, id, string(state))
	}
	if err != nil {
		return err
	}
	history := s.logs[kind+"-history"]
	if err := history.Append(ctx, tx, past); err != nil {
		return err
	}
	if err := s.logs[kind].Commit(ctx, tx, commitlog.Entry{Entity: id, Body: state, Delete: state == nil}); err != nil {
		return err
	}
	history.Notify(id)
	return nil
}

// recordSessionEvent needs no transaction, since the entry is all that it writes.
func (s *service) recordSessionEvent(ctx context.Context, id string, event json.RawMessage) error {
	entry, err := historyEntry(id, event)
	if err != nil {
		return err
	}
	return s.logs[sessionEvents].Append(ctx, s.db, entry)
}

func (s *service) saveSession(id string, state json.RawMessage) error {
	return s.sessions.Add(sink.Item{Index: s.prefix + "sessions", ID: id, Body: state})
}

func (s *service) logAction(method, path string) {
	body, err := json.Marshal(struct {
		Time   time.Time `json:"@timestamp"`
		Method string    `json:"method"`
		Path   string    `json:"path"`
	}{time.Now(), method, path})
	if err == nil {
		s.actions.Send(sink.Item{Index: s.prefix + "actions", Body: body})
	}
}

type status struct {
	Logs     map[string]commitlog.Backlog
	Sessions buffer.Stats
	Actions  sink.FireAndForgetStats
}

func (s *service) status(ctx context.Context) (current status, err error) {
	current = status{Logs: map[string]commitlog.Backlog{}, Sessions: s.sessions.Stats(), Actions: s.actions.Stats()}
	for name, log := range s.logs {
		if current.Logs[name], err = log.Backlog(ctx); err != nil {
			return status{}, err
		}
	}
	return current, nil
}
