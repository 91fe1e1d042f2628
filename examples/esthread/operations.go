package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
)

const mirrorRule = "a mirror is one-way, and has only the hard refresh and verify"

// operation runs one of a channel's operations with the options that they all share.
type operation func(context.Context, *adapter.Channel, adapter.Options) (adapter.Report, error)

func setupPublish(flags *pflag.FlagSet) action {
	var options adapter.PublishOptions
	flags.BoolVar(&options.Overwrite, "overwrite", false, "also undo the edits made to items in the thread, and let the indices win after a restore")
	writingFlags(flags, &options.DryRun, &options.AllowMassDelete)
	fullFlag(flags, &options.Full)
	return operationAction(flags, adapter.Publish, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		options.Options = shared
		return channel.Publish(ctx, options)
	})
}

func setupRefresh(flags *pflag.FlagSet) action {
	var options adapter.RefreshOptions
	flags.BoolVar(&options.Soft, "soft", false, "keep the edits and deletes made in the indices")
	flags.BoolVar(&options.Merge, "merge", false, "with --soft, also write into documents that have edits of their own")
	writingFlags(flags, &options.DryRun, &options.AllowMassDelete)
	fullFlag(flags, &options.Full)
	refresh := operationAction(flags, adapter.Refresh, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		options.Options = shared
		return channel.Refresh(ctx, options)
	})
	return func(ctx context.Context, a *app, args []string) error {
		if options.Merge && !options.Soft {
			return usagef("--merge goes with --soft")
		}
		if options.Soft && a.mirror {
			return usagef("--soft does not go with --mirror: %s", mirrorRule)
		}
		return refresh(ctx, a, args)
	}
}

func setupVerify(flags *pflag.FlagSet) action {
	return operationAction(flags, adapter.Verify, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		return channel.Verify(ctx, adapter.VerifyOptions{Options: shared})
	})
}

func setupReset(flags *pflag.FlagSet) action {
	var options adapter.ResetOptions
	flags.BoolVar(&options.All, "all", false, "remove every subscribed copy, ended or not")
	flags.BoolVar(&options.Orphans, "orphans", false, "also remove the copies that the thread has no record of, as after its loss")
	writingFlags(flags, &options.DryRun, new(bool))
	flags.Lookup("allow-mass-delete").Usage = "changes nothing here: a reset has no guard against deleting many"
	return operationAction(flags, adapter.Reset, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		options.Options = shared
		return channel.Reset(ctx, options)
	})
}

func writingFlags(flags *pflag.FlagSet, dryRun, allowMassDelete *bool) {
	flags.BoolVar(dryRun, "dry-run", false, "report what would be done, and change nothing")
	flags.BoolVar(allowMassDelete, "allow-mass-delete", false, "allow deleting more than half of an index's known records")
}

func fullFlag(flags *pflag.FlagSet, full *bool) {
	flags.BoolVar(full, "full", false, "compare everything, and not only what has changed")
}

func operationAction(flags *pflag.FlagSet, name adapter.Operation, run operation) action {
	var options adapter.Options
	logPath := flags.String("log", "", "write the item-by-item log to `FILE`: JSON lines, or a page if it ends in .html")
	flags.StringArrayVar(&options.IDs, "item", nil, "limit the run to the item with this `ID`, such as es:CHANNEL:INDEX:ID; may be repeated")
	return func(ctx context.Context, a *app, _ []string) (err error) {
		switch {
		case a.mirror && (name == adapter.Publish || name == adapter.Reset):
			return usagef("%s does not go with --mirror: %s", name, mirrorRule)
		case slices.Contains(options.IDs, ""):
			return usagef("--item is empty: give an item's id, or leave it out to run on every item")
		}
		if options.Transport, err = a.connect(); err != nil {
			return err
		}
		missing := makeFile
		switch dryRun, _ := flags.GetBool("dry-run"); {
		case dryRun || name == adapter.Verify:
			missing = takeAsEmpty
		case a.mirror || name == adapter.Reset:
			missing = refuse
		}
		channel, err := a.openChannel(ctx, missing)
		if err != nil {
			return err
		}
		closeLog := func() error { return nil }
		if *logPath != "" {
			if options.Log, closeLog, err = a.openLog(*logPath, string(name)+" of "+a.channel); err != nil {
				return err
			}
		}
		var bar *progress
		options.OnProgress = func(now adapter.Progress) {
			if bar == nil {
				bar = new(a.startProgress(string(name), now.Estimate))
			}
			bar.show(now.Done)
		}
		report, err := run(ctx, channel, options)
		if bar != nil {
			bar.finish()
		}
		printed := a.printReport(report)
		if err = cmp.Or(err, closeLog()); err == nil && report.HasDifferences() {
			return errDifferences
		}
		return cmp.Or(err, printed)
	}
}
