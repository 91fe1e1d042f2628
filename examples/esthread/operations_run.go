package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/verify"
)

// runFlags holds the flags that all operations share.
type runFlags struct {
	flags *pflag.FlagSet
	log   string
	ids   []string
}

func newRunFlags(flags *pflag.FlagSet) *runFlags {
	r := &runFlags{flags: flags}
	logFlag(flags, &r.log)
	flags.StringArrayVar(&r.ids, "item", nil, "limit the run to the item with this `ID`, such as es:CHANNEL:INDEX:ID; may be repeated")
	return r
}

// run carries out operations in order, and prints their reports. Items that fail do not stop the next one.
func (r *runFlags) run(ctx context.Context, a *app, name adapter.Operation, operations ...operation) (err error) {
	switch {
	case a.mirror && (name == adapter.Publish || name == adapter.Reset || name == adapter.Resolve):
		return usagef("%s does not go with %s: %s", name, a.mirrorSetting(), mirrorRule)
	case slices.Contains(r.ids, ""):
		return usagef("--item is empty: give an item's id, or leave it out to run on every item")
	}
	var options adapter.Options
	if len(r.ids) > 0 {
		options.Only = adapter.Items(r.ids...)
	}
	if options.Transport, err = a.connect(); err != nil {
		return err
	}
	missing := create
	switch dryRun, _ := r.flags.GetBool("dry-run"); {
	case dryRun || name == adapter.Verify:
		missing = takeAsEmpty
	case a.mirror || name == adapter.Reset || name == adapter.Resolve:
		missing = refuse
	}
	config, err := a.channelConfig(ctx, missing)
	if err != nil {
		return err
	}
	channel, err := newChannel(config)
	if err != nil {
		return err
	}
	if canBegin := name != adapter.Verify && name != adapter.Reset && name != adapter.Resolve; a.noteNewChannel(ctx, config.Ledger, canBegin) {
		a.noteNewShapes(ctx, a.store, namedShapes(config.Indices), true)
	}
	log, closeLog, err := a.openLog(r.log, verify.HTMLOptions{Title: string(name) + " of " + a.channel})
	if err != nil {
		return err
	}
	options.Wait = missing != takeAsEmpty && r.waits(ctx, a, channel)
	var differences, printed error
	for _, next := range operations {
		summary := &verify.Summary{Next: log}
		options.Log = summary
		report, failure := a.withProgress(ctx, next, channel, options)
		printed, err = cmp.Or(printed, a.printReport(report), a.printSummary(summary, "the index", "the thread")), cmp.Or(failure, err)
		if report.HasDifferences() {
			differences = errDifferences
		}
		if failure != nil && !errors.Is(failure, eserr.ErrPartial) {
			break
		}
	}
	return cmp.Or(err, closeLog(), differences, printed)
}

// waits decides whether a writing operation waits for its turn. Unasked, it waits only for a follower, which
// makes way. Behind a plain run it fails at once, so that runs from a timer do not pile up.
func (r *runFlags) waits(ctx context.Context, a *app, channel *adapter.Channel) bool {
	if r.flags.Changed("wait") {
		wait, _ := r.flags.GetBool("wait")
		return wait
	}
	status, _ := channel.Status(ctx) // The operation reports a ledger that fails.
	if status.Following {
		a.notef("waiting for the follower %s to make way", status.Holder)
	}
	return status.Following
}

func (a *app) withProgress(ctx context.Context, run operation, channel *adapter.Channel, options adapter.Options) (adapter.Report, error) {
	var finish func()
	options.OnProgress, finish = a.showProgress()
	defer finish()
	return run(ctx, channel, options)
}

// showProgress draws a bar for each operation that it is told of.
func (a *app) showProgress() (show func(adapter.Progress), finish func()) {
	var (
		bar   *progress
		shown adapter.Progress
	)
	return func(now adapter.Progress) {
		if now.Operation != shown.Operation {
			bar.finish()
			bar = a.startProgress(string(now.Operation), now.Estimate, inRecords)
		}
		shown = now
		bar.show(now.Done)
	}, func() { bar.finish() }
}
