package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/links"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/verify"
)

// Records carries out the plans of some records, and returns those that have to be decided again.
func Records(ctx context.Context, s *step.Step, planned []*reconcile.Planned) ([]reconcile.Candidate, error) {
	planned, err := guarded(ctx, s, planned)
	if err != nil {
		return nil, err
	}
	prepare := prepareIndices
	if s.Request.Operation == plan.Reset {
		prepare = removeEntriesOf
	}
	if err := prepare(ctx, s, planned); err != nil {
		return nil, err
	}
	again, err := carryOut(ctx, s, &recordBatch{
		s: s, all: lists.Map(planned, reconcile.Unapplied), logged: lists.Map(planned, (*reconcile.Planned).Intent),
	})
	return lists.Map(again, func(i int) reconcile.Candidate {
		c := planned[i].Afresh()
		c.Races++
		return c
	}), err
}

// prepareIndices makes the indices that documents are about to need, and checks that those on whose word
// items are about to lose values were not replaced since the run looked them up.
func prepareIndices(ctx context.Context, s *step.Step, planned []*reconcile.Planned) error {
	confirmed, made := map[string]bool{}, map[string]bool{}
	for _, p := range planned {
		var err error
		switch name := p.Index.Name; {
		case p.Action().WritesItem() && p.Item() != nil && !confirmed[name]:
			confirmed[name] = true
			err = s.Cluster.Confirm(ctx, name)
		case p.Action() == decide.CreateDocument && p.Index.Missing():
			if p.Role == ledger.Native || p.Row.Base != nil || s.Plan.Index(name).Known > 0 {
				s.Sheet.Warn(ctx, "the index %q was missing, and is made again: "+
					"the server guesses the type of each field that its shape does not declare", name)
			}
			if !made[name] {
				made[name] = true
				err = s.EnsureIndex(ctx, name, s.Config.IndexBody(p.Shape.Shape))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type recordBatch struct {
	s      *step.Step
	all    []*reconcile.Applied
	logged []verify.Entry
	// unclaimed holds the removed copies whose control entries have yet to go.
	unclaimed []*reconcile.Applied
}

func (b *recordBatch) kind() report.Kind { return report.Records }

func (b *recordBatch) intents() []verify.Entry { return b.logged }

func (b *recordBatch) outcomes() []outcome {
	outcomes := make([]outcome, len(b.all))
	for i, a := range b.all {
		outcomes[i] = outcome{intent: &b.logged[i], fate: a.Fate, err: a.Err, unsure: a.Unsure, races: a.Races}
	}
	return outcomes
}

// unsent gives the records with such an action, of which nothing has become yet.
func (b *recordBatch) unsent(is func(decide.Action) bool) []*reconcile.Applied {
	return lists.Keep(b.all, func(a *reconcile.Applied) bool { return a.Fate == 0 && is(a.Action()) })
}

func (b *recordBatch) mark(tx *ledger.Tx) {
	var mark ledger.Mark
	for _, a := range b.unsent(decide.Action.Writes) {
		a.AddTo(&mark)
	}
	if len(mark.Documents) > 0 {
		b.s.Writer.Mark.Set(tx, mark)
	}
}

func (b *recordBatch) write(ctx context.Context) error {
	for _, write := range []func(context.Context) error{b.claim, b.writeItems, b.writeDocuments, b.confirm} {
		if outage := write(ctx); outage != nil {
			for _, a := range b.unsent(decide.Action.Writes) {
				a.Fate, a.Err = side.Refused, outage
			}
			return outage
		}
	}
	return nil
}

func (b *recordBatch) writeItems(ctx context.Context) error {
	writers := b.unsent(decide.Action.WritesItem)
	written, outage := b.sendItems(ctx, writers, lists.Map(writers, func(a *reconcile.Applied) side.ItemWrite {
		return side.ItemWrite{Change: thread.Change{Before: a.Item(), After: a.NewItem}, Shape: a.Shape.Shape}
	}))
	for i, answer := range written {
		writers[i].WroteItem(answer)
	}
	return outage
}

func (b *recordBatch) sendItems(
	ctx context.Context, writers []*reconcile.Applied, writes []side.ItemWrite,
) ([]side.ItemWritten, error) {
	if b.s.Target != nil {
		return b.s.Target.Write(ctx, writes)
	}
	origin := b.s.Plan.Run
	// The feed has to name any item that is not our own native one, whose further copies may be behind it.
	if slices.ContainsFunc(writers, func(a *reconcile.Applied) bool { return a.Role != ledger.Native || !a.Own }) {
		origin = ""
	}
	return b.s.Thread.Write(ctx, writes, origin)
}

func (b *recordBatch) writeDocuments(ctx context.Context) error {
	writers := b.unsent(decide.Action.WritesDocument)
	written, outage := b.s.Cluster.Write(ctx, lists.Map(writers, func(a *reconcile.Applied) side.Write {
		index := b.s.Plan.Index(a.Index.Name)
		return side.Write{
			Index: a.Index.Name, ID: a.Locator().ID, Before: a.Document(), Formerly: a.Row.Place,
			Routing: a.Routing, Moves: a.Moves, Source: a.NewSource, Spare: index.Standby && !index.Building,
		}
	}))
	for i, answer := range written {
		writers[i].WroteDocument(answer)
		if errors.Is(answer.Err, side.ErrMisplaced) {
			b.s.Sheet.Add(report.Result{Notes: report.Notes{Misplaced: []string{answer.Index.Name}}})
		}
	}
	return outage
}

func (b *recordBatch) record(ctx context.Context, tx *ledger.Tx) error {
	var (
		changedEnds []string
		settled     int64
	)
	for _, a := range b.all {
		var record ledger.Record
		switch {
		case !a.Removed():
			record = b.s.Rules.Record(a)
			a.Row.Set(tx, record)
		case a.Controlled && a.ControlAfter.Exists():
			// The record stays, without a base, until the entry has gone too.
			a.Row.Set(tx, ledger.Record{
				Locator: a.Locator(), Role: ledger.Copy, ItemID: a.ItemID, Shape: a.Shape.Name, Run: b.s.Plan.Run,
			})
			b.unclaimed = append(b.unclaimed, a)
		default:
			a.Row.Delete(tx)
		}
		if was := a.Row; was.Present && (!record.Present || was.Name != 0 && was.Name != record.Name) {
			changedEnds = append(changedEnds, a.Locator().ID)
		}
		if record.Standing == ledger.InSync {
			settled++
		}
	}
	b.s.Sheet.Update(func(r *report.Result) { r.Settled += settled })
	return links.UnsettleEntriesAt(ctx, b.s, changedEnds)
}

func (b *recordBatch) recorded(ctx context.Context, err error) error {
	if err == nil {
		err = b.unclaim(ctx)
	}
	if errors.Is(err, eserr.ErrBusy) {
		return errors.Join(err, b.reclaim(ctx))
	}
	return err
}
