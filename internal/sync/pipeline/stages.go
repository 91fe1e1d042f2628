package pipeline

import (
	"cmp"
	"context"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

var stages = map[plan.Stage]func(context.Context, *part) error{
	plan.SweepThread: sweepThread,
	plan.SweepIndex:  sweepIndex,
	plan.SweepLedger: sweepLedger,
	plan.GivenItems:  givenItems,

	plan.GivenConflicts: givenConflicts,
	plan.CompareSorted:  compareSorted,

	plan.CollectDocuments: collectDocuments,
	plan.CollectItems:     collectItems,
	plan.CollectDeletes:   collectDeletes,
	plan.QueuedItems:      queuedItems,
	plan.Unsettled:        unsettled,
	plan.DeleteRecords:    unsettled,
	plan.ForgetRecords:    forgetRecords,

	plan.SweepEntryRows:   sweepEntryRows,
	plan.SweepEntries:     sweepEntries,
	plan.SweepLinkRows:    sweepLinkRows,
	plan.SweepLinks:       sweepLinks,
	plan.UnsettledEntries: unsettledEntries,
	plan.UnsettledLinks:   unsettledLinks,
	plan.DeleteLinks:      unsettledLinks,

	plan.ResetControlled: resetControlled,
	plan.ResetKnown:      resetKnown,
}

func sweepThread(ctx context.Context, p *part) error {
	return eachInLanes(ctx, p, discover.Items(ctx, p.s, p.cursor), func(items []mapping.Item) (job, error) {
		homes, failures, err := discover.Homes(ctx, p.s, items)
		homes = lists.Keep(homes, func(home discover.Home) bool { return p.s.Plan.Sweeps(home.Locator.Index) })
		documents := lists.Map(homes, func(home discover.Home) mapping.Locator { return home.Locator })
		return job{documents, func(s *step.Step) error {
			candidates, err := unrecorded(ctx, s, homes)
			if err != nil {
				return err
			}
			return settleAll(ctx, s, candidates, failures...)
		}}, err
	})
}

// unrecorded gives the homes that no other stage will meet.
func unrecorded(ctx context.Context, s *step.Step, homes []discover.Home) ([]reconcile.Candidate, error) {
	candidates, err := discover.OfHomes(ctx, s, homes)
	if err != nil {
		return nil, err
	}
	candidates = lists.Keep(candidates, func(c reconcile.Candidate) bool { return !c.Claim.RecordedIn(&c.Row.Record) })
	if s.Request.Writes() {
		return observe.PresumeAbsent(ctx, s, candidates)
	}
	// Without a record to show for it, a document that is taken here would be taken again by the scan.
	observed, err := observe.Records(ctx, s, candidates, side.NoSource)
	var unmet []reconcile.Candidate
	for _, o := range observed {
		if o.Document() == nil {
			unmet = append(unmet, o.Candidate)
		} else if o.Denied != nil || !s.Plan.Has(o.Index.Name) {
			unmet = append(unmet, o.Afresh())
		}
	}
	return unmet, err
}

func sweepIndex(ctx context.Context, p *part) error {
	pages := discover.Hits(ctx, p.s, p.s.Part.Partition, p.cursor, side.WithSource)
	if p.mayReorder() && p.options.Interlude == nil {
		pages = discover.InOrder(p.s.Config, pages)
	}
	return eachInLanes(ctx, p, pages, func(found []source.Hit) (job, error) {
		documents := lists.Map(found, func(hit source.Hit) mapping.Locator { return mapping.Locator{ID: hit.ID} })
		return job{documents, func(s *step.Step) error {
			candidates, err := discover.OfHits(ctx, s, found)
			if err != nil {
				return err
			}
			return settleAll(ctx, s, observe.PresumeUncopied(s, candidates))
		}}, nil
	})
}

func sweepLedger(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanRows), func(rows []*ledger.Row) error {
		gone, err := observe.Gone(ctx, s, lists.Keep(rows, func(row *ledger.Row) bool {
			// Any other record says nothing of its document, and is only cleared away.
			synced := row.Role == ledger.Native || row.Role == ledger.Copy
			return !s.Plan.Visited(row.Run) && (synced || s.Request.Writes())
		}))
		if err != nil {
			return err
		}
		for i, c := range gone {
			if c.Hidden && (s.Request.Refreshes() || s.Rules.HiddenByOwnWrite(&c)) {
				gone[i] = c.Afresh() // It is compared, and so needs its source.
			}
		}
		return settleAll(ctx, s, gone)
	})
}

