package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// nearest gives the name that is most like what was typed, or "" if there are none. It also reports whether
// that is near enough to have been meant.
func nearest(typed string, names []string) (name string, likely bool) {
	if len(names) == 0 {
		return "", false
	}
	const longest = 60
	typed = strings.ToLower(typed[:min(len(typed), longest)])
	away := func(name string) int { return distance(typed, strings.ToLower(name)) }
	name = slices.MinFunc(names, func(a, b string) int { return away(a) - away(b) })
	return name, away(name) <= max(len(typed)/3, min(2, len(typed)-2))
}

// distance counts the letters to add or remove. A replaced one counts twice, which favors "watch" for "watches".
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		above := slices.Clone(common)
		for j := range len(b) {
			if common[j+1] = max(above[j+1], common[j]); a[i] == b[j] {
				common[j+1] = above[j] + 1
			}
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}

// knownChannels lists those that have run or, if the thread is open, have subscriptions.
func (a *app) knownChannels(ctx context.Context, ledger thread.Ledger) ([]string, error) {
	names, err := adapter.Channels(ctx, ledger)
	if err != nil || a.store == nil {
		return names, err
	}
	subscriptions, err := a.store.Subscriptions(ctx)
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(subscriptions))))), err
}

// noteNewChannel names the nearest channel if --channel is none yet. A command that can begin one does so only
// where a slip is likely.
func (a *app) noteNewChannel(ctx context.Context, ledger thread.Ledger, canBegin bool) (isNew bool) {
	known, err := a.knownChannels(ctx, ledger) // The command itself reports a store that fails.
	if err != nil || slices.Contains(known, a.channel) {
		return false
	}
	if name, likely := nearest(a.channel, known); likely || name != "" && !canBegin {
		a.messagef("channel %q has never run here, and has no subscription; the nearest one is %q", a.channel, name)
	}
	return true
}

// noteNewShapes is noteNewChannel for shapes that no item has.
func (a *app) noteNewShapes(ctx context.Context, store *sqlstore.Store, shapes []string, canBegin bool) {
	if store == nil || len(shapes) == 0 {
		return
	}
	known, _ := store.Shapes(ctx) // The command itself reports a store that fails.
	for _, shape := range shapes {
		if name, likely := nearest(shape, known); !slices.Contains(known, shape) && (likely || name != "" && !canBegin) {
			a.messagef("no item has the shape %q; the nearest one is %q", shape, name)
		}
	}
}

func namedShapes(indices mapping.Indices) (shapes []string) {
	for _, binding := range indices {
		if binding.Shape != "" {
			shapes = append(shapes, binding.Shape)
		}
	}
	return shapes
}
