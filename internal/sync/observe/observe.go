// Package observe reads both sides of candidates. It writes nothing.
package observe

import (
	"context"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// Records reads what the candidates still lack of both sides, and has the rules say what each one is.
func Records(
	ctx context.Context, s *step.Step, candidates []reconcile.Candidate, detail side.Detail,
) ([]*reconcile.Observed, error) {
	candidates, err := Documents(ctx, s, candidates, detail)
	if err != nil {
		return nil, err
	}
	entries, err := controlOf(ctx, s, candidates)
	if err != nil {
		return nil, err
	}
	identified := make([]reconcile.Identified, len(candidates))
	var lacking []*reconcile.Identified
	for i, c := range candidates {
		identified[i] = s.Rules.Identify(c, entries[i])
		if id := identified[i].ItemID; id != "" && id != c.Lookup.Item.ID {
			lacking = append(lacking, &identified[i])
		}
	}
	lookups, err := itemsOf(ctx, s, lacking)
	if err != nil {
		return nil, err
	}
	return lists.Map(identified, func(o reconcile.Identified) *reconcile.Observed {
		lookup, asked := lookups[o.ItemID]
		if !asked {
			lookup = o.Lookup
		}
		return s.Rules.Observe(o, lookup)
	}), nil
}

func itemsOf(ctx context.Context, s *step.Step, lacking []*reconcile.Identified) (map[string]thread.Lookup, error) {
	if s.Target == nil {
		return s.Thread.Get(ctx, lists.Map(lacking, func(o *reconcile.Identified) string { return o.ItemID }))
	}
	likely := make(map[string][]ledger.Place, len(lacking))
	for _, o := range lacking {
		found := lists.Map(o.Documents, func(d side.Document) ledger.Place { return d.Place })
		likely[o.ItemID] = slices.Concat([]ledger.Place{o.Row.Place}, o.Sighted, found)
	}
	return s.Target.Get(ctx, likely)
}

// Documents gives the candidates with each document read that is not known yet.
func Documents(
	ctx context.Context, s *step.Step, candidates []reconcile.Candidate, detail side.Detail,
) ([]reconcile.Candidate, error) {
	var (
		queries []side.Query
		askers  []int
	)
	for i := range candidates {
		c := &candidates[i]
		if c.Known() {
			continue
		}
		index, err := s.Cluster.Index(ctx, c.Locator().Index)
		if err != nil {
			return nil, err
		}
		hints := slices.Concat([]ledger.Place{c.Row.Place}, c.Row.Twins, c.Sighted)
		query := side.Query{Index: index, ID: c.Locator().ID, Hints: hints, Unrouted: s.Plan.Surveyed && c.Races == 0}
		queries, askers = append(queries, query), append(askers, i)
	}
	if len(queries) == 0 {
		return candidates, nil
	}
	found, err := s.Cluster.Find(ctx, queries, detail)
	read := slices.Clone(candidates)
	for i, answer := range found {
		read[askers[i]].Reading = reconcile.Reading{Index: queries[i].Index, Found: answer, FromGet: true}
	}
	return read, err
}

// Gone gives the records whose document a get does not find, or an alias hides. No scan can show that.
func Gone(ctx context.Context, s *step.Step, rows []*ledger.Row) ([]reconcile.Candidate, error) {
	read, err := Documents(ctx, s, reconcile.Candidates(rows), side.NoSource)
	return lists.Keep(read, func(c reconcile.Candidate) bool { return c.Document() == nil || c.Hidden }), err
}

// PresumeAbsent spares a first refresh from asking an empty index for documents that it has not yet
// written. Should one be there by now, its create loses a race, and it is read then.
func PresumeAbsent(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]reconcile.Candidate, error) {
	unclaimed := s.Plan.NoControl
	if !unclaimed {
		index, err := s.Cluster.Index(ctx, s.Config.ControlIndex)
		if err != nil {
			return nil, err
		}
		unclaimed = index.New
	}
	presumed := slices.Clone(candidates)
	for i := range presumed {
		c := &presumed[i]
		if c.Claim.ItemID == "" || c.Row.Exists() {
			continue
		}
		index, err := s.Cluster.Index(ctx, c.Locator().Index)
		if err != nil {
			return nil, err
		}
		if index.New || s.Plan.Index(index.Name).Unwritten {
			c.Reading, c.Unclaimed = reconcile.Reading{Index: index, FromGet: true}, unclaimed
		}
	}
	return presumed, nil
}

// PresumeUncopied is [PresumeAbsent] for a copy's target.
func PresumeUncopied(s *step.Step, candidates []reconcile.Candidate) []reconcile.Candidate {
	if !s.Request.EmptyTarget {
		return candidates
	}
	return lists.Map(candidates, func(c reconcile.Candidate) reconcile.Candidate {
		if !c.Row.Exists() {
			c.Lookup = thread.Lookup{Status: thread.Deleted, Item: mapping.Item{ID: c.Locator().ID}}
		}
		return c
	})
}
