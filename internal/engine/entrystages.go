package engine

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/es/hits"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
	"github.com/esthread/esthread/verify"
)

func (w *worker) sweepEntryRows(ctx context.Context) error {
	return w.eachRowPage(ctx, w.store.ScanRows, func(rows []*state.Row) error {
		gone, err := w.withoutDocument(ctx, pairsOf(rows))
		if err != nil {
			return err
		}
		return w.noteEntries(ctx, gone)
	})
}

func (w *worker) sweepEntries(ctx context.Context) error {
	index, err := w.cluster.Index(ctx, w.RelationsIndex)
	if err != nil {
		return err
	}
	return w.eachSighting(ctx, w.part.Partition, "", func(sightings []sighting) error {
		pairs := pairsAt(sightings)
		for i, p := range pairs {
			p.index, p.documents = index, []cluster.Document{sightings[i].document}
		}
		pairs, _ = oneOfEach(pairs, func(p *pair) (*state.Row, bool) { return p.row, true })
		return w.noteEntries(ctx, pairs)
	})
}

func (w *worker) unsettledEntries(ctx context.Context) error {
	return w.eachRowPage(ctx, w.store.ScanUnsettled, func(rows []*state.Row) error {
		return w.noteEntries(ctx, pairsOf(only(rows, (*state.Row).Exists)))
	})
}

// noteEntries records which link each entry names, and unsettles the links for which that is news.
func (w *worker) noteEntries(ctx context.Context, pairs []*pair) error {
	entries, err := w.readEntries(ctx, pairs)
	if err != nil {
		return err
	}
	var warnings []verify.Entry
	for _, e := range entries {
		if e.problem != nil && w.wanted(e.link.Source) {
			warnings = append(warnings, verify.Entry{Outcome: verify.Warning, Locator: e.locator(), Link: e.link, Reason: e.problem.Error()})
		}
	}
	if err := w.announce(ctx, &w.result.Links, warnings); err != nil {
		return err
	}
	if w.writer == nil {
		return w.settleUnrecorded(ctx, entries)
	}

	tx, joining, news := w.store.Begin(), map[mapping.Link][]string{}, map[mapping.Link]bool{}
	for _, p := range only(pairs, func(p *pair) bool { return p.err == nil && p.document() == nil }) {
		p.row.Delete(tx)
		news[p.row.Link] = true
	}
	for _, e := range entries {
		record := entryRecord(e.pair, e.link, e.problem == nil)
		if !e.row.Holds(record) || record.Standing == state.Unsettled {
			news[e.row.Link], news[e.link] = true, true
		}
		joining[e.link] = append(joining[e.link], e.locator().ID)
		e.row.Set(tx, record)
	}
	if err := w.joinLinks(ctx, tx, joining, news); err != nil {
		return err
	}
	return w.writer.Commit(ctx, tx)
}

// entryRecord keeps the last link that could be told, so that a later change still reaches that link.
func entryRecord(p *pair, link mapping.Link, settled bool) state.Record {
	record := p.whereabouts()
	record.Role, record.Standing, record.DocumentToken, record.Marked = state.Entry, state.Unsettled, state.Token{}, false
	if link != (mapping.Link{}) {
		record.Link = link
	}
	if settled {
		record.Standing, record.DocumentToken = state.Aside, p.documentAfter().Token
	}
	return record
}

func (w *worker) joinLinks(ctx context.Context, tx *state.Tx, joining map[mapping.Link][]string, news map[mapping.Link]bool) error {
	links := distinct(slices.Concat(slices.Collect(maps.Keys(joining)), slices.Collect(maps.Keys(news))))
	rows, err := w.store.LinkRows(ctx, only(links, func(link mapping.Link) bool { return link != mapping.Link{} }))
	for _, row := range rows {
		record := row.Value
		record.Entries = slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.Entries, joining[record.Link]))))
		if len(record.Entries) > len(row.Value.Entries) || news[record.Link] && row.Exists() {
			record.Standing = state.Unsettled
			row.Set(tx, record)
		}
	}
	return err
}

// settleUnrecorded is for a run that cannot write the ledger, and so has to take links from the scan.
// Of several entries that name one link, the first by id speaks for it.
func (w *worker) settleUnrecorded(ctx context.Context, entries []*relationEntry) error {
	var links []mapping.Link
	scanned := map[string]bool{}
	for _, e := range only(entries, (*relationEntry).usable) {
		links, scanned[e.locator().ID] = append(links, e.link), true
	}
	rows, err := w.store.LinkRows(ctx, distinct(links))
	if err != nil {
		return err
	}
	return w.settleLinks(ctx, only(rows, func(row state.LinkRow) bool { return !row.Exists() }), func(l *link) bool {
		return len(l.naming) > 0 && scanned[l.naming[0].locator().ID]
	})
}

// unsettleEntriesOf has the entries at these documents looked at again, because an end has gone or has
// another name. A full run that has its links still to come needs no telling.
func (w *worker) unsettleEntriesOf(ctx context.Context, documentIDs []string) error {
	if w.request.Operation == Reset || !w.plan.Delta && !w.deleting() {
		return nil
	}
	// The part that has an entry's other end may be at it too.
	return contention.Do(ctx, contended, func() error {
		return w.eachEntryTouching(ctx, documentIDs, func(sightings []sighting) error { return w.unsettleSighted(ctx, sightings) })
	})
}

func (w *worker) eachEntryTouching(ctx context.Context, documentIDs []string, visit func([]sighting) error) error {
	if w.plan.Relations == nil || len(documentIDs) == 0 {
		return nil
	}
	return w.eachEntryPage(ctx, w.relations.Touching(ctx, documentIDs), visit)
}

// eachEntryPage visits the results of a search for entries, in batches and with their rows.
func (w *worker) eachEntryPage(ctx context.Context, found iter.Seq2[hits.Doc, error], visit func([]sighting) error) error {
	index, err := w.cluster.Index(ctx, w.RelationsIndex)
	if err != nil || index.Missing() {
		return err
	}
	var page []source.Hit
	flush := func() error {
		sightings, err := w.sightings(ctx, index, page)
		if page = nil; err != nil {
			return err
		}
		return visit(sightings)
	}
	for record, err := range found {
		if err != nil {
			return err
		}
		if page = append(page, source.Hit{Index: record.Index, ID: record.ID, Routing: record.Routing}); len(page) == w.BatchSize {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
