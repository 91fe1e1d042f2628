package engine

import (
	"cmp"
	"encoding/json"
	"time"

	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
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

func opposite(side verify.Side) verify.Side {
	return sideOf(side == verify.Thread, side == verify.Index)
}

var outcomeOf = map[decide.Action]verify.Outcome{
	decide.Agree: unchanged, decide.Leave: verify.Skipped,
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
	var index, thread bool
	for _, property := range facts.Properties {
		if !property.Agreed() {
			index, thread = index || property.DocumentMoved(), thread || property.ItemMoved()
		}
	}
	return sideOf(index, thread)
}

func (p *pair) subject() verify.Entry {
	entry := verify.Entry{ItemID: p.itemID, Name: p.lookup.Item.Name, Locator: p.locator()}
	if p.newItem != nil {
		entry.Name = p.newItem.Name
	}
	if p.err != nil {
		entry.Outcome, entry.Reason = verify.Failed, p.err.Error()
	}
	return entry
}

// entry is what the item log is told of a pair before anything is written.
func (p *pair) entry() verify.Entry {
	entry := p.subject()
	if p.err != nil {
		return entry
	}
	entry = describe(entry, p.facts, p.decision)
	switch {
	case entry.Outcome == unchanged:
	case p.decision.Verdicts != nil:
		entry.Differences = append(p.differences(), p.repairs...)
	case p.decision.Action.Deletes() || p.decision.Conflict:
		p.addWhole(&entry)
	}
	return entry
}

func (p *pair) addWhole(entry *verify.Entry) {
	if entry.Item = p.item(); p.document() != nil {
		entry.Document = p.document().Source
	}
}

func (p *pair) differences() []verify.Difference {
	var differences []verify.Difference
	for i, property := range p.sides.Properties {
		fact := p.facts.Properties[i]
		if fact.Agreed() {
			continue
		}
		difference := verify.Difference{Name: property.Name, Index: property.Document.Value, Thread: property.Item.Value}
		if fact.Base != decide.Unknown {
			difference.Moved = sideOf(fact.DocumentMoved(), fact.ItemMoved())
		}
		if p.decision.Verdicts != nil {
			verdict, action := p.decision.Verdicts[i], p.decision.Action
			difference.Conflict = verdict.Conflict
			difference.Overwritten = sideOf(verdict.Write && action.WritesDocument(), verdict.Write && action.WritesItem())
		}
		differences = append(differences, difference)
	}
	return differences
}

func metadataDifference[I, T any](name string, index I, thread T) verify.Difference {
	difference := verify.Difference{Name: name, Metadata: true}
	difference.Index, _ = json.Marshal(index)
	difference.Thread, _ = json.Marshal(thread)
	return difference
}

// conflictsOf lists the losing values of an entry. Where nothing is written, the loser is the side that
// the operation would have copied from.
func (w *worker) conflictsOf(entry verify.Entry) []state.Conflict {
	if !entry.Conflict {
		return nil
	}
	passedOver := sideOf(w.request.Operation == Publish, w.request.Operation != Publish)
	conflict := func(property string, overwritten verify.Side, index, thread json.RawMessage) state.Conflict {
		loser := cmp.Or(overwritten, passedOver)
		values := map[verify.Side]json.RawMessage{verify.Index: index, verify.Thread: thread}
		return state.Conflict{
			ItemID: cmp.Or(entry.ItemID, entry.Link.Source), Locator: entry.Locator, Link: entry.Link, Property: property,
			Loser: string(loser), Lost: string(values[loser]), Kept: string(values[opposite(loser)]),
			Operation: string(w.request.Operation), Time: time.Now().UTC(),
		}
	}
	var conflicts []state.Conflict
	for _, difference := range entry.Differences {
		if difference.Conflict {
			conflicts = append(conflicts, conflict(difference.Name, difference.Overwritten, difference.Index, difference.Thread))
		}
	}
	if conflicts != nil {
		return conflicts
	}
	var properties json.RawMessage
	if entry.Item != nil {
		properties = entry.Item.Properties
	}
	return []state.Conflict{conflict("", entry.Written, entry.Document, properties)}
}
