package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

const maxShapesBytes = 16 << 20

func newChannel(config adapter.Config) (*adapter.Channel, error) {
	channel, err := adapter.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	return channel, nil
}

// channelConfig describes the channel of the general flags and the views. It has no transport.
func (a *app) channelConfig(ctx context.Context, missing ifMissing) (adapter.Config, error) {
	config, err := a.configWithoutStores(ctx)
	if err != nil {
		return config, err
	}
	return a.withStores(ctx, config, missing)
}

func (a *app) withStores(ctx context.Context, config adapter.Config, missing ifMissing) (adapter.Config, error) {
	switch {
	case len(a.views) > 0:
		err := a.mirrorViews(ctx, &config, missing)
		return config, err
	case a.ledgerIsInDatabase():
		return config, usagef("a database is named, but no view of it: put the channel's views in a settings file, even if a program has them too")
	case a.mirror && missing != takeAsEmpty:
		if err := a.refuseChannelOfViews(ctx, missing); err != nil {
			return config, err
		}
	}
	store, ledger, err := a.openThread(ctx, missing)
	if err != nil {
		return config, err
	}
	if config.Ledger = ledger; a.mirror {
		config.Mirror = store.Channel(a.channel)
	} else {
		config.Thread = store.Channel(a.channel)
	}
	return config, nil
}

// ledgerConfig is channelConfig for a command that reads no item. It creates nothing, and works without the
// views, or with some that no longer run: problems says why.
func (a *app) ledgerConfig(ctx context.Context) (config adapter.Config, problems []string, err error) {
	if len(a.views) == 0 && !a.ledgerIsInDatabase() {
		config, err = a.channelConfig(ctx, takeAsEmpty)
		return config, nil, err
	}
	if config, err = a.configWithoutStores(ctx); err != nil {
		return config, nil, err
	}
	if config.Ledger, err = a.openLedger(ctx, takeAsEmpty); err != nil {
		return config, nil, err
	}
	if len(a.views) == 0 {
		config.Thread = noThread()
		return config, []string{"no view is given, so the changes that wait cannot be seen"}, nil
	}
	for _, v := range a.views {
		db, err := a.openDatabase(takeAsEmpty)
		if err == nil {
			config.Mirrors[v.Name], err = a.openView(ctx, db, v, takeAsEmpty)
		}
		if err != nil {
			config.Mirrors[v.Name], problems = noThread(), append(problems, err.Error())
		}
	}
	return config, slices.Compact(problems), nil
}

// noThread is empty and has no feed, for a channel of which only the ledger is wanted.
func noThread() thread.Thread {
	return struct{ thread.Thread }{threadtest.NewStore().Channel("")}
}

func (a *app) configWithoutStores(ctx context.Context) (config adapter.Config, err error) {
	switch {
	case a.channel == "":
		return config, usagef("no channel was named: give --channel")
	case a.indices != "" && len(a.views) > 0:
		return config, usagef("--indices does not go with the views of %s, each of which names its index", a.config)
	}
	config = adapter.Config{
		Name: a.channel, ControlIndex: a.controlIndex, RelationsIndex: a.relationsIndex, SilenceLimit: a.silence,
		BatchSize: a.batchSize, Retry: a.retries(),
		Mirrors: map[string]thread.Reader{}, Declared: map[string]adapter.Declaration{},
		Logger: a.waitLogger(),
	}
	if config.Indices, err = mapping.ParseIndices(a.indices); err != nil {
		return config, usageError{err}
	}
	for _, v := range a.views {
		config.Indices, config.Declared[v.Name] = append(config.Indices, mapping.Binding{Index: v.Name}), v.declaration
	}
	if config.Shapes, err = a.readShapes(ctx); err != nil {
		return config, usageError{err}
	}
	a.noteUndeclaredShapes(config.Indices, config.Shapes)
	return config, nil
}

// mirrorSetting names what makes the channel a mirror.
func (a *app) mirrorSetting() string {
	if len(a.views) > 0 {
		return "views"
	}
	return "--mirror"
}

// noteUndeclaredShapes points out the signs of a misspelled shape: a listed one with no declaration,
// beside a declaration for no listed one. The second alone may be for a subscription.
func (a *app) noteUndeclaredShapes(indices mapping.Indices, shapes mapping.Shapes) {
	unlisted := maps.Clone(shapes)
	for _, binding := range indices {
		delete(unlisted, cmp.Or(binding.Shape, binding.Index))
	}
	for _, binding := range indices {
		shape := cmp.Or(binding.Shape, binding.Index)
		if _, declared := shapes[shape]; !declared && len(unlisted) > 0 && (binding.Shape != "" || !binding.IsPattern()) {
			name, _ := nearest(shape, slices.Sorted(maps.Keys(unlisted)))
			a.messagef("all fields of %q pass: its shape is %q, and the nearest that %s declares is %q", binding.Index, shape, a.shapes, name)
		}
	}
}

func (a *app) readShapes(ctx context.Context) (mapping.Shapes, error) {
	if a.shapes == "" {
		return nil, nil
	}
	file, err := a.openText(ctx, a.shapes)
	if err != nil {
		return nil, fmt.Errorf("--shapes: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxShapesBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--shapes: %w", err)
	}
	if len(text) > maxShapesBytes {
		return nil, fmt.Errorf("%s: a shapes file has at most %d MiB", a.shapes, maxShapesBytes>>20)
	}
	shapes, err := mapping.ParseShapes(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.shapes, err)
	}
	return shapes, nil
}
