package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/internal/es/catalog"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/sink"
)

// ErrMisplaced means that the server put a write where the channel would never find it.
var ErrMisplaced = errors.New("an ingest pipeline sends the document to another place")

// inPlace reports whether the server's reply is about the document that was meant. A new one may be in
// any index that the name has come to stand for.
func (c *Cluster) inPlace(ctx context.Context, write Write, item sink.Item, result sink.Result) (bool, error) {
	switch {
	case result.ID != item.ID:
		return false, nil
	case result.Index == item.Index:
		return true, nil
	case write.Before != nil:
		return false, nil
	case write.Index.Covers(result.Index):
		return true, nil
	}
	now, err := c.Afresh(ctx, write.Index.Name)
	at := slices.IndexFunc(now.target.Indices, func(index catalog.Index) bool { return index.Name == result.Index })
	if at >= 0 {
		target := write.Index.target
		target.Indices = append(slices.Clone(target.Indices), now.target.Indices[at])
		write.Index.set(target)
	}
	return at >= 0, err
}

func misplaced(result sink.Result) error {
	return fmt.Errorf("%w: to the id %q in %q", ErrMisplaced, result.ID, result.Index)
}

// takeBack deletes the documents that were made in the wrong place, where they could pass for someone's own.
func (c *Cluster) takeBack(ctx context.Context, items []sink.Item, results []sink.Result, written []Written) {
	var deletes []sink.Item
	for i, result := range results {
		if errors.Is(written[i].Err, ErrMisplaced) && result.Outcome == sink.Created {
			deletes = append(deletes, sink.Item{
				Action: sink.Delete, Index: result.Index, ID: result.ID, Routing: items[i].Routing,
				IfSeqNo: result.SeqNo, IfPrimaryTerm: result.PrimaryTerm, Tag: int64(i),
			})
		}
	}
	for _, result := range c.sink.Write(ctx, deletes...) {
		if result.Outcome != sink.Deleted {
			written[result.Tag].Err = fmt.Errorf("%w, where it stays", written[result.Tag].Err)
		}
	}
}

// locate finds the new documents whose routing an alias or a pipeline may have chosen, which no reply tells.
func (c *Cluster) locate(ctx context.Context, writes []Write, written []Written) error {
	var unlocated []int
	for i, write := range writes {
		if write.Before == nil && written[i].Fate == Applied && (write.Index.target.Routed || write.Index.piped()) {
			unlocated = append(unlocated, i)
		}
	}
	for tries := 2; tries > 0 && len(unlocated) > 0; tries-- {
		queries := make([]Query, len(unlocated))
		for n, i := range unlocated {
			queries[n] = Query{Index: writes[i].Index, ID: writes[i].ID, Hints: []state.Place{written[i].Document.Place}}
		}
		found, err := c.Find(ctx, queries, NoSource)
		if err != nil {
			return err
		}
		var missed []int
		for n, i := range unlocated {
			if len(found[n].Documents) == 0 {
				missed = append(missed, i)
			} else {
				written[i].Document.Place = found[n].Documents[0].Place
			}
		}
		// Under an unknown routing only a search finds them.
		if unlocated = missed; len(missed) > 0 && tries > 1 {
			if err := c.RefreshWritten(ctx); err != nil {
				return err
			}
		}
	}
	for _, i := range unlocated {
		// With a base, it would pass for a document that someone has deleted.
		written[i] = Written{Fate: Lost, Err: errors.New("the document was stored, and cannot be found under its index's name")}
	}
	return nil
}
