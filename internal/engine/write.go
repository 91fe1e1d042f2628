package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/mapping"
)

// write changes the data, and gives every pair a fate. Its error is one that ends the run.
func (w *worker) write(ctx context.Context, pairs []*pair) error {
	var err error
	for _, step := range []func(context.Context, []*pair) error{w.claimDocuments, w.writeItems, w.writeDocuments} {
		if err = step(ctx, only(pairs, func(p *pair) bool { return p.fate == 0 })); err != nil {
			break
		}
	}
	for _, p := range pairs {
		if p.fate == 0 {
			p.fate, p.err = cluster.Refused, err
		}
	}
	return err
}

func (w *worker) writeDocuments(ctx context.Context, pairs []*pair) error {
	pairs = only(pairs, func(p *pair) bool { return p.decision.Action.WritesDocument() })
	writes := make([]cluster.Write, len(pairs))
	for i, p := range pairs {
		writes[i] = cluster.Write{Index: p.index, ID: p.locator().ID, Before: p.document(), Formerly: p.row.Place, Routing: p.routing, Source: p.newSource}
	}
	written, err := w.cluster.Write(ctx, writes)
	for i, result := range written {
		pairs[i].fate, pairs[i].stored, pairs[i].err = result.Fate, result.Document, failureOf(result)
		if errors.Is(result.Err, cluster.ErrMisplaced) {
			w.result.Misplaced = withMessages(w.result.Misplaced, pairs[i].index.Name)
		}
	}
	return err
}

// failureOf is a write's error, except that losing a race is none.
func failureOf(result cluster.Written) error {
	if errors.Is(result.Err, eserr.ErrConflict) {
		return nil
	}
	return result.Err
}

func (w *worker) writeItems(ctx context.Context, pairs []*pair) error {
	if pairs = only(pairs, func(p *pair) bool { return p.decision.Action.WritesItem() }); len(pairs) == 0 {
		return nil
	}
	changes := make([]thread.Change, len(pairs))
	for i, p := range pairs {
		changes[i] = thread.Change{Before: p.item(), After: p.newItem}
	}
	request := thread.ApplyRequest{Changes: changes}
	// The feed has to name any other item, whose further copies may be behind it.
	if !slices.ContainsFunc(pairs, func(p *pair) bool { return p.role != state.Native || !p.own }) {
		request.Origin = w.plan.Run
	}
	results, err := w.Thread.Apply(ctx, request)
	outage := answered("apply changes", len(changes), len(results), err)

	var doubtful []*pair
	for i, p := range pairs {
		switch {
		case outage == nil && results[i].Outcome == thread.Applied:
			p.applied(results[i].Item)
		case outage == nil && results[i].Outcome == thread.Rejected:
			p.fate, p.err = cluster.Refused, fmt.Errorf("the thread rejected the item: %s", results[i].Reason)
		case outage == nil:
			// A stale change may have lost to an earlier send of itself.
			p.fate, doubtful = cluster.Raced, append(doubtful, p)
		default:
			p.fate, p.err, doubtful = cluster.Lost, outage, append(doubtful, p)
		}
	}
	if err := w.readBackItems(ctx, doubtful); err != nil && outage == nil {
		return err
	}
	if slices.ContainsFunc(doubtful, func(p *pair) bool { return p.fate != cluster.Applied }) {
		return outage
	}
	return nil
}

func (w *worker) readBackItems(ctx context.Context, pairs []*pair) error {
	ids := make([]string, len(pairs))
	for i, p := range pairs {
		ids[i] = p.itemID
	}
	lookups, err := w.lookUp(ctx, ids)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		now := lookups[p.itemID]
		deleted := p.decision.Action == decide.DeleteItem && now.Status == thread.Deleted
		if deleted || p.newItem != nil && now.Status == thread.Found && p.alteredIn(now.Item) == "" && slices.Equal(now.Item.Shapes, p.newItem.Shapes) {
			p.applied(now.Item)
		} else if p.fate == cluster.Lost && now.Item.Version != "" && now.Item.Version == p.lookup.Item.Version {
			p.fate = cluster.Refused
		}
	}
	return nil
}

// applied takes note of what the thread really stored.
func (p *pair) applied(stored mapping.Item) {
	p.fate, p.err = cluster.Applied, nil
	if p.newItem == nil {
		return
	}
	if altered := p.alteredIn(stored); altered != "" {
		p.altered, p.unsure = true, fmt.Errorf("the thread did not store %s as it was sent", altered)
	}
	if string(stored.Properties) != string(p.newItem.Properties) {
		// What the host adds outside the shape is no edit. Properties that cannot be read count as altered.
		sides, _ := compare.Parse(p.shape.Shape, nil, stored.Properties)
		p.sides.Rests.Item = sides.Rests.Item
	}
	p.lookup = thread.Lookup{Status: thread.Found, Item: stored}
}

// alteredIn names a property of the shape that an item does not have as it was sent, if there is one.
func (p *pair) alteredIn(stored mapping.Item) string {
	if string(stored.Properties) == string(p.newItem.Properties) {
		return ""
	}
	sent, _ := mapping.ParseObject(p.newItem.Properties)
	sides, err := compare.Parse(p.shape.Shape, p.shape.DocumentFields(p.shape.ItemProperties(sent)).JSON(), stored.Properties)
	if err != nil {
		return "the properties"
	}
	for _, property := range sides.Properties {
		if property.Document.Sum != property.Item.Sum {
			return fmt.Sprintf("the property %q", property.Name)
		}
	}
	return ""
}
