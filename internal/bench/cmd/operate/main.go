// Operate runs one operation of a channel, a copy, a diff, or one sweep of a commit log, on the defaults.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/bench/host"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

type work = func(context.Context, task.Task) (adapter.Report, error)

func main() {
	task.Main(map[string]work{
		"publish": operation((*adapter.Channel).Publish),
		"refresh": operation((*adapter.Channel).Refresh),
		"verify":  operation((*adapter.Channel).Verify),
		"copy":    copying(false),
		"swap":    copying(true),
		"diff":    diff,
		"history": sweep(commitlog.History),
		"latest":  sweep(commitlog.Latest),
	})
}

func operation[Options any](run func(*adapter.Channel, context.Context, Options) (adapter.Report, error)) work {
	return func(ctx context.Context, t task.Task) (report adapter.Report, err error) {
		err = host.WithThread(ctx, t, func(db *sql.DB, store *sqlstore.Store) error {
			channel, err := newChannel(ctx, t, db, store)
			if err == nil {
				var defaults Options
				report, err = run(channel, ctx, defaults)
			}
			return err
		})
		return report, err
	}
}

func newChannel(ctx context.Context, t task.Task, db *sql.DB, store *sqlstore.Store) (*adapter.Channel, error) {
	transport, connectErr := connect.New(connect.Config{URL: t.URL})
	ledger, ledgerErr := sqlstore.OpenLedger(ctx, db)
	indices, indicesErr := mapping.ParseIndices(t.Index + ":" + task.Shape)
	if err := errors.Join(connectErr, ledgerErr, indicesErr); err != nil {
		return nil, err
	}
	config := adapter.Config{
		Name: task.Channel, Transport: transport, Thread: store.Channel(task.Channel), Ledger: ledger, Indices: indices,
		IndexSettings: fmt.Appendf(nil, `{"number_of_shards":%d,"number_of_replicas":0}`, task.Shards),
		ControlIndex:  t.ControlIndex(), RelationsIndex: t.RelationsIndex(),
	}
	if t.Mirror {
		config.Mirror, config.Thread = config.Thread, nil
	}
	return adapter.New(config)
}

func sweep(mode commitlog.Mode) work {
	return func(ctx context.Context, t task.Task) (adapter.Report, error) {
		return adapter.Report{}, host.WithLog(ctx, t, mode, func(_ *sql.DB, log *commitlog.Log) error {
			transport, err := connect.New(connect.Config{URL: t.URL})
			if err != nil {
				return err
			}
			job, err := commitlog.NewJob(commitlog.JobConfig{Logs: []*commitlog.Log{log}, Sink: sink.Config{Transport: transport}})
			if err != nil {
				return err
			}
			return job.Sweep(ctx)
		})
	}
}
