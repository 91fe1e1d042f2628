package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

func (w *worker) writeThreadLinks(ctx context.Context, links []*link) error {
	if links = only(links, func(l *link) bool { return l.decision.Action.WritesItem() }); len(links) == 0 {
		return nil
	}
	changes, keys := make([]thread.LinkChange, len(links)), make([]mapping.Link, len(links))
	for i, l := range links {
		changes[i], keys[i] = thread.LinkChange{Link: l.link(), Remove: l.decision.Action.Deletes()}, l.link()
	}
	results, err := w.Linker.ApplyLinks(ctx, thread.ApplyLinksRequest{Changes: changes, Origin: w.plan.Run})
	if outage := answered("apply links", len(changes), len(results), err); outage != nil {
		statuses, _ := w.linkStatuses(ctx, keys)
		var unresolved error
		for i, l := range links {
			l.fate = cluster.Applied
			if statuses == nil || (statuses[i] == thread.Deleted) != changes[i].Remove {
				l.fate, l.err, unresolved = cluster.Lost, outage, outage
			}
		}
		return unresolved
	}
	for i, l := range links {
		if l.fate = cluster.Applied; results[i].Outcome != thread.Applied {
			l.fate, l.err = cluster.Refused, fmt.Errorf("the thread rejected the link: %s", results[i].Reason)
		}
	}
	return w.findLostRaces(ctx, only(links, func(l *link) bool { return l.fate == cluster.Refused }))
}

// findLostRaces tells the links that were rejected because an end has gone since it was read.
func (w *worker) findLostRaces(ctx context.Context, rejected []*link) error {
	var ends []string
	for _, l := range rejected {
		ends = append(ends, l.link().Source, l.link().Target)
	}
	now, err := w.lookUp(ctx, ends)
	for _, l := range rejected {
		if err == nil && (now[l.link().Source].Status != l.source.Status || now[l.link().Target].Status != l.target.Status) {
			l.fate, l.err = cluster.Raced, nil
		}
	}
	return err
}

func (w *worker) writeEntries(ctx context.Context, links []*link) error {
	var (
		writes  []cluster.Write
		writers []*link
		entries []*pair
	)
	for _, l := range only(links, func(l *link) bool { return l.decision.Action.WritesDocument() }) {
		l.fate = cluster.Applied
		for _, planned := range l.writes {
			entry := planned.entry
			write := cluster.Write{Index: entry.index, ID: entry.locator().ID, Before: entry.document()}
			if planned.content != nil {
				var err error
				if write.Source, err = planned.content.Encode(); err != nil {
					l.fate, l.err = cluster.Refused, err
					continue
				}
			}
			entry.decision.Action = l.decision.Action
			writes, writers, entries = append(writes, write), append(writers, l), append(entries, entry)
		}
	}
	written, err := w.cluster.Write(ctx, writes)
	for i, result := range written {
		entries[i].fate, entries[i].stored = result.Fate, result.Document
		if l := writers[i]; result.Fate != cluster.Applied && l.fate != cluster.Lost {
			l.fate, l.err = result.Fate, cmp.Or(l.err, failureOf(result))
		}
	}
	return err
}

// commitLinks stores what has become of a batch of links and their entries, and lifts its mark.
func (w *worker) commitLinks(ctx context.Context, links []*link) error {
	tx := w.store.Begin()
	for _, l := range links {
		record := w.linkRecordOf(l)
		for _, write := range l.writes {
			switch entry := write.entry; {
			case entry.fate == cluster.Applied && write.content == nil:
				entry.row.Delete(tx)
			case entry.fate == cluster.Applied:
				entry.row.Set(tx, entryRecord(entry, l.link(), true))
				fallthrough
			case entry.fate.Open():
				record.Entries = append(record.Entries, entry.locator().ID)
			}
		}
		slices.Sort(record.Entries)
		record.Entries = slices.Compact(record.Entries)

		if l.decision.Action == decide.Forget || l.decision.Action.Deletes() && l.fate == cluster.Applied {
			l.row.Delete(tx)
			continue
		}
		if record.Standing == state.InSync {
			w.result.SettledLinks++
		}
		if record.Standing == state.Unsettled {
			record.Run = w.plan.Run
		}
		l.row.Set(tx, record)
	}
	w.writer.Mark.Delete(tx)
	return w.commitBatch(ctx, tx)
}

func (w *worker) linkRecordOf(l *link) state.LinkRecord {
	record := state.LinkRecord{Link: l.link(), HasBase: l.row.Value.HasBase && !l.losesBase(), Marked: l.row.Value.Marked, Doomed: l.doomed}
	if record.HasBase {
		record.Rewound = l.row.Value.Rewound
	}
	for _, e := range slices.Concat(l.naming, l.stuck) {
		record.Entries = append(record.Entries, e.locator().ID)
	}
	switch {
	case l.fate == cluster.Lost:
		record.Marked = true
	case l.aside:
		record.Standing = state.Aside
	case l.decision.Action == decide.Agree || l.fate == cluster.Applied:
		if record.HasBase, record.Marked, record.Rewound = true, false, 0; !l.revisit {
			record.Standing = state.InSync
		}
	}
	return record
}
