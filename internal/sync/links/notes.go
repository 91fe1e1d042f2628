package links

import (
	"context"
	"iter"
	"slices"

	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
	"github.com/esthread/esthread/verify"
)

// WarnOfEntries reads entries, and reports those that cannot be used.
func WarnOfEntries(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]*reconcile.Entry, error) {
	entries, err := ReadEntries(ctx, s, candidates)
	if err != nil {
		return nil, err
	}
	var warnings []verify.Entry
	for _, e := range entries {
		if e.Problem != nil && s.Scope.Wants(e.Link.Source) {
			warning := verify.Entry{Outcome: verify.Warning, Locator: e.Locator(), Link: e.Link, Reason: e.Problem.Error()}
			warnings = append(warnings, warning)
		}
	}
	return entries, s.Sheet.Announce(ctx, report.Links, warnings)
}

// NoteEntries records which link each entry names, and unsettles the links for which that is news.
func NoteEntries(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) error {
	candidates, err := observe.Documents(ctx, s, candidates, side.WithSource)
	if err != nil {
		return err
	}
	entries, err := WarnOfEntries(ctx, s, candidates)
	if err != nil {
		return err
	}
	var touched []mapping.Link
	tx, joining, news := s.Store.Begin(), map[mapping.Link][]string{}, map[mapping.Link]bool{}
	for _, c := range lists.Keep(candidates, isGone) {
		c.Row.Delete(tx)
		touched, news[c.Row.Link] = append(touched, c.Row.Link), true
	}
	for _, e := range entries {
		record := e.Record()
		if !e.Row.Holds(record) || record.Standing == ledger.Unsettled {
			touched, news[e.Row.Link], news[e.Link] = append(touched, e.Row.Link), true, true
		}
		touched, joining[e.Link] = append(touched, e.Link), append(joining[e.Link], e.Locator().ID)
		e.Row.Set(tx, record)
	}
	named := lists.Keep(lists.Distinct(touched), func(link mapping.Link) bool { return link != mapping.Link{} })
	rows, err := s.Store.LinkRows(ctx, named)
	if err != nil {
		return err
	}
	for _, row := range rows {
		record := row.Value
		record.Entries = lists.SortedDistinct(slices.Concat(record.Entries, joining[record.Link]))
		if len(record.Entries) > len(row.Value.Entries) || news[record.Link] && row.Exists() {
			record.Standing = ledger.Unsettled
			row.Set(tx, record)
		}
	}
	return s.Writer.Commit(ctx, tx)
}

// UnsettleEntriesAt has the entries at these documents looked at again, because an end has gone or has
// another name. Even a full run needs that: it may be limited to other links, or end before it reaches these.
func UnsettleEntriesAt(ctx context.Context, s *step.Step, documentIDs []string) error {
	if s.Request.Operation == plan.Reset {
		return nil
	}
	// The part that has an entry's other end may be at it too.
	return step.RetryContended(ctx, func() error {
		return EachEntryAt(ctx, s, documentIDs, func(sightings []reconcile.Candidate) error {
			return discover.Unsettle(ctx, s, sightings)
		})
	})
}

// EachEntryAt visits, in batches and unread, the entries that have one of these documents at an end.
func EachEntryAt(
	ctx context.Context, s *step.Step, documentIDs []string, visit func([]reconcile.Candidate) error,
) error {
	if s.Plan.Relations == nil || len(documentIDs) == 0 {
		return nil
	}
	return eachFound(ctx, s, s.Cluster.Relations.Touching(ctx, documentIDs), visit)
}

func eachFound(
	ctx context.Context, s *step.Step, found iter.Seq2[hits.Doc, error], visit func([]reconcile.Candidate) error,
) error {
	index, err := s.Cluster.Index(ctx, s.Config.RelationsIndex)
	if err != nil || index.Missing() {
		return err
	}
	for docs, err := range lists.Chunks(found, func() int { return s.Config.BatchSize }) {
		if err != nil {
			return err
		}
		sightings, err := discover.Sightings(ctx, s, index.Name, lists.Map(docs, func(doc hits.Doc) source.Hit {
			return source.Hit{Index: doc.Index, ID: doc.ID, Routing: doc.Routing}
		}))
		if err != nil {
			return err
		}
		for i := range sightings {
			sightings[i].Documents = nil // The search has told only where they are.
		}
		if err := visit(sightings); err != nil {
			return err
		}
	}
	return nil
}
