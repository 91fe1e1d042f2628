package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
)

// A copy has a control entry for as long as it may exist: a pending one before it is made, and none only
// after it has gone. Without one it would pass for a native document.

// claim gives each copy that is about to be made a pending entry, or else fails it.
func (b *recordBatch) claim(ctx context.Context) error {
	claimants := lists.Keep(b.all, func(a *reconcile.Applied) bool {
		// An entry without a base may be one that a paused run is about to delete. Writing it again voids that.
		unproven := !a.Control.Exists() || a.Control.Pending || a.Row.Base == nil
		return a.Controlled && a.Action() == decide.CreateDocument && unproven
	})
	refuse := func(a *reconcile.Applied, err error) { a.Fate, a.Err = side.Refused, err }
	if err := b.writeControl(ctx, claimants, b.s.Rules.PendingEntry, refuse); err != nil || len(claimants) == 0 {
		return err
	}
	// A create has no version to be conditional on, and a later run may have removed these copies by now.
	return b.s.Store.CheckFence(ctx)
}

func doubt(a *reconcile.Applied, err error) { a.Unsure = err }

// confirm brings the entries of copies that exist up to date.
func (b *recordBatch) confirm(ctx context.Context) error {
	return b.writeControl(ctx, lists.Keep(b.all, func(a *reconcile.Applied) bool {
		exists := !a.Removed() && !a.Fate.Open() && a.DocumentAfter() != nil
		return a.Controlled && a.Err == nil && !a.OutOfScope && exists
	}), b.s.Rules.ConfirmedEntry, doubt)
}

// unclaim removes the entries of the copies that have gone, and then their records.
func (b *recordBatch) unclaim(ctx context.Context) error {
	none := func(*reconcile.Applied) *control.Entry { return nil }
	if err := b.writeControl(ctx, b.unclaimed, none, doubt); err != nil {
		return err
	}
	tx := b.s.Store.Begin()
	for _, a := range b.unclaimed {
		if !a.ControlAfter.Exists() {
			a.Row.Delete(tx)
		}
	}
	return b.s.Writer.Commit(ctx, tx)
}

// reclaim is for a run that finds its lease taken. The server knows no fence, so it may just have
// created a copy whose entry the other run had removed.
func (b *recordBatch) reclaim(ctx context.Context) error {
	created := lists.Keep(b.all, func(a *reconcile.Applied) bool {
		return a.Controlled && a.Action() == decide.CreateDocument && a.Fate == side.Applied
	})
	for _, a := range created {
		a.ControlAfter = reconcile.Control{}
	}
	// Where an entry is still there, the create is refused, and all is well.
	return b.writeControl(ctx, created, b.s.Rules.ConfirmedEntry, func(*reconcile.Applied, error) {})
}

// writeControl makes each copy's entry what want says, where nil is none.
func (b *recordBatch) writeControl(
	ctx context.Context, copies []*reconcile.Applied,
	want func(*reconcile.Applied) *control.Entry, fail func(*reconcile.Applied, error),
) error {
	var (
		writers []*reconcile.Applied
		writes  []side.Write
		wanted  []*control.Entry
	)
	for _, a := range copies {
		entry, now := want(a), a.ControlAfter
		if entry != nil && *entry == now.Entry {
			continue
		}
		id := control.EntryID(cmp.Or(now.Locator, a.Locator()))
		write := side.Write{Index: b.s.Config.ControlIndex, ID: id, Before: now.Stored}
		if entry != nil {
			text, err := entry.Encode()
			if err != nil {
				fail(a, err)
				continue
			}
			write.Source = text
		}
		writers, writes, wanted = append(writers, a), append(writes, write), append(wanted, entry)
	}
	if len(writes) == 0 {
		return nil
	}
	if b.s.Plan.NoControl {
		return fmt.Errorf("copies need the control index %q: %w", b.s.Config.ControlIndex, eserr.ErrForbidden)
	}
	if err := b.s.EnsureIndex(ctx, b.s.Config.ControlIndex, control.IndexBody()); err != nil {
		return err
	}
	written, outage := b.s.Cluster.Write(ctx, writes)
	for i, answer := range written {
		switch a := writers[i]; {
		case errors.Is(answer.Err, eserr.ErrConflict):
			fail(a, errors.New("another channel has claimed the document, or its control entry was changed meanwhile"))
		case answer.Fate != side.Applied:
			fail(a, fmt.Errorf("its control entry: %w", answer.Err))
		case wanted[i] == nil:
			a.ControlAfter = reconcile.Control{}
		default:
			a.ControlAfter = reconcile.Control{Entry: *wanted[i], Stored: &written[i].Document}
		}
	}
	return outage
}
