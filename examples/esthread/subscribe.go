package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
)

func setupThreadSubscribe(flags *pflag.FlagSet) action { return subscriptionAction(flags, subscribe) }

func setupThreadUnsubscribe(flags *pflag.FlagSet) action {
	act := subscriptionAction(flags, unsubscribe)
	return func(ctx context.Context, a *app, ids []string) error {
		if a.channel != "" && a.threadFileIsMissing() {
			return fmt.Errorf("%s does not exist, so it has no subscription; check --thread and the working directory", a.thread)
		}
		return act(ctx, a, ids)
	}
}

func subscriptionAction(flags *pflag.FlagSet, change func(context.Context, *app, *sqlstore.Store, []string, []string) error) action {
	shapes := flags.StringArray("shape", nil, "every item of this `SHAPE`; may be repeated")
	return func(ctx context.Context, a *app, ids []string) error {
		switch {
		case a.channel == "":
			return usagef("a subscription belongs to a channel: give --channel")
		case len(*shapes)+len(ids) == 0:
			return usagef("give --shape SHAPE, or the ids of items")
		case slices.Contains(*shapes, "") || slices.Contains(ids, ""):
			return usagef("a shape or an id is empty")
		}
		store, ledger, err := a.openThread(ctx, create)
		if err != nil {
			return err
		}
		a.noteNewChannel(ctx, ledger, true)
		return change(ctx, a, store, *shapes, ids)
	}
}

func subscribe(ctx context.Context, a *app, store *sqlstore.Store, shapes, ids []string) error {
	a.noteNewShapes(ctx, store, shapes, false)
	if err := store.SubscribeShapes(ctx, a.channel, shapes...); err != nil {
		return err
	}
	if err := store.Subscribe(ctx, a.channel, ids...); err != nil {
		return err
	}
	lookups, err := store.Channel(a.channel).Get(ctx, ids)
	for i, lookup := range lookups {
		if lookup.Status == thread.Deleted {
			a.messagef("no item has the id %q; the subscription waits for one", ids[i])
		}
	}
	return err
}

func unsubscribe(ctx context.Context, a *app, store *sqlstore.Store, shapes, ids []string) error {
	subscribed, err := store.SubscribedShapes(ctx, a.channel)
	if err != nil {
		return err
	}
	for _, shape := range shapes {
		if !slices.Contains(subscribed, shape) {
			hint := "it has none to any"
			if name, _ := nearest(shape, subscribed); name != "" {
				hint = fmt.Sprintf("the nearest of its shapes is %q", name)
			}
			a.messagef("channel %q has no subscription to the shape %q; %s", a.channel, shape, hint)
		}
	}
	if err := store.UnsubscribeShapes(ctx, a.channel, shapes...); err != nil {
		return err
	}
	if err := store.Unsubscribe(ctx, a.channel, ids...); err != nil {
		return err
	}
	lookups, err := store.Channel(a.channel).Get(ctx, ids)
	for i, lookup := range lookups {
		switch {
		case lookup.Status == thread.Deleted:
			a.messagef("no item has the id %q", ids[i])
		case lookup.Status == thread.Found && lookup.Item.Owner == a.channel:
			a.messagef("channel %q still sees %q, which it owns", a.channel, ids[i])
		case lookup.Status == thread.Found:
			a.messagef("channel %q still sees %q, through a subscription to one of the shapes %q", a.channel, ids[i], lookup.Item.Shapes)
		}
	}
	return err
}
