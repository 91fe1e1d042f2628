package side

import (
	"context"
	"errors"
	"fmt"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/sink"
)

// ErrMisplaced means that the server put a write where the channel would never find it.
var ErrMisplaced = errors.New("an ingest pipeline sends the document to another place")

// inPlace reports whether the server's reply is about the document that was meant. A new one may be in
// any index that the name has come to stand for.
func (c *Cluster) inPlace(ctx context.Context, s *sending) (bool, error) {
	switch {
	case s.result.ID != s.ID:
		return false, nil
	case s.result.Index == s.item.Index:
		return true, nil
	case s.Before != nil:
		return false, nil
	}
	s.index = c.remembered(s.index.Name)
	if s.index.Covers(s.result.Index) {
		return true, nil
	}
	now, err := c.Resolve(ctx, s.index.Name)
	if err != nil || !now.Covers(s.result.Index) {
		return false, err
	}
	s.index = c.extend(now, s.result.Index)
	return true, nil
}

// vacate deletes the documents that are to move, and turns their writes into creates. The other order would
// fail where both routings lead to one shard.
func (c *Cluster) vacate(ctx context.Context, moving []*sending) error {
	deletes := lists.Map(moving, func(s *sending) *sending {
		return &sending{Write: Write{ID: s.ID, Before: s.Before, Spare: s.Spare}, index: s.index}
	})
	err := c.send(ctx, deletes)
	for i, s := range moving {
		if deletes[i].Fate == Applied {
			s.Before = nil
		} else {
			s.end(deletes[i].Fate, deletes[i].Err)
		}
	}
	return err
}

// takeBack deletes the documents that were made in the wrong place, where they could pass for someone's own.
func (c *Cluster) takeBack(ctx context.Context, all []*sending) {
	strays := lists.Keep(all, func(s *sending) bool {
		return errors.Is(s.Err, ErrMisplaced) && s.result.Outcome == sink.Created
	})
	deletes := lists.Map(strays, func(s *sending) sink.Item {
		return sink.Item{
			Action: sink.Delete, Index: s.result.Index, ID: s.result.ID, Routing: s.item.Routing,
			IfSeqNo: s.result.SeqNo, IfPrimaryTerm: s.result.PrimaryTerm,
		}
	})
	for i, result := range c.sink.Write(ctx, deletes...) {
		if result.Outcome != sink.Deleted {
			strays[i].Err = fmt.Errorf("%w, where it stays", strays[i].Err)
		}
	}
}

// locate finds the new documents whose routing an alias or a pipeline may have chosen, which no reply tells.
func (c *Cluster) locate(ctx context.Context, all []*sending) error {
	missed, err := c.findPlaces(ctx, lists.Keep(all, func(s *sending) bool {
		return s.Before == nil && s.Fate == Applied && (s.index.target.Routed || s.index.Piped())
	}))
	if err != nil || len(missed) == 0 {
		return err
	}
	// Under an unknown routing only a search finds them.
	for _, name := range lists.SortedDistinct(lists.Map(missed, func(s *sending) string { return s.index.Name })) {
		if err := c.Refresh(ctx, name); err != nil {
			return err
		}
	}
	missed, err = c.findPlaces(ctx, missed)
	for _, s := range missed {
		// With a base, it would pass for a document that someone has deleted.
		s.end(Lost, errors.New("the document was stored, and cannot be found under its index's name"))
	}
	return err
}

func (c *Cluster) findPlaces(ctx context.Context, all []*sending) (missed []*sending, err error) {
	found, err := c.Find(ctx, lists.Map(all, func(s *sending) Query { return s.query(s.Document.Place) }), NoSource)
	for i, now := range found {
		if len(now.Documents) == 0 {
			missed = append(missed, all[i])
		} else {
			all[i].Document.Place = now.Documents[0].Place
		}
	}
	return missed, err
}
