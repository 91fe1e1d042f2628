package side

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
)

// Write is a create, replace or delete of one document, conditional on what was read.
type Write struct {
	Index, ID string
	// Before is the document as read, and nil to create one.
	Before *Document
	// Formerly is where a document that is created again used to be.
	Formerly ledger.Place
	// Routing is that of a new document. Empty means the former one.
	Routing string
	// Moves says that the document is deleted first, and made again under the routing.
	Moves bool
	// Spare says that no search needs the index, so that a block on it fails this write alone.
	Spare bool
	// Source is nil to delete.
	Source json.RawMessage
}

// Written answers a write.
type Written struct {
	Fate Fate
	// Document is what an applied create or replace stored.
	Document Document
	// Err is why it was refused or, for a lost write that met no race, what went wrong.
	Err error
	// Index is the index that was written to, which may have been missing when the write was planned.
	Index *Index
}

// Failure is the write's error, except that losing a race is none.
func (w Written) Failure() error {
	if errors.Is(w.Err, eserr.ErrConflict) {
		return nil
	}
	return w.Err
}

// sending is a write on its way, with what has become of it.
type sending struct {
	Write
	Written
	index  *Index
	item   sink.Item
	result sink.Result
	// outage is an error that ends the run, unless the write turns out to have landed.
	outage error
}

func (s *sending) end(fate Fate, err error) { s.Fate, s.Err = fate, err }

func (s *sending) query(at ledger.Place) Query {
	return Query{Index: s.index, ID: s.ID, Hints: []ledger.Place{at}}
}

// Write sends writes to indices that were looked up, and reads back each one whose reply leaves doubt.
// It answers all of them even when it fails, which it does if the server or a whole index is at fault.
func (c *Cluster) Write(ctx context.Context, writes []Write) ([]Written, error) {
	all := lists.Map(writes, func(write Write) *sending {
		s := &sending{Write: write, index: c.remembered(write.Index)}
		// It could overwrite anything. Serverless can turn sequence numbers off without showing the setting.
		if write.Before != nil && write.Before.Token.IsZero() {
			s.end(Refused, refuse(write.Before.Place.Index, noSeqNo))
		}
		return s
	})
	err := c.vacate(ctx, lists.Keep(all, func(s *sending) bool { return s.Fate == 0 && s.Moves }))
	for _, s := range all {
		if err != nil && s.Fate == 0 {
			s.end(Refused, err)
		}
	}
	err = cmp.Or(err, c.send(ctx, lists.Keep(all, func(s *sending) bool { return s.Fate == 0 })))
	return lists.Map(all, func(s *sending) Written {
		s.Written.Index = s.index
		return s.Written
	}), err
}

func (c *Cluster) send(ctx context.Context, all []*sending) error {
	if len(all) == 0 {
		return nil
	}
	items := lists.Map(all, (*sending).bulkItem)
	for i := range items {
		if c.asGiven && items[i].Action != sink.Delete {
			items[i].Pipeline = "_none"
		}
	}
	for i, result := range c.sink.Write(ctx, items...) {
		all[i].item, all[i].result = items[i], result
		c.readReply(ctx, all[i])
	}
	c.noteWrites(all)
	c.takeBack(ctx, all)
	err := c.readBack(ctx, lists.Keep(all, func(s *sending) bool { return s.Fate.Open() }))
	if err == nil {
		err = c.locate(ctx, all)
	}
	for _, s := range all {
		if s.outage != nil {
			return s.outage
		}
	}
	if err != nil {
		return err
	}
	return c.readBackRounded(ctx, all)
}

func (s *sending) bulkItem() sink.Item {
	if s.Before == nil {
		routing := cmp.Or(s.Routing, s.Formerly.Routing)
		item := sink.Item{Action: sink.Create, Index: s.index.Name, ID: s.ID, Routing: routing, Body: s.Source}
		if s.index.Covers(s.Formerly.Index) {
			item.Index = s.Formerly.Index
		}
		// Or the server would make an index in place of an alias that has just gone. It applies the
		// condition to the index that a pipeline chooses.
		item.RequireAlias = item.Index == s.index.Name && s.index.IsAlias() && !s.index.Piped()
		return item
	}
	// Through an alias the write could land in a sibling index, so it goes to where the document is.
	item := sink.Item{
		Action: sink.Index, Index: s.Before.Place.Index, ID: s.ID, Routing: s.Before.Place.Routing, Body: s.Source,
		IfSeqNo: s.Before.Token.SeqNo, IfPrimaryTerm: s.Before.Token.Term,
	}
	if s.Source == nil {
		item.Action = sink.Delete
	}
	return item
}

// readReply gives a write the fate that the server's reply shows.
func (c *Cluster) readReply(ctx context.Context, s *sending) {
	result := s.result
	conflict := errors.Is(result.Err, eserr.ErrConflict)
	if result.Err == nil || conflict {
		inPlace, err := c.inPlace(ctx, s)
		if err != nil {
			s.end(Lost, err)
			s.outage = err
			return
		}
		if !inPlace {
			s.end(Refused, fmt.Errorf("%w: to the id %q in %q", ErrMisplaced, result.ID, result.Index))
			return
		}
	}
	switch {
	case result.Err == nil:
		s.Fate = Applied
		s.Document = s.index.document(result.Index, s.item.Routing, result.SeqNo, result.PrimaryTerm, s.Source)
	case result.MaybeApplied:
		s.end(Lost, result.Err)
	case conflict:
		s.end(Raced, result.Err)
	case lacksRouting(result.Err):
		s.end(Refused, fmt.Errorf("%w: give the item the property %q", result.Err, mapping.RoutingProperty))
	default:
		s.end(Refused, result.Err)
	}
	if !result.BadItem && (!s.Spare || !errors.Is(result.Err, eserr.ErrForbidden)) {
		s.outage = result.Err
	}
}

func lacksRouting(err error) bool {
	refusal, refused := errors.AsType[*eserr.ServerError](err)
	return refused && refusal.Type == "routing_missing_exception"
}

// readBack settles the writes that are in doubt. Even a conflict may be with an earlier send of itself.
func (c *Cluster) readBack(ctx context.Context, doubtful []*sending) error {
	found, err := c.Find(ctx, lists.Map(doubtful, func(s *sending) Query {
		return s.query(ledger.Place{Index: s.result.Index, Routing: s.item.Routing})
	}), WithSource)
	for i, now := range found {
		s := doubtful[i]
		untouched := s.Before != nil && now.Is(s.Before.Place, s.Before.Token)
		switch {
		case s.heldBy(now):
			s.end(Applied, nil)
			s.outage = nil
			if s.Source != nil {
				s.Document = now.Documents[0]
			}
		case untouched && !errors.Is(s.Err, eserr.ErrConflict):
			s.Fate = Refused
		case untouched && s.index.Piped():
			s.end(Refused, fmt.Errorf("%w: to another routing", ErrMisplaced))
		}
	}
	return err
}

func (s *sending) heldBy(now Found) bool {
	if s.Source == nil {
		return now.Err == nil && len(now.Documents) == 0
	}
	return len(now.Documents) == 1 && digest.Equal(now.Documents[0].Source, s.roundedAsIn(now.Documents[0].Source))
}
