package apply

import (
	"cmp"
	"context"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Restore puts values that had lost a conflict back on their side. It changes no record, so to a run that
// is an edit like any other. The failure is the record's own.
func Restore(ctx context.Context, s *step.Step, r reconcile.Resolution) (failure, err error) {
	if err := s.Sheet.Log(ctx, []verify.Entry{r.Intent()}); err != nil {
		return nil, err
	}
	if r.Action().WritesItem() {
		write := side.ItemWrite{Change: thread.Change{Before: r.Item(), After: r.NewItem}, Shape: r.Shape.Shape}
		written, err := s.Thread.Write(ctx, []side.ItemWrite{write}, "")
		return unlessApplied(written[0].Fate, written[0].Err), err
	}
	write := side.Write{
		Index: r.Index.Name, ID: r.Locator().ID, Before: r.Document(), Formerly: r.Row.Place, Source: r.NewSource,
	}
	written, err := s.Cluster.Write(ctx, []side.Write{write})
	return unlessApplied(written[0].Fate, written[0].Failure()), err
}

func unlessApplied(fate side.Fate, err error) error {
	if fate == side.Applied {
		return nil
	}
	return cmp.Or(err, errKeptChanging)
}

// RestoreLink puts a link back in the thread. The failure is the link's own.
func RestoreLink(ctx context.Context, s *step.Step, link mapping.Link) (failure, err error) {
	ends, err := s.Thread.Get(ctx, []string{link.Source, link.Target})
	if err != nil {
		return nil, err
	}
	intent := verify.Entry{Outcome: verify.Created, Written: verify.Thread, Link: link, Reason: "it is put back"}
	if err := s.Sheet.Log(ctx, []verify.Entry{intent}); err != nil {
		return nil, err
	}
	write := side.LinkWrite{LinkChange: thread.LinkChange{Link: link}}
	write.Source, write.Target = ends[link.Source].Status, ends[link.Target].Status
	written, err := s.Thread.WriteLinks(ctx, []side.LinkWrite{write}, "")
	return unlessApplied(written[0].Fate, written[0].Err), err
}
