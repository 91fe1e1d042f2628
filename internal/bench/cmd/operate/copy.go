package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/connect"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/bench/host"
	"github.com/esthread/esthread/internal/bench/task"
)

func endpoints(t task.Task) (source, target adapter.Endpoint, _ error) {
	transport, err := connect.New(connect.Config{URL: t.URL})
	return adapter.Endpoint{Transport: transport, Index: t.Index}, adapter.Endpoint{Index: t.CopyIndex()}, err
}

func copying(swap bool) work {
	return func(ctx context.Context, t task.Task) (report adapter.Report, err error) {
		err = host.WithThread(ctx, t, func(db *sql.DB, _ *sqlstore.Store) error {
			source, target, connectErr := endpoints(t)
			ledger, ledgerErr := sqlstore.OpenLedger(ctx, db)
			if err := errors.Join(connectErr, ledgerErr); err != nil {
				return err
			}
			options := adapter.CopyOptions{Ledger: ledger}
			if swap {
				options.Swap = t.Alias()
			}
			report, err = adapter.Copy(ctx, source, target, options)
			return err
		})
		return report, err
	}
}

func diff(ctx context.Context, t task.Task) (report adapter.Report, _ error) {
	a, b, err := endpoints(t)
	if err != nil {
		return report, err
	}
	found, err := adapter.Diff(ctx, a, b, adapter.DiffOptions{})
	report.Counts = adapter.Counts{InSync: found.InSync, Different: found.Different, OnlyInIndex: found.OnlyInA, OnlyInThread: found.OnlyInB}
	return report, err
}
