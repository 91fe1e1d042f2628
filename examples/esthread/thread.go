package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/sqlstore"
)

func setupThreadExport(flags *pflag.FlagSet) action {
	var options sqlstore.ExportOptions
	stampFlag(flags, &options.Stamp)
	path := outputFlag(flags)
	return func(ctx context.Context, a *app, _ []string) error {
		if a.threadFileIsMissing() {
			a.messagef("%s does not exist, so there are no items", a.thread)
			return nil
		}
		store, _, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		return a.writeTo(*path, isGzipName(*path), func(out io.Writer) error { return store.ExportWith(ctx, out, options) })
	}
}

func stampFlag(flags *pflag.FlagSet, stamp *bool) {
	flags.BoolVar(stamp, "stamp", false, "stamp each line, so that an import refuses it if its item has changed since")
}

// threadFileIsMissing keeps a command that needs items from making a file for a mistyped name.
func (a *app) threadFileIsMissing() bool {
	_, err := os.Stat(a.thread)
	return errors.Is(err, fs.ErrNotExist) && a.thread != "" && !namesAServer.MatchString(a.thread)
}

func setupThreadImport(flags *pflag.FlagSet) action {
	dryRun := flags.Bool("dry-run", false, "report what would be done, and change nothing")
	return func(ctx context.Context, a *app, args []string) error {
		input, err := a.openText(ctx, args[0])
		if err != nil {
			return err
		}
		missing, loses, remark := create, "loses", ""
		if *dryRun {
			missing, loses, remark = takeAsEmpty, "would lose", " (dry run: nothing was changed)"
		}
		store, _, err := a.openThread(ctx, missing)
		if err != nil {
			return err
		}
		emptied := messageGroups{app: a}
		report, err := store.Import(ctx, input, sqlstore.ImportOptions{Owner: a.channel, DryRun: *dryRun, OnEmptied: func(line int, id string) {
			emptied.addf(fmt.Sprintf("warning: line %d: ", line), "item %q %s all its properties, since a line replaces the whole item; "+
				"thread set and thread link change a part", id, loses)
		}})
		emptied.finish()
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
		_, err = fmt.Fprintf(a.reports(), "items: %d created, %d updated, %d unchanged; links: %d added, %d removed%s\n",
			report.Created, report.Updated, report.Unchanged, report.LinksAdded, report.LinksRemoved, remark)
		return err
	}
}
