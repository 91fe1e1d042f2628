package main

import (
	"context"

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
			return usagef("--soft does not go with %s: %s", a.mirrorSetting(), mirrorRule)
		}
		return refresh(ctx, a, args)
	}
}

func setupSync(flags *pflag.FlagSet) action {
	var options adapter.RefreshOptions
	flags.BoolVar(&options.Merge, "merge", false, "also write into documents that have edits of their own")
	writingFlags(flags, &options.DryRun, &options.AllowMassDelete)
	fullFlag(flags, &options.Full)
	shared := newRunFlags(flags)
	publish := func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		return channel.Publish(ctx, adapter.PublishOptions{
			Options: shared, DryRun: options.DryRun, AllowMassDelete: options.AllowMassDelete, Full: options.Full,
		})
	}
	refresh := func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		options.Options = shared
		return channel.Refresh(ctx, options)
	}
	return func(ctx context.Context, a *app, _ []string) error {
		switch {
		case a.mirror && options.Merge:
			return usagef("--merge does not go with %s: %s", a.mirrorSetting(), mirrorRule)
		case a.mirror:
			return shared.run(ctx, a, adapter.Refresh, refresh)
		}
		options.Soft = true
		return shared.run(ctx, a, "sync", publish, refresh)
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
	flags.BoolVar(&options.Unsubscribe, "unsubscribe", false, "with --all, then end the channel's subscriptions, so that no refresh brings the copies back")
	writingFlags(flags, &options.DryRun, new(bool))
	flags.Lookup("allow-mass-delete").Usage = "changes nothing here: a reset has no guard against deleting many"
	reset := operationAction(flags, adapter.Reset, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
		options.Options = shared
		return channel.Reset(ctx, options)
	})
	return func(ctx context.Context, a *app, args []string) error {
		if options.Unsubscribe && (!options.All || flags.Changed("item")) {
			return usagef("--unsubscribe goes with --all, and not with --item")
		}
		err := reset(ctx, a, args)
		if err == nil && options.Unsubscribe && !options.DryRun {
			a.notef("channel %q has no subscriptions now", a.channel)
		}
		return err
	}
}

func writingFlags(flags *pflag.FlagSet, dryRun, allowMassDelete *bool) {
	flags.BoolVar(dryRun, "dry-run", false, "report what would be done, and change nothing")
	flags.BoolVar(allowMassDelete, "allow-mass-delete", false, "allow deleting more than half of an index's known records")
	waitFlag(flags)
}

func waitFlag(flags *pflag.FlagSet) {
	flags.Bool("wait", false, "wait while another run has the channel; --wait=false never does (default: wait only for a follower)")
}

func fullFlag(flags *pflag.FlagSet, full *bool) {
	flags.BoolVar(full, "full", false, "compare everything, and not only what has changed")
}

func operationAction(flags *pflag.FlagSet, name adapter.Operation, run operation) action {
	shared := newRunFlags(flags)
	return func(ctx context.Context, a *app, _ []string) error { return shared.run(ctx, a, name, run) }
}
