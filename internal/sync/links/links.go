// Package links turns the relations index and the thread's links into observations for the same rules
// and the same protocol as records. An entry's record says which link it names, and a link's record
// which entries name it.
package links

import (
	"cmp"
	"context"
	"slices"

	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// Observe reads both sides of each link.
func Observe(
	ctx context.Context, s *step.Step, candidates []reconcile.LinkCandidate,
) ([]*reconcile.ObservedLink, error) {
	keys := lists.Map(candidates, reconcile.LinkCandidate.Link)
	statuses, err := s.Thread.GetLinks(ctx, keys)
	if err != nil {
		return nil, err
	}
	var ends []string
	for _, link := range keys {
		ends = append(ends, link.Source, link.Target)
	}
	lookups, err := s.Thread.Get(ctx, ends)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(ctx, s, candidates)
	if err != nil {
		return nil, err
	}
	byLink, byID := map[mapping.Link][]*reconcile.Entry{}, map[string]*reconcile.Entry{}
	for _, e := range entries {
		byLink[e.Link], byID[e.Locator().ID] = append(byLink[e.Link], e), e
	}
	observed := make([]*reconcile.ObservedLink, len(candidates))
	for i, link := range keys {
		o := &reconcile.ObservedLink{
			LinkCandidate: candidates[i], Status: statuses[i], Source: lookups[link.Source], Target: lookups[link.Target],
			Naming: lists.Keep(byLink[link], (*reconcile.Entry).Usable),
			Stuck:  lists.Keep(byLink[link], func(e *reconcile.Entry) bool { return !e.Usable() }),
		}
		for _, id := range o.Row.Value.Entries {
			// Only an entry that is gone, or that plainly names another link, has stopped naming this one.
			if e := byID[id]; e != nil && !e.Usable() && e.Link != link {
				o.Stuck = append(o.Stuck, e)
			}
		}
		observed[i] = o
	}
	return observed, nil
}

// entriesOf reads, in the order of their ids, every entry that may name one of the links.
func entriesOf(ctx context.Context, s *step.Step, candidates []reconcile.LinkCandidate) ([]*reconcile.Entry, error) {
	var locators []mapping.Locator
	for _, c := range candidates {
		for _, id := range c.Row.Value.Entries {
			locators = append(locators, mapping.Locator{Index: s.Config.RelationsIndex, ID: id})
		}
		locators = append(locators, ownEntry(s, c.Link(), 0))
	}
	rows, err := s.Store.Rows(ctx, lists.Distinct(locators))
	if err != nil {
		return nil, err
	}
	entries := reconcile.Candidates(rows)
	if !s.Request.Writes() {
		// The ledger has not been told what the scan saw, so the entries have to be searched for.
		known := lists.Set(locators)
		between := s.Cluster.Relations.Between(ctx, endsOf(s.Scope, candidates))
		err := eachFound(ctx, s, between, func(found []reconcile.Candidate) error {
			entries = append(entries, lists.Keep(found, func(c reconcile.Candidate) bool { return !known[c.Locator()] })...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b reconcile.Candidate) int { return cmp.Compare(a.Locator().ID, b.Locator().ID) })
	return ReadEntries(ctx, s, entries)
}

func ownEntry(s *step.Step, link mapping.Link, attempt int) mapping.Locator {
	return mapping.Locator{Index: s.Config.RelationsIndex, ID: linkindex.EntryID(s.Config.Channel, link, attempt)}
}

func endsOf(scope *plan.Scope, candidates []reconcile.LinkCandidate) (ends linkindex.Ends) {
	for _, c := range candidates {
		link := c.Link()
		ends.SourceIDs = append(ends.SourceIDs, scope.DocumentID(link.Source))
		// Another channel's copy of the target counts too.
		targets := []string{scope.DocumentID(link.Target), mapping.CopyID(link.Target)}
		ends.TargetIDs = append(ends.TargetIDs, slices.Compact(targets)...)
		ends.TargetItemIDs = append(ends.TargetItemIDs, link.Target)
	}
	return ends
}

// WithEntries gives the plans with the entries that they write.
func WithEntries(
	ctx context.Context, s *step.Step, planned []*reconcile.PlannedLink,
) ([]*reconcile.PlannedLink, error) {
	var ends []mapping.Item
	for _, l := range lists.Keep(planned, s.Rules.NeedsHomes) {
		ends = append(ends, l.Source.Item, l.Target.Item)
	}
	homes, err := namingHomes(ctx, s, ends)
	if err != nil {
		return nil, err
	}
	planned = lists.Map(planned, func(l *reconcile.PlannedLink) *reconcile.PlannedLink {
		return s.Rules.WithEntries(l, homes)
	})
	return planned, findFreeIDs(ctx, s, lists.Keep(planned, func(l *reconcile.PlannedLink) bool {
		return l.Decision.Action == decide.CreateDocument
	}))
}

// namingHomes gives, for each item that has a document here, the first of them.
func namingHomes(ctx context.Context, s *step.Step, items []mapping.Item) (map[string]plan.Home, error) {
	var (
		ids   []string
		homes []plan.Home
	)
	for _, item := range items {
		ofItem, _ := s.Scope.Homes(item)
		ids, homes = append(ids, slices.Repeat([]string{item.ID}, len(ofItem))...), append(homes, ofItem...)
	}
	rows, err := s.Store.Rows(ctx, lists.Map(homes, func(home plan.Home) mapping.Locator { return home.Locator }))
	first := map[string]plan.Home{}
	for i, row := range rows {
		if _, named := first[ids[i]]; !named && s.Rules.CanName(ids[i], homes[i], &row.Record) {
			first[ids[i]] = homes[i]
		}
	}
	return first, err
}

// findFreeIDs gives each new entry an id. A link's first id is taken if its entry was edited in place.
func findFreeIDs(ctx context.Context, s *step.Step, creating []*reconcile.PlannedLink) error {
	for attempt := 0; len(creating) > 0; attempt++ {
		rows, err := s.Store.Rows(ctx, lists.Map(creating, func(l *reconcile.PlannedLink) mapping.Locator {
			return ownEntry(s, l.Link(), attempt)
		}))
		if err != nil {
			return err
		}
		read, err := observe.Documents(ctx, s, reconcile.Candidates(rows), side.NoSource)
		if err != nil {
			return err
		}
		for i, l := range creating {
			l.Writes[0].Entry = read[i]
		}
		creating = lists.Keep(creating, func(l *reconcile.PlannedLink) bool { return l.Writes[0].Entry.Document() != nil })
	}
	return nil
}
