package reconcile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// LinkCandidate is a link that needs a look.
type LinkCandidate struct {
	Row ledger.LinkRow
	// Races counts the writes that it has lost in this run.
	Races int
	// SecondLook says that a verify has found it to differ once.
	SecondLook bool
}

// Link names it.
func (c LinkCandidate) Link() mapping.Link { return c.Row.Value.Link }

// ObservedLink is both sides of a link.
type ObservedLink struct {
	LinkCandidate
	Status         thread.Status
	Source, Target thread.Lookup
	// Naming holds the usable entries, by id. Stuck holds those that name it, or did, and cannot be used.
	Naming, Stuck []*Entry
}

// PlannedLink is what a link's two sides come to.
type PlannedLink struct {
	*ObservedLink
	Facts    decide.Record
	Decision decide.Decision
	Writes   []EntryWrite
	// Failure and Postponed are as in [Planned].
	Failure   error
	Postponed bool

	// outOfScope says that the link's source is outside the channel's settings.
	outOfScope bool
	// waiting says that the link cannot be decided until an entry or an end is put right.
	waiting bool
	warning error
	// revisit says that an entry of ours is, or may come to be, out of date.
	revisit bool
}

// Action is as in [Planned].
func (l *PlannedLink) Action() decide.Action {
	if l.Failure != nil || l.Postponed {
		return 0
	}
	return l.Decision.Action
}

// Postpone is as in [Planned].
func (l PlannedLink) Postpone() *PlannedLink {
	l.Postponed = true
	return &l
}

// Fail is as in [Planned].
func (l PlannedLink) Fail(why error) *PlannedLink {
	l.Failure = why
	return &l
}

// Disputed gives the sides whose broken history may be why the link differs.
func (l *PlannedLink) Disputed() decide.Sides {
	if l.outOfScope || l.waiting {
		return 0
	}
	return l.Facts.Disputed()
}

// PlanLink decides a link by the tables for records, its entries standing for the document.
func (r *Rules) PlanLink(o *ObservedLink) *PlannedLink {
	l := &PlannedLink{ObservedLink: o, Facts: r.factsOfLink(o)}
	switch {
	case len(o.Naming) == 0:
		homes, _ := r.scope.Homes(o.Source.Item)
		l.waiting = slices.ContainsFunc(o.Stuck, func(e *Entry) bool { return !e.Foreign })
		l.outOfScope = !l.waiting && (len(o.Stuck) > 0 || o.Source.Status == thread.Found && len(homes) == 0)
	case !l.Facts.HasBase && o.Naming[0].Target == nil && o.Target.Status == thread.Deleted:
		// No operation can settle it, so it is a warning to each of them, and no difference.
		l.waitBecause("its target has neither an item nor a document here")
	}
	if l.outOfScope || l.waiting || r.request.Operation == plan.Verify {
		return l
	}
	switch decision := decide.Decide(r.table, l.Facts); {
	case r.request.Resolves():
		l.Decision = r.overruleLink(l, decision)
	case decision.Action == decide.DeleteItem && r.plan.Relations.Missing:
		l.Decision = decide.Decision{Action: decide.Leave, Reason: "the relations index is missing"}
	case decision.Action == decide.CreateItem && !r.hasBothEnds(o):
		l.waitBecause("the thread has no item for one of its documents")
	default:
		l.Decision = decision
	}
	return l
}

func (l *PlannedLink) waitBecause(reason string) {
	l.waiting, l.warning = true, fmt.Errorf("%w: %s", ErrDangling, reason)
}

func (r *Rules) factsOfLink(o *ObservedLink) decide.Record {
	record := o.Row.Value
	facts := decide.Record{
		Link: true, HasDocument: len(o.Naming) > 0, Item: decide.ItemDeleted,
		Own: o.Source.Item.Owner == r.config.Channel, HasBase: record.HasBase,
		Marked: record.Marked || r.marks.Links[record.Link],
	}
	if o.Status == thread.Unsubscribed || o.Source.Status == thread.Unsubscribed {
		facts.Item = decide.ItemEnded
	} else if o.Status == thread.Found {
		facts.Item = decide.ItemPresent
	}
	if !r.plan.Relations.Missing {
		facts.Rewound = r.plan.Breaks.RewindsLink(record)
	}
	return facts
}

