package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/sqlview"
)

var errNoViews = usagef(`there are no views: they come from --config FILE or %s, which "esthread init" starts`, defaultSettingsFile)

func setupInstall(flags *pflag.FlagSet) action {
	printing := flags.Bool("print", false, "print the SQL for a migration tool, and run none of it")
	return func(ctx context.Context, a *app, _ []string) error {
		if len(a.views) == 0 {
			return errNoViews
		}
		missing, finish := create, a.install
		if *printing {
			missing, finish = takeAsEmpty, a.printInstallSQL
		}
		db, err := a.openDatabase(missing)
		if err != nil {
			return err
		}
		views, err := a.checkViews(ctx, db)
		if err != nil {
			return err
		}
		return finish(ctx, db, views)
	}
}

func (a *app) install(ctx context.Context, db database, views []*sqlview.View) error {
	if _, err := a.openLedger(ctx, create); err != nil {
		return err
	}
	for i, opened := range views {
		if err := opened.Install(ctx); err != nil {
			return fmt.Errorf("%s: %w", db.name, err)
		}
		a.notef("the capture of %q is installed", a.views[i].Name)
	}
	return nil
}

func (a *app) printInstallSQL(ctx context.Context, db database, views []*sqlview.View) (err error) {
	var script string
	if a.ledgerIsInDatabase() {
		if script, err = sqlstore.LedgerSQL(ctx, db.DB); err != nil {
			return fmt.Errorf("%s: %w", db.name, err)
		}
		script += "\n"
	}
	for _, opened := range views {
		script += opened.InstallSQL()
	}
	_, err = io.WriteString(a.stdout, script)
	return err
}

func setupUninstall(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, names []string) error {
		if len(names) == 0 {
			for _, v := range a.views {
				names = append(names, v.Name)
			}
		}
		switch {
		case len(names) == 0:
			return errNoViews
		case slices.ContainsFunc(names, namesAServer.MatchString):
			return usagef("a URL stands where a view's index should: it belongs after --database")
		}
		db, err := a.openDatabase(takeAsEmpty)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := sqlview.Uninstall(ctx, db.DB, name); err != nil {
				return fmt.Errorf("%s: %w", db.name, err)
			}
			a.notef("removed any capture of %q from %s", name, db.name)
		}
		return nil
	}
}
