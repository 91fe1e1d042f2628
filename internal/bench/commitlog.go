package main

import (
	"context"
	"database/sql"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/internal/bench/host"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink/commitlog"
)

// The works of the commit log, on a quarter of the documents.
const (
	drainBare    = "commit log, bare writer"
	drainHistory = "commit log, history"
	drainLatest  = "commit log, latest"
)

func (b *bench) commitLog(ctx context.Context, documents int) error {
	c, err := b.corpus(documents / 4)
	if err != nil {
		return err
	}
	return inTurn(b, []string{drainBare, drainHistory, drainLatest}, func(work string) error {
		return b.measure(label{work, ours}, func(t task.Task) (task.Usage, error) {
			switch work {
			case drainHistory:
				t.Name = "history"
				return b.drain(ctx, commitlog.History, c, t)
			case drainLatest:
				t.Name = "latest"
				return b.drain(ctx, commitlog.Latest, c, t)
			}
			return b.fillIndex(ctx, ours, c, t)
		})
	})
}

// drain sweeps the backlog that makes the most requests: one entry for each entity.
func (b *bench) drain(ctx context.Context, mode commitlog.Mode, c *corpus, t task.Task) (usage task.Usage, err error) {
	err = b.inScratch(ctx,
		func() error { return b.server.create(ctx, t.Index) },
		func() error {
			return host.WithLog(ctx, t, mode, func(db *sql.DB, log *commitlog.Log) error {
				entry := func(d document) commitlog.Entry { return commitlog.Entry{Entity: d.id, Body: d.source} }
				return inBatches(c.all(), entry, func(entries []commitlog.Entry) error {
					tx, err := db.BeginTx(ctx, nil)
					if err != nil {
						return err
					}
					defer func() { _ = tx.Rollback() }()
					return log.Commit(ctx, tx, entries...)
				})
			})
		},
		func() (err error) {
			usage, _, err = perform[adapter.Report](ctx, b, "operate", t)
			return err
		},
		func() error { return b.server.expectCount(ctx, t.Index, c.size) },
		func() error {
			return host.WithLog(ctx, t, mode, func(_ *sql.DB, log *commitlog.Log) error {
				backlog, err := log.Backlog(ctx)
				if err != nil {
					return err
				}
				return expect("entries left", backlog.Waiting+backlog.Parked, 0)
			})
		})
	return usage, err
}
