package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/sqlstore"
)

func setupThreadExport(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, _ []string) error {
		if a.threadFileIsMissing() {
			a.messagef("%s does not exist, so there are no items", a.thread)
			return nil
		}
		store, _, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		return store.Export(ctx, a.stdout)
	}
}

// threadFileIsMissing keeps a command that needs items from making a file for a mistyped name.
func (a *app) threadFileIsMissing() bool {
	_, err := os.Stat(a.thread)
	return errors.Is(err, fs.ErrNotExist) && a.thread != "" && !namesAServer.MatchString(a.thread)
}

func setupThreadImport(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, args []string) error {
		input, err := a.openText(ctx, args[0])
		if err != nil {
			return err
		}
		store, _, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		report, err := store.Import(ctx, input, sqlstore.ImportOptions{Owner: a.channel})
		if err != nil {
			return fmt.Errorf("import %s: %w", args[0], err)
		}
		if report.Ownerless > 0 {
			a.messagef("%d of the new items have no owner, so a channel sees them only by subscription; "+
				`to give them one, import them again with "owner" in each line (--channel owns only items that do not exist yet)`, report.Ownerless)
		}
		if a.json {
			return json.NewEncoder(a.stdout).Encode(report)
		}
		_, err = fmt.Fprintf(a.stdout, "items: %d created, %d updated, %d unchanged; links: %d added, %d removed\n",
			report.Created, report.Updated, report.Unchanged, report.LinksAdded, report.LinksRemoved)
		return err
	}
}

func setupThreadDelete(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, ids []string) error {
		if a.threadFileIsMissing() {
			return fmt.Errorf("%s does not exist, so it has no item %q", a.thread, ids[0])
		}
		store, _, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		if err := store.Delete(ctx, ids...); err != nil {
			return fmt.Errorf("delete: %w; no item was deleted", err)
		}
		return nil
	}
}
