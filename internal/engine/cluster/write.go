package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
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
	// Routing is that of a new document. Empty means the former one.
	Routing string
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
	// Raced means that it was plainly refused, because someone else had written first.
	Raced
)

// Open reports whether the record has to be decided again.
func (f Fate) Open() bool { return f == Lost || f == Raced }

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
		results  = c.sink.Write(ctx, items...)
	)
	for i, result := range results {
		written[i], outage[i] = c.take(ctx, writes[i], items[i], result)
		if written[i].Fate.Open() {
			// A conflict may be with an earlier send of this very write.
			doubtful = append(doubtful, i)
			queries = append(queries, Query{Index: writes[i].Index, ID: writes[i].ID, Hints: []state.Place{{Index: result.Index, Routing: items[i].Routing}}})
		}
	}
	c.takeBack(ctx, items, results, written)
	found, err := c.Find(ctx, queries, WithSource)
	for n, now := range found {
		switch i, before := doubtful[n], writes[doubtful[n]].Before; {
		case writes[i].heldBy(now):
			written[i], outage[i] = Written{Fate: Applied}, nil
			if writes[i].Source != nil {
				written[i].Document = now.Documents[0]
			}
		case before == nil || !now.Is(before.Place, before.Token):
		case !errors.Is(written[i].Err, eserr.ErrConflict):
			written[i].Fate = Refused
		case writes[i].Index.piped():
			written[i] = Written{Fate: Refused, Err: fmt.Errorf("%w: to another routing", ErrMisplaced)}
		}
	}
	if err == nil {
		err = c.locate(ctx, writes, written)
	}
	return written, cmp.Or(cmp.Or(outage...), err)
}

// take gives a write the fate that the reply shows. Its error is one that ends the run.
func (c *Cluster) take(ctx context.Context, write Write, item sink.Item, result sink.Result) (Written, error) {
	conflict := errors.Is(result.Err, eserr.ErrConflict)
	if result.Err == nil || conflict {
		if inPlace, err := c.inPlace(ctx, write, item, result); err != nil {
			return Written{Fate: Lost, Err: err}, err
		} else if !inPlace {
			return Written{Fate: Refused, Err: misplaced(result)}, nil
		}
	}
	written := Written{Fate: Refused, Err: result.Err}
	switch refusal, refused := errors.AsType[*eserr.ServerError](result.Err); {
	case result.Err == nil:
		if key, known := write.Index.writesKeys[result.Index]; known && result.PrimaryTerm > 0 {
			c.Writes[key]++
		}
		return Written{Fate: Applied, Document: write.Index.document(result.Index, item.Routing, result.SeqNo, result.PrimaryTerm, write.Source)}, nil
	case result.MaybeApplied:
		written.Fate = Lost
	case conflict:
		written.Fate = Raced
	case refused && refusal.Type == "routing_missing_exception":
		written.Err = fmt.Errorf("%w: give the item the property %q", result.Err, mapping.RoutingProperty)
	}
	if result.BadItem {
		return written, nil
	}
	return written, result.Err
}

func (w Write) heldBy(now Found) bool {
	if w.Source == nil {
		return now.Err == nil && len(now.Documents) == 0
	}
	return len(now.Documents) == 1 && digest.Equal(now.Documents[0].Source, w.roundedAsIn(now.Documents[0].Source))
}

func (w Write) item() sink.Item {
	if w.Before == nil {
		item := sink.Item{Action: sink.Create, Index: w.Index.Name, ID: w.ID, Routing: cmp.Or(w.Routing, w.Formerly.Routing), Body: w.Source}
		if w.Index.Covers(w.Formerly.Index) {
			item.Index = w.Formerly.Index
		}
		// Or the server would make an index in place of an alias that has just gone. It applies the
		// condition to the index that a pipeline chooses.
		item.RequireAlias = item.Index == w.Index.Name && w.Index.IsAlias() && !w.Index.piped()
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
