package engine

import (
	"context"
	"errors"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
)

// addTo lists the pair's write in a mark, with the version that it replaces.
func (p *pair) addTo(mark *state.Mark) {
	target := state.Target{Document: len(mark.Documents)}
	mark.Documents = append(mark.Documents, p.locator())
	switch document, item := p.document(), p.item(); {
	case p.decision.Action.WritesItem() && item != nil && item.Version != "":
		target.ItemID, target.ItemToken = item.ID, item.Version
	case p.decision.Action.WritesDocument() && document != nil && document.Place.Generation != 0:
		target.Place, target.Token = document.Place, document.Token
	default:
		return
	}
	mark.Targets = append(mark.Targets, target)
}

// unwritten gives the documents of a surviving mark whose write never landed: the version that it was to
// replace is still there.
func (w *worker) unwritten(ctx context.Context, mark state.Mark) (map[mapping.Locator]bool, error) {
	var (
		ids     []string
		queries []cluster.Query
		asked   []state.Target
	)
	for _, target := range mark.Targets {
		if target.ItemID != "" {
			ids = append(ids, target.ItemID)
			continue
		}
		locator := mark.Documents[target.Document]
		index, err := w.cluster.Index(ctx, locator.Index)
		if errors.Is(err, eserr.ErrIndexClosed) || errors.Is(err, eserr.ErrForbidden) {
			continue // The channel may no longer list it.
		} else if err != nil {
			return nil, err
		}
		queries, asked = append(queries, cluster.Query{Index: index, ID: locator.ID, Hints: []state.Place{target.Place}}), append(asked, target)
	}
	lookups, err := w.lookUp(ctx, ids)
	if err != nil {
		return nil, err
	}
	unwritten := map[mapping.Locator]bool{}
	for _, target := range mark.Targets {
		unwritten[mark.Documents[target.Document]] = target.ItemID != "" && lookups[target.ItemID].Item.Version == target.ItemToken
	}
	found, err := w.cluster.Find(ctx, queries, cluster.NoSource)
	for i, now := range found {
		unwritten[mark.Documents[asked[i].Document]] = now.Is(asked[i].Place, asked[i].Token)
	}
	return unwritten, err
}

// heedMarks is for a run that cannot take the surviving marks into the records.
func (w *worker) heedMarks(ctx context.Context) error {
	marks, err := w.store.Marks(ctx)
	if err != nil {
		return err
	}
	w.markedDocuments, w.markedLinks = map[mapping.Locator]bool{}, map[mapping.Link]bool{}
	for _, mark := range marks {
		unwritten, err := w.unwritten(ctx, mark.Value)
		if err != nil {
			return err
		}
		for _, locator := range mark.Value.Documents {
			w.markedDocuments[locator] = w.markedDocuments[locator] || !unwritten[locator]
		}
		for _, link := range mark.Value.Links {
			w.markedLinks[link] = true
		}
	}
	return nil
}