// hasBothEnds reports whether a link's ends are in the thread or, in a dry run, would be by now.
func (r *Rules) hasBothEnds(o *ObservedLink) bool {
	has := func(lookup thread.Lookup, end *Observed) bool {
		return lookup.Status != thread.Deleted || r.request.DryRun && end != nil && end.Row.Base == nil && end.Own
	}
	return has(o.Source, o.Naming[0].Source) && has(o.Target, o.Naming[0].Target)
}

func (l *PlannedLink) subject() verify.Entry {
	entry := verify.Entry{Link: l.Link(), Name: l.Source.Item.Name}
	if len(l.Naming) > 0 {
		entry.Locator = l.Naming[0].Locator()
	} else if len(l.Writes) > 0 {
		entry.Locator = l.Writes[0].Entry.Locator()
	}
	switch {
	case l.Failure != nil:
		entry.Outcome, entry.Reason = verify.Failed, l.Failure.Error()
	case l.warning != nil:
		entry.Outcome, entry.Reason = verify.Warning, l.warning.Error()
	}
	return entry
}

// Finding is verify's result for a link, and whether that would count as a difference.
func (l *PlannedLink) Finding() (finding verify.Entry, differs bool) {
	finding = l.subject()
	if l.outOfScope || l.waiting {
		return finding, false
	}
	finding.Outcome, finding.Moved = presence(l.Facts), moved(l.Facts)
	return finding, finding.Outcome != verify.InSync
}

// Intents is what the log is told of a link: its outcome, and then each further entry that is replaced.
func (l *PlannedLink) Intents() (intents []verify.Entry) {
	entry := l.subject()
	switch {
	case l.Postponed:
		return []verify.Entry{{}}
	case entry.Outcome != "":
		return []verify.Entry{entry}
	}
	entry = describe(entry, l.Facts, l.Decision)
	for _, write := range l.Writes {
		if before := write.Entry.Document(); before != nil {
			entry.Locator, entry.Document = write.Entry.Locator(), before.Source
			intents = append(intents, entry)
		}
	}
	if intents == nil {
		return []verify.Entry{entry}
	}
	return intents
}

// AppliedLink is a link's plan with what became of it.
type AppliedLink struct {
	*PlannedLink
	Fate side.Fate
	Err  error
	// Written answers each of the plan's writes, and is zero for one that was not sent.
	Written []side.Written
}

// Removed reports whether nothing is left of the link.
func (a *AppliedLink) Removed() bool {
	return a.Decision.Action == decide.Forget || a.Decision.Action.Deletes() && a.Fate == side.Applied
}

// EntryRecord is what the ledger is to hold of the entry that one of the link's writes has stored.
func (a *AppliedLink) EntryRecord(write int) ledger.Record {
	return entryRecord(&a.Writes[write].Entry, &a.Written[write].Document, a.Link(), true)
}

// LinkRecord is what the ledger is to hold of a link that is not removed.
func (r *Rules) LinkRecord(a *AppliedLink) ledger.LinkRecord {
	was := a.Row.Value
	record := ledger.LinkRecord{Link: was.Link, Entries: a.entryIDs(), Marked: was.Marked, Doomed: a.Postponed}
	// A link that has an end missing starts afresh when that end is back.
	dangles := a.waiting && slices.ContainsFunc(a.Stuck, func(e *Entry) bool { return errors.Is(e.Problem, ErrDangling) })
	if was.HasBase && !dangles {
		record.HasBase, record.Rewound = true, was.Rewound
	}
	switch {
	case a.Fate == side.Lost:
		record.Marked = true
	case a.outOfScope:
		record.Standing = ledger.Ignored
	case a.Decision.Action == decide.Agree || a.Fate == side.Applied:
		record.HasBase, record.Marked, record.Rewound = true, false, 0
		if !a.revisit {
			record.Standing = ledger.InSync
		}
	}
	if record.Standing == ledger.Unsettled {
		record.Run = r.plan.Run
	}
	return record
}

// entryIDs lists the entries that name the link, or may.
func (a *AppliedLink) entryIDs() (ids []string) {
	for _, e := range slices.Concat(a.Naming, a.Stuck) {
		ids = append(ids, e.Locator().ID)
	}
	for i, written := range a.Written {
		if written.Fate.Open() || written.Fate == side.Applied && a.Writes[i].Content != nil {
			ids = append(ids, a.Writes[i].Entry.Locator().ID)
		}
	}
	return lists.SortedDistinct(ids)
}
