package step

import (
	"context"
	"errors"
	"maps"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
)

// TakeIn moves a mark that has survived its batch into the records.
func (s *Step) TakeIn(ctx context.Context, mark *ledger.Cell[ledger.Mark]) error {
	return s.Writer.TakeIn(ctx, mark, s.unwritten)
}

// survivingMarks is for a run that cannot take them in.
func (r *Run) survivingMarks(ctx context.Context) (reconcile.Marks, error) {
	marked := reconcile.Marks{Documents: map[mapping.Locator]bool{}, Links: map[mapping.Link]bool{}}
	marks, err := r.Store.Marks(ctx)
	if err != nil {
		return marked, err
	}
	for _, mark := range marks {
		unwritten, err := r.unwritten(ctx, mark.Value)
		if err != nil {
			return marked, err
		}
		for _, locator := range mark.Value.Documents {
			marked.Documents[locator] = marked.Documents[locator] || !unwritten[locator]
		}
		maps.Copy(marked.Links, lists.Set(mark.Value.Links))
	}
	return marked, nil
}

// unwritten gives the documents of a mark whose write never landed: the version that it was to replace
// is still there.
func (r *Run) unwritten(ctx context.Context, mark ledger.Mark) (map[mapping.Locator]bool, error) {
	var (
		items, documents []ledger.Target
		queries          []side.Query
	)
	for _, target := range mark.Targets {
		if target.ItemID != "" && r.Target != nil {
			continue // A copy has no conflicts, so a mark that stays costs nothing.
		}
		if target.ItemID != "" {
			items = append(items, target)
			continue
		}
		locator := mark.Documents[target.Document]
		index, err := r.Cluster.Index(ctx, locator.Index)
		if errors.Is(err, eserr.ErrIndexClosed) || errors.Is(err, eserr.ErrForbidden) {
			continue // The channel may no longer list it.
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, target)
		queries = append(queries, side.Query{Index: index, ID: locator.ID, Hints: []ledger.Place{target.Place}})
	}
	lookups, err := r.Thread.Get(ctx, lists.Map(items, func(target ledger.Target) string { return target.ItemID }))
	if err != nil {
		return nil, err
	}
	unwritten := map[mapping.Locator]bool{}
	for _, target := range items {
		unwritten[mark.Documents[target.Document]] = lookups[target.ItemID].Item.Version == target.ItemToken
	}
	found, err := r.Cluster.Find(ctx, queries, side.NoSource)
	for i, now := range found {
		unwritten[mark.Documents[documents[i].Document]] = now.Is(documents[i].Place, documents[i].Token)
	}
	return unwritten, err
}
