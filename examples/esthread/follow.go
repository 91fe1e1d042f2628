package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/verify"
)

// following holds the flags of follow.
type following struct {
	options     adapter.FollowOptions
	listen, log string
}

func setupFollow(flags *pflag.FlagSet) action {
	var f following
	flags.DurationVar(&f.options.RepairEvery, "repair-every", 0, "compare everything after each `DURATION`, such as 24h (default never)")
	flags.DurationVar(&f.options.Interval, "interval", 0, "the `DURATION` between the runs of a two-way channel (default 1s)")
	flags.BoolVar(&f.options.Merge, "merge", false, "in a two-way channel, also write into documents that have edits of their own")
	flags.StringVar(&f.listen, "listen", "", "serve /healthz and /metrics at this `ADDRESS`; a port alone is on loopback")
	logFlag(flags, &f.log)
	return func(ctx context.Context, a *app, _ []string) error {
		switch {
		case f.options.RepairEvery < 0 || f.options.Interval < 0:
			return usagef("--repair-every and --interval cannot be negative")
		case f.options.Merge && a.mirror:
			return usagef("--merge does not go with %s: %s", a.mirrorSetting(), mirrorRule)
		}
		return f.run(ctx, a)
	}
}

func (f following) run(ctx context.Context, a *app) error {
	client, err := a.connect()
	if err != nil {
		return err
	}
	var health monitor
	if f.listen != "" {
		if err := a.serve(ctx, f.listen, health.handler()); err != nil {
			return err
		}
	}
	config, err := a.awaitChannel(ctx)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being stopped is how following ends, also before it has begun.
	}
	if err != nil {
		return err
	}
	config.Transport, config.Logger = client, a.messageLogger()
	channel, err := newChannel(config)
	if err != nil {
		return err
	}
	if err := health.watch(config); err != nil {
		return err
	}
	var closeLog func() error
	if f.options.Log, closeLog, err = a.openLog(f.log, verify.HTMLOptions{Title: "following of " + a.channel}); err != nil {
		return err
	}
	a.notef("following channel %q, or standing by while another process does", a.channel)
	return cmp.Or(channel.Follow(ctx, f.options), closeLog())
}

// awaitChannel waits for a database that is down at the start, or a table that is locked. The library waits out later outages.
func (a *app) awaitChannel(ctx context.Context) (adapter.Config, error) {
	bare, err := a.configWithoutStores(ctx)
	if err != nil {
		return bare, err
	}
	missing := create
	if a.mirror {
		missing = refuse
	}
	for first := true; ; first = false {
		held := len(a.releases)
		config, err := a.withStores(ctx, bare, missing)
		if !isDown(err) && !errors.Is(err, eserr.ErrBusy) || ctx.Err() != nil {
			return config, err
		}
		if first {
			a.messagef("%v; waiting for it", err)
		}
		a.releaseFrom(held)
		a.opened = database{}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
