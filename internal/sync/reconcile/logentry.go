package reconcile

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func sideOf(index, thread bool) verify.Side {
	switch {
	case index && thread:
		return verify.Both
	case index:
		return verify.Index
	case thread:
		return verify.Thread
	}
	return ""
}

var outcomeOf = map[decide.Action]verify.Outcome{
	decide.Agree: report.Unchanged, decide.Leave: verify.Skipped,
	decide.CreateItem: verify.Created, decide.WriteItem: verify.Updated, decide.DeleteItem: verify.Deleted,
	decide.CreateDocument: verify.Created, decide.WriteDocument: verify.Updated, decide.DeleteDocument: verify.Deleted,
}

// describe fills in an entry from a decision.
func describe(entry verify.Entry, facts decide.Record, decision decide.Decision) verify.Entry {
	entry.Outcome = outcomeOf[decision.Action]
	entry.Written = sideOf(decision.Action.WritesDocument(), decision.Action.WritesItem())
	entry.Conflict, entry.Reason, entry.Moved = decision.Conflict, decision.Reason, moved(facts)
	return entry
}

// moved says which side of a record has changed since the base.
func moved(facts decide.Record) verify.Side {
	hasItem := facts.Item == decide.ItemPresent
	switch {
	case !facts.HasBase && facts.HasDocument != hasItem:
		return sideOf(facts.HasDocument, hasItem)
	case !facts.HasBase:
		return ""
	case !hasItem:
		return sideOf(facts.DocumentEdited(), true)
	case !facts.HasDocument:
		return sideOf(true, facts.ItemEdited())
	}
	var inIndex, inThread bool
	for _, property := range facts.Properties {
		if !property.Agreed() {
			inIndex, inThread = inIndex || property.DocumentMoved(), inThread || property.ItemMoved()
		}
	}
	return sideOf(inIndex, inThread)
}

func (p *Planned) subject() verify.Entry {
	entry := verify.Entry{ItemID: p.ItemID, Name: p.Lookup.Item.Name, Locator: p.Called()}
	if p.NewItem != nil {
		entry.Name = p.NewItem.Name
	}
	if p.Failure != nil {
		entry.Outcome, entry.Reason = verify.Failed, p.Failure.Error()
	}
	return entry
}

// Intent is what the item log is told of a record before anything is written. One that waits has none yet.
func (p *Planned) Intent() verify.Entry {
	if p.Postponed {
		return verify.Entry{}
	}
	if p.Failure != nil {
		return p.subject()
	}
	entry := describe(p.subject(), p.Facts, p.Decision)
	switch {
	case p.Stranded:
		entry.Outcome, entry.Reason = verify.Skipped, "the alias hides its document"
	case entry.Outcome == report.Unchanged:
	case p.Decision.Verdicts != nil:
		entry.Differences = append(p.differences(), p.repairs...)
	case p.Decision.Action.Deletes() || p.Decision.Conflict:
		p.addWhole(&entry)
	}
	return entry
}

// Denial is the failure of the item whose claim was denied.
func (o *Observed) Denial() verify.Entry {
	return verify.Entry{
		Outcome: verify.Failed, ItemID: o.standingClaim().ItemID, Locator: o.Locator(), Reason: o.Denied.Error(),
	}
}

func (p *Planned) addWhole(entry *verify.Entry) {
	entry.Document, _ = p.texts()
	entry.Item = p.Item()
}

func (p *Planned) differences() (differences []verify.Difference) {
	for i, property := range p.sides.Properties {
		fact := p.Facts.Properties[i]
		if fact.Agreed() {
			continue
		}
		found := verify.Difference{Name: property.Name, Index: property.Document.Value, Thread: property.Item.Value}
		if fact.Base != decide.Unknown {
			found.Moved = sideOf(fact.DocumentMoved(), fact.ItemMoved())
		}
		if p.Decision.Verdicts != nil {
			verdict, action := p.Decision.Verdicts[i], p.Decision.Action
			found.Conflict = verdict.Conflict
			found.Overwritten = sideOf(verdict.Write && action.WritesDocument(), verdict.Write && action.WritesItem())
		}
		differences = append(differences, found)
	}
	return differences
}

func metadataDifference[I, T string | []string | mapping.Locator](name string, index I, item T) verify.Difference {
	difference := verify.Difference{Name: name, Metadata: true}
	difference.Index, _ = json.Marshal(index)
	difference.Thread, _ = json.Marshal(item)
	return difference
}

// Conflicts lists the losing values of an intent. Where nothing is written, the loser is the side that
// the operation would have copied from.
func (r *Rules) Conflicts(intent verify.Entry, now time.Time) (conflicts []ledger.Conflict) {
	if !intent.Conflict {
		return nil
	}
	publishing := r.request.Operation == plan.Publish
	add := func(property string, overwritten verify.Side, inIndex, inThread json.RawMessage) {
		loser := cmp.Or(overwritten, sideOf(publishing, !publishing))
		lost, kept := inIndex, inThread
		if loser == verify.Thread {
			lost, kept = kept, lost
		}
		conflicts = append(conflicts, ledger.Conflict{
			ItemID: cmp.Or(intent.ItemID, intent.Link.Source), Locator: intent.Locator, Link: intent.Link,
			Property: property, Loser: string(loser), Lost: string(lost), Kept: string(kept),
			Operation: string(r.request.Operation), Time: now,
		})
	}
	for _, difference := range intent.Differences {
		if difference.Conflict {
			add(difference.Name, difference.Overwritten, difference.Index, difference.Thread)
		}
	}
	if conflicts == nil {
		add("", intent.Written, intent.Document, cmp.Or(intent.Item, &mapping.Item{}).Properties)
	}
	return conflicts
}
