package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
)

func setupDrop(*pflag.FlagSet) action {
	return func(ctx context.Context, a *app, _ []string) error {
		// The settings file is likely to name a channel that is in use.
		if !a.general.Changed("channel") {
			return usagef("name the retired channel with --channel; drop does not take it from the settings file")
		}
		config, problems, err := a.ledgerConfig(ctx)
		if err != nil {
			return err
		}
		known, err := adapter.Channels(ctx, config.Ledger)
		if err != nil {
			return err
		}
		if !slices.Contains(known, a.channel) {
			a.noteNewChannel(ctx, config.Ledger, false)
			return fmt.Errorf("the ledger has no channel %q, only %q", a.channel, known)
		}
		channel, err := newChannel(config)
		if err != nil {
			return err
		}
		if err := channel.Drop(ctx); err != nil {
			return fmt.Errorf("drop: %w", err)
		}
		for _, problem := range problems {
			a.messagef("warning: a view may go on keeping changes for the channel: %s", problem)
		}
		a.notef("channel %q is dropped from the ledger; indices, items, subscriptions and capture stay", a.channel)
		return nil
	}
}
