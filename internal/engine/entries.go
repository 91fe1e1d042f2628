package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// relationEntry is a document of the relations index, and the link that it names.
type relationEntry struct {
	// pair holds the entry's own row and document.
	*pair
	content relations.Entry
	// link is zero if it cannot be told.
	link mapping.Link
	// source and target are set for the ends that lie in the channel's indices.
	source, target *pair
	// foreign says that the source is not this channel's.
	foreign bool
	// problem is why the entry cannot be used for now.
	problem error
}

var errDangling = errors.New("the entry waits for an end that is missing")

func dangling(field string, locator mapping.Locator, why string) error {
	return fmt.Errorf("%w: its %s, document %q of %q, %s", errDangling, field, locator.ID, locator.Index, why)
}

func (e *relationEntry) usable() bool { return e.problem == nil && !e.foreign }

func pairsAt(sightings []sighting) []*pair {
	pairs := make([]*pair, len(sightings))
	for i, seen := range sightings {
		pairs[i] = &pair{row: seen.row, sighted: []state.Place{seen.document.Place}}
	}
	return pairs
}

// readEntries fetches the entries that the pairs do not hold yet, and tells what each one that exists names.
func (w *worker) readEntries(ctx context.Context, pairs []*pair) ([]*relationEntry, error) {
	if err := w.fetch(ctx, only(pairs, func(p *pair) bool { return !p.fetched && p.documents == nil }), cluster.WithSource); err != nil {
		return nil, err
	}
	var entries []*relationEntry
	for _, p := range pairs {
		e := &relationEntry{pair: p, problem: p.err}
		switch {
		case p.err == nil && p.document() == nil:
			continue
		case p.err == nil:
			e.content, e.problem = relations.Decode(p.locator().ID, p.document().Source)
		}
		entries = append(entries, e)
	}
	wellFormed := only(entries, (*relationEntry).usable)
	if err := w.loadEnds(ctx, wellFormed); err != nil {
		return nil, err
	}
	if err := w.nameLinks(ctx, wellFormed); err != nil {
		return nil, err
	}
	for _, e := range only(entries, func(e *relationEntry) bool { return e.problem != nil }) {
		if ours, err := w.concerns(ctx, e); err != nil {
			return nil, err
		} else if !ours {
			e.foreign, e.problem = true, nil
		}
	}
	return entries, nil
}

// concerns reports whether what is wrong with an entry is this channel's to report.
func (w *worker) concerns(ctx context.Context, e *relationEntry) (bool, error) {
	source := e.content.SourceLocator.Index
	if e.content.Channel != "" {
		return e.content.Channel == w.Channel, nil
	}
	if _, listed := w.Indices.ShapeOf(source); listed || source == "" {
		return true, nil
	}
	if name, err := w.ownName(ctx, source); err != nil || name != "" {
		return true, err
	}
	// A source that does not exist may be one of ours, mistyped, unless the entry was once found sound.
	if !errors.Is(e.problem, errDangling) || e.row.Standing == state.Aside && e.asWritten() {
		return false, nil
	}
	name, err := w.ownName(ctx, e.content.TargetLocator.Index)
	return name != "", err
}

// ownName is the name under which the channel knows an index, and empty if it does not.
func (w *worker) ownName(ctx context.Context, name string) (string, error) {
	if name == "" || w.inScope(name) {
		return name, nil
	}
	for _, planned := range w.plan.Indices {
		if index, err := w.cluster.Index(ctx, planned.Name); err != nil || index.AlsoCalled(name) {
			return planned.Name, err
		}
	}
	return "", nil
}

func (w *worker) loadEnds(ctx context.Context, entries []*relationEntry) error {
	var (
		ends     []*pair
		locators []mapping.Locator
		known    = map[mapping.Locator]*pair{}
	)
	end := func(locator mapping.Locator) (*pair, error) {
		var err error
		if locator.Index, err = w.ownName(ctx, locator.Index); locator.Index == "" || err != nil {
			return nil, err
		}
		if known[locator] == nil {
			known[locator] = &pair{}
			ends, locators = append(ends, known[locator]), append(locators, locator)
		}
		return known[locator], nil
	}
	for _, e := range entries {
		var err error
		if e.source, err = end(e.content.SourceLocator); err == nil && e.source != nil {
			e.target, err = end(e.content.TargetLocator)
		}
		if err != nil {
			return err
		}
	}
	rows, err := w.store.Rows(ctx, locators)
	if err != nil {
		return err
	}
	for i, row := range rows {
		ends[i].row = row
	}
	return w.load(ctx, ends, cluster.NoSource)
}

func (w *worker) nameLinks(ctx context.Context, entries []*relationEntry) error {
	var (
		outside  []*relationEntry
		locators []mapping.Locator
	)
	for _, e := range entries {
		if e.source == nil {
			e.foreign, e.problem = w.outsideSource(ctx, e.content.SourceLocator)
			continue
		}
		if e.foreign = e.source.aside && e.source.document() != nil; e.foreign {
			continue
		}
		var targetProblem error
		e.link.Name = e.content.RelationExternalName
		e.link.Source, e.problem = w.endOf(e.source, "sourceLocator", e.content.SourceItemID)
		switch {
		case e.target != nil:
			e.link.Target, targetProblem = w.endOf(e.target, "targetLocator", e.content.TargetItemID)
		case e.content.TargetLocator == mapping.Locator{}:
			e.link.Target = e.content.TargetItemID
		default:
			outside, locators = append(outside, e), append(locators, e.content.TargetLocator)
		}
		e.problem = errors.Join(e.problem, targetProblem)
	}
	copies, err := w.controlEntries(ctx, locators)
	for i, e := range outside {
		switch hint := e.content.TargetItemID; {
		case i < len(copies) && copies[i].found() && copies[i].err == nil:
			e.link.Target = copies[i].ItemID
		case hint != "" && w.documentID(hint) == locators[i].ID:
			e.link.Target = hint
		default:
			e.problem = errors.Join(e.problem, dangling("targetLocator", locators[i], "is in none of this channel's indices"))
		}
	}
	for _, e := range entries {
		if e.link.Source == "" || e.link.Target == "" {
			e.link = mapping.Link{}
		}
	}
	return err
}

// outsideSource tells an entry of someone else's index from one whose index is mistyped.
func (w *worker) outsideSource(ctx context.Context, source mapping.Locator) (foreign bool, problem error) {
	if mapping.CheckIndexName(source.Index) == nil {
		if index, err := w.cluster.Index(ctx, source.Index); err != nil || !index.Missing() {
			return true, nil
		}
	}
	return false, dangling("sourceLocator", source, "is in an index that does not exist")
}

// endOf is the item at one end of an entry. The entry's own hint counts only if the document is gone.
func (w *worker) endOf(end *pair, field, hint string) (itemID string, problem error) {
	switch {
	case end.err != nil:
		return end.itemID, fmt.Errorf("its %s, document %q of %q, cannot be used: %w", field, end.locator().ID, end.locator().Index, end.err)
	case end.document() == nil:
		if itemID = end.itemID; hint != "" && w.documentID(hint) == end.locator().ID {
			itemID = hint
		}
		if w.request.DryRun && w.request.Operation == Refresh && end.item() != nil {
			return itemID, nil // The real run would have restored it by now.
		}
		return itemID, dangling(field, end.locator(), "does not exist")
	case end.role != state.Foreign:
		return end.itemID, nil
	case end.control.found():
		return end.control.ItemID, nil
	}
	return "", dangling(field, end.locator(), "is not this channel's")
}
