package engine

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
)

// checkSettings refuses settings under which the ledger would be misread. In another relations index,
// for one, every known link would look deleted.
func (w *worker) checkSettings(ctx context.Context, stored state.Channel) error {
	if stored.Mirror != w.mirror() {
		return fmt.Errorf("%w: channel %q was first run as %s and cannot change: run it so, or give this one another name",
			eserr.ErrInvalid, w.Channel, map[bool]string{true: "a mirror", false: "a two-way channel, not a mirror,"}[stored.Mirror])
	}
	moved := func(kind, was, now string) error {
		return fmt.Errorf("%w: channel %q has made entries in the %s index %q, so it cannot use %q: keep the name, as an alias if the index has moved",
			eserr.ErrInvalid, w.Channel, kind, was, now)
	}
	if stored.ControlIndex != w.ControlIndex && len(w.copyIndices) > 0 {
		return moved("control", stored.ControlIndex, w.ControlIndex)
	}
	if stored.RelationsIndex == w.RelationsIndex {
		return nil
	}
	tallies, err := w.store.Tallies(ctx)
	if err == nil && tallies[state.Tally{Kind: state.LinkBases}] > 0 {
		return moved("relations", stored.RelationsIndex, w.RelationsIndex)
	}
	return err
}

// warnOfChangedShape tells of changes that are allowed, but more often a setting that was forgotten.
func (w *worker) warnOfChangedShape(ctx context.Context, p *pair) {
	if p.err != nil || p.aside || p.row.Base == nil {
		return
	}
	if p.row.Base.Declaration != 0 && p.shape.declaration == 0 {
		w.warn(ctx, "the shape %q was declared and no longer is, so every field is now copied", p.row.Shape)
	}
	if p.role == state.Native && p.row.Shape != p.shape.name {
		w.warn(ctx, "the index %q had the shape %q and now has %q, so a publish gives its items both", p.index.Name, p.row.Shape, p.shape.name)
	}
}

// warnOfMovedCopies tells that a shape's copies are about to be made in a second index.
func (w *worker) warnOfMovedCopies(ctx context.Context, index, shape string) {
	for former, itsShape := range w.copyIndices {
		if shape != "" && itsShape == shape && former != index {
			w.warn(ctx, "copies of the shape %q now go into %q, and those in %q are left as they are", shape, index, former)
		}
	}
}
