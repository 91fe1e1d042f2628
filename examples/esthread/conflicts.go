package main

import (
	"context"

	"github.com/spf13/pflag"
)

func setupConflicts(flags *pflag.FlagSet) action {
	clearing := flags.Bool("clear", false, "forget the conflicts once they are printed")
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
		const batch = 1000
		var printed []string
		lines := jsonLines(a.stdout)
		for conflict, err := range channel.Conflicts(ctx) {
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
