package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
)

// Each store is known by one of its tables.
const (
	threadTable = "esthread_items"
	ledgerTable = "esthread_ledger"
)

// ledgerIsInDatabase reports whether --database holds the ledger, and not --thread.
func (a *app) ledgerIsInDatabase() bool {
	return (a.given("database") || len(a.views) > 0) && !a.given("thread")
}

// openThread opens the thread and the ledger in --thread.
func (a *app) openThread(ctx context.Context, missing ifMissing) (*sqlstore.Store, *sqlstore.Ledger, error) {
	db, err := a.openThreadDatabase(missing)
	if err != nil {
		return nil, nil, err
	}
	store, err := openStore(ctx, a, db, threadTable, missing, sqlstore.Open)
	if err != nil {
		return nil, nil, err
	}
	a.store = store
	ledger, err := openStore(ctx, a, db, ledgerTable, missing, sqlstore.OpenLedger)
	return store, ledger, err
}

// refuseChannelOfViews keeps a mirror of something else from being made equal to an empty thread.
func (a *app) refuseChannelOfViews(ctx context.Context, missing ifMissing) error {
	if a.threadFileIsMissing() {
		return nil
	}
	db, err := a.openThreadDatabase(missing)
	if err != nil {
		return err
	}
	if lacking, err := db.lacks(ctx, threadTable); err != nil || !lacking {
		return err
	}
	ledger, err := openStore(ctx, a, db, ledgerTable, takeAsEmpty, sqlstore.OpenLedger)
	if err != nil {
		return err
	}
	known, err := adapter.Channels(ctx, ledger)
	if slices.Contains(known, a.channel) {
		return usagef("%s has the ledger of %q but no thread, so that channel mirrors something else: put its views in a settings file", db.name, a.channel)
	}
	return err
}

// openLedger opens the ledger alone, wherever it is.
func (a *app) openLedger(ctx context.Context, missing ifMissing) (*sqlstore.Ledger, error) {
	open := a.openThreadDatabase
	if a.ledgerIsInDatabase() {
		open = a.openDatabase
	}
	db, err := open(missing)
	if err != nil {
		return nil, err
	}
	return openStore(ctx, a, db, ledgerTable, missing, sqlstore.OpenLedger)
}

// openStore stands an empty store in memory for one whose tables are missing and may not be made.
func openStore[T any](
	ctx context.Context, a *app, db database, table string, missing ifMissing, open func(context.Context, *sql.DB) (*T, error),
) (store *T, err error) {
	lacking := false
	if missing == takeAsEmpty {
		lacking, err = db.lacks(ctx, table)
	}
	if lacking {
		db, err = a.openSQLite(db.name, inMemory)
	}
	if err == nil {
		store, err = open(ctx, db.DB)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db.name, err)
	}
	return store, nil
}
