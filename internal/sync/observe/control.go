package observe

import (
	"context"

	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
)

// controlOf gives each candidate its control entry. A native document with a base needs none.
func controlOf(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]reconcile.Control, error) {
	var (
		askers   []int
		locators []mapping.Locator
	)
	for i := range candidates {
		c := &candidates[i]
		if s.Plan.NoControl || c.Unclaimed || c.Row.Role == ledger.Native && c.Row.Base != nil {
			continue
		}
		// Another channel may know the index by another name.
		names := []string{c.Index.Name}
		if document := c.Document(); document != nil && c.Row.Base == nil {
			names = c.Index.Names(document.Place.Index)
		}
		for _, name := range names {
			askers, locators = append(askers, i), append(locators, mapping.Locator{Index: name, ID: c.Locator().ID})
		}
	}
	found, err := Control(ctx, s, locators)
	entries := make([]reconcile.Control, len(candidates))
	for i, entry := range found {
		if kept := &entries[askers[i]]; !kept.Exists() && kept.Err == nil {
			*kept = entry
		}
	}
	return entries, err
}

// Control gives one control entry for each document, or nothing if there is no control index.
func Control(ctx context.Context, s *step.Step, documents []mapping.Locator) ([]reconcile.Control, error) {
	if s.Plan.NoControl || len(documents) == 0 {
		return nil, nil
	}
	index, err := s.Cluster.Appeared(ctx, s.Config.ControlIndex)
	if err != nil || index.Missing() {
		return nil, err
	}
	queries := lists.Map(documents, func(document mapping.Locator) side.Query {
		return side.Query{Index: index, ID: control.EntryID(document)}
	})
	found, err := s.Cluster.Find(ctx, queries, side.WithSource)
	entries := make([]reconcile.Control, len(found))
	for i, answer := range found {
		entries[i].Err = answer.Err
		if len(answer.Documents) > 0 {
			entries[i].Stored = &answer.Documents[0]
			entries[i].Entry, entries[i].Err = control.Decode(queries[i].ID, answer.Documents[0].Source)
		}
	}
	return entries, err
}
