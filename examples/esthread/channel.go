package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/mapping"
)

const maxShapesBytes = 16 << 20

// openChannel makes the channel that the general flags describe. It has no transport of its own.
func (a *app) openChannel(ctx context.Context, missing ifMissing) (*adapter.Channel, error) {
	if a.channel == "" {
		return nil, usagef("no channel was named: give --channel")
	}
	config := adapter.Config{
		Name: a.channel, ControlIndex: a.controlIndex, RelationsIndex: a.relationsIndex, SilenceLimit: a.silence,
		Logger: slog.New(slog.DiscardHandler), // The report holds the warnings.
	}
	var err error
	if config.Indices, err = mapping.ParseIndices(a.indices); err != nil {
		return nil, usageError{err}
	}
	if config.Shapes, err = a.readShapes(ctx); err != nil {
		return nil, usageError{err}
	}
	a.noteUndeclaredShapes(config.Indices, config.Shapes)
	store, ledger, err := a.openThread(ctx, missing)
	if err != nil {
		return nil, err
	}
	if config.Ledger = ledger; a.mirror {
		config.Mirror = store.Channel(a.channel)
	} else {
		config.Thread = store.Channel(a.channel)
	}
	channel, err := adapter.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	return channel, nil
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
			a.messagef("all fields of %q pass: its shape is %q, and %s declares %q", binding.Index, shape, a.shapes, slices.Sorted(maps.Keys(shapes)))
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
