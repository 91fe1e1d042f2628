package reconcile

import (
	"cmp"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// EntryWrite is a create, rewrite or delete of one relation entry.
type EntryWrite struct {
	// Entry has no document if it is to be created.
	Entry Candidate
	// Content is nil for a delete.
	Content *relations.Entry
}

// NeedsHomes reports whether a link's entries cannot be worked out without the documents of its ends.
func (r *Rules) NeedsHomes(l *PlannedLink) bool {
	lacksTarget := func(e *Entry) bool {
		return e.Content.Channel == r.config.Channel && e.Content.TargetLocator == mapping.Locator{}
	}
	return l.Decision.Action == decide.CreateDocument ||
		l.Decision.Action == decide.Agree && slices.ContainsFunc(l.Naming, lacksTarget)
}

// CanName reports whether an entry can name an item by the document that has this record.
func (r *Rules) CanName(itemID string, home plan.Home, record *ledger.Record) bool {
	exists := record.Present && record.Base != nil && (home.Native || record.ItemID == itemID)
	wouldExist := r.request.DryRun && (record.Base == nil || r.request.Operation == plan.Refresh)
	return exists || wouldExist
}

// WithEntries is a link's plan with the entries that it writes, given the document that names each
// item. A new entry has yet to be given its id.
func (r *Rules) WithEntries(planned *PlannedLink, homes map[string]plan.Home) *PlannedLink {
	l := *planned
	source, sourceHere := homes[l.Link().Source]
	switch action := l.Decision.Action; {
	case action == decide.DeleteDocument:
		l.Writes = lists.Map(l.Naming, func(e *Entry) EntryWrite { return EntryWrite{Entry: e.Candidate} })
	case action == decide.CreateDocument && !sourceHere:
		l.Decision = decide.Decision{Action: decide.Leave, Reason: "its source has no document here"}
	case action == decide.CreateDocument:
		content := r.described(&l, relations.Entry{SourceLocator: source.Locator, SourceShape: source.Shape}, homes)
		l.Writes = []EntryWrite{{Content: &content}}
	case action == decide.Agree:
		r.planRewrites(&l, homes)
	}
	return &l
}

// planRewrites brings the channel's own entries up to date with their ends. Those of other writers stay.
func (r *Rules) planRewrites(l *PlannedLink, homes map[string]plan.Home) {
	for _, e := range lists.Keep(l.Naming, func(e *Entry) bool { return e.Content.Channel == r.config.Channel }) {
		switch content := r.described(l, e.Content, homes); {
		case content == e.Content:
		case r.request.Refreshes() && !r.request.Resolves():
			l.Decision = decide.Decision{Action: decide.WriteDocument}
			l.Writes = append(l.Writes, EntryWrite{Entry: e.Candidate, Content: &content})
		default:
			l.revisit = true
		}
	}
}

// described completes an entry from its link's ends.
func (r *Rules) described(l *PlannedLink, entry relations.Entry, homes map[string]plan.Home) relations.Entry {
	link := l.Link()
	entry.Channel, entry.RelationExternalName = r.config.Channel, link.Name
	entry.SourceItemID, entry.SourceName, entry.TargetItemID = link.Source, l.Source.Item.Name, link.Target
	entry.TargetLocator = cmp.Or(entry.TargetLocator, homes[link.Target].Locator)
	if target := l.Target.Item; l.Target.Status == thread.Found {
		entry.TargetName, entry.TargetOwnership.Owner = target.Name, target.Owner
		entry.TargetOwnership.Channel, _, _ = mapping.ParsePublishedID(target.ID)
	}
	// Nothing tells of the target's first document here, so such a link is looked at on every run.
	l.revisit = l.revisit || entry.TargetLocator == mapping.Locator{}
	return entry
}
