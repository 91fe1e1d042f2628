package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// resets reports whether the run removes a loaded pair's document.
func (w *worker) resets(p *pair) bool {
	ended := p.itemState == decide.ItemEnded || p.itemState == decide.ItemDeleted && !p.own
	// After the loss of a ledger, only a reset still finds a control entry that has neither side.
	ended = ended || p.itemState == decide.ItemDeleted && p.document() == nil && p.row.Base == nil
	return p.role == state.Copy && w.wanted(p.itemID) && (ended || w.request.All && !p.own)
}

func (w *worker) resetDecision(p *pair) decide.Decision {
	switch {
	case !w.resets(p):
		return decide.Decision{Action: decide.Leave, Reason: "its subscription has begun again"}
	case p.document() == nil:
		return decide.Decision{Action: decide.Forget}
	}
	// An edit that was never published would be gone for good, so it is kept as a conflict's is.
	// Without a base, any value may be one.
	unpublished := p.facts.DocumentRestMoved || slices.ContainsFunc(p.facts.Properties, func(property decide.Property) bool {
		return property.DocumentMoved() && (p.item() == nil || !property.Agreed())
	})
	return decide.Decision{Action: decide.DeleteDocument, Conflict: p.facts.Marked || unpublished}
}

// resetControlled takes the copies that the control index knows, whether or not the ledger does.
func (w *worker) resetControlled(ctx context.Context) error {
	var locators []mapping.Locator
	flush := func() error {
		rows, err := w.store.Rows(ctx, locators)
		if locators = nil; err == nil {
			err = w.reset(ctx, pairsOf(rows), true)
		}
		if err != nil {
			return err
		}
		return w.advance(ctx, "")
	}
	for record, err := range w.control.OfChannel(ctx, w.Channel) {
		switch {
		case err != nil:
		case record.Err != nil:
			err = w.announce(ctx, &w.result.Records, []verify.Entry{{
				Outcome: verify.Failed, Locator: mapping.Locator{Index: w.ControlIndex, ID: record.ID}, Reason: record.Err.Error(),
			}})
		case w.wanted(record.Entry.ItemID):
			if locators = append(locators, record.Entry.Locator); len(locators) == w.pace.size() {
				err = flush()
				w.pace.done(w.pace.size())
			}
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// resetKnown takes the copies whose control entry has been lost.
func (w *worker) resetKnown(ctx context.Context) error {
	if _, used := w.copyIndices[w.part.Index]; !used {
		return nil
	}
	return w.eachRowPage(ctx, w.store.ScanRows, func(rows []*state.Row) error {
		return w.reset(ctx, pairsOf(only(rows, func(row *state.Row) bool {
			return row.Role == state.Copy && row.Base != nil && w.wanted(row.ItemID)
		})), false)
	})
}

func (w *worker) reset(ctx context.Context, pairs []*pair, controlled bool) error {
	if err := w.load(ctx, pairs, cluster.NoSource); err != nil {
		return err
	}
	var removals []*pair
	for _, p := range pairs {
		switch {
		case p.control.found() != controlled:
		case w.resets(p):
			removals = append(removals, p)
		default:
			w.result.Records.Unchanged++
		}
	}
	for i, p := range removals {
		removals[i] = p.afresh()
	}
	_, err := w.settle(ctx, removals)
	return err
}

// removeEntriesOf deletes the relation entries at either end of the copies that a reset removes. Their
// links lose their base first, or the next publish would take the loss of an entry for a delete.
func (w *worker) removeEntriesOf(ctx context.Context, pairs []*pair) error {
	going, ids := map[mapping.Locator]bool{}, []string(nil)
	for _, p := range pairs {
		if p.err == nil && (p.decision.Action == decide.DeleteDocument || p.decision.Action == decide.Forget) {
			going[p.locator()], ids = true, append(ids, p.locator().ID)
		}
	}
	if len(ids) > 0 && w.Linker != nil && w.plan.Relations == nil {
		return w.refuseToStrandEntries(ctx)
	}
	return w.eachEntryTouching(ctx, ids, func(sightings []sighting) error {
		entries, err := w.readEntries(ctx, pairsAt(sightings))
		if err != nil {
			return err
		}
		entries = only(entries, func(e *relationEntry) bool {
			// An entry between two such copies goes with its source, so that it is counted once.
			return e.source != nil && !e.foreign && (going[e.source.locator()] || e.target != nil && going[e.target.locator()] && (!w.resets(e.source) || w.orphaned(e.source)))
		})
		return w.removeEntries(ctx, entries)
	})
}

// refuseToStrandEntries stops a reset that may not read the entries: once a copy is gone, no run removes them.
func (w *worker) refuseToStrandEntries(ctx context.Context) error {
	tallies, err := w.store.Tallies(ctx)
	if err != nil || tallies[state.Tally{Kind: state.LinkBases}] == 0 {
		return err
	}
	return fmt.Errorf("%w: removing copies takes the privileges read and delete on the relations index %q", eserr.ErrForbidden, w.RelationsIndex)
}

func (w *worker) removeEntries(ctx context.Context, entries []*relationEntry) error {
	intents, writes := make([]verify.Entry, len(entries)), make([]cluster.Write, len(entries))
	var links []mapping.Link
	going := map[string]bool{}
	for i, e := range entries {
		intents[i] = verify.Entry{Outcome: verify.Deleted, Written: verify.Index, Locator: e.locator(), Link: e.link, Document: e.document().Source}
		writes[i] = cluster.Write{Index: e.index, ID: e.locator().ID, Before: e.document()}
		// Once its other end is gone, only the entry's record can tell which link it names.
		links = append(links, e.link, e.row.Link)
		going[e.locator().ID] = true
	}
	if w.writer == nil {
		return w.announce(ctx, &w.result.Links, intents)
	}
	rows, err := w.store.LinkRows(ctx, distinct(links))
	if err != nil {
		return err
	}
	if err := w.log(ctx, intents); err != nil {
		return err
	}
	tx := w.store.Begin()
	for _, row := range only(rows, state.LinkRow.Exists) {
		record := row.Value
		record.HasBase, record.Standing = false, state.Unsettled
		record.Entries = only(record.Entries, func(id string) bool { return !going[id] })
		row.Set(tx, record)
	}
	if err := w.writer.Commit(ctx, tx); err != nil {
		return err
	}
	written, outage := w.cluster.Write(ctx, writes)
	var sequels []verify.Entry
	for i, result := range written {
		sequels = slices.Concat(sequels, w.conclude(&w.result.Links, intents[i], result.Fate, failureOf(result), nil))
	}
	return cmp.Or(outage, w.log(ctx, sequels))
}
