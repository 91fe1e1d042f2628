package main

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/verify"
)

func setupConflicts(flags *pflag.FlagSet) action {
	clearing := flags.Bool("clear", false, "forget the conflicts once they are printed; one that is open comes back with the next run")
	items := flags.StringArray("item", nil, "only those of the item or document with this `ID`; may be repeated")
	return func(ctx context.Context, a *app, _ []string) error {
		if a.channel != "" && !a.ledgerIsInDatabase() && a.threadFileIsMissing() {
			a.messagef("%s does not exist, so there are no conflicts", a.thread)
			return nil
		}
		config, _, err := a.ledgerConfig(ctx)
		if err != nil {
			return err
		}
		channel, err := newChannel(config)
		if err != nil {
			return err
		}
		a.noteNewChannel(ctx, config.Ledger, false)
		const batch = 1000
		var printed []string
		lines := jsonLines(a.stdout)
		for conflict, err := range conflictsOf(ctx, channel, *items) {
			if err == nil {
				err = lines.Encode(conflict)
			}
			if err == nil && *clearing {
				if printed = append(printed, conflict.ID); len(printed) == batch {
					err, printed = channel.ClearConflicts(ctx, printed...), nil
				}
			}
			if err != nil {
				return err
			}
		}
		return channel.ClearConflicts(ctx, printed...)
	}
}

// conflictsOf gives all if there are no ids.
func conflictsOf(ctx context.Context, channel *adapter.Channel, ids []string) iter.Seq2[adapter.Conflict, error] {
	if len(ids) == 0 {
		return channel.Conflicts(ctx)
	}
	return func(yield func(adapter.Conflict, error) bool) {
		found, err := channel.ConflictsOf(ctx, ids...)
		if err != nil {
			yield(adapter.Conflict{}, err)
		}
		for _, conflict := range found {
			if !yield(conflict, nil) {
				return
			}
		}
	}
}

func setupResolve(flags *pflag.FlagSet) action {
	keep := flags.String("keep", "", "the `SIDE` whose values both are to have: index or thread")
	shared := &runFlags{flags: flags}
	logFlag(flags, &shared.log)
	waitFlag(flags)
	return func(ctx context.Context, a *app, ids []string) error {
		side := verify.Side(*keep)
		if side != verify.Index && side != verify.Thread || slices.Contains(ids, "") {
			return usagef("give --keep index or --keep thread, and ids that are not empty")
		}
		shared.ids = ids
		return shared.run(ctx, a, adapter.Resolve, func(ctx context.Context, channel *adapter.Channel, shared adapter.Options) (adapter.Report, error) {
			return channel.Resolve(ctx, adapter.ResolveOptions{Options: shared, Keep: side})
		})
	}
}
