package engine

import (
	"context"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// entryWrite is a create, rewrite or delete of one relation entry.
type entryWrite struct {
	// entry has no document yet if it is to be created.
	entry *pair
	// content is nil for a delete.
	content *relations.Entry
}

// planEntries works out the entries that the decisions write.
func (w *worker) planEntries(ctx context.Context, links []*link) error {
	var ends []thread.Lookup
	for _, l := range links {
		if l.decision.Action == decide.CreateDocument || l.decision.Action == decide.Agree && slices.ContainsFunc(l.naming, w.lacksTarget) {
			ends = append(ends, l.source, l.target)
		}
	}
	homes, err := w.namingHomes(ctx, ends)
	if err != nil {
		return err
	}
	var creating []*link
	for _, l := range links {
		source, sourceHere := homes[l.link().Source]
		switch l.decision.Action {
		case decide.DeleteDocument:
			for _, e := range l.naming {
				l.writes = append(l.writes, entryWrite{entry: e.pair})
			}
		case decide.CreateDocument:
			if !sourceHere {
				l.decision = decide.Decision{Action: decide.Leave, Reason: "its source has no document here"}
				continue
			}
			content := w.described(l, relations.Entry{SourceLocator: source.locator, SourceShape: source.shape}, homes)
			l.writes, creating = []entryWrite{{content: &content}}, append(creating, l)
		case decide.Agree:
			w.planRewrites(l, homes)
		default:
		}
	}
	return w.findFreeIDs(ctx, creating)
}

func (w *worker) lacksTarget(e *relationEntry) bool {
	return e.content.Channel == w.Channel && e.content.TargetLocator == mapping.Locator{}
}

// planRewrites brings the channel's own entries up to date with their ends. Those written by hand stay.
func (w *worker) planRewrites(l *link, homes map[string]home) {
	for _, e := range only(l.naming, func(e *relationEntry) bool { return e.content.Channel == w.Channel }) {
		content := w.described(l, e.content, homes)
		switch {
		case content == e.content:
		case w.request.refreshes():
			l.decision = decide.Decision{Action: decide.WriteDocument}
			l.writes = append(l.writes, entryWrite{entry: e.pair, content: &content})
		default:
			l.revisit = true
		}
	}
}

// described completes an entry from its link's ends.
func (w *worker) described(l *link, entry relations.Entry, homes map[string]home) relations.Entry {
	entry.Channel, entry.RelationExternalName = w.Channel, l.link().Name
	entry.SourceItemID, entry.SourceName, entry.TargetItemID = l.link().Source, l.source.Item.Name, l.link().Target
	if entry.TargetLocator == (mapping.Locator{}) {
		entry.TargetLocator = homes[l.link().Target].locator
	}
	if target := l.target.Item; l.target.Status == thread.Found {
		entry.TargetName, entry.TargetOwnership.Owner = target.Name, target.Owner
		entry.TargetOwnership.Channel, _, _ = mapping.ParsePublishedID(target.ID)
	}
	// Nothing tells of the target's first document here, so such a link is looked at on every run.
	l.revisit = l.revisit || entry.TargetLocator == mapping.Locator{}
	return entry
}

// namingHomes gives, for each item that has a document here, the first of them.
func (w *worker) namingHomes(ctx context.Context, items []thread.Lookup) (map[string]home, error) {
	var (
		ids      []string
		homes    []home
		locators []mapping.Locator
	)
	for _, lookup := range items {
		of, _ := w.homesOf(lookup.Item)
		for _, home := range of {
			ids, homes, locators = append(ids, lookup.Item.ID), append(homes, home), append(locators, home.locator)
		}
	}
	rows, err := w.store.Rows(ctx, locators)
	if err != nil {
		return nil, err
	}
	first := map[string]home{}
	for i, row := range rows {
		exists := row.Present && row.Base != nil && (homes[i].native || row.ItemID == ids[i])
		wouldExist := w.writer == nil && (row.Base == nil || w.request.Operation == Refresh)
		if _, named := first[ids[i]]; !named && (exists || wouldExist) {
			first[ids[i]] = homes[i]
		}
	}
	return first, nil
}

// findFreeIDs gives each new entry an id. A link's first id is taken if its entry was edited in place.
func (w *worker) findFreeIDs(ctx context.Context, links []*link) error {
	for attempt := 0; len(links) > 0; attempt++ {
		locators := make([]mapping.Locator, len(links))
		for i, l := range links {
			locators[i] = mapping.Locator{Index: w.RelationsIndex, ID: linkindex.EntryID(w.Channel, l.link(), attempt)}
		}
		rows, err := w.store.Rows(ctx, locators)
		if err != nil {
			return err
		}
		pairs := pairsOf(rows)
		if err := w.fetch(ctx, pairs, cluster.NoSource); err != nil {
			return err
		}
		for i, l := range links {
			l.writes[0].entry = pairs[i]
		}
		links = only(links, func(l *link) bool { return l.writes[0].entry.document() != nil })
	}
	return nil
}
