package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/entries/linkindex"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

// link is a link with the entries that name it, on its way through a batch.
type link struct {
	row            state.LinkRow
	status         thread.Status
	source, target thread.Lookup
	// naming holds the usable entries, by id. stuck holds those that name it, or did, and cannot be used.
	naming, stuck []*relationEntry

	facts    decide.Record
	decision decide.Decision
	// aside says that the link's source is outside the channel's settings.
	aside bool
	// waiting says that the link cannot be decided until an entry or an end is put right.
	waiting bool
	warning error
	// revisit says that an entry of ours is, or may come to be, out of date.
	revisit bool
	writes  []entryWrite
	doomed  bool
	fate    cluster.Fate
	err     error
	races   int
}

func (l *link) link() mapping.Link { return l.row.Value.Link }

func (w *worker) linkStatuses(ctx context.Context, links []mapping.Link) ([]thread.Status, error) {
	if len(links) == 0 {
		return nil, nil
	}
	statuses, err := w.Linker.GetLinks(ctx, links)
	if err == nil && slices.ContainsFunc(statuses, func(status thread.Status) bool { return status < thread.Found || status > thread.Unsubscribed }) {
		err = errors.New("an answer has no status")
	}
	if err = answered("get links", len(links), len(statuses), err); err != nil {
		return nil, err
	}
	return statuses, nil
}

// loadLinks reads both sides of each link.
func (w *worker) loadLinks(ctx context.Context, links []*link) error {
	keys, ends := make([]mapping.Link, len(links)), make([]string, 0, 2*len(links))
	for i, l := range links {
		*l = link{row: l.row, races: l.races}
		keys[i], ends = l.link(), append(ends, l.link().Source, l.link().Target)
	}
	statuses, err := w.linkStatuses(ctx, keys)
	if err != nil {
		return err
	}
	lookups, err := w.lookUp(ctx, ends)
	if err != nil {
		return err
	}
	entries, err := w.entriesOf(ctx, links)
	if err != nil {
		return err
	}
	byLink, byID := map[mapping.Link][]*relationEntry{}, map[string]*relationEntry{}
	for _, e := range entries {
		byLink[e.link], byID[e.locator().ID] = append(byLink[e.link], e), e
	}
	for i, l := range links {
		l.status, l.source, l.target = statuses[i], lookups[keys[i].Source], lookups[keys[i].Target]
		l.naming = only(byLink[keys[i]], (*relationEntry).usable)
		l.stuck = only(byLink[keys[i]], func(e *relationEntry) bool { return !e.usable() })
		for _, id := range l.row.Value.Entries {
			// Only an entry that is gone, or that plainly names another link, has stopped naming this one.
			if e := byID[id]; e != nil && !e.usable() && e.link != keys[i] {
				l.stuck = append(l.stuck, e)
			}
		}
	}
	return nil
}

// entriesOf reads, in the order of their ids, every entry that may name one of the links.
func (w *worker) entriesOf(ctx context.Context, links []*link) ([]*relationEntry, error) {
	var (
		locators []mapping.Locator
		ends     linkindex.Ends
	)
	for _, l := range links {
		for _, id := range slices.Concat(l.row.Value.Entries, []string{linkindex.EntryID(w.Channel, l.link(), 0)}) {
			locators = append(locators, mapping.Locator{Index: w.RelationsIndex, ID: id})
		}
		ends.SourceIDs = append(ends.SourceIDs, w.documentID(l.link().Source))
		ends.TargetIDs = append(ends.TargetIDs, w.documentID(l.link().Target))
		if copyID := mapping.CopyID(l.link().Target); copyID != w.documentID(l.link().Target) {
			ends.TargetIDs = append(ends.TargetIDs, copyID) // Another channel's copy counts too.
		}
		ends.TargetItemIDs = append(ends.TargetItemIDs, l.link().Target)
	}
	rows, err := w.store.Rows(ctx, distinct(locators))
	if err != nil {
		return nil, err
	}
	pairs := pairsOf(rows)
	if w.writer == nil && len(links) > 0 {
		// The ledger has not been told what the scan saw, so the entries have to be searched for.
		known := setOf(locators)
		err = w.eachEntryPage(ctx, w.relations.Between(ctx, ends), func(sightings []sighting) error {
			pairs = append(pairs, pairsAt(only(sightings, func(seen sighting) bool { return !known[seen.row.Locator] }))...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(pairs, func(a, b *pair) int { return cmp.Compare(a.locator().ID, b.locator().ID) })
	return w.readEntries(ctx, pairs)
}

// judgeLink decides a link by the table for records, its entries standing for the document.
func (w *worker) judgeLink(l *link) {
	l.facts = decide.Record{
		Link: true, HasDocument: len(l.naming) > 0, Item: decide.ItemDeleted, Own: l.source.Item.Owner == w.Channel,
		HasBase: l.row.Value.HasBase, Marked: l.row.Value.Marked || w.markedLinks[l.link()],
	}
	switch {
	case l.status == thread.Unsubscribed || l.source.Status == thread.Unsubscribed:
		l.facts.Item = decide.ItemEnded
	case l.status == thread.Found:
		l.facts.Item = decide.ItemPresent
	}
	if !w.plan.Relations.Missing {
		l.facts.Rewound = w.plan.Breaks.rewindsLink(l.row.Value)
	}
	if !l.facts.HasDocument {
		homes, _ := w.homesOf(l.source.Item)
		l.waiting = slices.ContainsFunc(l.stuck, func(e *relationEntry) bool { return !e.foreign })
		l.aside = !l.waiting && (len(l.stuck) > 0 || l.source.Status == thread.Found && len(homes) == 0)
	}
	if l.facts.HasDocument && !l.facts.HasBase && l.naming[0].target == nil && l.target.Status == thread.Deleted {
		// No operation can settle it, so it is a warning to each of them, and no difference.
		l.waiting, l.warning = true, fmt.Errorf("%w: its target has neither an item nor a document here", errDangling)
	}
	if l.aside || l.waiting || w.request.Operation == Verify {
		return
	}
	l.decision = decide.Decide(w.rules, l.facts)
	switch l.decision.Action {
	case decide.DeleteItem:
		if w.plan.Relations.Missing {
			l.decision = decide.Decision{Action: decide.Leave, Reason: "the relations index is missing"}
		}
	case decide.CreateItem:
		if e := l.naming[0]; !w.hasItem(l.source, e.source) || !w.hasItem(l.target, e.target) {
			l.decision, l.waiting = decide.Decision{}, true
			l.warning = fmt.Errorf("%w: the thread has no item for one of its documents", errDangling)
		}
	default:
	}
}

// hasItem reports whether an end is in the thread or, in a dry run, would be by now.
func (w *worker) hasItem(lookup thread.Lookup, end *pair) bool {
	return lookup.Status != thread.Deleted || w.request.DryRun && end != nil && end.row.Base == nil && end.own
}

// losesBase reports whether an end is missing. The link then starts afresh when that end is back.
func (l *link) losesBase() bool {
	return l.waiting && slices.ContainsFunc(l.stuck, func(e *relationEntry) bool { return errors.Is(e.problem, errDangling) })
}
