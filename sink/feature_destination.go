package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
)

// A server makes a missing index at the next write, so no result shows that an index has gone, and with it
// what was written before. Only its uuid does.

// noteDestination remembers what the name stands for, if the user may see that.
func (t *featureTarget) noteDestination(ctx context.Context) error {
	found, err := catalog.Resolve(ctx, t.client.wire, t.index.Name)
	if wire.Transient(err) || ctx.Err() != nil {
		return err
	}
	if err == nil && found.Kind != catalog.KindPattern {
		t.destination = found
	}
	return nil
}

// requiresAlias reports whether the server can be told to make no index in the name's place. It would
// apply that condition to the index that a pipeline chooses.
func (t *featureTarget) requiresAlias() bool {
	return t.destination.Kind == catalog.KindAlias && !t.destination.Limited &&
		!slices.ContainsFunc(t.destination.Indices, func(index catalog.Index) bool { return index.Pipeline })
}

// confirm fails if the name no longer leads to a concrete index that was written to.
func (t *featureTarget) confirm(ctx context.Context, written map[string]bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	used := t.destination
	used.Indices = slices.DeleteFunc(slices.Clone(used.Indices), func(index catalog.Index) bool { return !written[index.Name] })
	if len(used.Indices) == 0 {
		return nil
	}
	err := used.Confirm(ctx, t.client.wire)
	if errors.Is(err, eserr.ErrIndexChanged) {
		return fmt.Errorf("%w, so it may lack features that were reported as written", err)
	}
	if err != nil {
		t.warn(0, fmt.Sprintf("it was not checked that the index is still the one that was written to: %v", err))
	}
	return nil
}
