package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/digest"
	"github.com/esthread/esthread/internal/engine/state"
	"github.com/esthread/esthread/sink"
)

// Write is a create, replace or delete of one document, conditional on what was read.
type Write struct {
	Index *Index
	ID    string
	// Before is the document as read, and nil to create one.
	Before *Document
	// Formerly is where a document that is created again used to be.
	Formerly state.Place
	// Source is nil to delete.
	Source json.RawMessage
}

// Fate is what became of a write, to either side.
type Fate int

// The fates.
const (
	// Applied means that the side now holds what was written.
	Applied Fate = iota + 1
	// Lost means that it holds something else, and that the write may have landed before that.
	Lost
	// Refused means that nothing was written.
	Refused
)

// Written answers a write.
type Written struct {
	Fate Fate
	// Document is what an applied create or replace stored.
	Document Document
	// Err is why it was refused or, for a lost write that met no race, what went wrong.
	Err error
}

func (c *Cluster) send(ctx context.Context, writes []Write) ([]Written, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	items := make([]sink.Item, len(writes))
	for i, write := range writes {
		items[i] = write.item()
		c.written[write.Index.Name] = true
	}
	var (
		written  = make([]Written, len(writes))
		doubtful []int
		queries  []Query
		outage   = make([]error, len(writes))
	)
	for i, result := range c.sink.Write(ctx, items...) {
		write, conflict := writes[i], errors.Is(result.Err, eserr.ErrConflict)
		switch {
		case result.Err == nil:
			if key, known := write.Index.writesKeys[result.Index]; known && result.PrimaryTerm > 0 {
				c.Writes[key]++
			}
			written[i] = Written{Fate: Applied, Document: write.Index.document(result.Index, items[i].Routing, result.SeqNo, result.PrimaryTerm, write.Source)}
		case conflict || result.MaybeApplied:
			// A conflict may be with an earlier send of this very write.
			written[i] = Written{Fate: Lost, Err: result.Err}
			doubtful = append(doubtful, i)
			queries = append(queries, Query{Index: write.Index, ID: write.ID, Hints: []state.Place{{Index: result.Index, Routing: items[i].Routing}}})
		default:
			written[i] = Written{Fate: Refused, Err: result.Err}
		}
		if result.Err != nil && !result.BadItem {
			outage[i] = result.Err
		}
	}
	found, err := c.Find(ctx, queries, WithSource)
	for n, now := range found {
		if i := doubtful[n]; writes[i].heldBy(now) {
			written[i], outage[i] = Written{Fate: Applied}, nil
			if writes[i].Source != nil {
				written[i].Document = now.Documents[0]
			}
		}
	}
	return written, cmp.Or(cmp.Or(outage...), err)
}

func (w Write) heldBy(now Found) bool {
	if w.Source == nil {
		return now.Err == nil && len(now.Documents) == 0
	}
	return len(now.Documents) == 1 && digest.Equal(now.Documents[0].Source, w.Source)
}

func (w Write) item() sink.Item {
	if w.Before == nil {
		item := sink.Item{Action: sink.Create, Index: w.Index.Name, ID: w.ID, Routing: w.Formerly.Routing, Body: w.Source}
		if w.Index.Covers(w.Formerly.Index) {
			item.Index = w.Formerly.Index
		}
		return item
	}
	// Through an alias the write could land in a sibling index, so it goes to where the document is.
	item := sink.Item{
		Action: sink.Index, Index: w.Before.Place.Index, ID: w.ID, Routing: w.Before.Place.Routing, Body: w.Source,
		IfSeqNo: w.Before.Token.SeqNo, IfPrimaryTerm: w.Before.Token.Term,
	}
	if w.Source == nil {
		item.Action = sink.Delete
	}
	return item
}