func givenItems(ctx context.Context, p *part) error {
	s := p.s
	err := each(ctx, p, discover.Given(s, p.cursor), func(ids []string) error { return SettleItems(ctx, s, ids) })
	if result := s.Sheet.Result(); err == nil && result.Records.Total() == 0 && len(result.Doomed) == 0 {
		s.Sheet.Warn(ctx, "none of the given ids is that of an item or a document of this channel")
	}
	return err
}

func collectDocuments(ctx context.Context, p *part) error {
	pages := discover.Hits(ctx, p.s, p.s.Part.Partition, p.cursor, side.NoSource)
	return each(ctx, p, pages, func(found []source.Hit) error { return discover.NoteHits(ctx, p.s, found) })
}

// collectItems reads the feed to its end before anything is written.
func collectItems(ctx context.Context, p *part) error {
	return each(ctx, p, discover.Changes(ctx, p.s, p.cursor), func(changes []thread.ChangePage) error {
		return discover.NoteChanges(ctx, p.s, changes[0])
	})
}

func collectDeletes(ctx context.Context, p *part) error {
	return discover.NoteDeletes(ctx, p.s, func() error {
		return cmp.Or(p.advance(ctx, plan.Cursor{}, false), p.pause(ctx, NothingUnderWay))
	})
}

func queuedItems(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Queued(ctx, s, p.cursor), func(cells []*ledger.Cell[string]) error {
		ids := lists.Map(cells, func(cell *ledger.Cell[string]) string { return cell.Value })
		candidates, failures, err := discover.OfIDs(ctx, s, ids)
		if err != nil {
			return err
		}
		denials, err := settle(ctx, s, candidates)
		if err != nil {
			return err
		}
		failures = append(failures, denials...)
		if err := failItems(ctx, s, failures); err != nil {
			return err
		}
		tx, failed := s.Store.Begin(), lists.Set(lists.Map(failures, itemOf))
		for _, cell := range cells {
			if !failed[cell.Value] {
				cell.Delete(tx)
			}
		}
		return tx.Commit(ctx)
	})
}

// unsettled visits what the feeds named and what earlier runs left or, at the end, the waiting deletes.
func unsettled(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanUnsettled), func(rows []*ledger.Row) error {
		due := lists.Keep(rows, func(row *ledger.Row) bool {
			return row.Exists() && s.Due(row.Run, row.Doomed) && !leftAlone(s, row)
		})
		return settleAll(ctx, s, reconcile.Candidates(due))
	})
}

func forgetRecords(ctx context.Context, p *part) error {
	s := p.s
	return each(ctx, p, discover.Rows(ctx, s, p.cursor, s.Store.ScanRows), func(rows []*ledger.Row) error {
		tx := s.Store.Begin()
		for _, row := range rows {
			row.Delete(tx)
		}
		return s.Writer.Commit(ctx, tx)
	})
}

// leftAlone reports a record that a follower leaves alone while its document does not change.
func leftAlone(s *step.Step, row *ledger.Row) bool {
	following := s.Request.Following
	if following == nil || row.Run == "" || s.Part.Stage.Deletes() {
		return false
	}
	if row.Held() {
		sighted := row.Present && row.DocumentToken.IsZero()
		return (!sighted || s.Config.Mirror()) && s.Request.KeepsHeld(row.Locator.Index)
	}
	return following.Resting(cmp.Or(row.ItemID, mapping.PublishedID(s.Config.Channel, row.Locator)))
}
