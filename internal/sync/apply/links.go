package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/links"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/relations"
	"github.com/esthread/esthread/verify"
)

// Links is [Records] for links.
func Links(ctx context.Context, s *step.Step, planned []*reconcile.PlannedLink) ([]reconcile.LinkCandidate, error) {
	planned, err := links.WithEntries(ctx, s, planned)
	if err != nil {
		return nil, err
	}
	b := &linkBatch{s: s}
	for _, l := range planned {
		if l.Action().Deletes() {
			l = guardDelete(s, s.Config.RelationsIndex, l)
		}
		written := make([]side.Written, len(l.Writes))
		b.all = append(b.all, &reconcile.AppliedLink{PlannedLink: l, Err: l.Failure, Written: written})
		b.logged = append(b.logged, l.Intents())
	}
	if err := b.prepareIndex(ctx); err != nil {
		return nil, err
	}
	again, err := carryOut(ctx, s, b)
	return lists.Map(again, func(i int) reconcile.LinkCandidate {
		return reconcile.LinkCandidate{Row: planned[i].Row, Races: planned[i].Races + 1}
	}), err
}

type linkBatch struct {
	s   *step.Step
	all []*reconcile.AppliedLink
	// logged has each link's intents, of which the first is the one that counts.
	logged [][]verify.Entry
}

func (b *linkBatch) with(is func(decide.Action) bool) []*reconcile.AppliedLink {
	return lists.Keep(b.all, func(a *reconcile.AppliedLink) bool { return is(a.Action()) })
}

// prepareIndex is prepareIndices for links.
func (b *linkBatch) prepareIndex(ctx context.Context) error {
	actions := lists.Set(lists.Map(b.all, (*reconcile.AppliedLink).Action))
	switch name := b.s.Config.RelationsIndex; {
	case !b.s.Request.Writes():
	case actions[decide.CreateDocument]:
		return b.s.EnsureIndex(ctx, name, relations.IndexBody())
	case actions[decide.DeleteItem]:
		return b.s.Cluster.Confirm(ctx, name)
	}
	return nil
}

func (b *linkBatch) kind() report.Kind { return report.Links }

func (b *linkBatch) intents() []verify.Entry { return slices.Concat(b.logged...) }

func (b *linkBatch) outcomes() []outcome {
	outcomes := make([]outcome, len(b.all))
	for i, a := range b.all {
		outcomes[i] = outcome{intent: &b.logged[i][0], fate: a.Fate, err: a.Err, races: a.Races}
	}
	return outcomes
}

func (b *linkBatch) mark(tx *ledger.Tx) {
	if writers := b.with(decide.Action.Writes); len(writers) > 0 {
		b.s.Writer.Mark.Set(tx, ledger.Mark{Links: lists.Map(writers, (*reconcile.AppliedLink).Link)})
	}
}

func (b *linkBatch) write(ctx context.Context) error {
	return cmp.Or(b.writeLinks(ctx), b.writeEntries(ctx))
}

func (b *linkBatch) writeLinks(ctx context.Context) error {
	writers := b.with(decide.Action.WritesItem)
	written, outage := b.s.Thread.WriteLinks(ctx, lists.Map(writers, func(a *reconcile.AppliedLink) side.LinkWrite {
		change := thread.LinkChange{Link: a.Link(), Remove: a.Action().Deletes()}
		return side.LinkWrite{LinkChange: change, Source: a.Source.Status, Target: a.Target.Status}
	}), b.s.Plan.Run)
	for i, answer := range written {
		writers[i].Fate, writers[i].Err = answer.Fate, answer.Err
	}
	return outage
}

func (b *linkBatch) writeEntries(ctx context.Context) error {
	var (
		writes  []side.Write
		writers []*reconcile.AppliedLink
		answers []*side.Written
	)
	for _, a := range b.with(decide.Action.WritesDocument) {
		a.Fate = side.Applied
		for i, planned := range a.Writes {
			write := entryWrite(&planned.Entry)
			if planned.Content != nil {
				text, err := planned.Content.Encode()
				if err != nil {
					a.Fate, a.Err = side.Refused, err
					continue
				}
				write.Source = text
			}
			writes, writers, answers = append(writes, write), append(writers, a), append(answers, &a.Written[i])
		}
	}
	written, outage := b.s.Cluster.Write(ctx, writes)
	for i, answer := range written {
		*answers[i] = answer
		// A link fares as the worst of its entries.
		if a := writers[i]; answer.Fate != side.Applied && a.Fate != side.Lost {
			a.Fate, a.Err = answer.Fate, cmp.Or(a.Err, answer.Failure())
		}
	}
	return outage
}

// entryWrite is conditional on the entry as it was read. It is a delete until it is given a source.
func entryWrite(entry *reconcile.Candidate) side.Write {
	return side.Write{Index: entry.Locator().Index, ID: entry.Locator().ID, Before: entry.Document()}
}

func (b *linkBatch) record(_ context.Context, tx *ledger.Tx) error {
	var settled int64
	for _, a := range b.all {
		for i, write := range a.Writes {
			switch {
			case a.Written[i].Fate != side.Applied:
			case write.Content == nil:
				write.Entry.Row.Delete(tx)
			default:
				write.Entry.Row.Set(tx, a.EntryRecord(i))
			}
		}
		if a.Removed() {
			a.Row.Delete(tx)
			continue
		}
		record := b.s.Rules.LinkRecord(a)
		a.Row.Set(tx, record)
		if record.Standing == ledger.InSync {
			settled++
		}
	}
	b.s.Sheet.Update(func(r *report.Result) { r.SettledLinks += settled })
	return nil
}

func (b *linkBatch) recorded(_ context.Context, err error) error { return err }
