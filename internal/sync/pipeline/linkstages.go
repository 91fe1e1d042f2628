package pipeline

import (
	"context"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/links"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

func sweepEntryRows(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanRows), func(rows []*ledger.Row) error {
		gone, err := observe.Gone(ctx, s, rows)
		if err != nil {
			return err
		}
		return links.NoteEntries(ctx, s, gone)
	})
}

func sweepEntries(ctx context.Context, p *part) error {
	s, take := p.s, links.NoteEntries
	if !s.Request.Writes() {
		take = settleUnrecordedLinks
	}
	pages := discover.Hits(ctx, s, s.Part.Partition, p.cursor, side.WithSource)
	return each(ctx, p, pages, func(found []source.Hit) error {
		sightings, err := discover.Sightings(ctx, s, s.Part.Index, found)
		if err != nil {
			return err
		}
		first, _ := lists.FirstOfEach(sightings, func(c reconcile.Candidate) (*ledger.Row, bool) { return c.Row, true })
		return take(ctx, s, first)
	})
}

// settleUnrecordedLinks is for a run that cannot note entries in the ledger, and so has to take links from
// the scan. Of several entries that name one link, the first by id speaks for it.
func settleUnrecordedLinks(ctx context.Context, s *step.Step, sightings []reconcile.Candidate) error {
	entries, err := links.WarnOfEntries(ctx, s, sightings)
	if err != nil {
		return err
	}
	entries = lists.Keep(entries, (*reconcile.Entry).Usable)
	scanned := lists.Set(lists.Map(entries, (*reconcile.Entry).Locator))
	named := lists.Map(entries, func(e *reconcile.Entry) mapping.Link { return e.Link })
	return settleNewLinks(ctx, s, named, func(o *reconcile.ObservedLink) bool {
		return len(o.Naming) > 0 && scanned[o.Naming[0].Locator()]
	})
}

// sweepLinks takes the thread's links that neither the ledger nor an entry has named.
func sweepLinks(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Links(ctx, s, p.cursor), func(listed []mapping.Link) error {
		return settleNewLinks(ctx, s, listed, func(o *reconcile.ObservedLink) bool {
			return s.Request.Writes() || len(o.Naming) == 0
		})
	})
}

func settleNewLinks(
	ctx context.Context, s *step.Step, all []mapping.Link, takes func(*reconcile.ObservedLink) bool,
) error {
	rows, err := s.Store.LinkRows(ctx, lists.Distinct(all))
	if err != nil {
		return err
	}
	return settleLinks(ctx, s, lists.Keep(rows, func(row ledger.LinkRow) bool { return !row.Exists() }), takes)
}

func unsettledEntries(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanUnsettled), func(rows []*ledger.Row) error {
		return links.NoteEntries(ctx, s, reconcile.Candidates(lists.Keep(rows, (*ledger.Row).Exists)))
	})
}

func sweepLinkRows(ctx context.Context, p *part) error {
	return knownLinks(ctx, p, p.s.Store.ScanLinks)
}

func unsettledLinks(ctx context.Context, p *part) error {
	return knownLinks(ctx, p, p.s.Store.ScanUnsettledLinks)
}

func knownLinks(ctx context.Context, p *part, scan discover.LinkScan) error {
	s := p.s
	due := func(row ledger.LinkRow) bool { return row.Exists() && s.Due(row.Value.Run, row.Value.Doomed) }
	return each(ctx, p, discover.LinkRows(ctx, s, p.cursor, scan), func(rows []ledger.LinkRow) error {
		return settleLinks(ctx, s, lists.Keep(rows, due), anyLink)
	})
}
