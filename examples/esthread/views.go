package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/sqlview"
	"github.com/esthread/esthread/adapter/threadtest"
)

// openView installs nothing where missing is takeAsEmpty.
func (a *app) openView(ctx context.Context, db database, v view, missing ifMissing) (*sqlview.View, error) {
	v.NoInstall = v.NoInstall || missing == takeAsEmpty
	opened, err := sqlview.Open(ctx, db.DB, v.Config)
	switch {
	case errors.Is(err, eserr.ErrInvalid):
		return nil, usagef("%s: %w", a.config, errorAt(v.line, "%w", err))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", db.name, err)
	}
	return opened, nil
}

// checkViews opens every view, and installs none.
func (a *app) checkViews(ctx context.Context, db database) ([]*sqlview.View, error) {
	var checked []*sqlview.View
	for _, v := range a.views {
		opened, err := a.openView(ctx, db, v, takeAsEmpty)
		if err != nil {
			return nil, err
		}
		checked = append(checked, opened)
	}
	return checked, nil
}

// mirrorViews gives a channel its views and its ledger. No table or trigger is made until all is checked.
func (a *app) mirrorViews(ctx context.Context, config *adapter.Config, missing ifMissing) error {
	db, err := a.openDatabase(missing)
	if err != nil {
		return err
	}
	checked, err := a.checkViews(ctx, db)
	if err != nil {
		return err
	}
	for i, v := range a.views {
		config.Mirrors[v.Name] = checked[i]
	}
	config.Ledger = threadtest.NewLedger()
	if _, err := newChannel(*config); err != nil {
		return err
	}
	if missing == takeAsEmpty {
		config.Ledger, err = a.openLedger(ctx, takeAsEmpty)
		return err
	}
	// A new ledger is safe here: the views say what the indices hold.
	if config.Ledger, err = a.openLedger(ctx, create); err != nil {
		return err
	}
	for _, v := range a.views {
		// Opened again, since only a view that may install puts back a trigger that goes later.
		if config.Mirrors[v.Name], err = a.openView(ctx, db, v, create); err != nil {
			return err
		}
	}
	return nil
}
