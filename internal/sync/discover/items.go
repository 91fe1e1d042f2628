package discover

import (
	"cmp"
	"context"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// Home is a document that an item should have, before its record has been read.
type Home struct {
	Locator mapping.Locator
	claim   reconcile.Claim
	item    *mapping.Item
}

// Homes gives each document that the items should have, and a failure for each item that cannot have one.
func Homes(ctx context.Context, s *step.Step, items []mapping.Item) (all []Home, failures []verify.Entry, _ error) {
	for i, item := range items {
		homes, problem := s.Scope.Homes(item)
		if problem != nil {
			failure := verify.Entry{Outcome: verify.Failed, ItemID: item.ID, Name: item.Name, Reason: problem.Error()}
			failures = append(failures, failure)
		} else if len(homes) == 0 && s.Config.Mirror() {
			s.Sheet.Warn(ctx, "items of the shape %q get no document: no index is listed for it", item.Shapes[0])
		}
		for _, home := range homes {
			found := Home{Locator: home.Locator, item: &items[i]}
			if !home.Native {
				found.claim = reconcile.Claim{ItemID: item.ID, Shape: home.Shape}
				if err := s.UseForCopies(ctx, home.Locator.Index, home.Shape); err != nil {
					return nil, nil, err
				}
			}
			all = append(all, found)
		}
	}
	return all, failures, nil
}

// OfHomes reads the homes' records.
func OfHomes(ctx context.Context, s *step.Step, homes []Home) ([]reconcile.Candidate, error) {
	rows, err := s.Store.Rows(ctx, lists.Map(homes, func(home Home) mapping.Locator { return home.Locator }))
	candidates := make([]reconcile.Candidate, len(rows))
	for i, row := range rows {
		lookup := thread.Lookup{Status: thread.Found, Item: *homes[i].item}
		candidates[i] = reconcile.Candidate{Row: row, Claim: homes[i].claim, Lookup: lookup}
	}
	return candidates, err
}

// OfIDs gives every record of some items, and the failures of the items themselves.
func OfIDs(ctx context.Context, s *step.Step, ids []string) ([]reconcile.Candidate, []verify.Entry, error) {
	lookups, err := s.Thread.Get(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	visible := lists.Keep(ids, func(id string) bool { return lookups[id].Status == thread.Found })
	homes, failures, err := Homes(ctx, s, lists.Map(visible, func(id string) mapping.Item { return lookups[id].Item }))
	if err != nil {
		return nil, nil, err
	}
	candidates, err := OfHomes(ctx, s, homes)
	if err != nil {
		return nil, nil, err
	}
	former, err := formerHomes(ctx, s, ids, homes)
	// Copies of one item write to it in turn, and must do so in the order of a full run.
	candidates = append(candidates, reconcile.Candidates(former)...)
	if s.Request.Operation == plan.Verify {
		candidates = lists.Keep(candidates, func(c reconcile.Candidate) bool { return s.Plan.Sweeps(c.Locator().Index) })
	}
	slices.SortStableFunc(candidates, func(a, b reconcile.Candidate) int {
		return cmp.Compare(a.Locator().Index, b.Locator().Index)
	})
	return candidates, failures, err
}

// formerHomes gives the records of some items that are not among their homes: the item is gone, or the shape is.
func formerHomes(ctx context.Context, s *step.Step, ids []string, homes []Home) (former []*ledger.Row, _ error) {
	var possible []Home
	indices := s.Scope.IndicesWithCopies()
	for _, id := range ids {
		locator, native := s.Scope.NativeLocator(id)
		if native && s.Scope.Lists(locator.Index) {
			possible = append(possible, Home{Locator: locator})
		}
		for i := 0; !native && i < len(indices); i++ {
			if shape, _ := plan.SplitID(id); s.Config.Joined && shape != s.Plan.Index(indices[i]).Shape {
				continue
			}
			locator = mapping.Locator{Index: indices[i], ID: s.Config.CopyID(id)}
			possible = append(possible, Home{Locator: locator, claim: reconcile.Claim{ItemID: id}})
		}
	}
	locatorOf := func(home Home) mapping.Locator { return home.Locator }
	covered := lists.Set(lists.Map(homes, locatorOf))
	possible = lists.Keep(possible, func(home Home) bool { return !covered[home.Locator] })
	rows, err := s.Store.Rows(ctx, lists.Map(possible, locatorOf))
	for i, row := range rows {
		// An id that the caller gave may be that of a document which the channel has never met.
		claim := possible[i].claim
		unmet := s.Request.Limited() && row.Role == ledger.Unidentified && (claim.ItemID == "" || s.Config.Mirror())
		if claim.RecordedIn(&row.Record) || unmet {
			former = append(former, row)
		}
	}
	return lists.Distinct(former), err
}

// AnyItemHas reports whether an item has a shape.
func AnyItemHas(ctx context.Context, s *step.Step, shape string) (bool, error) {
	for page, err := range Items(ctx, s, plan.Cursor{}) {
		found := slices.ContainsFunc(page.Keys, func(item mapping.Item) bool { return slices.Contains(item.Shapes, shape) })
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}
