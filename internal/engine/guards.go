package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

// These guard against a run with the wrong thread or the wrong settings.

var errOrphan = errors.New("neither thread nor ledger can vouch for this copy, so they may be the wrong ones: " +
	"if they were lost, reset with Orphans (--orphans)")

// orphaned reports a copy that a reset would remove on the word of a thread that may never have known it.
func (w *worker) orphaned(p *pair) bool {
	recorded := p.row.Base != nil && p.rewound&decide.ThreadSide == 0 || p.row.Base == nil && p.row.Marked
	return !w.request.Orphans && !recorded && !w.markedDocuments[p.locator()] && p.document() != nil && p.lookup.Status != thread.Found
}

// guardShape fails a mirror's delete if its only ground is a shape that no item has, and that the
// document was never mirrored under.
func (w *worker) guardShape(ctx context.Context, p *pair) error {
	name := p.shape.name
	if !w.mirror() || w.request.AllowMassDelete || p.row.Base != nil && p.row.Shape == name {
		return nil
	}
	inUse, known := w.shapesInUse[name]
	if !known {
		var err error
		if inUse, err = w.anyItemHas(ctx, name); err != nil {
			return err
		}
		w.shapesInUse[name] = inUse
	}
	if !inUse {
		p.err = fmt.Errorf("no item has the shape %q that its index is listed with, so it is not deleted; "+
			"if that is intended, set AllowMassDelete (--allow-mass-delete)", name)
	}
	return nil
}

func (w *worker) anyItemHas(ctx context.Context, shape string) (bool, error) {
	for request := (thread.PageRequest{}); ; {
		request.Limit = w.pace.size()
		page, err := w.list(ctx, request)
		w.pace.done(len(page.Items))
		found := slices.ContainsFunc(page.Items, func(item mapping.Item) bool { return slices.Contains(item.Shapes, shape) })
		if err != nil || found || page.Next == "" || page.Next == request.Cursor {
			return found, err
		}
		request.Cursor = page.Next
	}
}

// accountForUnchecked has a verify say which known records it did not reach, and fail if it reached none.
func (w *worker) accountForUnchecked(ctx context.Context) error {
	tallies, err := w.store.Tallies(ctx)
	if err != nil {
		return err
	}
	var known, missed int64
	unchecked := tallies.ByIndex(state.Bases)
	for name, count := range unchecked {
		if w.inScope(name) {
			unchecked[name] = w.result.Unchecked[name]
		}
		known, missed = known+count, missed+unchecked[name]
	}
	if known > 0 && missed >= known {
		return fmt.Errorf("%w: none of the channel's %d known records was checked: they are in %q, and its indices do not reach them",
			eserr.ErrInvalid, known, slices.Sorted(maps.Keys(unchecked)))
	}
	if w.given != nil {
		unchecked = w.result.Unchecked
	}
	for _, name := range slices.Sorted(maps.Keys(unchecked)) {
		if unchecked[name] > 0 {
			w.warn(ctx, "%d known records of %q were not checked: the channel's indices no longer reach them", unchecked[name], name)
		}
	}
	if links := tallies[state.Tally{Kind: state.LinkBases}]; links > 0 && w.plan.Relations == nil {
		w.warn(ctx, "%d known links were not checked", links)
	}
	return nil
}
