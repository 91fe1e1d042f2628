package apply

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/links"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// removeEntriesOf deletes the relation entries at either end of the copies that a reset removes.
func removeEntriesOf(ctx context.Context, s *step.Step, planned []*reconcile.Planned) error {
	var ids []string
	going := map[mapping.Locator]bool{}
	for _, p := range planned {
		if p.Action() == decide.DeleteDocument || p.Action() == decide.Forget {
			ids, going[p.Locator()] = append(ids, p.Locator().ID), true
		}
	}
	if len(ids) > 0 && s.Config.Linker != nil && s.Plan.Relations == nil {
		return refuseToStrandEntries(ctx, s)
	}
	goes := func(e *reconcile.Entry) bool {
		if e.Source == nil || e.Foreign {
			return false
		}
		// An entry between two such copies goes with its source, so that it is counted once.
		sourceStays := !s.Rules.Resets(e.Source) || s.Rules.Orphaned(e.Source)
		return going[e.Source.Locator()] || e.Target != nil && going[e.Target.Locator()] && sourceStays
	}
	return links.EachEntryAt(ctx, s, ids, func(sightings []reconcile.Candidate) error {
		entries, err := links.ReadEntries(ctx, s, sightings)
		if err != nil {
			return err
		}
		return removeEntries(ctx, s, lists.Keep(entries, goes))
	})
}

// refuseToStrandEntries stops a reset that may not read the entries: once a copy is gone, no run removes them.
func refuseToStrandEntries(ctx context.Context, s *step.Step) error {
	tallies, err := s.Store.Tallies(ctx)
	if err != nil || tallies[ledger.Tally{Kind: ledger.LinkBases}] == 0 {
		return err
	}
	return fmt.Errorf("%w: removing copies takes the privileges read and delete on the relations index %q",
		eserr.ErrForbidden, s.Config.RelationsIndex)
}

func removeEntries(ctx context.Context, s *step.Step, entries []*reconcile.Entry) error {
	var named []mapping.Link
	for _, e := range entries {
		// Once its other end is gone, only the entry's record can tell which link it names.
		named = append(named, e.Link, e.Row.Link)
	}
	rows, err := s.Store.LinkRows(ctx, lists.Distinct(named))
	if err != nil {
		return err
	}
	written := make([]side.Written, len(entries))
	_, err = carryOut(ctx, s, &removalBatch{s: s, entries: entries, rows: rows, written: written})
	return err
}

type removalBatch struct {
	s       *step.Step
	entries []*reconcile.Entry
	// rows are those of the entries' links.
	rows    []ledger.LinkRow
	written []side.Written
}

func (b *removalBatch) kind() report.Kind { return report.Links }

func (b *removalBatch) intents() []verify.Entry {
	return lists.Map(b.entries, func(e *reconcile.Entry) verify.Entry {
		return verify.Entry{
			Outcome: verify.Deleted, Written: verify.Index,
			Locator: e.Locator(), Link: e.Link, Document: e.Document().Source,
		}
	})
}

func (b *removalBatch) outcomes() []outcome {
	outcomes := make([]outcome, len(b.entries))
	for i, intent := range b.intents() {
		// An entry that has changed since it was read is not tried again.
		outcomes[i] = outcome{intent: &intent, fate: b.written[i].Fate, err: b.written[i].Failure(), races: mostRaces}
	}
	return outcomes
}

// mark takes the links' bases away, or the next publish would take the loss of an entry for a delete.
// That holds whatever becomes of the deletes, so there is nothing to record afterwards.
func (b *removalBatch) mark(tx *ledger.Tx) {
	going := lists.Set(lists.Map(b.entries, func(e *reconcile.Entry) string { return e.Locator().ID }))
	for _, row := range lists.Keep(b.rows, ledger.LinkRow.Exists) {
		record := row.Value
		record.HasBase, record.Standing = false, ledger.Unsettled
		record.Entries = lists.Keep(record.Entries, func(id string) bool { return !going[id] })
		row.Set(tx, record)
	}
}

func (b *removalBatch) write(ctx context.Context) (outage error) {
	b.written, outage = b.s.Cluster.Write(ctx, lists.Map(b.entries, func(e *reconcile.Entry) side.Write {
		return entryWrite(&e.Candidate)
	}))
	return outage
}

func (b *removalBatch) record(context.Context, *ledger.Tx) error { return nil }

func (b *removalBatch) recorded(_ context.Context, err error) error { return err }
